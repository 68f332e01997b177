"""A copy of a cluster that can run beside it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import IPv4Network

from planner.blueprint.diff import Design, place_of
from planner.blueprint.manifest_tree import ManifestTree, YamlMap, entries, get, put, text, words
from planner.blueprint.network import write_blocks
from planner.blueprint.settings import rename
from planner.findings import Finding
from planner.inventory import Inventory, SeenSubnet
from planner.layout.allocation import allocate_cidr
from planner.manifest.reader import ManifestError
from planner.manifest.report import listed

PRIVATE_SPACE = ("172.16.0.0/12", "10.0.0.0/8", "192.168.0.0/16")
DOCKER_BRIDGE = "172.17.0.0/16"  # AWS advises against it for a VPC
SERVER_FIELDS = ("metadata.creationTimestamp", "metadata.generation")
# The original's storage, addresses and traffic, which its copy must not take.
STORES = ("spec.configBase", "spec.configStore", "spec.keyStore", "spec.secretStore")
NAMED_AFTER_IT = (
    "spec.masterPublicName",
    "spec.masterInternalName",
    "spec.topology.bastion.bastionPublicName",
    "spec.serviceAccountIssuerDiscovery.discoveryStore",
)
IN_ITS_VPC = tuple(
    f"{owner}.{field}"
    for owner in ("spec", "spec.api.loadBalancer", "spec.topology.bastion.loadBalancer")
    for field in ("additionalSecurityGroups", "securityGroupOverride")
)


def clone(
    manifest: str, name: str, inventory: Inventory | None, reserved: Iterable[str] = ()
) -> Design:
    """In a shared VPC, the copy gets free blocks of it. Otherwise it gets a VPC that could peer.

    `reserved` has blocks that the account doesn't show yet, such as those of open plans.
    """
    name = name.strip().lower()
    try:
        tree = ManifestTree.of(manifest)
        if name in ("", tree.name):
            message, fix = "The copy needs a name of its own.", f"Choose another than {tree.name}."
            return Design(None, (place_of("name").error("invalid-choice", message, fix),))
        _rename_tags(tree, name)
        rename(tree, name)
        findings = list(_leave_behind(tree))
        if text(tree.spec, "networkID"):
            _take_free_blocks(tree, inventory, _blocks(reserved))
        else:
            findings += _take_free_ranges(tree, inventory, _blocks(reserved))
        return Design(tree.spliced_into(manifest), tuple(findings))
    except ManifestError as error:
        return Design(None, error.findings)


def _blocks(cidrs: Iterable[str]) -> list[IPv4Network]:
    blocks = []
    for cidr in cidrs:
        with suppress(ValueError):  # `check` names a faulty block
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


def _leave_behind(tree: ManifestTree) -> Iterator[Finding]:
    own_vpc = not text(tree.spec, "networkID")
    dropped = _drop(tree.cluster, STORES)
    for path in NAMED_AFTER_IT:
        if tree.name not in text(tree.cluster, path):
            dropped += _drop(tree.cluster, [path])
    for document in tree.documents:
        _drop(document, SERVER_FIELDS)
        dropped += _drop(document, ["spec.externalLoadBalancers", *(IN_ITS_VPC if own_vpc else ())])
    for etcd in entries(tree.spec, "etcdClusters"):
        dropped += _drop(etcd, ["backups"])
    for subnet in entries(tree.spec, "api.loadBalancer.subnets"):
        dropped += _drop(subnet, ["allocationId", "privateIPv4Address"])
    for subnet in tree.subnets:
        dropped += _drop(subnet, ["publicIP"])
        if text(subnet, "egress").startswith(
            ("eipalloc-", "nat-", "i-") if own_vpc else "eipalloc-"
        ):
            dropped += _drop(subnet, ["egress"])
    if dropped:
        fields = listed(dict.fromkeys(dropped), most=20)
        message = f"The copy leaves out what belongs to the original: {fields}."
        yield place_of("name").note("left-behind", message, "Give it its own, where it needs them.")


def _take_free_blocks(
    tree: ManifestTree, inventory: Inventory | None, taken: list[IPv4Network]
) -> None:
    own = [subnet for subnet in tree.subnets if "id" not in subnet]
    taken += _blocks(str(subnet.pop("cidr", "")) for subnet in own)
    if vpc := inventory and inventory.vpc(text(tree.spec, "networkID")):
        claimed = tuple(SeenSubnet(id="reserved", zone="", cidr=str(block)) for block in taken)
        write_blocks(tree, vpc.model_copy(update={"subnets": vpc.subnets + claimed}))


def _take_free_ranges(
    tree: ManifestTree, inventory: Inventory | None, taken: list[IPv4Network]
) -> Iterator[Finding]:
    """Move each range to a free one of its size; its subnets keep their places in it."""
    spec = tree.spec
    ranges = _blocks([text(spec, "networkCIDR"), *words(spec, "additionalNetworkCIDRs")])
    inner = (text(spec, key) for key in ("nonMasqueradeCIDR", "podCIDR", "serviceClusterIPRange"))
    others = (cidr for vpc in (inventory.vpcs if inventory else ()) for cidr in vpc.cidrs)
    taken += [*ranges, *_blocks([DOCKER_BRIDGE, *inner, *others])]
    moves = {}
    for old in ranges:
        spaces = sorted(_blocks(PRIVATE_SPACE), key=old.subnet_of, reverse=True)
        if (free := allocate_cidr(spaces, taken, old.prefixlen)) is None:
            message = f"No private range as large as {old} is free, so the copy keeps it."
            yield place_of("network_cidr").warning(
                "no-free-range", message, "Choose a smaller one."
            )
        else:
            moves[old] = free
            taken.append(free)

    def moved(cidr: str) -> str:
        for block in _blocks([cidr]):
            for old, free in moves.items():
                if block.subnet_of(old):
                    offset = int(block.network_address) - int(old.network_address)
                    return f"{free.network_address + offset}/{block.prefixlen}"
        return cidr

    put(spec, "networkCIDR", moved(text(spec, "networkCIDR")))
    if further := words(spec, "additionalNetworkCIDRs"):
        spec["additionalNetworkCIDRs"] = [moved(cidr) for cidr in further]
    for subnet in tree.subnets:
        put(subnet, "cidr", moved(text(subnet, "cidr")))
