"""What the account's last scan offers for a field, and what it can say of the value there."""

from dataclasses import dataclass, field
from ipaddress import IPv4Network

from django.utils import timezone

from clusters.changes import reserved_cidrs
from clusters.web.forms.design_fields import words
from clusters.web.wizard.cidr_proposals import is_free, without_reserved
from clusters.web.wizard.editor import DraftEditor
from planner import api

ANYWHERE = ("0.0.0.0/0", "::/0")
FREE_BLOCKS_SHOWN = 6
GOSSIP = (
    "A gossip name (.k8s.local) gets no Route 53 records, whatever you choose here. Unlike kops, "
    "Sheerplan runs no gossip: the nodes that it builds find the control plane without DNS. If the "
    "API has a load balancer, kubectl uses its DNS name."
)


@dataclass(frozen=True)
class Suggestion:
    value: str
    label: str
    detail: str = ""
    chosen: bool = False


@dataclass
class FieldHints:
    suggestions: list[Suggestion] = field(default_factory=list)
    several: bool = False
    rows: bool = False  # a list with details, not a line of chips
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # typed IDs that the scan doesn't have
    idle: bool = False  # the other choices leave this one with no meaning


def hints_for(editor: DraftEditor, name: str) -> FieldHints:
    inventory = editor.inventory or api.Inventory(account="", region="")
    typed = words(editor.form.data[name].lower())
    hints = _hints(name, editor.after, inventory, typed)
    # With a preset, a value that nobody typed only follows from the other choices.
    hints.idle &= not (typed and (editor.state.text or name in editor.state.typed))
    known = {suggestion.value.lower() for suggestion in hints.suggestions}
    ids = (word for word in typed if word.startswith(("vpc-", "subnet-", "pl-")))
    if name in ("network_id", "subnets", "utility_subnets", "admin_access", "ssh_access"):
        hints.unchecked = [word for word in ids if word not in known]
    elif name == "dns_zone" and typed and not any(each.chosen for each in hints.suggestions):
        hints.unchecked = [editor.after.dns_zone]
    elif name == "subnet_cidrs" and not typed:
        blocks = [f"{s.name}={s.cidr}" for s in editor.plan.subnets if s.cidr and not s.id]
        hints.notes += [f"Proposed: {', '.join(blocks)}."] if blocks else []
    if name == "network_id":
        _name_own_vpc(hints, editor)
    elif name == "subnet_cidrs":
        _add_free_space(hints, editor)
    elif name == "dns" and editor.unnamed:
        hints.notes.clear()  # they are about the name that stands in
    elif name == "network_cidr":
        hints.warnings += _overlaps(editor)
    elif name == "single_nat_gateway":
        return _nat_gateways(editor)
    return hints


def _hints(name: str, chosen: api.Blueprint, seen: api.Inventory, typed: list[str]) -> FieldHints:
    vpc = seen.vpc(chosen.network_id)
    foreign = vpc is not None and vpc.owner != seen.account
    match name:
        case "zones" | "control_plane_zones":
            zones = seen.zones if name == "zones" else chosen.zones
            suggestions = [Suggestion(zone, zone, chosen=zone in typed) for zone in zones]
            return FieldHints(suggestions, several=True)
        case "kubernetes_version":
            return _versions(chosen.kubernetes_version)
        case "network_id":
            return _vpcs(seen, vpc, typed)
        case "network_cidr":
            return FieldHints(idle=vpc is not None)
        case "subnets" | "utility_subnets":
            utility = name == "utility_subnets"
            needless, public = utility and not chosen.private, utility or not chosen.private
            fitting_first = sorted(
                vpc.subnets if vpc else (), key=lambda s: (s.public != public, s.zone, s.name)
            )
            suggestions = [_subnet(each, each.id in typed) for each in fitting_first]
            idle = needless or not chosen.network_id
            return FieldHints(suggestions, several=True, rows=True, idle=idle)
        case "subnet_cidrs":
            return FieldHints(idle=foreign or bool(chosen.subnets))
        case "egress":
            return FieldHints(idle=foreign or not chosen.private or not chosen.network_id)
        case "dns" if chosen.name.endswith(".k8s.local"):
            return FieldHints(notes=[GOSSIP])
        case "dns_zone":
            return _hosted_zones(seen, chosen)
        case "admin_access" | "ssh_access":
            return _sources(seen, typed, "the API" if name == "admin_access" else "SSH")
        case "bastion" if chosen.bastion and not chosen.has_records:
            note = "With no hosted zone, it is reached by its load balancer's name."
            return FieldHints(notes=[note])
    return FieldHints()


def _versions(chosen: str) -> FieldHints:
    today = timezone.localdate()
    supported = (release for release in api.releases() if not release.has_ended(today))
    hints = FieldHints(
        [Suggestion(v, v, chosen=v == chosen) for v in (str(r.latest) for r in supported)]
    )
    if api.has_ended(chosen, today):
        hints.warnings.append("This minor version has reached its end of life, and gets no fixes.")
    elif release := api.release_of(chosen):
        hints.notes.append(f"This minor version gets fixes until {release.end_of_life}.")
    return hints


def _vpcs(seen: api.Inventory, vpc: api.SeenVpc | None, typed: list[str]) -> FieldHints:
    new = Suggestion("", "A new VPC", "Created for this cluster, and deleted with it", not typed)
    suggestions = [new]
    for each in seen.vpcs:
        owner = [f"shared by account {each.owner}"] if each.owner != seen.account else []
        claims = (claim for one in seen.tagged if one.id == each.id for claim in one.claims)
        owner += [f"owned by {claim.cluster}" for claim in claims if claim.ownership == "owned"]
        detail = " · ".join([each.id, ", ".join(each.cidrs), *owner])
        suggestions.append(Suggestion(each.id, each.name or "No name", detail, each is vpc))
    hints = FieldHints(suggestions, rows=True)
    if vpc and vpc.owner != seen.account:
        hints.notes.append(
            f"Account {vpc.owner} owns this VPC, so only its existing subnets can be used. Its "
            "NAT gateways and tags are not visible from here."
        )
    return hints


def _name_own_vpc(hints: FieldHints, editor: DraftEditor) -> None:
    """An empty field means the VPC that the cluster has, once that is built."""
    cluster, shares = editor.draft.cluster, editor.before and editor.before.network_id
    if cluster and cluster.built and cluster.vpc_id and not shares:
        new, *existing = hints.suggestions
        own = Suggestion("", "Its own VPC", cluster.vpc_id, new.chosen)
        hints.suggestions = [own, *(each for each in existing if each.value != cluster.vpc_id)]


def _subnet(subnet: api.SeenSubnet, chosen: bool) -> Suggestion:
    reach = "public" if subnet.public else "private"
    if not subnet.egress:
        reach = "routes not visible" if subnet.egress is None else "private, no internet route"
    detail = " · ".join([subnet.zone, subnet.cidr or subnet.ipv6_cidr or "", reach])
    return Suggestion(subnet.id, subnet.name or subnet.id, detail, chosen)


def _add_free_space(hints: FieldHints, editor: DraftEditor) -> None:
    seen = without_reserved(editor.context, editor.after.network_id)
    if not (seen and (vpc := seen.vpc(editor.after.network_id)) and vpc.owner == seen.account):
        return
    block = IPv4Network(editor.state.block) if editor.state.block else None
    new = [IPv4Network(each.cidr) for each in editor.plan.subnets if each.cidr and not each.id]
    if block and new and any(block.overlaps(IPv4Network(cidr)) for cidr in vpc.cidrs):
        if not is_free(vpc, block):
            hints.warnings.append(f"{block}, which you started from, is no longer free.")
        elif all(each.subnet_of(block) for each in new):
            hints.notes.append(f"The new subnets lie in {block}, which you started from.")
        else:
            hints.warnings.append(f"Not all new subnets lie in {block}, which you started from.")
    taken = [IPv4Network(subnet.cidr) for subnet in vpc.subnets if subnet.cidr]
    free = [each for cidr in vpc.cidrs for each in api.free_blocks(IPv4Network(cidr), taken)]
    largest = sorted(free, key=lambda each: (each.prefixlen, each))[:FREE_BLOCKS_SHOWN]
    if largest:
        hints.notes.append(
            f"Largest free CIDR blocks in this VPC: {', '.join(map(str, largest))}. That is "
            "after what is reserved, and before this draft's new subnets."
        )
    else:
        hints.notes.append("This VPC has no free space. Pick existing subnets.")


def _nat_gateways(editor: DraftEditor) -> FieldHints:
    plan, single = editor.plan, editor.form.data["single_nat_gateway"] == "true"
    gateways = [i for i in plan.resources if any(u.meter == "nat" for u in i.usage_after)]
    routes = {each.address for each in gateways}
    zones = len({subnet.zone for subnet in plan.subnets if subnet.default_route in routes})
    by_kops = editor.draft.cluster is not None and editor.draft.cluster.built_by_kops
    hints = FieldHints(idle=not single and (by_kops or zones < 2))
    if by_kops:
        hints.warnings.append("kops manages this cluster, so this has no effect.")
    elif zones > 1:
        usage = (api.Usage(meter="nat"), api.Usage(meter="address"))
        one = gateways[0].model_copy(update={"usage_after": usage})
        if price := api.estimate(plan.model_copy(update={"resources": (one,)})).after:
            hints.notes.append(
                f"One NAT gateway with its Elastic IP costs about ${price:,.0f} a month, and "
                f"{zones} cost ${zones * price:,.0f}. Traffic comes on top."
            )
    return hints


def _overlaps(editor: DraftEditor) -> list[str]:
    """Of a new cluster's own VPC."""
    if editor.draft.cluster or editor.state.imported or editor.after.network_id:
        return []
    taken = sorted(editor.proposals.vpc_cidrs_taken - {*reserved_cidrs.networks()})  # a finding
    return [
        f"{own} overlaps {other} of another VPC or cluster, so the two can't be peered."
        for own in map(IPv4Network, editor.plan.networks)
        if (other := next(filter(own.overlaps, taken), None))
    ]


def _hosted_zones(seen: api.Inventory, chosen: api.Blueprint) -> FieldHints:
    named = chosen.dns_zone.removeprefix("/hostedzone/").rstrip(".").lower()
    suggestions = [
        Suggestion(
            zone.id,
            zone.name,
            f"{zone.id} · {'private' if zone.private else 'public'}",
            named == zone.id.lower()
            or (named == zone.name and zone.private == (chosen.dns_type == "private")),
        )
        for zone in seen.hosted_zones
    ]
    return FieldHints(suggestions, rows=True, idle=chosen.dns == "none")


def _sources(seen: api.Inventory, typed: list[str], what: str) -> FieldHints:
    suggestions = [
        Suggestion(
            each.id, each.name, f"{each.id}, counts as {each.weight} rules", each.id in typed
        )
        for each in seen.prefix_lists
        if not each.name.startswith("com.amazonaws.") or each.id in typed
    ]
    hints = FieldHints(suggestions, several=True)
    if everyone := [word for word in typed if word in ANYWHERE]:
        hints.warnings.append(f"Every address may reach {what}: {', '.join(everyone)}.")
    return hints
