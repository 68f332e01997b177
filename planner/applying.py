"""Carrying a plan out: plan again, compare with what was approved, take the lease, execute."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from planner import survey
from planner.aws import lease as leasing
from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.aws.lease import Lease, Sighting
from planner.aws.reader import Reader
from planner.aws.store import Record, Store
from planner.aws.writer import Writer
from planner.build.site import Site
from planner.engine import review
from planner.engine.claims import claims_of
from planner.engine.diff import Change
from planner.engine.executor import execute
from planner.engine.steps import Workshop
from planner.findings import Place, ordered
from planner.kinds.elb.balancers import LoadBalancer
from planner.kinds.s3 import Bucket
from planner.manifest.reader import Source
from planner.planning import Request, Worked, against_account, endpoints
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
    aws = request.reader(access or Access())
    pins = approved.pins if approved else Pins()
    run = _Run(on_plan or (lambda _: None), on_step or (lambda _: None), should_stop or bool)
    deadline = time.monotonic() + leasing.LONGEST_WAIT
    while True:
        # The lease is looked at first: taking it then proves that nobody wrote since the survey.
        seen = _lease_once_free(aws, request, deadline, run.should_stop)
        worked = against_account(request, aws and aws.again(), pins)
        plan = worked.plan
        if seen.holder:
            return Outcome(state="stopped" if run.should_stop() else "busy", plan=plan)
        if plan.errors:
            return Outcome(state="blocked", plan=plan)
        if approved and (moved := (review.remainder if resume else review.moved)(approved, plan)):
            return Outcome(state="stale", plan=plan, moved=moved)
        if not plan.changes:
            run.on_plan(plan)
            return Outcome(state="done", plan=plan)
        try:
            if outcome := run.carry_out(_Job.of(worked), seen):
                return outcome
        except AwsError as error:
            code = "lease-lost" if error.code == "LeaseLost" else "records-not-written"
            finding = Place().error(code, error.failure.message, error.failure.fix)
            findings = ordered([*plan.findings, finding.about("identity")])
            return run.outcome(plan.model_copy(update={"findings": findings}), "failed")
        if time.monotonic() > deadline:
            return Outcome(state="busy", plan=plan)


def _lease_once_free(
    aws: Reader | None, request: Request, deadline: float, should_stop: Callable[[], bool]
) -> Sighting:
    if aws and request.manifest and not request.blank.errors:
        with suppress(AwsError):  # the survey meets the same error, and reports it
            lease = Lease(aws, survey.store_of(aws, request.manifest))
            return lease.once_free(deadline, should_stop)
    return Sighting()


@dataclass(frozen=True)
class _Job:
    """A plan that read the account, with all that its steps need."""

    plan: Plan
    site: Site
    store: Store
    workshop: Workshop
    bucket: list[Change]  # the lease lives in the default bucket, so that has to come before it
    rest: list[Change]

    @classmethod
    def of(cls, worked: Worked) -> "_Job":
        site, diff = worked.site, worked.diff
        if not (site and diff and site.survey.search and site.survey.store):
            raise ValueError("Only a plan that read the account can be carried out")
        return cls(
            worked.plan,
            site,
            site.survey.store,
            Workshop.of(site.survey.search, site.survey.live),
            [change for change in diff.changes if isinstance(change.resource, Bucket)],
            [change for change in diff.changes if not isinstance(change.resource, Bucket)],
        )

    @property
    def aws(self) -> Reader:
        return self.workshop.search.aws

    def record_claims(self, lease: Lease, *, keep_old: bool) -> None:
        """The old ones stay until what they name is gone."""
        if self.plan.destroy:
            return
        site, live = self.site, self.workshop.live
        wanted = (one.resource for one in site.graph.wanted.values())
        claims = frozenset(claims_of(wanted, site.cluster)).union(live.claims if keep_old else ())
        if claims != live.claims or (keep_old and site.survey.record is None):
            record = Record(site.cluster, site.region, claims)
            self.store.save(Writer(self.aws, set(), lease.lost), record)
            live.claims = claims

    def with_endpoints(self) -> Plan:
        wanted = [balancer for balancer, _ in self.site.graph.of_kind(LoadBalancer)]
        if any(isinstance(change.new, LoadBalancer) for change in self.rest):
            with suppress(AwsError):  # the next plan will show them
                rows = self.aws.again().read("elbv2", "describe_load_balancers")["LoadBalancers"]
                hosts = {row["LoadBalancerName"]: row.get("DNSName") for row in rows}
                found = {b.name: hosts[b.aws_name] for b in wanted if b.aws_name in hosts}
                return self.plan.model_copy(update={"endpoints": endpoints(self.site, found)})
        return self.plan


@dataclass
class _Run:
    on_plan: Callable[[Plan], None]
    on_step: Callable[[StepEvent], None]
    should_stop: Callable[[], bool]
    steps: dict[str, StepEvent] = field(default_factory=dict)

    def carry_out(self, job: _Job, seen: Sighting) -> Outcome | None:
        """None if another writer came first, so that the plan no longer holds."""
        plan, workshop = job.plan, job.workshop
        if plan.destroy and not workshop.live.get(Bucket, job.store.bucket):  # no place for a lease
            self.on_plan(plan)
            execute(job.rest, workshop, threading.Event(), self._report, self.should_stop)
            return self.outcome(plan)

        early: list[StepEvent] = []
        execute(job.bucket, workshop, threading.Event(), early.append, bool)
        if any(event.failure for event in early):
            self._announce(plan, early)
            return self.outcome(plan)

        lease = Lease(job.aws, job.store)
        if not lease.take(seen):
            return None
        with lease.held():
            self._announce(plan, early)
            self._under_lease(job, lease)
        if self._finished(plan) and plan.destroy:
            lease.remove()
        return self.outcome(job.with_endpoints() if self._finished(plan) else plan)

    def outcome(self, plan: Plan, state: str = "") -> Outcome:
        failed = any(event.failure for event in self.steps.values())
        state = state or ("failed" if failed else "done" if self._finished(plan) else "stopped")
        return Outcome.model_validate(
            {"state": state, "plan": plan, "steps": [*self.steps.values()]}
        )

    def _under_lease(self, job: _Job, lease: Lease) -> None:
        def should_stop() -> bool:
            stop = self.should_stop()
            lease.check()
            return stop

        job.record_claims(lease, keep_old=True)
        execute(job.rest, job.workshop, lease.lost, self._report, should_stop)
        if self._finished(job.plan):
            job.record_claims(lease, keep_old=False)
        elif lease.lost.is_set():
            raise AwsError(
                "LeaseLost",
                "The cluster's lease could not be renewed, so another writer may be at work.",
                fix="Check the connection to S3, and run this again for the rest.",
            )

    def _finished(self, plan: Plan) -> bool:
        return sum(event.state == "done" for event in self.steps.values()) == len(plan.changes)

    def _announce(self, plan: Plan, events: list[StepEvent]) -> None:
        self.on_plan(plan)
        for event in events:
            self._report(event)

    def _report(self, event: StepEvent) -> None:
        self.steps[event.address] = event
        self.on_step(event)
