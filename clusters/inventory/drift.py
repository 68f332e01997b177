"""Drift checks: comparing built clusters with their applied revisions, in batches."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from clusters import backends
from clusters.audit.log import global_lock, record
from clusters.inventory import kops
from clusters.inventory.destroy_previews import queue_previews
from clusters.inventory.snapshots import list_drift, save_latest
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Cluster, Plan, Run
from clusters.models.change_sets import wake_change_sets
from clusters.models.clusters import ClusterQuerySet
from clusters.permissions.actions import authorized
from clusters.queue import enqueue
from planner import api

BATCH = 50  # clusters in one job: it has 15 minutes, and its listings shouldn't grow old
_LAST_CHANGE = attrgetter("applied_id", "stored_id", "changed_at", "checked_at")


def request_check(user: User, cluster: Cluster) -> None:
    with authorized(user, "check_drift", cluster):
        queue_check(cluster)


def request_check_of_plan(user: User, plan: Plan) -> None:
    with authorized(user, "check_progress", plan):
        queue_check(plan.cluster)


def expect_check(user: User, cluster: Cluster) -> None:
    """Marks a check as requested, for a job that calls `queue_check` when it is done."""
    with authorized(user, "check_drift", cluster):
        Cluster.objects.filter(pk=cluster.pk).update(check_requested_at=timezone.now())


def check_all(user: User) -> int:
    """Every cluster that the user may check. Returns how many those are."""
    with global_lock():
        return queue_checks(Cluster.objects.visible_to(user))


def queue_check(cluster: Cluster) -> None:
    cluster.check_requested_at = timezone.now()
    cluster.save(update_fields=["check_requested_at"])
    enqueue("check_drift", cluster.pk)


def queue_checks(clusters: ClusterQuerySet) -> int:
    """Leaves out those that can't be checked now, and doesn't ask twice."""
    ready = clusters.listed().filter(state=Cluster.State.LIVE).exclude(runs__state__in=Run.ACTIVE)
    count, idle = ready.count(), ready.filter(check_requested_at=None)
    batches = in_batches(idle)
    idle.update(check_requested_at=timezone.now())
    for batch in batches:
        enqueue("check_drift", *batch, scheduled=True)
    return count


def in_batches(clusters: QuerySet[Cluster]) -> list[list[int]]:
    """A batch is in one account and region, so that its checks share their listings."""
    places = defaultdict(list)
    for pk, account, region in clusters.order_by("pk").values_list("pk", "account", "region"):
        places[account, region].append(pk)
    return [pks[at : at + BATCH] for pks in places.values() for at in range(0, len(pks), BATCH)]


def check_drift(*pks: int) -> None:
    """The clusters are of one account."""
    asked = Cluster.objects.filter(pk__in=pks).exclude(check_requested_at=None)
    # All are loaded before the first read, so that `finish_check` sees any run that ends after it.
    clusters, manifests = [], []
    for cluster in asked.select_related("account", "applied", "stored").order_by("pk"):
        if cluster.base and cluster.state == Cluster.State.LIVE:
            clusters.append(cluster)
            manifests.append(cluster.base.sources)
        else:
            finish_check(cluster, None)
    if not clusters:
        return
    access = clusters[0].account.access("sheerplan-drift")
    plans = api.plan_each(manifests, access)
    while clusters:
        cluster = clusters.pop(0)
        try:
            retry_on_outage(_finish)(cluster, _of_state_store(next(plans), access))
        except Exception as error:
            retry_on_outage(finish_check)(cluster, None, error_message(error))
            if clusters:  # a bug or the job's time limit has ended `plans`
                enqueue("check_drift", *(rest.pk for rest in clusters), scheduled=True)
            return


def _of_state_store(found: api.Plan, access: api.Access) -> api.Plan:
    """AWS is compared with what kops has stored, and that with the revision."""
    moved = found.kops and found.setting_changes
    return api.plan(api.stored_sources(found.kops), access) if found.kops and moved else found


def _finish(cluster: Cluster, found: api.Plan) -> None:
    finish_check(cluster, api.explain(found, cluster.baseline))


def finish_check(checked: Cluster, found: api.Plan | None, error: str = "") -> None:
    """`checked` is the cluster as it was before the first read."""
    with global_lock():
        cluster = Cluster.objects.get(pk=checked.pk)
        if cluster.check_requested_at != checked.check_requested_at:
            return  # another job has answered, or will answer a later request
        cluster.check_requested_at = None
        cluster.save(update_fields=["check_requested_at"])
        wake_change_sets(cluster.pk)
        if _LAST_CHANGE(cluster) != _LAST_CHANGE(checked) or cluster.runs.active().exists():
            return  # it may have seen a run at work, which is no drift
        if found:
            errors = backends.for_cluster(cluster).blocking_findings(found)
            if found.setting_changes:  # kops stored something else between the two reads
                queue_check(cluster)
            else:
                save_drift(cluster, kops.follow(cluster, found, errors), errors)
        elif error:
            cluster.check_error = error
            cluster.save(update_fields=["check_error"])


def save_drift(cluster: Cluster, found: api.Plan, errors: Sequence[api.Finding]) -> None:
    """With errors the changes may be partial, so they add to the known drift and clear none."""
    had_drifted = cluster.drift_count
    cluster.check_error = " ".join(f"{error.message} {error.fix}" for error in errors[:3])
    if not errors:
        if _existing(found) != _existing(cluster.latest_snapshot):
            queue_previews([cluster.pk])
        cluster.checked_at = timezone.now()
        save_latest(cluster, found)
    cluster.save()
    list_drift(cluster, (*found.changes, *found.added), complete=not errors)
    if had_drifted and not cluster.drift_count:
        record(None, "drift", f"found {cluster} in sync again", cluster)


def _existing(body: api.Plan | None) -> set[tuple[str, str]]:
    return {(item.address, item.id) for item in (body.resources if body else ()) if item.id}
