"""The limits on a manifest as a whole. Those on one file's text are in `syntax`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from planner.manifest.syntax import MAX_BYTES, MAX_VALUES, YamlNode, label, too_large
from planner.names import as_choice

MAX_FILES = MAX_DOCUMENTS = 1_000
MAX_ERRORS = 1_000
MAX_TEXT = 4_096  # characters of a value, unless it is a file, a script or the like
MAX_LISTS = {"subnets": 200, "additionalNetworkCIDRs": 49}  # what one VPC can hold
MAX_MEMBERS = 50  # of one etcd
MAX_OVERRIDES = 100  # each of these security groups gets a rule for every other
MAX_COPIES = 500_000  # values of the Cluster, times the instance groups and resources using them
MAX_ACCESS = 30_000  # sources times instance groups: AWS's default quotas allow 60 and 500

_FOR_EVERY_GROUP = ("cloudLabels", "kubelet", "sysctlParameters", "packages")
_FOR_SOME_ROLES = ("fileAssets", "hooks")
_SOURCES = ("kubernetesApiAccess", "sshAccess", "nodePortAccess")
_VALUES_OF_A_RULE = 4

Documents = Sequence[tuple[str, YamlNode]]  # each with the name of its file


def check_files(sizes: Sequence[tuple[str, int]]) -> None:
    if len(sizes) > MAX_FILES:
        raise too_large("", None, f"{MAX_FILES:,} files")
    if sum(size for _, size in sizes) > MAX_BYTES:
        largest, _ = max(sizes, key=lambda file: file[1])
        raise too_large(largest, None, f"{MAX_BYTES:,} bytes")


def check_count(file: str, documents: int, values: int) -> None:
    if documents > MAX_DOCUMENTS:
        raise too_large(file, None, f"{MAX_DOCUMENTS:,} documents")
    if values > MAX_VALUES:
        raise too_large(file, None, f"{MAX_VALUES:,} values")


def check_documents(documents: Documents) -> None:
    """Refuses what is small as text, but would build far more than AWS takes."""
    for file, document in documents:
        if len(label(document)) > MAX_TEXT:
            raise too_large(file, document.line, f"{MAX_TEXT:,} characters in a name")
        for name, most, found in _bounded_lists(document):
            if len(found.children) > most:
                raise too_large(file, found.line, f"{most} entries in {name}")
    groups = [node for _, node in documents if node.text_at("kind") == "InstanceGroup"]
    overrides = len({group.text_at("spec", "securityGroupOverride") for group in groups} - {""})
    roles = Counter(_is_control_plane(group.text_at("spec", "role")) for group in groups)
    for file, document in documents:
        if document.text_at("kind") != "Cluster" or not (spec := document.get("spec")):
            continue
        if overrides > MAX_OVERRIDES:
            raise too_large(file, None, f"{MAX_OVERRIDES} securityGroupOverride values")
        if _copies(spec, roles[True], roles[False], overrides) > MAX_COPIES:
            limit = f"{MAX_COPIES:,} values that are inherited from the Cluster"
            fix = "Move large fileAssets, hooks and labels to the instance groups that need them."
            raise too_large(file, spec.line, limit, fix)
        if len(groups) * sum(len(_items(spec.get(name))) for name in _SOURCES) > MAX_ACCESS:
            limit = f"{MAX_ACCESS:,} pairs of an instance group and a source in the access lists"
            fix = "Merge sources into larger CIDR blocks, or put them into a prefix list."
            raise too_large(file, spec.line, limit, fix)


def _bounded_lists(document: YamlNode) -> Iterator[tuple[str, int, YamlNode]]:
    for name, most in MAX_LISTS.items():
        if found := document.at("spec", name):
            yield name, most, found
    for etcd in _items(document.at("spec", "etcdClusters")):
        if members := etcd.get("etcdMembers"):
            yield "etcdMembers", MAX_MEMBERS, members


def _copies(spec: YamlNode, control_planes: int, others: int, overrides: int) -> int:
    def weight(*names: str) -> int:
        return sum(found.weight for name in names if (found := spec.get(name)))

    subnets = len(_items(spec.get("subnets")))  # the default for an instance group
    parts = (part for name in _FOR_SOME_ROLES for part in _items(spec.get(name)))
    for_nodes = sum(part.weight for part in parts if _reaches_nodes(part))
    accounts = len(_items(spec.at("iam", "serviceAccountExternalPermissions")))
    return (
        control_planes * spec.weight
        + others * (weight(*_FOR_EVERY_GROUP) + for_nodes + subnets)
        + (subnets + accounts) * weight("cloudLabels")
        + overrides * weight(*_SOURCES) * _VALUES_OF_A_RULE
    )


def _reaches_nodes(part: YamlNode) -> bool:
    roles = _items(part.get("roles"))
    return not roles or not all(_is_control_plane(role.text) for role in roles)


def _is_control_plane(role: str) -> bool:
    return as_choice(role) == "master"


def _items(node: YamlNode | None) -> list[YamlNode]:
    return [item.resolved for item in node.children] if node and node.kind == "list" else []
