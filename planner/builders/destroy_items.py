"""All that a destroy deletes or keeps, including what the cluster uses outside the graph."""

from collections.abc import Iterable, Iterator

from planner.builders.context import BuildContext
from planner.discovery import references
from planner.kinds import KINDS
from planner.kinds.ec2.gateways import NatGateway
from planner.kinds.ec2.routing import TARGETS, RouteTable, RouteTableAssociation
from planner.plans import Area, Item

NAMED = "The manifest names it, and Sheerplan didn't create it."
# By a reference's label: its kind in plans, that in words, and where it is drawn.
REFERENCES: dict[str, tuple[str, str, Area]] = {
    "transit gateway": ("TransitGateway", "Transit gateway", "network"),
    "peering connection": ("PeeringConnection", "Peering connection", "network"),
    "instance": ("Instance", "Instance", "network"),
    "policy": ("ManagedPolicy", "Managed policy", "iam"),
    "certificate": ("Certificate", "Certificate", "iam"),
    "KMS key": ("KmsKey", "KMS key", "iam"),
    "bucket": ("Bucket", "Bucket", "storage"),
}


def complete(ctx: BuildContext, items: Iterable[Item]) -> list[Item]:
    """Each resource once. Those without an action are the ones that the destroy keeps."""
    missing, refused = set(_missing(ctx)), ctx.state.live.built_by_other_tool
    listed = [
        item.model_copy(update={"deleted_by_destroy": item.action == "delete" and not refused})
        for item in items
        if item.address not in missing
    ]
    ids = {item.id for item in listed}
    others = {item.id: item for item in (*_routing_of_shared_subnets(ctx), *_named(ctx))}
    return listed + [item for item in others.values() if item.id not in ids]


def _missing(ctx: BuildContext) -> Iterator[str]:
    for address, used in ctx.graph.used.items() if ctx.state.discovery_ctx else ():
        kind = used.ref.kind
        visible = kind in KINDS and not (kind is NatGateway and ctx.vpc_of_another_account)
        if visible and not ctx.state.live.get(kind, used.ref.name):
            yield address


def _named(ctx: BuildContext) -> Iterator[Item]:
    named = {list_id for _, list_id in references.prefix_lists_in(ctx.manifest)}
    for one in ctx.state.inventory.prefix_lists if ctx.state.inventory else ():
        if one.id in named:
            yield _kept("PrefixList", "Prefix list", "network", one.id, NAMED, one.name)
    for ref in references.resources_in(ctx.manifest):
        name = ref.value.rpartition("/")[2] if ref.label == "policy" else ""
        yield _kept(*REFERENCES[ref.label], ref.value, NAMED, name)


def _routing_of_shared_subnets(ctx: BuildContext) -> Iterator[Item]:
    shared = {subnet.id for subnet in ctx.spec.subnets if subnet.id}
    for link in ctx.state.live.of_kind(RouteTableAssociation):
        if (subnet_id := link.as_read.subnet.name) in shared:
            table, reason = link.as_read.table.name, f"The shared subnet {subnet_id} uses it."
            yield _kept(RouteTable.stored_name, RouteTable.label, "network", table, reason)
    for subnet in ctx.vpc.subnets if ctx.vpc else ():
        if subnet.id in shared and (target := subnet.egress):
            kind = TARGETS.get(target.partition("-")[0], ("", None))[1]
            what = (kind.stored_name, kind.label) if kind else ("RouteTarget", "Route target")
            yield _kept(*what, "network", target, f"The shared subnet {subnet.id} routes to it.")


def _kept(kind: str, label: str, area: Area, aws_id: str, reason: str, name: str = "") -> Item:
    return Item(
        kind=kind,
        name=aws_id,
        known_as=name,
        label=label,
        id=aws_id,
        ownership="shared",
        made_by="someone else",
        reason=reason,
        area=area,
    )
