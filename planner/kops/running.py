"""The run of an approved plan with kops: the lease, another preview, and the commands."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from planner import discovery
from planner.aws.access import Access
from planner.aws.lease import Lease
from planner.aws.reader import Reader
from planner.discovery.state_store import Folder
from planner.engine.run import Run, Stopped
from planner.kops import commands, preview
from planner.kops.planning import make_plan, manifest_flag, reviewed
from planner.kops.process import Binary, Kops
from planner.kops.specs import groups_in, specs_of, stored_sources, unstored
from planner.manifest.reader import ManifestError, Source
from planner.manifest.report import listed
from planner.operations.models import Operation
from planner.planning import Request
from planner.plans import (
    Item,
    KopsChange,
    Outcome,
    Plan,
    PlannerError,
    StepEvent,
)

STORE_CHANGED = "The state store was changed after this plan was approved."


def apply_with_kops(
    sources: Sequence[Source],
    kops: Kops,
    access: Access,
    approved: Plan,
    *,
    rolling: Operation | None = None,
    resume: bool = False,
    on_plan: Callable[[Plan], None] | None = None,
    on_step: Callable[[StepEvent], None] | None = None,
    on_output: Callable[[list[str]], None] | None = None,
    should_stop: Callable[[], bool] | None = None,
    on_wait: Callable[[str], None] | None = None,
) -> Outcome:
    """Previews again, and runs the approved commands only if nothing differs.

    The plan of an outcome that is done was read afterwards.
    """
    request, run = Request.of(sources), Run(on_plan, on_step, should_stop, on_wait)
    manifest, aws = request.manifest, request.reader(kops.access)
    if not (manifest and aws and approved.kops and approved.preview):
        raise ValueError("Only a plan from plan_with_kops can be applied")
    with TemporaryDirectory(prefix="sheerplan-kops-") as folder:
        try:
            locked = run.plan_and_lock(
                lambda: Lease(aws, discovery.store_of(aws, manifest)),
                lambda: make_plan(sources, kops, access, rolling, Path(folder), run.should_stop),
                lambda plan: tuple(_differences(sources, approved, plan, resume)),
                lambda *_: True,
            )
        except Stopped:
            return Outcome(state="stopped", plan=approved)
        if isinstance(locked, Outcome):
            return locked
        planned, lease = locked
        assert planned.binary
        assert planned.plan.kops
        assert lease
        # A resumed run has the approved commands too: each of them is safe to repeat.
        state = planned.plan.kops.model_copy(update={"preview": approved.preview})
        plan = planned.plan.model_copy(update={"kops": state})
        steps = _Steps(
            sources, plan, planned.binary, run, lease, aws, on_output or (lambda _: None), access
        )
        outcome = run.perform(plan, lease, steps.execute)
    if outcome.state != "done":
        return outcome
    return outcome.model_copy(update={"plan": reviewed(request, access)})


def _differences(
    sources: Sequence[Source], approved: Plan, current: Plan, resume: bool
) -> Iterator[str]:
    assert approved.kops
    assert approved.preview
    assert current.kops
    assert current.preview
    for what in ("account", "region", "cluster", "manifest_sha256"):
        if getattr(approved, what) != getattr(current, what):
            yield f"The approval is for another {what.removesuffix('_sha256')}."
    moved = unstored(stored_sources(approved.kops), current.kops)
    if moved & unstored(sources, current.kops) if resume else moved:
        yield STORE_CHANGED
    was, now = approved.preview, current.preview
    if was.version != now.version:
        yield f"The plan was previewed with kops {was.version}, and would run with {now.version}."
    removed = commands.removed_sources(approved)
    before, after = ([c for c in side.changes if not _prunes(c, removed)] for side in (was, now))
    yield from preview.differences(before, after, resume=resume)


def _prunes(change: KopsChange, removed: set[tuple[str | None, str]]) -> bool:
    """Whether it is a removal of a rule that the review has too. A preview may skip one."""
    group, _, rule = change.name.partition(": ")
    sources = {word.partition("=")[2] for word in rule.split()}
    return change.pruned and any((group, source) in removed for source in sources)


@dataclass(frozen=True)
class _Steps:
    sources: Sequence[Source]
    plan: Plan
    binary: Binary
    run: Run
    lease: Lease
    aws: Reader
    on_output: Callable[[list[str]], None]
    read_role: Access

    def execute(self) -> Plan:
        for item in self.plan.steps:
            if self.run.should_stop():
                raise Stopped
            self.lease.require()
            if item.name == commands.REPLACE.name:
                self._require_unchanged()
            self.run.report(StepEvent(address=item.address, state="running"))
            try:
                (self._prune if item.name == commands.PRUNE.name else self._run)(item)
            except PlannerError as error:
                self.run.report(
                    StepEvent(address=item.address, state="failed", failure=error.failure)
                )
                raise
            self.run.report(StepEvent(address=item.address, state="done"))
        return self.plan

    def _prune(self, item: Item) -> None:
        for _ in range(commands.MOST_PRUNES):
            self._run(item)
            now = reviewed(Request.of(self.sources), self.read_role)
            if not (left := set(now.closed) & set(self.plan.closed)):
                return
        sources = listed(sorted({path.source for path in left}))
        message = f"kops has pruned {commands.MOST_PRUNES} times, and {sources} still has access."
        raise PlannerError("NotPruned", message, fix="Resume the run, or remove the rule yourself.")

    def _run(self, item: Item) -> None:
        state = self.plan.kops
        assert state
        first, second, *rest = item.values["arguments"]
        store = f"--state={state.url.rpartition('/')[0]}"
        if first == "delete" and rest[-1] not in groups_in(specs_of(stored_sources(state))):
            return  # an earlier run deleted it
        if first == "replace":
            arguments = [first, second, manifest_flag(self.sources, state, self.binary), store]
        else:
            arguments = [first, second, f"--name={self.plan.cluster}", store, *rest]
        self.on_output([f"$ kops {' '.join(item.values['arguments'])}"])

        def on_lines(lines: list[str]) -> None:
            self.on_output(lines)
            detail = lines[-1].rpartition("] ")[2][:200]
            self.run.report(StepEvent(address=item.address, state="running", detail=detail))

        def should_stop() -> bool:
            """A rolling update can take hours, and kops takes it up again where it was ended."""
            asked = self.run.should_stop()
            self.lease.require()
            return asked and first in ("rolling-update", "reconcile")

        self.binary.write(arguments, on_lines, should_stop)

    def _require_unchanged(self) -> None:
        """kops itself takes no lease, and the preview took a while."""
        state = self.plan.kops
        assert state
        try:
            now = Folder(self.aws, state.url).specs()
        except ManifestError as error:
            raise PlannerError("StateStoreChanged", str(error), fix="Plan again.") from None
        if {
            key: reply["Body"].decode(errors="replace") for key, reply in now.items()
        } != state.files:
            raise PlannerError("StateStoreChanged", STORE_CHANGED, fix="Plan again.")
