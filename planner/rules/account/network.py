"""The manifest against the account's inventory: VPC, routes, zones and prefix lists."""

from collections.abc import Iterator

from planner.builders.context import BuildContext
from planner.discovery import dns
from planner.discovery.references import prefix_lists_in
from planner.findings import Finding
from planner.inventory import Inventory, SeenVpc
from planner.kinds.ec2.gateways import NatGateway
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.route53 import DnsRecord

BALANCER_ADDRESSES = 8


def check(ctx: BuildContext) -> Iterator[Finding]:
    inventory, spec = ctx.state.inventory, ctx.spec
    assert inventory
    for subnet in spec.subnets:
        if subnet.zone and inventory.zones and subnet.zone not in inventory.zones:
            yield (subnet.place / "zone").error(
                "unknown-zone",
                f"This account has no zone {subnet.zone}.",
                f"Use one of {', '.join(inventory.zones)}.",
            )
    if spec.network_id and ctx.vpc is None and not inventory.is_unknown(inventory.vpcs):
        yield (spec.place / "networkID").error(
            "vpc-not-found",
            f"Account {inventory.account} has no VPC {spec.network_id} in {ctx.region}.",
            "Correct the ID or the subnets' zones, or remove networkID to get a new VPC.",
        )
    elif spec.network_id and ctx.vpc:
        check_vpc = _vpc_of_another_account if ctx.vpc_of_another_account else _shared_vpc
        yield from check_vpc(ctx, ctx.vpc)
        yield from _routes(ctx, ctx.vpc)
        yield from _free_addresses(ctx, ctx.vpc)
    if not inventory.is_unknown(inventory.prefix_lists):
        yield from _prefix_lists(ctx, inventory)
    if ctx.manifest.cluster.uses_route53 and not inventory.is_unknown(inventory.hosted_zones):
        yield from _hosted_zone(ctx, inventory)


def _vpc_of_another_account(ctx: BuildContext, vpc: SeenVpc) -> Iterator[Finding]:
    for subnet in (subnet for subnet in ctx.spec.subnets if not subnet.id):
        yield subnet.place.error(
            "subnet-in-foreign-vpc",
            f"Account {vpc.owner} owns {vpc.id}, and only it can create subnets there.",
            f"Set the id of {subnet.name} to a subnet that is shared with this account.",
        )
    yield (ctx.spec.place / "networkID").warning(
        "vpc-of-another-account",
        f"Account {vpc.owner} shares {vpc.id}. Its NAT gateways and tags are not visible here, "
        "and Sheerplan doesn't tag its subnets or associate private hosted zones with it.",
        "Ask the owner to tag the subnets for load balancers, or list subnets in each Service.",
    )


def _shared_vpc(ctx: BuildContext, vpc: SeenVpc) -> Iterator[Finding]:
    place = ctx.spec.place / "networkID"
    needs = {
        "public subnets need": any(
            s.public and not s.id and s.egress != "External" for s in ctx.spec.subnets
        ),
        "a public load balancer needs": any(
            balancer.scheme != "internal" for balancer, _ in ctx.graph.of_kind(LoadBalancer)
        ),
        "a NAT gateway needs": bool(ctx.graph.of_kind(NatGateway)),
    }
    if (need := next(filter(needs.get, needs), None)) and not vpc.internet_gateway:
        yield place.error(
            "no-internet-gateway",
            f"{vpc.id} has no internet gateway, which {need}.",
            "Attach one; Sheerplan doesn't add one to a shared VPC. Or use private subnets with "
            "egress set, and internal load balancers.",
        )
    resolves, has_host_names = ctx.state.vpc_dns
    if not (resolves and has_host_names):
        setting = "enableDnsHostnames" if resolves else "enableDnsSupport"
        yield place.warning(
            "vpc-dns-off",
            f"{vpc.id} has {setting} off, so nodes can't resolve private zones or their own names.",
            f"Turn {setting} on for the VPC.",
        )


def _routes(ctx: BuildContext, vpc: SeenVpc) -> Iterator[Finding]:
    existing = {subnet.id: subnet for subnet in vpc.subnets}
    for subnet in ctx.spec.subnets:
        seen = existing.get(subnet.id or "")
        if seen is None or seen.egress is None or subnet.egress == "External":
            continue
        place = subnet.place / "id"
        if subnet.public and not seen.public:
            # A route to a firewall or a transit gateway may well lead to the internet.
            yield place.finding(
                "warning" if seen.egress and not seen.egress.startswith("nat-") else "error",
                "subnet-not-public",
                f"{subnet.name} is a {subnet.type} subnet, but {seen.id} has no route to an "
                "internet gateway.",
                "Add that route, choose another subnet, or set egress: External if it needs none.",
            )
        elif not subnet.public and (seen.public or not seen.egress):
            problem = "goes to an internet gateway" if seen.public else "is missing"
            yield place.warning(
                "subnet-without-egress",
                f"The default route of {seen.id} {problem}, so instances with no public IP "
                "can't reach the internet.",
                "Route it to a NAT or transit gateway, or set egress: External if it needs none.",
            )


def _free_addresses(ctx: BuildContext, vpc: SeenVpc) -> Iterator[Finding]:
    """Instances of other owners may have filled an existing subnet."""
    free = {subnet.id: subnet.free_addresses for subnet in vpc.subnets}
    built = ctx.state.live.built(LoadBalancer)
    for balancer, _ in ctx.graph.of_kind(LoadBalancer):
        had = built[balancer.name].resource.subnets if balancer.name in built else frozenset()
        for subnet in ctx.spec.subnets:
            left = free.get(subnet.id or "")
            joins = Subnet.with_id(subnet.id or "") in balancer.subnets - had
            if joins and left is not None and left < BALANCER_ADDRESSES:
                yield (subnet.place / "id").error(
                    "subnet-too-small",
                    f"{subnet.id} has {left} free IP addresses, but AWS needs {BALANCER_ADDRESSES} "
                    "for a load balancer.",
                    "Free some, or use a larger subnet.",
                )


def _prefix_lists(ctx: BuildContext, inventory: Inventory) -> Iterator[Finding]:
    known = {entry.id for entry in inventory.prefix_lists}
    for place, name in prefix_lists_in(ctx.manifest):
        if name not in known:
            yield place.error(
                "prefix-list-not-found",
                f"Account {inventory.account} has no prefix list {name} in {ctx.region}.",
                "Correct the ID. A prefix list belongs to one region.",
            )


def _hosted_zone(ctx: BuildContext, inventory: Inventory) -> Iterator[Finding]:
    spec, zones = ctx.spec, ctx.state.zones
    place, wanted_type = spec.place / "dnsZone", spec.topology.dns.type
    what = f"named {spec.dns_zone}" if spec.dns_zone else f"for {ctx.cluster}"
    other_type = "Public" if wanted_type == "Private" else "Private"
    if not zones and dns.candidates(ctx.manifest, inventory.hosted_zones, other_type):
        yield place.error(
            "hosted-zone-not-found",
            f"Account {inventory.account} has no {wanted_type.lower()} hosted zone {what}, only a "
            f"{other_type.lower()} one.",
            f"Set spec.topology.dns.type to {other_type}, or create a {wanted_type.lower()} zone.",
        )
        return
    if not zones:
        yield place.error(
            "hosted-zone-not-found",
            f"Account {inventory.account} has no {wanted_type.lower()} hosted zone {what}.",
            "Create the hosted zone, set dnsZone to another, or change spec.topology.dns.type. "
            "The type None needs no hosted zone.",
        )
        return
    if len(zones) > 1:
        yield place.error(
            "hosted-zone-ambiguous",
            f"Several hosted zones are named {zones[0].name}: {', '.join(z.id for z in zones)}.",
            "Set dnsZone to the ID of the right one.",
        )
        return
    if zones[0].private != (wanted_type == "Private"):
        actual = "Private" if zones[0].private else "Public"
        yield place.warning(
            "hosted-zone-type",
            f"Hosted zone {zones[0].id} is {actual.lower()}, but the DNS type is {wanted_type}.",
            f"Set spec.topology.dns.type to {actual}, or use another hosted zone.",
        )
    for record, stated_at in ctx.graph.of_kind(DnsRecord):
        # Against a zone that the manifest names, the offline rule has checked this.
        if not dns.within(record.host, zones[0]) and zones[0].name not in (spec.dns_zone or ""):
            yield stated_at.error(
                "name-outside-zone",
                f"{record.host} is outside the hosted zone {zones[0].name}.",
                f"Use a name that ends in .{zones[0].name}, or another dnsZone.",
            )
