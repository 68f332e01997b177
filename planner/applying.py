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
from planner.engine.live import OF_THE_CLUSTER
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
        lease, seen = _wait_for_lease(aws, request, deadline, run.should_stop)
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
            if outcome := run.under_lease(worked, lease, seen):
                return outcome
        except AwsError as error:
            failure = error.failure
            finding = Place().error("records-not-written", failure.message, failure.fix)
            findings = ordered([*plan.findings, finding.about("identity")])
            return run.outcome(plan.model_copy(update={"findings": findings}), "failed")
        if time.monotonic() > deadline:
            return Outcome(state="busy", plan=plan)


def _wait_for_lease(
    aws: Reader | None, request: Request, deadline: float, should_stop: Callable[[], bool]
) -> tuple[Lease | None, Sighting]:
    if aws and request.manifest and not request.blank.errors:
        with suppress(AwsError):  # the survey meets the same error, and reports it
            lease = Lease(aws, survey.store_of(aws, request.manifest))
            while (
                (seen := lease.look()).holder and time.monotonic() < deadline and not should_stop()
            ):
                time.sleep(leasing.POLL)
            return lease, seen
    return None, Sighting()


@dataclass
class _Run:
    on_plan: Callable[[Plan], None]
    on_step: Callable[[StepEvent], None]
    should_stop: Callable[[], bool]
    steps: dict[str, StepEvent] = field(default_factory=dict)

    def under_lease(self, worked: Worked, lease: Lease | None, seen: Sighting) -> Outcome | None:
        """None if another writer came first, so that the plan no longer holds."""
        plan, site, diff = worked.plan, worked.site, worked.diff
        if not (site and diff and site.survey.search and site.survey.store):
            raise ValueError("Only a plan that read the account can be carried out")
        store, live = site.survey.store, site.survey.live
        lease = lease or Lease(site.survey.search.aws, store)
        ids = {one.resource.address: one.id for one in live.all if one.standing in OF_THE_CLUSTER}
        workshop = Workshop(site.survey.search, live, ids, set())
        changes = diff.changes
        if plan.destroy and not live.get(Bucket, store.bucket):  # nowhere to keep a lease
            self.on_plan(plan)
            self._execute(changes, workshop, threading.Event(), self.should_stop)
            return self.outcome(plan)

        # The lease lives in the bucket, so the default bucket has to come before it.
        bucket = [change for change in changes if isinstance(change.resource, Bucket)]
        early: list[StepEvent] = []
        execute(bucket, workshop, threading.Event(), early.append, bool)
        made = all(event.state != "failed" for event in early)
        if made and not lease.take(seen):
            return None

        def should_stop() -> bool:
            lease.check()
            return self.should_stop()

        if not made:
            self._announce(plan, early)
            return self.outcome(plan)
        with lease.held():
            self._announce(plan, early)
            aws = Writer(workshop.search.aws, set(), lease.lost)
            wanted = frozenset(
                claims_of((w.resource for w in site.graph.wanted.values()), plan.cluster)
            )
            if not plan.destroy:
                live.claims = self._record(aws, site, store, live.claims | wanted)
            rest = [change for change in changes if change not in bucket]
            self._execute(rest, workshop, lease.lost, should_stop)
            done = self.outcome(plan).state == "done"
            if done and not plan.destroy:
                self._record(aws, site, store, wanted)
        if done and plan.destroy:
            lease.remove()
        return self.outcome(_with_endpoints(plan, site) if done and not plan.destroy else plan)

    def outcome(self, plan: Plan, state: str = "") -> Outcome:
        states = [event.state for event in self.steps.values()]
        finished = states.count("done") == len(plan.changes)
        state = state or ("failed" if "failed" in states else "done" if finished else "stopped")
        return Outcome.model_validate(
            {"state": state, "plan": plan, "steps": [*self.steps.values()]}
        )

    def _announce(self, plan: Plan, events: list[StepEvent]) -> None:
        self.on_plan(plan)
        for event in events:
            self._report(event)

    def _execute(
        self,
        changes: Sequence[Change],
        workshop: Workshop,
        abort: threading.Event,
        should_stop: Callable[[], bool],
    ) -> None:
        execute(changes, workshop, abort, self._report, should_stop)

    def _report(self, event: StepEvent) -> None:
        self.steps[event.address] = event
        self.on_step(event)

    @staticmethod
    def _record(aws: Writer, site: Site, store: Store, claims: frozenset[str]) -> frozenset[str]:
        if site.survey.record is None or claims != site.survey.live.claims:
            store.save(aws, Record(site.cluster, site.region, claims))
        return claims


def _with_endpoints(plan: Plan, site: Site) -> Plan:
    search = site.survey.search
    assert search
    if any(item.kind == LoadBalancer.__name__ for item in plan.changes):
        with suppress(AwsError):  # the next plan will show them
            rows = search.aws.again().read("elbv2", "describe_load_balancers")["LoadBalancers"]
            hosts = {row["LoadBalancerName"]: row["DNSName"] for row in rows}
            wanted = (balancer for balancer, _ in site.graph.of_kind(LoadBalancer))
            found = {b.name: hosts[b.aws_name] for b in wanted if b.aws_name in hosts}
            return plan.model_copy(update={"endpoints": endpoints(site, found)})
    return plan
