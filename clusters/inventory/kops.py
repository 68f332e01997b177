"""The state store is the truth of a cluster that kops built. This keeps the dashboard in step.

Callers hold the lock. An approved edit goes through these stages, each recorded when first seen:
stored (the store has its specs), applied (AWS has its changes), rolled (no instance is older).
"""

from collections.abc import Iterator

from django.utils import timezone

from clusters import backends
from clusters.audit.log import record
from clusters.audit.notifications import queue_notification, queue_progress
from clusters.backends.kops import HandOver
from clusters.inventory import snapshots
from clusters.models import AppliedBy, Cluster, KopsReading, Plan, Revision, Rollout
from clusters.models.change_sets import is_in_running_set, waits_for_its_stage
from clusters.models.transitions import transition
from planner import api


def observe(cluster: Cluster, found: api.Plan) -> None:
    """Takes in what any plan of the cluster has read of its state store."""
    if not (state := found.kops):
        return
    data = state.model_copy(update={"preview": None}).model_dump(mode="json")
    reading = {"data": data, "read_at": timezone.now()}
    KopsReading.objects.update_or_create(cluster=cluster, defaults=reading)
    _count_instances(cluster, state)
    if state.files and cluster.base:
        _notice_pipeline(cluster, state)
        if _unexplained(cluster, state):
            _report_unapproved(cluster, state)
        elif cluster.unapproved_since:
            cluster.unapproved_since = None
            record(None, "drift", f"found {cluster.base} in the state store again", cluster)
    cluster.save()


def _followed(cluster: Cluster) -> list[Rollout]:
    """Oldest first. Their plans share the caller's cluster, so that none saves an older copy."""
    rollouts = Rollout.objects.filter(plan__cluster=cluster, followed=True)
    found = list(rollouts.select_related("plan__revision").order_by("pk"))
    for rollout in found:
        rollout.plan.cluster = cluster
    return found


def _count_instances(cluster: Cluster, state: api.KopsState) -> None:
    """What an old instance runs isn't written anywhere, so the last known version stays."""
    cluster.instance_count, cluster.old_instance_count = map(
        len, (state.instances, state.old_instances)
    )
    stated = api.read(api.stored_sources(state)).manifest if state.files else None
    # Without the node configurations, it is the stored version unless an edit is under way.
    fallback = stated.spec.kubernetes_version if stated and not _followed(cluster) else None
    if version := state.applied_version or fallback:
        if not (state.old_instances and cluster.built and cluster.kubernetes_version):
            cluster.kubernetes_version = version
        cluster.next_version = "" if version == cluster.kubernetes_version else version


def _notice_pipeline(cluster: Cluster, state: api.KopsState) -> None:
    """A pipeline that has asked the API for the approval presses no button."""
    plan = cluster.plans.filter(state=Plan.State.APPROVED).first()
    backend = plan and backends.for_plan(plan)
    if plan and cluster.base and isinstance(backend, HandOver) and plan.is_covered:
        moved = api.unstored(cluster.base.sources, state)
        if moved - api.unstored(plan.revision.sources, state):
            against = plan.why_forbidden or plan.why_not_now() or waits_for_its_stage(plan)
            backend.apply(None, [approval.approver_name for approval in plan.valid_approvals()])
            if against:  # it may have begun in time, so this says only what was seen
                text = f"found kops applying {plan} while that wasn't allowed"
                seen = [f"When kops was first seen applying it: {against}"]
                queue_notification(record(None, "drift", text, plan, guardrails=seen))


def differing(cluster: Cluster, state: api.KopsState) -> frozenset[str]:
    """The documents in which the store isn't the cluster's base revision."""
    assert cluster.base
    return _without_dropped_groups(cluster.base, cluster.applied, state)


def _without_dropped_groups(
    revision: Revision, earlier: Revision | None, state: api.KopsState
) -> frozenset[str]:
    """kops deletes a group only after the update, so until then the store still has it."""
    documents = api.unstored(revision.sources, state)
    manifest = api.read(revision.sources).manifest
    if not (documents and earlier and manifest):
        return documents
    kept = {part.place.document for part in (manifest.cluster, *manifest.groups)}
    return documents & (kept | api.unstored(earlier.sources, state))


def _unexplained(cluster: Cluster, state: api.KopsState) -> frozenset[str]:
    """kops stores one document at a time, so each may be of the base or of an approved edit."""
    documents = differing(cluster, state)
    waiting = [rollout for rollout in _followed(cluster) if not rollout.stored_at]
    for rollout in reversed(waiting):
        revision = rollout.plan.revision
        lacking = api.unstored(revision.sources, state)
        begun = documents - lacking and not _without_dropped_groups(revision, cluster.base, state)
        if begun or (not lacking and rollout.plan.is_open):
            _reach(rollout, "stored", f"found {revision} of {cluster} in the state store")
            cluster.stored = revision if revision != cluster.applied else None
            documents = frozenset()
            break
        documents &= lacking
    for rollout in waiting:
        # A plan that was closed gets this one look, as kops may have run just before.
        rollout.followed = bool(rollout.stored_at) or (rollout.plan.is_open and not documents)
        rollout.checked_at = rollout.checked_at if documents else timezone.now()
        rollout.save()
    return documents


def unapproved_settings(cluster: Cluster, state: api.KopsState) -> api.Plan:
    """The step from the cluster's base revision to what the store holds."""
    assert cluster.base
    stored = api.Source("cluster.yaml", api.caught_up(cluster.base.manifest, state).encode())
    return api.kops_diff(cluster.base.sources, [stored])


def _report_unapproved(cluster: Cluster, state: api.KopsState) -> None:
    step = unapproved_settings(cluster, state)
    settings = [change.summary for change in step.setting_changes or ()]
    if not cluster.unapproved_since or settings != cluster.unapproved_settings:
        cluster.unapproved_since = cluster.unapproved_since or timezone.now()
        cluster.unapproved_settings = settings
        text = f"found that {cluster} was changed with kops, without an approval"
        touches = [[setting.before, setting.after] for setting in step.settings]
        queue_notification(record(None, "drift", text, cluster, touches=touches, settings=settings))
    for plan in cluster.plans.open().exclude(state=Plan.State.PLANNING):
        transition(plan, Plan.State.STALE)
        record(None, "stale", f"closed {plan}, as the state store has changed since", plan)


def _reach(rollout: Rollout, stage: str, text: str) -> None:
    setattr(rollout, f"{stage}_at", timezone.now())
    rollout.waits_for = []
    rollout.save()
    event = record(None, stage, text, rollout.plan)
    handed_over = rollout.plan.applied_by == AppliedBy.KOPS  # a run tells of its own end
    if stage == "applied" and handed_over and not is_in_running_set(rollout.plan):
        queue_progress(event)


def follow(cluster: Cluster, found: api.Plan, errors: list[api.Finding]) -> api.Plan:
    """`found` is a plan of what the store holds. Returns it with only its drift as changes."""
    observe(cluster, found)
    if not found.kops:
        return found
    stored = [one for one in _followed(cluster) if one.stored_at and not one.applied_at]
    if stored and found.kops.files and not cluster.unapproved_since:
        latest = stored[-1]
        latest.waits_for = [e.message for e in errors] or [*_left_to_apply(cluster, stored, found)]
        latest.save()
        if not latest.waits_for:
            _mark_applied(latest, found)
    for rollout in _followed(cluster):
        if rollout.applied_at:
            _follow_rolling(rollout, found.kops)
    return drift_of(cluster, found)


def _left_to_apply(cluster: Cluster, stored: list[Rollout], found: api.Plan) -> Iterator[str]:
    """An edit of a stored edit may take back some of it, which then never reaches AWS."""
    only, last = None, stored[-1].plan
    if cluster.applied and last.base_id != cluster.applied_id:
        step = api.kops_diff(cluster.applied.sources, last.revision.sources)
        only = {item.address for item in step.changes}
    bodies = filter(None, (rollout.plan.body for rollout in stored))
    yield from dict.fromkeys(why for b in bodies for why in api.left_to_apply(b, found, only))


def mark_run_applied(rollout: Rollout, found: api.Plan) -> None:
    """Every command of a run has succeeded, which says more than any later look could."""
    if found.kops and not found.kops.preview:
        _count_instances(rollout.plan.cluster, found.kops)
    _mark_applied(rollout, found)


def _mark_applied(rollout: Rollout, found: api.Plan) -> None:
    plan, cluster = rollout.plan, rollout.plan.cluster
    if plan.state == Plan.State.EXPORTED:
        transition(plan, Plan.State.APPLIED)
    if not rollout.stored_at:
        _reach(rollout, "stored", f"found {plan.revision} of {cluster} in the state store")
    if not rollout.applied_at:
        _reach(rollout, "applied", f"found that kops has applied {plan.revision} of {cluster}")
    snapshots.mark_applied(plan, found)


def _follow_rolling(rollout: Rollout, state: api.KopsState) -> None:
    body = rollout.plan.body
    groups = body.replaces_nodes if body else ()
    if old := [instance for instance in state.old_instances if instance.group in groups]:
        are = "is" if len(old) == 1 else "are"
        rollout.waits_for = [f"{len(old)} of {len(state.instances)} instances {are} old."]
    else:
        rollout.followed = False
        if groups:
            _reach(rollout, "rolled", f"found no instance that is older than {rollout.plan}")
    rollout.save()


def drift_of(cluster: Cluster, found: api.Plan) -> api.Plan:
    """What an approved edit has yet to change is no drift. Anything else unapplied is."""
    if not found.kops:
        return found
    unapplied = [rollout for rollout in _followed(cluster) if not rollout.applied_at]
    bodies = [rollout.plan.body for rollout in unapplied if rollout.plan.body]
    expected = {item.address for body in bodies for item in body.changes}
    resources = [
        item.model_copy(update={"action": None, "fields": (), "risks": ()})
        if item.address in expected
        else item
        for item in found.resources
        if item.id or item.address not in expected
    ]
    added = found.added
    if found.kops.unapplied and not unapplied:
        signs = api.FieldChange(
            name="kops update cluster",
            before=list(found.kops.unapplied),
            after=["Has run"],
            shape="set",
        )
        store = api.Item(kind="StateStore", name=found.kops.url, label="State store")
        added += (store.model_copy(update={"action": "update", "fields": (signs,)}),)
    return found.model_copy(update={"resources": tuple(resources), "added": added})
