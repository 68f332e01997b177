"""Where Sheerplan runs kops: a plan with kops' own preview, and the commands that follow."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from planner.aws.access import Access
from planner.aws.errors import NOT_FOUND, AwsError
from planner.aws.reader import Reader
from planner.discovery.state_store import Folder
from planner.findings import Finding, Place, ordered
from planner.kops import allowed, commands, preview
from planner.kops.commands import Command
from planner.kops.edits import templates_of
from planner.kops.process import Binary, Kops
from planner.kops.review import review
from planner.kops.specs import manifest_for_kops, specs_of, stored_sources
from planner.manifest.reader import Source, read
from planner.operations.models import Operation
from planner.planning import Request, plan_with_account
from planner.plans import (
    KOPS_COMMAND,
    Item,
    KopsChange,
    KopsPreview,
    KopsState,
    Pins,
    Plan,
    PlannerError,
    Risk,
)

ADDONS = "clusteraddons/default"
_FILE = re.compile(r"config|instancegroup/\w[\w.-]*")
_NO_BINARY = ("KopsTooOld", "KopsVersionUnknown", "KopsNotFound")


@dataclass(frozen=True)
class Planned:
    plan: Plan
    binary: Binary | None = None


def plan_with_kops(
    sources: Sequence[Source], kops: Kops, access: Access, *, rolling: Operation | None = None
) -> Plan:
    """Sheerplan's review with kops' preview or, with `rolling`, only a rolling update.

    `access` is the role that reads. That kops built the cluster is no error here.
    """
    with TemporaryDirectory(prefix="sheerplan-kops-") as folder:
        return make_plan(sources, kops, access, rolling, Path(folder), bool).plan


def reviewed(request: Request, access: Access) -> Plan:
    result = plan_with_account(request, request.reader(access), Pins())
    is_kops = result.build_ctx and result.build_ctx.state.kops
    plan = review(request, result) if is_kops else result.plan
    if is_kops:
        findings = tuple(f for f in plan.findings if f.code != "built-by-another-tool")
        return plan.model_copy(update={"findings": findings})
    if plan.errors or not request.manifest:
        return plan
    message = f"kops has built nothing of {plan.cluster} in this account."
    fix = "If kops deleted the cluster, remove it from Sheerplan."
    return _with(plan, request.manifest.cluster.place.error("not-found", message, fix))


def _with(plan: Plan, *findings: Finding) -> Plan:
    return plan.model_copy(update={"findings": ordered([*plan.findings, *findings])})


def make_plan(
    sources: Sequence[Source],
    kops: Kops,
    access: Access,
    rolling: Operation | None,
    folder: Path,
    should_stop: Callable[[], bool],
) -> Planned:
    request = Request.of(sources)
    plan, manifest = reviewed(request, access), request.manifest
    if plan.errors or not (plan.kops and manifest and plan.region):
        return Planned(plan)
    state, stored = plan.kops, read(stored_sources(plan.kops)).manifest
    assert stored
    if refusals := list(allowed.check(manifest, stored, kops.allowed_locations)):
        return Planned(_with(plan, *refusals))
    try:
        binary = Binary.choose(
            kops, state.kops_version, plan.kubernetes_version, plan.region, folder
        )
        changes = () if rolling else _preview(sources, plan.cluster, state, binary, should_stop)
    except PlannerError as error:
        return Planned(_with(plan, _finding(manifest.cluster.place, error)))
    plan = _only_rolling(plan, rolling) if rolling else _with_preview(plan, changes, binary.version)
    steps = _commands(sources, plan, changes, rolling, in_sandbox=bool(access.sandbox_url))
    made = KopsPreview(version=binary.version, changes=changes, commands=tuple(map(_item, steps)))
    state = state.model_copy(update={"preview": made})
    return Planned(plan.model_copy(update={"kops": state}), binary)


def _finding(place: Place, error: PlannerError) -> Finding:
    if error.code == "KopsPreviewUnknown":
        return place.error("kops-preview-unknown", str(error), error.failure.fix)
    code = "no-fitting-kops" if error.code in _NO_BINARY else "kops-failed"
    return place.error(code, str(error), error.failure.fix)


def _preview(
    sources: Sequence[Source],
    cluster: str,
    state: KopsState,
    binary: Binary,
    should_stop: Callable[[], bool],
) -> tuple[KopsChange, ...]:
    """From a copy of the specs. Its configBase still leads kops to the keys and derived files."""
    if odd := [key for key in state.files if not _FILE.fullmatch(key)]:
        message = f"The state store has {odd[0]!r}, which is no name of an instance group."
        raise PlannerError("KopsFailed", message, fix="Remove that object.")
    files = {key: text.encode() for key, text in state.files.items()}
    try:  # with kops' role, since these objects may hold Kubernetes Secrets
        files[ADDONS] = Folder(Reader(binary.kops.access, binary.region), state.url).get(ADDONS)[
            "Body"
        ]
    except AwsError as error:
        if not error.matches(NOT_FOUND):
            raise
    with TemporaryDirectory(dir=binary.folder) as scratch:
        for key, data in files.items():
            (path := Path(scratch, cluster, key)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        store = f"--state=file://{scratch}"
        binary.read([*commands.REPLACE.arguments, manifest_flag(sources, state, binary), store])
        text = binary.read(["update", "cluster", f"--name={cluster}", store], should_stop)
    return preview.parse(text)


def manifest_flag(sources: Sequence[Source], state: KopsState, binary: Binary) -> str:
    (path := binary.folder / "manifest.yaml").write_text(manifest_for_kops(sources, state))
    return f"--filename={path}"


def _with_preview(plan: Plan, changes: Sequence[KopsChange], version: str) -> Plan:
    """kops knows better than the review which launch templates change."""
    assert plan.kops
    updated = {change.address for change in changes if change.action == "update"}
    new = {g for g, a in templates_of(plan).items() if a in updated} - set(plan.replaces_nodes)
    risks = [*plan.setting_risks]
    if new:
        text = f"kops changes the launch template of {', '.join(sorted(new))}."
        risks.append(Risk(topic="nodes", text=text))
    if version != plan.kops.kops_version:
        text = (
            f"kops {version} takes over from kops {plan.kops.kops_version}, with its own add-ons "
            "and defaults. Older releases then refuse to update the cluster."
        )
        risks.append(Risk(topic="nodes", text=text))
    rolled = tuple(sorted({*plan.replaces_nodes, *new}))
    return plan.model_copy(update={"replaces_nodes": rolled, "setting_risks": tuple(risks)})


def _only_rolling(plan: Plan, rolling: Operation) -> Plan:
    assert plan.kops
    instances = plan.kops.instances if rolling.force else plan.kops.old_instances
    groups = {one.group for one in instances if not rolling.groups or one.group in rolling.groups}
    risks = [Risk(topic="nodes", text=f"Replaces instances of {name}.") for name in sorted(groups)]
    if groups and rolling.cloud_only:
        risks.append(Risk(topic="downtime", text="Instances are terminated without a drain."))
    update = {"resources": (), "setting_changes": None, "opened": (), "closed": ()}
    rolled = {"replaces_nodes": tuple(sorted(groups)), "setting_risks": tuple(risks)}
    return plan.model_copy(update=update | rolled)


def _commands(
    sources: Sequence[Source],
    plan: Plan,
    changes: Sequence[KopsChange],
    rolling: Operation | None,
    *,
    in_sandbox: bool,
) -> Iterator[Command]:
    """No instance boots in the sandbox, so kops has no Kubernetes API to wait for there."""
    assert plan.kops
    old, new = specs_of(stored_sources(plan.kops)), specs_of(sources)
    flags = ["--cloudonly"] if in_sandbox or (rolling and rolling.cloud_only) else []
    if in_sandbox:
        flags += [f"--{role}-interval=1s" for role in ("bastion", "control-plane", "node")]
    groups = commands.in_rolling_order(plan.replaces_nodes, new)
    if rolling:
        yield from commands.rolling(groups, *flags, *(["--force"] if rolling.force else []))
        return
    if plan.setting_changes:
        yield commands.REPLACE
    if (commands.is_upgrade(old, new) or commands.is_unfinished_upgrade(plan)) and not in_sandbox:
        yield commands.RECONCILE
    else:
        yield from [commands.APPLY] if plan.setting_changes or changes else ()
        yield from commands.rolling(groups, *flags)
    yield from commands.deleting(old, new)
    if any(change.pruned for change in changes) or (plan.setting_changes and plan.closed):
        yield commands.PRUNE


def _item(command: Command) -> Item:
    return Item(
        kind=KOPS_COMMAND,
        name=command.name,
        label="kops",
        action="update",
        area="running",
        summary=command.purpose,
        values={"arguments": list(command.arguments)},
    )
