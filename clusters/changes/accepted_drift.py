"""A revision may make a change by hand official. Its plan says so, and needs approval."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db.models import Max, Q

from clusters.models import Cluster, Plan, Rollout, Step
from clusters.models.plans import ACCEPTS_DRIFT
from planner import api

LONGEST_VALUE = 60  # a policy or user data is only named
COST_CAVEAT = "It compares with the last applied revision, and so includes the accepted drift."

# By address, what a resource may be like with no change by hand, the latest last. None is absent.
States = dict[str, list[api.Item | None]]

_SET_THE_BASELINE = (Plan.State.APPLIED, Plan.State.EMPTY, Plan.State.IMPORTED)
_LEAVE_THE_BASELINE = (
    Plan.Purpose.UNPROTECT,
    Plan.Purpose.ROLL,
    Plan.Purpose.RESTORE,
    Plan.Purpose.BACKUP,
)


def accepted_drift(plan: Plan, body: api.Plan) -> list[api.Finding]:
    """Told from the baseline, since no drift check need have seen the change yet."""
    if plan.destroy or plan.revision_id == plan.cluster.applied_id:
        return []
    if not (last := last_built(plan.cluster)) or not last.baseline:
        return []
    states = _approved_states(last, last.baseline)
    if body.observed:
        states, body = _seen_to_drift(last, states, body)
    return [
        api.Finding(
            severity="warning",
            code=ACCEPTS_DRIFT,
            message=f"{item.label} {item.name} {what} outside the dashboard, and stays so.",
            fix="Approve this only if that change should stay. Otherwise revert the drift.",
        )
        for item, what in _outside_changes(states, body)
    ]


def with_baseline_usage(cluster: Cluster, body: api.Plan) -> api.Plan:
    """For the estimate: against the account as it is, drift that stays would cost nothing."""
    baseline = last.baseline if (last := last_built(cluster)) else None
    before = (
        item.model_copy(update={"usage_before": item.usage_after, "usage_after": ()})
        for item in (baseline.resources if baseline else ())
    )
    after = (item.model_copy(update={"usage_before": ()}) for item in body.resources)
    return body.model_copy(update={"resources": (*before, *after)})


def last_built(cluster: Cluster) -> Cluster | None:
    """A cluster that was removed and submitted again is held to what it was before."""
    same_name = cluster.account.clusters.filter(name=cluster.name)
    last = same_name.exclude(state=Cluster.State.NEW).order_by("pk").last()
    return cluster if last == cluster else last  # which may have loaded its baseline already


def _approved_states(cluster: Cluster, baseline: api.Plan) -> States:
    states: States = defaultdict(lambda: [None])
    states.update({address: [item] for address, item in _owned(baseline).items()})
    settled = cluster.plans.filter(state__in=_SET_THE_BASELINE)
    since = settled.exclude(purpose__in=_LEAVE_THE_BASELINE).aggregate(pk=Max("pk"))["pk"]
    later = cluster.plans.filter(pk__gt=since or 0).exclude(purpose__in=_LEAVE_THE_BASELINE)
    # An approval covers only the steps that its runs began, and not the same change by hand.
    begun = Step.objects.filter(run__plan__in=later).exclude(state=Step.State.PENDING)
    written = set(begun.values_list("run__plan", "address"))
    for plan in later.filter(pk__in={pk for pk, _ in written}).order_by("pk"):
        for item in plan.body.changes if plan.body else ():
            if (plan.pk, item.address) in written and _is_managed(item):
                states[item.address].append(None if item.action == "delete" else item)
    stored = Rollout.objects.exclude(stored_at=None).values("plan")
    given_to_kops = later.filter(Q(state=Plan.State.EXPORTED) | Q(pk__in=stored))
    if (handed := given_to_kops.first()) and handed.body:
        wanted = _owned(handed.body)
        for address in {*states, *wanted}:
            states[address].append(wanted.get(address))
    return dict(states)


def _seen_to_drift(cluster: Cluster, states: States, body: api.Plan) -> tuple[States, api.Plan]:
    """Not every field of what kops built is compared, so a plan's silence proves nothing."""
    seen = {drift.address: {f.name for f in drift.item.fields} for drift in cluster.drift.all()}
    resources = tuple(
        item.model_copy(update={"values": {k: v for k, v in item.values.items() if k in names}})
        for item in body.resources
        if (names := seen.get(item.address)) is not None
    )
    drifted = {address: known for address, known in states.items() if address in seen}
    return drifted, body.model_copy(update={"resources": resources})


def _outside_changes(states: States, body: api.Plan) -> Iterator[tuple[api.Item, str]]:
    for address, item in _owned(body).items():
        if item.action == "create":
            continue
        if not (known := [state for state in states.get(address, ()) if state]):
            if item.id or not body.changes:
                yield item, "was created"
        elif differences := "; ".join(_differences(known, item)):
            yield item, f"was changed ({differences})"
    # A delete that waits for instances to be replaced also leaves its resource out of the plan.
    if body.changes and any(finding.code == "kept-while-in-use" for finding in body.findings):
        return
    listed = {item.address for item in body.resources}
    for address, known_states in states.items():
        if address not in listed and all(known_states) and (gone := known_states[-1]):
            yield gone, "was deleted"


def _is_managed(item: api.Item) -> bool:
    return item.ownership == "owned" and item.made_by != "kubernetes" and not item.is_operation_step


def _owned(body: api.Plan) -> dict[str, api.Item]:
    remaining = (item for item in body.resources if item.action != "delete")
    return {item.address: item for item in remaining if _is_managed(item)}


def _differences(known: list[api.Item], item: api.Item) -> Iterator[str]:
    """What is in AWS now and stays, though none of the `known` states has it."""
    found = item.values | {field.name: field.before for field in item.fields}
    for name, wanted in sorted(item.values.items()):
        # A field that only one side has comes from another release of Sheerplan.
        approved = [state.values[name] for state in known if name in state.values]
        now = found[name]
        if not approved or now in approved:
            continue
        if all(isinstance(value, list) for value in (now, wanted, *approved)):
            for entry in now:
                if entry in wanted and not any(entry in value for value in approved):
                    yield f"{name} gained {entry}"
            for entry in approved[-1]:
                if entry not in now + wanted and all(entry in value for value in approved):
                    yield f"{name} lost {entry}"
        elif all(field.name != name for field in item.fields):
            yield f"{name}: {approved[-1]} → {now}" if _is_short(approved[-1], now) else name


def _is_short(*values: Any) -> bool:
    return all(isinstance(v, int | str) and len(str(v)) <= LONGEST_VALUE for v in values)
