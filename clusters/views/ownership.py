"""Every resource that carries a cluster's tag, and whether a destroy would delete it."""

from defusedcsv import csv
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from clusters import workflow
from clusters.charts.ownership import Known, Row, report
from clusters.models import Cluster, Scan
from clusters.views.access import person
from clusters.views.pages import download
from clusters.views.scans import freshness, rescan, scans_for

SHOW = {"flagged": "Needs a look", "deleted": "Destroy deletes it", "kept": "Destroy keeps it"}


def _rows(user: User, scans: list[Scan]) -> list[Row]:
    clusters = list(Cluster.objects.visible_to(user).order_by("pk"))
    rows: dict[tuple[str, str, str], Row] = {}
    for scan in scans:
        if not (scan.inventory and scan.scanned_at):
            continue
        known = {
            cluster.name: Known(
                cluster.pk,
                gone=cluster.state == Cluster.State.DESTROYED
                and (cluster.changed_at or scan.scanned_at) <= scan.scanned_at,
            )
            for cluster in clusters
            if cluster.account_id == scan.account_id
        }
        # IAM and DNS are global, so each region's scan has them.
        for row in report(scan.account.alias, scan.inventory, known):
            rows.setdefault((row.account, row.resource.label, row.resource.id), row)
    return sorted(rows.values(), key=_order)


def _order(row: Row) -> tuple[object, ...]:
    clusters = [claim.cluster for claim, _ in row.claims]
    return not row.flags, -len(clusters), clusters, row.resource.label, row.resource.name


def _passes(row: Row, request: HttpRequest) -> bool:
    cluster = request.GET.get("cluster", "")
    claims = [claim for claim in row.resource.claims if cluster in ("", claim.cluster)]
    deleted = any(claim.deleted_by_destroy for claim in claims)
    shows = {"flagged": bool(row.flags), "deleted": deleted, "kept": not deleted}
    return (
        bool(claims or not cluster)
        and request.GET.get("account", "") in ("", row.account)
        and shows.get(request.GET.get("show", ""), True)
        and all(word in row.text for word in request.GET.get("q", "").lower().split())
    )


def _filtered(request: HttpRequest, rows: list[Row]) -> list[Row]:
    return [row for row in rows if _passes(row, request)]


def ownership(request: HttpRequest) -> HttpResponse:
    if response := rescan(request):
        return response
    user = person(request)
    scans = scans_for(user)
    rows = _rows(user, scans)
    cluster = request.GET.get("cluster", "")
    claims = [claim for row in rows for claim, _ in row.claims]
    verdicts = [claim.deleted_by_destroy for claim in claims if claim.cluster == cluster]
    context = freshness(user, scans) | {
        "total": len(rows),
        "flagged": sum(bool(row.flags) for row in rows),
        "page": Paginator(_filtered(request, rows), 50).get_page(request.GET.get("page")),
        "clusters": sorted({claim.cluster for claim in claims}),
        "shows": SHOW,
        "preview": verdicts and {"deleted": sum(verdicts), "kept": verdicts.count(False)},
    }
    return render(request, "ownership/page.html", context)


def as_csv(request: HttpRequest) -> HttpResponse:
    user = person(request)
    response = download("", "ownership.csv", "text/csv")
    writer = csv.writer(response)
    columns = (
        "account region kind name id cluster ownership made_by deleted_by_destroy reason flags"
    )
    writer.writerow(columns.split())
    for row in _filtered(request, _rows(user, scans_for(user))):
        it, flags = row.resource, " ".join(row.flags)
        facts: list[tuple[str, ...]] = [
            (c.cluster, c.ownership, c.made_by, "yes" if c.deleted_by_destroy else "no", c.reason)
            for c in it.claims
        ]
        for claim in facts or [("", "", "", "no", "")]:
            writer.writerow([row.account, row.region, it.label, it.name, it.id, *claim, flags])
    workflow.record_download(user, None, "the ownership report")
    return response
