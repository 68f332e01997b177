"""Normalises the choices that a user typed, and finds those that can't become a manifest."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from planner.blueprint.choices import OPTIONS, Blueprint
from planner.blueprint.diff import BlueprintDiff, place_of
from planner.findings import Finding
from planner.inventory import Inventory, SeenVpc
from planner.manifest.report import listed, shown
from planner.names import ZONE

MAX_CONTROL_PLANE = 15
MAX_ZONES = 100  # of up to two subnets each
MAX_ENTRIES = 900  # leaves room below the limit on a manifest's documents
CASELESS = re.compile(
    r"name|.*zones|.*subnets|network_id|.*_access|.*_size|.*_security_groups|egress"
)
ALIASES = {
    "amazon-vpc-routed-eni": "amazonvpc",
    "flannel-vxlan": "flannel",
    "kopeio-vxlan": "kopeio",
    "kuberouter": "kube-router",
    "external": "External",
}


def normalise(choices: Blueprint) -> Blueprint:
    return choices.model_copy(
        update={name: _normalise(name, getattr(choices, name)) for name in OPTIONS}
    )


def _normalise(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(_normalise(name, entry) for entry in value)
    if not isinstance(value, str):
        return value
    value = value.strip()
    known = {choice.lower(): choice for choice in OPTIONS[name].choices}
    if value.lower() in known:
        return known[value.lower()]
    if name in ("networking", "egress") and value.lower() in ALIASES:
        return ALIASES[value.lower()]
    return value.lower() if CASELESS.fullmatch(name) else value


def shared_vpc(choices: Blueprint, inventory: Inventory | None) -> SeenVpc | None:
    if inventory is None:
        return None
    if choices.network_id:
        return inventory.vpc(choices.network_id)
    named = {*choices.subnets, *choices.utility_subnets}
    return next((vpc for vpc in inventory.vpcs if named & {s.id for s in vpc.subnets}), None)


def check_choices(diff: BlueprintDiff, inventory: Inventory | None) -> Iterator[Finding]:
    """Only the changed choices: the rest is the user's manifest, which `check` validates."""
    yield from _values(diff)
    if diff.touches("zones", "control_plane_zones", "control_plane_count", "network_cidr"):
        yield from _zones(diff.after, inventory)
    if diff.touches("control_plane_count", "control_plane_zones"):
        yield from _control_plane(diff.after)
    if diff.touches("network_id", "subnets", "utility_subnets"):
        yield from _existing_network(diff.after, inventory)
    if diff.touches("egress"):
        yield from _egress(diff.after)
    if diff.touches("node_groups"):
        yield from _node_groups(diff)
    yield from _conflicts(diff)


def _error(choice: str, code: str, message: str, fix: str) -> Finding:
    return place_of(choice).error(code, message, fix)


def _invalid(choice: str, message: str, fix: str) -> Finding:
    return _error(choice, "invalid-choice", message, fix)


def _missing(choice: str, message: str, fix: str) -> Finding:
    return _error(choice, "missing-choice", message, fix)


def _conflict(choice: str, message: str, fix: str) -> Finding:
    return _error(choice, "choices-clash", message, fix)


def _values(diff: BlueprintDiff) -> Iterator[Finding]:
    for name, option in OPTIONS.items():
        value = getattr(diff.after, name)
        if not diff.touches(name):
            continue
        if option.choices and value and value not in option.choices:
            message = f"{option.label} can't be {shown(value)}."
            yield _invalid(name, message, f"Use {listed(option.choices, 'or', most=20)}.")
        elif option.shape == "number" and value is not None and value < 0:
            yield _invalid(name, f"{option.label} can't be {value}.", "Use 0 or more.")
        elif isinstance(value, tuple | dict) and len(value) > MAX_ENTRIES:
            message = f"{option.label} has {len(value)} entries."
            yield _invalid(name, message, f"Use at most {MAX_ENTRIES}.")
        elif name in ("state", "discovery_store") and value and not re.match("s3://[^/]", value):
            message = f"{option.label} must be an S3 bucket, and {shown(value)} isn't one."
            yield _invalid(name, message, "Write it as s3://BUCKET.")
    if not diff.after.name:
        yield _missing("name", "The cluster has no name.", "Choose one, such as demo.k8s.local.")
    if diff.touches("ssh_public_key") and "PRIVATE KEY" in diff.after.ssh_public_key:
        message = "That is a private key, which must never be put in a manifest."
        yield _error("ssh_public_key", "private-key", message, "Use the public key (.pub) instead.")
    for gate in diff.after.kubernetes_feature_gates:
        if diff.touches("kubernetes_feature_gates") and not re.fullmatch(r"[+-]?\w+", gate):
            message, fix = f"{shown(gate)} isn't a feature gate.", "Write Name, +Name or -Name."
            yield _invalid("kubernetes_feature_gates", message, fix)


def _zones(choices: Blueprint, inventory: Inventory | None) -> Iterator[Finding]:
    if len(choices.zones) > MAX_ZONES:
        message = f"There are {len(choices.zones)} zones."
        yield _invalid("zones", message, f"Use at most {MAX_ZONES}.")
        return
    if not choices.zones:
        message = "The cluster has no availability zone."
        yield _missing("zones", message, "Choose one or more, such as us-east-1a.")
    region = choices.region
    for name in ("zones", "control_plane_zones"):
        zones: tuple[str, ...] = getattr(choices, name)
        for zone in dict.fromkeys(zones):
            match = ZONE.fullmatch(zone)
            if not match:
                message = f"{shown(zone)} isn't an availability zone."
                fix = "Write it like us-east-1a."
            elif region and match[1] != region:
                message, fix = f"{zone} isn't in {region}.", "Use zones in one region."
            elif inventory and inventory.zones and zone not in inventory.zones:
                message = f"The account has no zone {zone}."
                fix = f"Use {listed(inventory.zones, 'or')}."
            elif zones.count(zone) > 1:
                message = f"{zone} is listed twice."
                fix = "List it once. A zone can have any number of nodes."
            else:
                continue
            yield _error(name, "invalid-zone", message, fix)


def _control_plane(choices: Blueprint) -> Iterator[Finding]:
    count, zones = choices.control_plane_count, len(choices.control_plane_zones)
    if (nodes := count or zones) > MAX_CONTROL_PLANE:
        message = f"{nodes} control-plane nodes exceed the limit of {MAX_CONTROL_PLANE}."
        yield _invalid("control_plane_count", message, "Use 1, 3 or 5.")
    elif count == 0:
        message = "A cluster needs a control-plane node."
        yield _invalid("control_plane_count", message, "Use 1, 3 or 5.")
    elif count and count < zones:
        message = (
            f"There are more control-plane zones ({zones}) than control-plane nodes ({count})."
        )
        fix = f"Use {zones} control-plane nodes, or list fewer zones."
        yield _conflict("control_plane_count", message, fix)


def _existing_network(choices: Blueprint, inventory: Inventory | None) -> Iterator[Finding]:
    if not (choices.network_id or choices.subnets or choices.utility_subnets):
        return
    vpc = shared_vpc(choices, inventory)
    if choices.utility_subnets and not choices.private:
        message = "Only a private cluster has utility subnets."
        yield _conflict("utility_subnets", message, "Choose the private topology, or remove them.")
    if inventory is None:
        yield from _unchecked_network(choices)
    elif vpc is None and choices.network_id:
        message = f"The account has no VPC {shown(choices.network_id)} in {inventory.region}."
        fix = "Check the ID, the zones and the credentials."
        yield _error("network_id", "vpc-not-found", message, fix)
    else:
        for name in ("subnets", "utility_subnets"):
            yield from _existing_subnets(name, choices, vpc, inventory.region)


def _unchecked_network(choices: Blueprint) -> Iterator[Finding]:
    if not choices.network_id:
        message = "The subnets' VPC is unknown, because the AWS account hasn't been scanned."
        yield _missing("network_id", message, "Name the existing VPC too.")
        return
    for name in ("subnets", "utility_subnets"):
        if len(getattr(choices, name)) not in (0, len(choices.zones)):
            message = "The subnets' zones are unknown, because the AWS account hasn't been scanned."
            yield _conflict(name, message, "List one subnet ID per zone, in the same order.")
    message = "The VPC and subnet IDs are unchecked, because the AWS account hasn't been scanned."
    yield place_of("network_id").note("unchecked-ids", message, "The plan will check them.")


def _existing_subnets(
    name: str, choices: Blueprint, vpc: SeenVpc | None, region: str
) -> Iterator[Finding]:
    zone_of = {subnet.id: subnet.zone for subnet in vpc.subnets} if vpc else {}
    first: dict[str, str] = {}
    for id_ in getattr(choices, name):
        zone = zone_of.get(id_)
        if zone is None:
            message = f"There is no subnet {shown(id_)} in {vpc.id if vpc else region}."
            yield _error(name, "subnet-not-found", message, "Check the ID and the VPC.")
        elif zone not in choices.all_zones:
            message = f"{id_} is in {zone}, which isn't one of the cluster's zones."
            yield _conflict(name, message, f"Add {zone}, or remove the subnet.")
        elif first.setdefault(zone, id_) != id_:
            message = f"{first[zone]} and {id_} are both in {zone}."
            yield _conflict(name, message, "List one subnet per zone.")


def _egress(choices: Blueprint) -> Iterator[Finding]:
    if len(choices.egress) not in (0, 1, len(choices.zones)):
        message = f"There are {len(choices.egress)} egress targets for {len(choices.zones)} zones."
        yield _conflict("egress", message, "List one for all zones, or one per zone.")
    if not choices.private and set(choices.egress) - {"External", ""}:
        message = "Egress doesn't apply to public subnets, which use the internet gateway."
        yield _conflict("egress", message, "Choose the private topology, or remove egress.")


def _node_groups(diff: BlueprintDiff) -> Iterator[Finding]:
    groups = diff.after.node_groups or ()
    names = Counter(group.name for group in groups)
    for name in (name for name, count in names.items() if count > 1):
        message = f"Two instance groups are named {shown(name)}."
        yield _error("node_groups", "duplicate-group", message, "Rename one.")
    if "" in names:
        yield _missing("node_groups", "An instance group has no name.", "Name it, or remove it.")
    for group in groups:
        if other := set(group.zones) - {*diff.after.all_zones, *diff.removed_zones}:
            message = f"{shown(group.name)} uses {listed(sorted(other))}, but the cluster doesn't."
            yield _conflict("node_groups", message, "Use the cluster's zones.")


def _conflicts(diff: BlueprintDiff) -> Iterator[Finding]:
    choices = diff.after
    if diff.touches("bastion") and choices.bastion and not choices.private:
        message = "A bastion needs the private topology."
        yield _conflict("bastion", message, "Choose the private topology, or remove the bastion.")
    if diff.touches("bastion_image") and choices.bastion_image and not choices.bastion:
        message = "A bastion image is set, but the cluster has no bastion."
        yield _conflict("bastion_image", message, "Add a bastion, or remove the image.")
    kubenet = choices.networking == "kubenet"
    if diff.touches("networking", "private") and kubenet and choices.private:
        message = "kubenet needs a single route table, and a private cluster has several."
        yield _conflict("networking", message, "Choose another CNI, such as cilium.")
    if choices.api_ssl_certificate and choices.api_balancer == "none":
        message = "An API certificate is set, but the API has no load balancer."
        yield _conflict("api_ssl_certificate", message, "Add one, or remove the certificate.")
    karpenter = choices.instance_manager == "karpenter"
    if diff.touches("instance_manager") and karpenter and not choices.discovery_store:
        message = "Karpenter needs IRSA (IAM roles for service accounts)."
        yield _missing("discovery_store", message, "Set an OIDC discovery store.")
    if diff.touches("etcd_clusters") and "main" not in choices.etcd_clusters:
        message = "Kubernetes stores its state in the etcd cluster named main."
        yield _invalid("etcd_clusters", message, "Add main.")
