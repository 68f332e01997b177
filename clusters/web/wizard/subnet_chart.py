"""The wizard's chart of CIDR blocks, on which subnets that aren't built can be moved."""

from clusters.changes import free_space, reserved_cidrs
from clusters.web.charts import subnets
from clusters.web.wizard.draft_design import DraftDesign


def lay_out(design: DraftDesign, *, movable: bool) -> subnets.Layout:
    plan, cluster = design.plan, design.draft.cluster
    vpc_id = plan.vpc_id or (cluster.vpc_id if cluster and cluster.built else "")
    if design.inventory and (vpc := design.inventory.vpc(vpc_id)):
        plan = free_space.with_free_addresses(plan, vpc.subnets)
    return subnets.lay_out(plan, reserved_cidrs.in_order(), _unbuilt(design) if movable else ())


def _unbuilt(design: DraftDesign) -> set[str]:
    if design.before is None or design.design.manifest is None:
        return set()  # the chart is of an earlier design, or the form has no field to write to
    names = {subnet.name for subnet in design.plan.subnets if not subnet.id}
    if not design.built:
        return names
    snapshot = design.draft.cluster and design.draft.cluster.latest_snapshot
    return names - {subnet.name for subnet in snapshot.subnets} if snapshot else set()
