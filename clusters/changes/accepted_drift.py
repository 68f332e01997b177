"""A revision that changes nothing in AWS may still make a change by hand official."""

from collections.abc import Iterator
from typing import Any

from clusters.models import Cluster, Plan
from clusters.models.plans import ACCEPTS_DRIFT
from planner import api


def accepted_drift(plan: Plan, body: api.Plan) -> Iterator[api.Finding]:
    """Told from the baseline, since no drift check need have seen the change yet."""
    cluster = plan.cluster
    if body.changes or body.errors or plan.destroy or plan.revision_id == cluster.applied_id:
        return
    # A revision that has had a run was approved, and that run may be what changed the resources.
    baseline = _baseline(cluster)
    if not baseline or plan.revision.plans.exclude(runs=None).exists():
        return
    before, after = _owned(baseline), _owned(body)
    for address, item in (before | after).items():
        if address not in before or address not in after:
            what = "was created" if address in after else "was deleted"
        elif differences := "; ".join(_differences(before[address].values, item.values)):
            what = f"was changed ({differences})"
        else:
            continue
        yield api.Finding(
            severity="warning",
            code=ACCEPTS_DRIFT,
            message=f"{item.label} {item.name} {what} outside the dashboard, and stays so.",
            fix="Approve this only if that change should stay. Otherwise revert the drift.",
        )


def _baseline(cluster: Cluster) -> api.Plan | None:
    """A cluster that was removed and submitted again is held to what it was before."""
    same_name = cluster.account.clusters.filter(name=cluster.name)
    last = same_name.exclude(state=Cluster.State.NEW).order_by("pk").last()
    return last.baseline if last else None


def _owned(body: api.Plan) -> dict[str, api.Item]:
    remaining = (item for item in body.resources if item.action != "delete")
    return {item.address: item for item in remaining if item.ownership == "owned"}


def _differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    """A field that only one side has comes from another release of Sheerplan."""
    for name in sorted(before.keys() & after.keys()):
        old, new = before[name], after[name]
        if old == new:
            continue
        if isinstance(old, list) and isinstance(new, list):
            yield from (f"{name} gained {entry}" for entry in new if entry not in old)
            yield from (f"{name} lost {entry}" for entry in old if entry not in new)
        else:
            yield f"{name}: {old} → {new}" if isinstance(new, int) else name
