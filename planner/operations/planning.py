"""An operation as an ordinary plan, so that it is shown, approved and resumed like any other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from planner import names
from planner.aws.access import Access
from planner.boot.node import records
from planner.boot.versions import Version
from planner.findings import Finding, Place, ordered
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.manifest.reader import ManifestError, Source
from planner.operations import etcd, preflight
from planner.operations.context import first_few
from planner.operations.health import read_cluster
from planner.operations.instances import read_groups
from planner.operations.models import Operation
from planner.operations.replacements import Replacements
from planner.operations.target import Target, findings_of, sanitize
from planner.operations.validation import ClusterView, problems
from planner.planning import Request, plan_with_account
from planner.plans import Item, Pins, Plan, PlannerError, Risk

MAX_KUBELET_SKEW = 3  # the minor versions that a kubelet may be behind the API servers
BACKUP = Item(
    kind="Backup",
    name="of the data as it is now",
    label="etcd backup",
    action="create",
    area="running",
    deleted_by_destroy=True,
    reason="It is stored under the cluster's configBase.",
)


@dataclass
class OperationPlan:
    """A plan, and its parts in the order in which they are run."""

    plan: Plan
    operation: Operation
    download: Item | None = None
    backup: Item | None = None
    restore: Item | None = None
    resources: Plan | None = None  # an upgrade's changes to the account
    nodes: list[Item] = field(default_factory=list)
    version: str | None = None  # that the nodes will run


def plan_operation(
    sources: Sequence[Source], operation: Operation, access: Access | None = None
) -> Plan:
    """Never raises for bad input or a failed read: those are findings."""
    request = Request.of(sources)
    try:
        return make_plan(request, Target.of(request, access), operation, None).plan
    except (PlannerError, ManifestError) as error:
        return unreadable(request, error)


def unreadable(request: Request, error: PlannerError | ManifestError) -> Plan:
    return request.base_plan.model_copy(update={"findings": findings_of(error)})


def make_plan(
    request: Request, target: Target, operation: Operation, approved: Plan | None
) -> OperationPlan:
    # A manifest's other faults must not block operations on a running cluster.
    plan = request.base_plan.model_copy(update={"findings": (), "account": target.aws.account()})
    work = OperationPlan(plan, operation)
    if operation.kind == "upgrade":
        pins = approved.pins if approved else Pins()
        work.plan = work.resources = plan_with_account(request, target.aws, pins).plan
    parts = {"backup": _backup, "restore": _restore}.get(operation.kind, _replace_nodes)
    findings = ordered([*work.plan.findings, *parts(work, target, approved)])
    items = (
        work.download,
        work.backup,
        work.restore,
        *map(_without_node_risk, work.plan.resources),
        *work.nodes,
    )
    update = {"findings": findings, "resources": tuple(filter(None, items))}
    work.plan = work.plan.model_copy(update=update)
    return work


def _without_node_risk(item: Item) -> Item:
    """Without a template's warning that its instances need replacing: this plan does that."""
    if item.kind != LaunchTemplate.stored_name:
        return item
    return item.model_copy(update={"risks": tuple(r for r in item.risks if r.topic != "nodes")})


def _backup(work: OperationPlan, target: Target, _: Plan | None) -> Iterator[Finding]:
    work.backup = BACKUP
    yield from _restoring(target)
    if not any(target.members().values()):
        yield _not_booted()


def _restore(work: OperationPlan, target: Target, approved: Plan | None) -> Iterator[Finding]:
    name, saved = work.operation.backup, target.backups()
    backup = next((backup for backup in saved if backup.name == name), None)
    if backup is None:
        yield Place().error(
            "unknown-backup",
            f"{target.store.url}{records.BACKUPS} has no backup named {sanitize(name)}.",
            f"Choose one that is there; the newest is {saved[0].name}."
            if saved
            else "There are none yet: a running control plane takes one every 15 minutes.",
        )
        return
    when = f"{backup.taken:%Y-%m-%d %H:%M:%S} UTC"
    lost = f"Every change to Kubernetes objects since {when} is lost. Volumes stay as they are."
    work.restore = Item(
        kind="Etcd",
        name=f"with the backup of {when}",
        label="etcd's data",
        id=name,
        action="replace",
        values={"backup": name, "bytes": backup.size},
        area="running",
        risks=(
            Risk(topic="data loss", text=lost),
            Risk(topic="downtime", text="The API is down while etcd loads the backup."),
        ),
    )
    if not any(target.members().values()):
        yield _not_booted()
    begun = etcd.restore_in_progress(target)
    if begun and begun.backup == records.BACKUPS + name:
        message = "A restore of this backup was started, and may not have finished."
        yield Place().note("restore-begun", message, "This run resumes it.")
        return
    yield from _restoring(target)
    view = None if work.operation.cloud_only else read_cluster(target)
    allowed = approved is None or any(item.kind == BACKUP.kind for item in approved.changes)
    if isinstance(view, ClusterView) and not view.unready and allowed:
        work.backup = BACKUP
    else:
        message = "No backup of the current data is taken first, so this can't be undone."
        yield Place().warning("no-way-back", message, "That backup needs a ready Kubernetes API.")


def _replace_nodes(work: OperationPlan, target: Target, approved: Plan | None) -> Iterator[Finding]:
    manifest = target.manifest
    place = manifest.spec.place / "kubernetesVersion"
    if target.in_sandbox:
        work.operation = work.operation.model_copy(update={"cloud_only": True})
        message = "Nothing boots in the sandbox, so nothing is backed up, drained or validated."
        yield Place().note("sandbox", message, "Nothing to do.")
    seen = None if work.operation.cloud_only else read_cluster(target)
    view = seen if isinstance(seen, ClusterView) and not seen.unready else None
    wanted = Version.of(manifest.spec.kubernetes_version)
    applied, stated = target.applied_version(), str(wanted) if wanted else None
    work.version = stated if work.resources else applied
    if work.version != stated:
        message = f"New instances will run {applied}, the version that was applied, not {stated}."
        yield place.warning("version-not-applied", message, "To change it, run an upgrade.")

    groups = read_groups(target)
    members = {m.instance: sanitize(m.version) for m in target.members().values() if m}
    new_templates = set(_new_templates(target, work.resources.changes if work.resources else ()))
    old = {instance for instance, version in members.items() if version != work.version}
    upgrades = bool(old) or applied != work.version
    selection = Replacements(
        manifest, work.operation, groups, view, work.version, new_templates, approved, upgrades
    )
    work.nodes = list(selection.items())
    yield from selection.findings()
    yield from _restoring(target)

    if work.resources and wanted and view:  # the ordinary plan checks the control plane's step
        yield from _version_skew(place, wanted, view)
    replaced = {item.id for item in work.nodes}
    if work.operation.cloud_only or not (work.nodes or old):
        return
    # For a control-plane node that is still booting, S3 has its predecessor's version.
    behind = old & {i.id for group in groups for i in group.instances if i.outdated}
    workers = {i.id for group in groups if group.role == "node" for i in group.instances}
    if behind - replaced and workers & replaced:
        message = f"Workers can't be upgraded to {work.version} before every control-plane node is."
        yield place.error("control-plane-first", message, "Include the control plane.")
    if old & replaced and len(old) == len(members):  # the last chance to back up the old version
        work.backup = BACKUP
        yield from _trial_download(work, target, approved, place)
    if view and work.nodes and not approved:
        yield from preflight.findings(target, place, Version.of(work.version) if old else None)
    if view is None:
        why = (
            f"The API is not ready ({seen.unready})."
            if isinstance(seen, ClusterView)
            else str(seen)
        )
        yield Place().error(
            "api-unreachable",
            f"Nodes can't be drained or validated. {why}",
            "Fix that first. A cloud-only rolling update replaces instances without the API.",
        )
    elif found := [p.text for p in problems(groups, view) if p.instance_id not in replaced]:
        message = f"The cluster fails validation: {first_few(found)}"
        yield Place().warning("not-healthy", message, "The run waits for it, or times out.")


def _trial_download(
    work: OperationPlan, target: Target, approved: Plan | None, place: Place
) -> Iterator[Finding]:
    step = preflight.download_step(work.version or "")
    able = any(m and m.service >= records.SERVICE for m in target.members().values())
    if able and (not approved or step.address in {item.address for item in approved.changes}):
        work.download = step
    else:
        yield place.warning(
            "download-not-tried",
            f"The control plane runs an older node service, which can't try whether {work.version} "
            "downloads. If it doesn't, the first node that is replaced won't come back.",
            "First apply the present version, and run a rolling update.",
        )


def _version_skew(place: Place, wanted: Version, view: ClusterView) -> Iterator[Finding]:
    kubelets = (Version.of(view.version(instance)) for instance in view.nodes)
    oldest = min(filter(None, kubelets), default=wanted)
    if oldest.minor < wanted.minor - MAX_KUBELET_SKEW:
        message = f"Nodes run {oldest}, over {MAX_KUBELET_SKEW} minor versions behind {wanted}."
        yield place.error("nodes-too-old", message, "Replace them with a rolling update first.")


def _new_templates(target: Target, changes: Iterable[Item]) -> Iterator[str]:
    renewed = {
        item.name
        for item in changes
        if item.kind == LaunchTemplate.stored_name and any(r.topic == "nodes" for r in item.risks)
    }
    for group in target.manifest.groups:
        name = names.asg_name(target.name, group.name, group.spec.role)
        if names.shortened(name, 128) in renewed:
            yield group.name


def _restoring(target: Target) -> Iterator[Finding]:
    if message := etcd.unfinished_restore(target):
        yield Place().error("restore-unfinished", message, "Run that restore again to finish it.")


def _not_booted() -> Finding:
    message = "No control-plane instance has started etcd yet."
    return Place().error("not-booted", message, "Check the cluster's health.")
