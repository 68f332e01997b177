"""A plan as data: what is stored, shown, approved and compared. Nothing here acts on it."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict

from planner.findings import Finding
from planner.formats import readable_up_to
from planner.inventory import SeenImage

FORMAT = 1
KOPS_COMMAND = "KopsCommand"
# By the start of an unapplied field's path. Any other is named by its path.
_FEATURES = {
    "addons": "the manifests of spec.addons",
    "assets": "its mirrors of files and images",
    "authentication": "kops' ways to sign in",
    "containerd.nvidiaGPU": "GPU drivers",
    "egressProxy": "its proxy",
    "karpenter": "Karpenter",
    "manager": "Karpenter",
    "nodeProblemDetector": "the node problem detector",
    "snapshotController": "volume snapshots",
}

GroupRole = Literal["control-plane", "node", "bastion"]
Action = Literal["create", "update", "replace", "delete"]
Ownership = Literal["owned", "shared"]
Maker = Literal["sheerplan", "kubernetes", "another tool", "someone else"]
# Only where a resource is drawn. "subnets" means inside each of `Item.subnets`; "part" means
# folded into `Item.parent`; "frame" is the VPC itself; "iam", "dns" and "storage" are the side
# rail. "running" is an instance or data that an operation acts on: listed, never drawn.
Area = Literal[
    "frame", "network", "subnet", "subnets", "zone", "part", "iam", "dns", "storage", "running"
]
RiskTopic = Literal["data loss", "downtime", "access", "iam", "nodes", "shared", "drift"]
Meter = Literal["instance", "spot", "volume", "nat", "balancer", "classic", "address"]
ErrorCause = Literal["permission", "quota", "capacity", "dependency", "throttling", "other"]
# "blocked": an error finding; "stale": not what was approved; "busy": another run holds the lease.
# Those three wrote nothing. "stopped": asked to stop, with changes left.
RunState = Literal["done", "failed", "stopped", "blocked", "stale", "busy"]


class Data(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class FieldChange(Data):
    name: str
    before: Any = None
    after: Any = None
    # "set": lists of strings; "map": objects, such as tags; "json": a policy; "text": many lines.
    shape: Literal["value", "set", "map", "json", "text"] = "value"
    forces_replace: bool = False
    drift: bool = False  # the AWS resource changed, not the manifest; see `api.explain`


class Origin(Data):
    """The part of the manifest that asks for a resource."""

    document: str
    path: str
    line: int | None = None


class Risk(Data):
    topic: RiskTopic
    text: str


class Usage(Data):
    """What AWS bills for: instances by type, GB of a volume type, or a count of the others."""

    meter: Meter
    variant: str = ""
    quantity: float = 1
    # With its instance group at the maximum size. None for what belongs to no group, and in a
    # plan that an earlier release stored.
    quantity_max: float | None = None


class Item(Data):
    """One resource that the cluster has, will have or uses. With an action it is a change."""

    kind: str
    name: str
    known_as: str = ""  # the name with names in place of its IDs, such as a hosted zone's
    label: str  # the kind in words: "NAT gateway"
    id: str | None = None
    action: Action | None = None
    ownership: Ownership = "owned"
    made_by: Maker = "sheerplan"
    deleted_by_destroy: bool = False
    reason: str = ""  # why a destroy would or wouldn't delete it, naming the tag that decides
    fields: tuple[FieldChange, ...] = ()
    values: dict[str, Any] = {}  # every field, as wanted; as found for a delete
    names_of_ids: dict[str, str] = {}  # of other people's resources that its fields refer to
    tags: dict[str, str] = {}  # all of them, other users' too, once the change is made
    needs: tuple[str, ...] = ()  # addresses of the resources that it refers to
    area: Area = "network"
    parent: str | None = None
    # The address of its parent, if that is deleted or replaced too and this is a mere part of it.
    deleted_with: str | None = None
    zone: str | None = None
    subnets: tuple[str, ...] = ()  # addresses
    summary: str = ""  # a few words for its card: "t3.medium, 1 to 3"
    origin: Origin | None = None
    drift: bool = False  # created or deleted outside Sheerplan; see `api.explain`
    new_default: bool = False  # the same manifest now asks for something else; see `api.explain`
    risks: tuple[Risk, ...] = ()
    usage_before: tuple[Usage, ...] = ()
    usage_after: tuple[Usage, ...] = ()

    @property
    def address(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def title(self) -> str:
        return self.known_as or self.name

    @property
    def verb(self) -> str:
        """What a run's step does with it."""
        return "run" if self.kind == KOPS_COMMAND else self.action or ""

    @property
    def is_vpc(self) -> bool:
        return self.kind == "Vpc"

    @property
    def is_operation_step(self) -> bool:
        """A node replacement, backup or restore, and so no resource that a manifest describes."""
        return self.kind in ("Node", "Backup", "Etcd", "Download")


class PlannedSubnet(Data):
    name: str
    zone: str
    type: str
    cidr: str | None = None
    ipv6_cidr: str | None = None
    id: str | None = None  # given for a subnet that the manifest names by ID
    address: str | None = None  # of its Item
    # The address or ID of its default route's target. Empty if it has none, and None if unknown.
    default_route: str | None = None
    nat_address: str | None = None  # of that target, if it is a NAT gateway that is there
    free_addresses: int | None = None  # as AWS counts them now
    needed_addresses: int | None = None  # with every instance group at its maximum


class NeighbourSubnet(Data):
    id: str
    name: str
    zone: str
    cidr: str


class Bystander(Data):
    """A resource that a destroy leaves in place, or that stands in the way of a delete."""

    label: str
    name: str
    id: str | None = None
    reason: str
    cluster: str | None = None


class Group(Data):
    name: str
    role: GroupRole
    machine_type: str
    min_size: int
    max_size: int
    subnets: tuple[str, ...]
    address: str | None = None  # of its Auto Scaling group's Item
    running: int | None = None  # its desired capacity now, if it is built
    image: SeenImage | None = None  # of new instances, if the account was read


class AccessPath(Data):
    """A way in from a CIDR block or a prefix list."""

    source: str
    target: str  # "api" or "bastion" behind a load balancer; otherwise an instance group's name
    protocol: str
    from_port: int | None = None  # for ICMP, its type and code
    to_port: int | None = None
    internet: bool  # whether packets from the internet can take it
    load_balancer: str | None = None  # the address of the one that forwards it

    @property
    def traffic(self) -> str:
        """Such as "port 22" or "UDP ports 30000-32767"."""
        if self.protocol not in ("tcp", "udp"):
            named = {"all": "all traffic", "icmp": "ICMP", "icmpv6": "ICMPv6"}
            return named.get(self.protocol, f"protocol {self.protocol}")
        low, high = self.from_port, self.to_port
        ports = f"port {low}" if low == high else f"ports {low}-{high}"
        return ports if self.protocol == "tcp" else f"UDP {ports}"

    def __str__(self) -> str:
        where = "from the internet" if self.internet else "from connected networks only"
        return f"{self.source} to {self.target}, {self.traffic}, {where}"


class Setting(Data):
    """A value under a document's `spec` that differs. None means that it isn't set."""

    document: str
    path: str
    before: Any = None
    after: Any = None


class SettingChange(Data):
    """One edit, made in one document or alike in several, and what follows from it."""

    summary: str  # "Kubernetes 1.33.4 → 1.34.3"
    settings: tuple[Setting, ...]
    traced: bool = True  # False where the next two are unknown, as in a very large edit
    changes: tuple[str, ...] = ()  # the addresses of the resources that it changes
    replaces_nodes: tuple[str, ...] = ()


class Endpoints(Data):
    """Host names; None until they are known."""

    api: str | None = None
    ssh: str | None = None


class Pins(Data):
    """Look-ups that an apply must repeat with the same result, whatever was published since."""

    images: dict[str, str] = {}  # instance group -> image ID
    cidrs: dict[str, str] = {}  # subnet name -> CIDR


class KopsInstance(Data):
    id: str
    group: str
    zone: str
    machine_type: str
    state: str  # EC2's
    launched: datetime
    old: bool  # kops rolling-update would replace it


class KopsChange(Data):
    """An entry of kops' own preview, in the words of kops."""

    action: Literal["create", "update", "delete"]
    kind: str
    name: str
    fields: dict[str, str] = {}
    pruned: bool = False  # a delete that waits for --prune

    @property
    def address(self) -> str:
        return f"{self.kind}/{self.name}"


class KopsPreview(Data):
    """What a run of kops would do. The plan's digest covers all of it."""

    version: str  # of the kops that made it
    changes: tuple[KopsChange, ...] = ()
    commands: tuple[Item, ...] = ()  # the steps of the run


class KopsState(Data):
    """A cluster that kops built, as its state store and its launch templates show it."""

    url: str = ""  # its configBase
    files: dict[str, str] = {}  # config and instancegroup/*; none if they couldn't be read
    kops_version: str | None = None  # that last updated the cluster
    applied_version: str | None = None  # of Kubernetes, for new instances; the oldest if several
    unapplied: tuple[str, ...] = ()  # the signs that kops hasn't applied what is stored
    unread: tuple[str, ...] = ()  # why that can't be told in full
    instances: tuple[KopsInstance, ...] = ()
    preview: KopsPreview | None = None

    @property
    def old_instances(self) -> tuple[KopsInstance, ...]:
        return tuple(instance for instance in self.instances if instance.old)


class Plan(Data):
    format: Annotated[int, readable_up_to(FORMAT, "plan")] = FORMAT
    cluster: str = ""
    account: str | None = None  # None from `check`, which reads no account
    region: str | None = None
    destroy: bool = False
    manifest_sha256: str = ""
    kubernetes_version: str | None = None
    observed: bool = False  # another tool built the cluster, so Sheerplan never writes to it
    findings: tuple[Finding, ...] = ()
    vpc_id: str | None = None
    networks: tuple[str, ...] = ()  # the VPC's IPv4 CIDR blocks
    pod_range: str | None = None
    service_range: str | None = None
    subnets: tuple[PlannedSubnet, ...] = ()
    neighbours: tuple[NeighbourSubnet, ...] = ()
    groups: tuple[Group, ...] = ()
    resources: tuple[Item, ...] = ()
    kept: tuple[Bystander, ...] = ()
    in_the_way: tuple[Bystander, ...] = ()
    # What others put inside the cluster's resources, with its risks. No change removes it.
    added: tuple[Item, ...] = ()
    endpoints: Endpoints = Endpoints()
    pins: Pins = Pins()
    # None if unknown, as in a plan that an earlier release stored.
    access: tuple[AccessPath, ...] | None = None
    opened: tuple[AccessPath, ...] = ()
    closed: tuple[AccessPath, ...] = ()
    unread_security_groups: tuple[str, ...] = ()  # whose rules `access` lacks
    nodes_allowed: int | None = None  # by the pod CIDR, where each node takes a block of it
    replaces_nodes: tuple[str, ...] = ()  # the instance groups that need a rolling update
    # None unless the manifest was compared with the one before: see `api.diff`.
    setting_changes: tuple[SettingChange, ...] | None = None
    setting_risks: tuple[Risk, ...] = ()  # those that no change carries
    kops: KopsState | None = None

    @property
    def settings(self) -> tuple[Setting, ...]:
        return tuple(setting for one in self.setting_changes or () for setting in one.settings)

    @property
    def risks(self) -> tuple[Risk, ...]:
        of_changes = (risk for item in self.changes for risk in item.risks)
        return tuple(dict.fromkeys([*of_changes, *self.setting_risks]))

    @property
    def lacks(self) -> tuple[str, ...]:
        """What the manifest asks for and the cluster won't have, in a few words each."""
        unapplied = (f for f in self.findings if f.code == "field-not-applied" and not self.destroy)
        paths = (finding.path.removeprefix("spec.") for finding in unapplied)
        named = (next((v for k, v in _FEATURES.items() if p.startswith(k)), p) for p in paths)
        return tuple(dict.fromkeys(named))

    @property
    def widened(self) -> tuple[AccessPath, ...]:
        """`opened`, without the paths that only the internet can't take any more."""
        return _without_those_in(self.opened, self.closed)

    @property
    def narrowed(self) -> tuple[AccessPath, ...]:
        """`closed`, without the paths that stay, and that the internet can now take too."""
        return _without_those_in(self.closed, self.opened)

    def replacement(self, names: Sequence[str]) -> str:
        """A sentence on the rolling update of these instance groups; empty if there are none."""
        if not names:
            return ""
        running = {group.name: group.running for group in self.groups}
        counts = [running.get(name) for name in names]
        busy = [name for name in names if running.get(name) != 0] or names
        where = busy[0] if len(busy) == 1 else f"{len(busy)} instance groups"
        if any(item.kind == "Node" for item in self.changes):
            return f"This plan replaces the instances in {where}."
        if None in counts:
            return f"A rolling update must replace the instances in {where}."
        if not (count := sum(filter(None, counts))):
            return f"No instance runs in {where}, so none needs replacing."
        return f"A rolling update must replace {count} instance{'s' * (count != 1)} in {where}."

    def consequence_of(self, change: SettingChange) -> str:
        """Empty if unknown."""
        if not change.traced:
            return ""
        caused = set(change.changes)
        items = [item for item in self.changes if item.address in caused]
        # Beside a rolling update, the updates that lead to it say nothing more.
        actions = ("delete", "replace", "create", *(() if change.replaces_nodes else ("update",)))
        done = [
            f"{action}s {_counted(alike)}"
            for action in actions
            if (alike := [item for item in items if item.action == action])
        ]
        sentences = [
            f"It {' and '.join(done)}." if done else "",
            self.replacement(change.replaces_nodes),
        ]
        if any(sentences):
            return " ".join(filter(None, sentences))
        if self.observed:
            return "It changes nothing that Sheerplan compares: kops shows what follows."
        return "On its own, it changes no resource."

    @property
    def changes(self) -> tuple[Item, ...]:
        return tuple(item for item in self.resources if item.action)

    @property
    def preview(self) -> KopsPreview | None:
        return self.kops.preview if self.kops else None

    @property
    def steps(self) -> tuple[Item, ...]:
        """What a run carries out."""
        return self.preview.commands if self.preview else self.changes

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The findings that stop Sheerplan from applying this plan."""
        errors = (finding for finding in self.findings if finding.severity == "error")
        return tuple(f for f in errors if not self.destroy or f.concern in STOP_A_DESTROY)

    @property
    def digest(self) -> str:
        """SHA-256 over what the plan does, without wording, so that it stays the same for good.

        It covers names, field names and values: a stored approval needs those to stay as they are.
        """
        changes = {
            item.address: [
                item.action,
                item.ownership,
                item.id,
                item.values,
                {field.name: [field.before, field.after] for field in item.fields},
            ]
            for item in self.changes
        }
        whole: list[Any] = [self.account, self.region, self.cluster, self.destroy]
        whole.append(self.manifest_sha256)
        if preview := self.preview:
            entries = [change.model_dump() for change in preview.changes]
            whole.append([preview.version, entries, [item.values for item in preview.commands]])
        text = json.dumps([self.format, *whole, changes], sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()


def _counted(items: Sequence[Item]) -> str:
    kind = f" ({items[0].label})" if len({item.label for item in items}) == 1 else ""
    return f"{len(items)} resource{'s' * (len(items) > 1)}{kind}"


def _without_those_in(
    paths: Sequence[AccessPath], others: Sequence[AccessPath]
) -> tuple[AccessPath, ...]:
    exposed = {path.model_copy(update={"internet": False}) for path in others if path.internet}
    return tuple(path for path in paths if path not in exposed)


STOP_A_DESTROY = ("identity", "ownership")


class Failure(Data):
    cause: ErrorCause
    code: str  # AWS's, where it gave one
    message: str
    fix: str
    request_id: str | None = None


class PlannerError(Exception):
    """A failure that the user can act on, which is shown on a step or as a finding."""

    def __init__(self, code: str, message: str, *, fix: str = "") -> None:
        super().__init__(message)
        self.code, self.fix = code, fix

    @property
    def failure(self) -> Failure:
        return Failure(cause="other", code=self.code, message=str(self), fix=self.fix)


class StepEvent(Data):
    """The progress of one change during an apply. A change that gets none was never started."""

    address: str
    state: Literal["running", "waiting", "done", "failed"]
    detail: str = ""  # what it waits for
    id: str | None = None
    request_ids: tuple[str, ...] = ()
    failure: Failure | None = None


class Outcome(Data):
    state: RunState
    plan: Plan  # as planned for this run
    steps: tuple[StepEvent, ...] = ()  # the last event of each change that started
    moved: tuple[str, ...] = ()  # for "stale": what differs from the approved plan, in words
