"""Clones a cluster's manifest, so that the clone can run beside the original."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import IPv4Network
from itertools import count

from planner.blueprint.diff import Design, place_of
from planner.blueprint.manifest_tree import ManifestTree, YamlMap, entries, get, put, text, words
from planner.blueprint.network import write_cidrs
from planner.blueprint.settings import rename
from planner.findings import Finding
from planner.inventory import Inventory, SeenSubnet, SeenVpc
from planner.layout.allocation import allocate_cidr, allocate_cidrs
from planner.layout.ipv6 import taken_slots
from planner.manifest.reader import ManifestError
from planner.manifest.report import listed

PRIVATE_SPACE = ("172.16.0.0/12", "10.0.0.0/8", "192.168.0.0/16")
DOCKER_BRIDGE = "172.17.0.0/16"  # AWS advises against it for a VPC
SERVER_FIELDS = ("metadata.creationTimestamp", "metadata.generation")
# The original's storage, addresses and traffic, which the clone must not use.
STORES = ("spec.configBase", "spec.configStore", "spec.keyStore", "spec.secretStore")
NAME_FIELDS = (
    "spec.masterPublicName",
    "spec.masterInternalName",
    "spec.topology.bastion.bastionPublicName",
    "spec.serviceAccountIssuerDiscovery.discoveryStore",
)
VPC_BOUND_FIELDS = tuple(
    f"{owner}.{field}"
    for owner in ("spec", "spec.api.loadBalancer", "spec.topology.bastion.loadBalancer")
    for field in ("additionalSecurityGroups", "securityGroupOverride")
)


def clone(
    manifest: str, name: str, inventory: Inventory | None, reserved: Iterable[str] = ()
) -> Design:
    """In a shared VPC the clone gets free subnet CIDRs, and otherwise a free VPC CIDR, as large.

    `reserved` has CIDRs that the account doesn't show yet, such as those of open plans.
    """
    name = name.strip().lower()
    try:
        tree = ManifestTree.of(manifest)
        if name in ("", tree.name):
            message, fix = "The clone needs a new name.", f"Choose a name other than {tree.name}."
            return Design(None, (place_of("name").error("invalid-choice", message, fix),))
        original = tree.name
        _rename_tags(tree, name)
        rename(tree, name)
        findings = list(_drop_exclusive_fields(tree))
        if text(tree.spec, "networkID"):
            findings += _allocate_subnet_cidrs(tree, original, inventory, _cidrs(reserved))
        else:
            findings += _allocate_vpc_cidrs(tree, inventory, _cidrs(reserved))
        return Design(tree.spliced_into(manifest), tuple(findings))
    except ManifestError as error:
        return Design(None, error.findings)


def _cidrs(cidrs: Iterable[str]) -> list[IPv4Network]:
    blocks = []
    for cidr in cidrs:
        with suppress(ValueError):  # `check` reports an invalid CIDR
            blocks.append(IPv4Network(cidr))
    return blocks


def _rename_tags(tree: ManifestTree, name: str) -> None:
    for document in tree.documents:
        tags = get(document, "spec.cloudLabels")
        for key in list(tags) if isinstance(tags, dict) else ():
            if key.endswith(f"/{tree.name}"):
                tags[key.removesuffix(tree.name) + name] = tags.pop(key)
            elif tags[key] == tree.name:
                tags[key] = name


def _drop(data: YamlMap, paths: Iterable[str]) -> list[str]:
    dropped = []
    for path in paths:
        *parents, key = path.split(".")
        parent = get(data, ".".join(parents)) if parents else data
        if isinstance(parent, dict) and key in parent:
            del parent[key]
            dropped.append(key)
    return dropped


def _drop_exclusive_fields(tree: ManifestTree) -> Iterator[Finding]:
    own_vpc = not text(tree.spec, "networkID")
    dropped = _drop(tree.cluster, STORES)
    for path in NAME_FIELDS:
        if tree.name not in text(tree.cluster, path):
            dropped += _drop(tree.cluster, [path])
    for document in tree.documents:
        _drop(document, SERVER_FIELDS)
        dropped += _drop(document, ["spec.externalLoadBalancers"])
        dropped += _drop(document, VPC_BOUND_FIELDS if own_vpc else ())
    for etcd in entries(tree.spec, "etcdClusters"):
        dropped += _drop(etcd, ["backups"])
    for subnet in entries(tree.spec, "api.loadBalancer.subnets"):
        dropped += _drop(subnet, ["allocationId", "privateIPv4Address"])
    exclusive_egress = ("eipalloc-", "nat-", "i-") if own_vpc else "eipalloc-"
    for subnet in tree.subnets:
        dropped += _drop(subnet, ["publicIP"])
        if text(subnet, "egress").startswith(exclusive_egress):
            dropped += _drop(subnet, ["egress"])
    if dropped:
        fields = listed(dict.fromkeys(dropped), most=20)
        message = f"The clone omits the fields that are specific to the original: {fields}."
        fix = "Set new values for those that you need."
        yield place_of("name").note("left-behind", message, fix)


def _allocate_subnet_cidrs(
    tree: ManifestTree, original: str, inventory: Inventory | None, taken: list[IPv4Network]
) -> Iterator[Finding]:
    own = {text(subnet, "name"): subnet for subnet in tree.subnets if "id" not in subnet}
    stated = {name: str(subnet.pop("cidr", "")) for name, subnet in own.items()}
    vpc = inventory.vpc(text(tree.spec, "networkID")) if inventory else None
    _allocate_ipv6_cidrs([subnet for subnet in own.values() if "ipv6CIDR" in subnet], vpc)
    if vpc is None:
        return
    built = {subnet.name: subnet.cidr or "" for subnet in vpc.subnets}
    had = {
        name: block
        for name, cidr in stated.items()
        for block in _cidrs([cidr or built.get(f"{name}.{original}", "")])
    }
    taken += had.values()
    claimed = tuple(SeenSubnet(id="reserved", zone="", cidr=str(block)) for block in taken)
    vpc = vpc.model_copy(update={"subnets": vpc.subnets + claimed})
    used = _cidrs(subnet.cidr or "" for subnet in vpc.subnets)
    # Another CIDR of the VPC may be meant for other purposes.
    networks = sorted(_cidrs(vpc.cidrs), key=lambda n: not any(map(n.overlaps, had.values())))
    blocks = allocate_cidrs(networks, used, {name: old.prefixlen for name, old in had.items()})
    for name, block in blocks.items():
        own[name]["cidr"] = str(block)
    if any(name not in blocks or blocks[name].prefixlen > had[name].prefixlen for name in had):
        outcome = "so the clone's are smaller" if blocks else "nor for smaller ones"
        message = f"{vpc.id} has no room for subnets as large as the original's, {outcome}."
        fix = "Check their CIDR blocks, or choose another VPC."
        yield place_of("subnet_cidrs").warning("no-free-range", message, fix)
    write_cidrs(tree, vpc)


def _allocate_ipv6_cidrs(subnets: list[YamlMap], vpc: SeenVpc | None) -> None:
    used = {text(subnet, "ipv6CIDR") for subnet in subnets} | taken_slots(vpc)
    free = (block for index in count() if (block := f"/64#{index:x}") not in used)
    for subnet in subnets:
        subnet["ipv6CIDR"] = next(free)


def _allocate_vpc_cidrs(
    tree: ManifestTree, inventory: Inventory | None, taken: list[IPv4Network]
) -> Iterator[Finding]:
    """Move each VPC CIDR to a free one of the same size. Its subnets keep their offsets."""
    spec = tree.spec
    vpc_cidrs = _cidrs([text(spec, "networkCIDR"), *words(spec, "additionalNetworkCIDRs")])
    inner = (text(spec, key) for key in ("nonMasqueradeCIDR", "podCIDR", "serviceClusterIPRange"))
    others = (cidr for vpc in (inventory.vpcs if inventory else ()) for cidr in vpc.cidrs)
    taken += [*vpc_cidrs, *_cidrs([DOCKER_BRIDGE, *inner, *others])]
    moves = {}
    for old in vpc_cidrs:
        spaces = sorted(_cidrs(PRIVATE_SPACE), key=old.subnet_of, reverse=True)
        if (free := allocate_cidr(spaces, taken, old.prefixlen)) is None:
            message = f"No private CIDR block as large as {old} is free, so the clone keeps it."
            yield place_of("network_cidr").warning("no-free-range", message, "Use a smaller CIDR.")
        else:
            moves[old] = free
            taken.append(free)

    def moved(cidr: str) -> str:
        for block in _cidrs([cidr]):
            for old, free in moves.items():
                if block.subnet_of(old):
                    offset = int(block.network_address) - int(old.network_address)
                    return f"{free.network_address + offset}/{block.prefixlen}"
        return cidr

    put(spec, "networkCIDR", moved(text(spec, "networkCIDR")))
    if secondary := words(spec, "additionalNetworkCIDRs"):
        spec["additionalNetworkCIDRs"] = [moved(cidr) for cidr in secondary]
    for subnet in tree.subnets:
        put(subnet, "cidr", moved(text(subnet, "cidr")))
