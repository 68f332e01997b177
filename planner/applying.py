"""Carrying a plan out: take the cluster's turn, record the claims, execute."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from planner import discovery
from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.aws.lease import Lease
from planner.aws.reader import Reader
from planner.aws.store import Record, Store
from planner.aws.writer import Writer
from planner.builders.context import BuildContext
from planner.engine import review
from planner.engine.claims import claims_of
from planner.engine.diff import Change
from planner.engine.executor import execute
from planner.engine.locking import plan_and_lock, refusal, with_error
from planner.engine.steps import ApplyContext
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.s3 import Bucket
from planner.manifest.reader import Source
from planner.planning import PlanResult, Request, against_account, endpoints
from planner.plans import Outcome, Pins, Plan, StepEvent


def apply(
    sources: Sequence[Source],
    access: Access | None = None,
    *,
    destroy: bool = False,
    approved: Plan | None = None,
    resume: bool = False,
    on_plan: Callable[[Plan], None] | None = None,
    on_step: Callable[[StepEvent], None] | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> Outcome:
    request = Request.of(sources, destroy)
    aws, manifest = request.reader(access or Access()), request.manifest
    pins = approved.pins if approved else Pins()
    if aws is None or manifest is None or request.blank.errors:
        return Outcome(state="blocked", plan=against_account(request, aws, pins).plan)
    run = _Run(on_plan or (lambda _: None), on_step or (lambda _: None), should_stop or bool)
    compare = review.remainder if resume else review.moved
    locked = plan_and_lock(
        lambda: Lease(aws, discovery.store_of(aws, manifest)),
        lambda: against_account(request, aws.again(), pins),
        lambda plan: compare(approved, plan) if approved else (),
        lambda result, lease: run.prepare(_Job.of(result), lease),
        run.should_stop,
    )
    if isinstance(locked, Outcome):
        return locked.model_copy(update={"steps": tuple(run.steps.values())})
    job = _Job.of(locked.work)
    if not locked.has_lease:
        return run.without_lease(job)
    with locked.lease.held():
        outcome = run.under_lease(job, locked.lease)
    if destroy and outcome.state == "done":
        locked.lease.remove()
    return outcome


def apply_under(
    lease: Lease,
    request: Request,
    aws: Reader,
    approved: Plan,
    on_step: Callable[[StepEvent], None],
    should_stop: Callable[[], bool],
) -> Outcome:
    """For a caller that holds the cluster's lease, and goes on holding it."""
    result = against_account(request, aws.again(), approved.pins)
    refused = refusal(result.plan, lambda plan: review.moved(approved, plan))
    return refused or _Run(lambda _: None, on_step, should_stop).under_lease(_Job.of(result), lease)


@dataclass(frozen=True)
class _Job:
    """A plan that read the account, with all that its steps need."""

    plan: Plan
    build_ctx: BuildContext
    store: Store
    apply_ctx: ApplyContext
    bucket: list[Change]  # the lease lives in the default bucket, so that has to come before it
    rest: list[Change]

    @classmethod
    def of(cls, result: PlanResult) -> "_Job":
        build_ctx, diff = result.build_ctx, result.diff
        if not (build_ctx and diff and build_ctx.state.discovery_ctx and build_ctx.state.store):
            raise ValueError("Only a plan that read the account can be carried out")
        return cls(
            result.plan,
            build_ctx,
            build_ctx.state.store,
            ApplyContext.of(build_ctx.state.discovery_ctx, build_ctx.state.live),
            [change for change in diff.changes if isinstance(change.resource, Bucket)],
            [change for change in diff.changes if not isinstance(change.resource, Bucket)],
        )

    @property
    def aws(self) -> Reader:
        return self.apply_ctx.discovery_ctx.aws

    @property
    def claims(self) -> frozenset[str]:
        wanted = (one.resource for one in self.build_ctx.graph.wanted.values())
        return frozenset(claims_of(wanted, self.build_ctx.cluster))

    def record_claims(self, lease: Lease, *, keep_old: bool) -> None:
        """The old ones stay until what they name is gone."""
        if self.plan.destroy:
            return
        build_ctx, live = self.build_ctx, self.apply_ctx.live
        claims = self.claims.union(live.claims if keep_old else ())
        if claims != live.claims or (keep_old and build_ctx.state.record is None):
            record = Record(build_ctx.cluster, build_ctx.region, claims)
            self.store.save(Writer(self.aws, set(), lease.lost), record)
            live.claims = claims

    def with_endpoints(self) -> Plan:
        wanted = [balancer for balancer, _ in self.build_ctx.graph.of_kind(LoadBalancer)]
        if any(isinstance(change.new, LoadBalancer) for change in self.rest):
            with suppress(AwsError):  # the next plan will show them
                rows = self.aws.again().read("elbv2", "describe_load_balancers")["LoadBalancers"]
                hosts = {row["LoadBalancerName"]: row.get("DNSName") for row in rows}
                found = {b.name: hosts[b.aws_name] for b in wanted if b.aws_name in hosts}
                return self.plan.model_copy(update={"endpoints": endpoints(self.build_ctx, found)})
        return self.plan


@dataclass
class _Run:
    on_plan: Callable[[Plan], None]
    on_step: Callable[[StepEvent], None]
    should_stop: Callable[[], bool]
    steps: dict[str, StepEvent] = field(default_factory=dict)
    announced: Plan | None = None

    def prepare(self, job: _Job, lease: Lease) -> bool:
        """Makes the lease's bucket, if need be, and says whether to take the lease."""
        live = job.apply_ctx.live
        if not job.plan.changes:  # a run may have died before it had cleared these away
            return lease.exists if job.plan.destroy else bool(live.claims - job.claims)
        if job.plan.destroy:
            return live.get(Bucket, job.store.bucket) is not None
        if job.bucket:
            self._announce(job.plan)
            execute(job.bucket, job.apply_ctx, threading.Event(), self._report, self.should_stop)
        return all(self._done(change.address) for change in job.bucket)

    def without_lease(self, job: _Job) -> Outcome:
        self._announce(job.plan)
        if job.plan.destroy:  # its bucket is gone, so nobody can have a lease
            execute(job.rest, job.apply_ctx, threading.Event(), self._report, self.should_stop)
        return self._outcome(job.plan)

    def under_lease(self, job: _Job, lease: Lease) -> Outcome:
        def should_stop() -> bool:
            stop = self.should_stop()
            lease.check()
            return stop

        self._announce(job.plan)
        try:
            job.record_claims(lease, keep_old=True)
            execute(job.rest, job.apply_ctx, lease.lost, self._report, should_stop)
            if not self._finished(job.plan):
                lease.require()
                return self._outcome(job.plan)
            job.record_claims(lease, keep_old=False)
        except AwsError as error:
            code = "lease-lost" if error.code == "LeaseLost" else "records-not-written"
            return self._outcome(with_error(job.plan, code, error))
        return self._outcome(job.with_endpoints())

    def _outcome(self, plan: Plan) -> Outcome:
        steps = tuple(self.steps.values())
        if plan.errors or any(event.failure for event in steps):
            return Outcome(state="failed", plan=plan, steps=steps)
        return Outcome(state="done" if self._finished(plan) else "stopped", plan=plan, steps=steps)

    def _finished(self, plan: Plan) -> bool:
        return all(self._done(item.address) for item in plan.changes)

    def _done(self, address: str) -> bool:
        return address in self.steps and self.steps[address].state == "done"

    def _announce(self, plan: Plan) -> None:
        """A second plan follows only if another writer came between the bucket and the lease."""
        if plan is not self.announced:
            self.announced = plan
            self.on_plan(plan)

    def _report(self, event: StepEvent) -> None:
        self.steps[event.address] = event
        self.on_step(event)
