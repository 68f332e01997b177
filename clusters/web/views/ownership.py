"""Whether a destroy would delete a resource: from scans of tags, and from destroy previews."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from clusters.audit.log import record_download
from clusters.inventory import destroy_previews, resource_index
from clusters.models import Cluster, ClusterResource, ClusterTag, Scan, TaggedResource
from clusters.permissions.errors import Refused
from clusters.web.views.access import current_user
from clusters.web.views.downloads import as_csv_lines, streamed
from clusters.web.views.helpers import is_htmx_target, paginate, poll_reply, query_text
from clusters.web.views.scans import freshness, rescan, scans_for, summaries_of

PAGE = 50
SHOW = {"flagged": "Needs attention", "deleted": "Destroy deletes it", "kept": "Destroy keeps it"}
COLUMNS = (
    *("account", "region", "kind", "name", "id", "cluster", "ownership", "made_by"),
    *("deleted_by_destroy", "reason", "flags"),
)
LEGACY_REASON = "The KubernetesCluster tag never decides a delete."


class Report:
    """What the page's filters select."""

    def __init__(self, request: HttpRequest) -> None:
        self.user = current_user(request)
        self.account, self.cluster = query_text(request, "account"), query_text(request, "cluster")
        self.words, self.show = (
            query_text(request, "q").lower().split(),
            query_text(request, "show"),
        )

    @cached_property
    def scans(self) -> list[Scan]:
        return scans_for(self.user)

    def clusters(self) -> QuerySet[Cluster]:
        clusters = Cluster.objects.visible_to(self.user).listed().select_related("account")
        named = {"account__alias": self.account, "name": self.cluster}
        return clusters.filter(**{field: value for field, value in named.items() if value})

    def picked(self) -> list[Cluster]:
        """Two accounts may each have a cluster of that name."""
        return [cluster for cluster in self.clusters() if cluster.built] if self.cluster else []

    def tagged(self) -> QuerySet[TaggedResource]:
        chosen = [scan for scan in self.scans if self.account in ("", scan.account.alias)]
        rows = TaggedResource.objects.filter(self._matching(), scan__in=chosen)
        deleted = Q(deleted_by_destroy=True)
        if self.cluster:
            tags = ClusterTag.objects.filter(resource=OuterRef("pk"), cluster=self.cluster)
            rows = rows.filter(Q(Exists(tags)) | Q(legacy_cluster=self.cluster))
            deleted = Q(Exists(tags.filter(deleted)))
        shows = {"flagged": Q(flagged=True), "deleted": deleted, "kept": ~deleted}
        return rows.filter(shows.get(self.show, Q())).prefetch_related("cluster_tags")

    def of_clusters(self) -> QuerySet[ClusterResource]:
        """Only for a cluster or a search: the whole list is that of the tagged resources."""
        if self.show == "flagged" or not (self.cluster or self.words):
            return ClusterResource.objects.none()
        rows = resource_index.previewed().filter(self._matching(), cluster__in=self.clusters())
        if self.show in SHOW:
            rows = rows.filter(deleted_by_destroy=self.show == "deleted")
        order = ("cluster__name", "cluster", "deleted_by_destroy", "label", "name", "pk")
        return rows.select_related("cluster__account").order_by(*order)

    def untagged(self) -> QuerySet[ClusterResource]:
        """Those of `of_clusters` on which no scan has seen that cluster's tag."""
        tags = ClusterTag.objects.filter(
            cluster=OuterRef("cluster__name"),
            resource__scan__account=OuterRef("cluster__account"),
            resource__aws_id=OuterRef("aws_id"),
        )
        # In a plan an ID can serve twice, such as for a role and its instance profile.
        same_kind = tags.filter(resource__label=OuterRef("label"))
        return self.of_clusters().exclude(Exists(same_kind)).exclude(Exists(tags), in_preview=False)

    def _matching(self) -> Q:
        return Q(*(Q(text__contains=word) for word in self.words))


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


def _also_in(listed: QuerySet[ClusterResource], tagged: QuerySet[TaggedResource]) -> list[int]:
    """Both are one cluster's few rows. PostgreSQL plans a subquery for this badly."""
    known = set(listed.values_list("cluster__account", "aws_id", "label"))
    rows = tagged.filter(aws_id__in={aws_id for _, aws_id, _ in known})
    columns = ("pk", "scan__account", "aws_id", "label")
    return [pk for pk, *key in rows.values_list(*columns) if tuple(key) in known]


def ownership(request: HttpRequest) -> HttpResponse:
    report = Report(request)
    picked = report.picked()
    if response := rescan(request):
        for cluster in picked if request.method == "POST" else ():
            with suppress(Refused):  # a run is at work, and a preview follows it anyway
                destroy_previews.request_preview(report.user, cluster)
        return response
    previews = [resource_index.preview_of(cluster) for cluster in picked]
    if is_htmx_target(request, "previewing"):
        return poll_reply(any(preview.requested_at for preview in previews))

    tagged, of_clusters = report.tagged(), report.untagged()
    if previews:  # each resource is listed once, unless it has a flag to show
        of_clusters = report.of_clusters().filter(in_preview=True)
        tagged = tagged.exclude(pk__in=_also_in(of_clusters, tagged.filter(flagged=False)))
    summaries, page = summaries_of(report.scans), paginate(request, tagged, PAGE)
    context = freshness(report.user, report.scans) | {
        "total": sum(summary.resources for summary in summaries),
        "flagged": sum(summary.flagged for summary in summaries),
        "previews": previews,
        "of_clusters": paginate(request, of_clusters, PAGE, "resources"),
        "page": page,
        "rows": _with_places(list(page), report.scans),
        "clusters": sorted({name for summary in summaries for name in summary.clusters}),
        "shows": SHOW,
        "legacy_reason": LEGACY_REASON,
    }
    return render(request, "ownership/page.html", context)


def _answer(cluster: str, of: ClusterTag | ClusterResource) -> tuple[str, ...]:
    return cluster, of.ownership, of.made_by, "yes" if of.deleted_by_destroy else "no", of.reason


def as_csv(request: HttpRequest) -> HttpResponseBase:
    report = Report(request)
    by_pk = {scan.pk: scan for scan in report.scans}
    record_download(report.user, None, "the ownership report")

    def lines() -> Iterator[str]:
        yield as_csv_lines([COLUMNS])
        for row in report.tagged().iterator(chunk_size=500):
            scan = by_pk[row.scan_id]
            it = (scan.account.alias, scan.region, row.label, row.name, row.aws_id)
            answers = [_answer(tag.cluster, tag) for tag in row.cluster_tags.all()]
            legacy = (row.legacy_cluster, "legacy tag only", "unknown", "no", LEGACY_REASON)
            yield as_csv_lines((*it, *each, " ".join(row.flags)) for each in answers or [legacy])
        for used in report.untagged().iterator(chunk_size=500):
            cluster = used.cluster
            it = (cluster.account.alias, cluster.region, used.label, used.name, used.aws_id)
            yield as_csv_lines([(*it, *_answer(cluster.name, used), "")])

    return streamed(lines(), "ownership.csv", "text/csv; charset=utf-8")
