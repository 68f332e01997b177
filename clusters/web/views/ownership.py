"""Every resource that carries a cluster's tag, and whether a destroy would delete it."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from clusters.audit.log import record_download
from clusters.models import Cluster, ClusterTag, Scan, TaggedResource
from clusters.web.views.access import current_user
from clusters.web.views.downloads import as_csv_lines, streamed
from clusters.web.views.helpers import paginate, query_text
from clusters.web.views.scans import freshness, rescan, scans_for, summaries_of

SHOW = {"flagged": "Needs attention", "deleted": "Destroy deletes it", "kept": "Destroy keeps it"}
COLUMNS = (
    *("account", "region", "kind", "name", "id", "cluster", "ownership", "made_by"),
    *("deleted_by_destroy", "reason", "flags"),
)


def _filtered(request: HttpRequest, scans: list[Scan]) -> QuerySet[TaggedResource]:
    account, cluster = query_text(request, "account"), query_text(request, "cluster")
    chosen = [scan for scan in scans if account in ("", scan.account.alias)]
    rows = TaggedResource.objects.filter(scan__in=chosen)
    deleted = Q(deleted_by_destroy=True)
    if cluster:
        tags = ClusterTag.objects.filter(resource=OuterRef("pk"), cluster=cluster)
        rows, deleted = rows.filter(Exists(tags)), Q(Exists(tags.filter(deleted)))
    for word in query_text(request, "q").lower().split():
        rows = rows.filter(text__contains=word)
    shows = {"flagged": Q(flagged=True), "deleted": deleted, "kept": ~deleted}
    return rows.filter(shows.get(query_text(request, "show"), Q())).prefetch_related("cluster_tags")


def _with_places(rows: list[TaggedResource], scans: list[Scan]) -> list[dict[str, Any]]:
    """Each resource with its scan, and each of its tags with the ID of a cluster of that name."""
    by_pk = {scan.pk: scan for scan in scans}
    names = {tag.cluster for row in rows for tag in row.cluster_tags.all()}
    named = Cluster.objects.filter(name__in=names).order_by("pk")
    known = {(owner, name): pk for owner, name, pk in named.values_list("account", "name", "pk")}
    return [
        {
            "it": row,
            "scan": (scan := by_pk[row.scan_id]),
            "cluster_tags": [
                (c, known.get((scan.account_id, c.cluster))) for c in row.cluster_tags.all()
            ],
        }
        for row in rows
    ]


def ownership(request: HttpRequest) -> HttpResponse:
    if response := rescan(request):
        return response
    user = current_user(request)
    scans = scans_for(user)
    summaries = summaries_of(scans)
    page = paginate(request, _filtered(request, scans), 50)
    context = freshness(user, scans) | {
        "total": sum(summary.resources for summary in summaries),
        "flagged": sum(summary.flagged for summary in summaries),
        "page": page,
        "rows": _with_places(list(page), scans),
        "clusters": sorted({name for summary in summaries for name in summary.clusters}),
        "shows": SHOW,
    }
    if cluster := query_text(request, "cluster"):
        tags = ClusterTag.objects.filter(cluster=cluster, resource__scan__in=scans)
        context["preview"] = tags.aggregate(
            deleted=Count("pk", filter=Q(deleted_by_destroy=True)),
            kept=Count("pk", filter=Q(deleted_by_destroy=False)),
        )
    return render(request, "ownership/page.html", context)


def _csv_fields(tag: ClusterTag) -> tuple[str, ...]:
    deleted = "yes" if tag.deleted_by_destroy else "no"
    return tag.cluster, tag.ownership, tag.made_by, deleted, tag.reason


def as_csv(request: HttpRequest) -> HttpResponseBase:
    user = current_user(request)
    scans = scans_for(user)
    by_pk = {scan.pk: scan for scan in scans}
    record_download(user, None, "the ownership report")

    def lines() -> Iterator[str]:
        yield as_csv_lines([COLUMNS])
        for row in _filtered(request, scans).iterator(chunk_size=500):
            scan = by_pk[row.scan_id]
            it = (scan.account.alias, scan.region, row.label, row.name, row.aws_id)
            facts = map(_csv_fields, row.cluster_tags.all() or [ClusterTag()])  # or a blank one
            yield as_csv_lines((*it, *tag, " ".join(row.flags)) for tag in facts)

    return streamed(lines(), "ownership.csv", "text/csv; charset=utf-8")
