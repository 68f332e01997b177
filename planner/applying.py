"""Applying a plan: take the lease, record the claims, and execute the changes."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from planner import discovery
from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.aws.lease import Lease
from planner.aws.store import ClaimsFile
from planner.aws.writer import Writer
from planner.engine import review
from planner.engine.claims import claims_of
from planner.engine.diff import Change
from planner.engine.executor import execute
from planner.engine.run import Run, Stopped, with_error
from planner.engine.steps import ApplyContext
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.s3 import Bucket
from planner.launching import LaunchChecks
from planner.manifest.reader import Source
from planner.plan_fields import endpoints
from planner.planning import PlanResult, Request, plan_with_account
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
    on_wait: Callable[[str], None] | None = None,
) -> Outcome:
    """`on_wait` gets the holder of a lease that the run waits for, and then an empty string."""
    request = Request.of(sources, destroy)
    aws, manifest = request.reader(access or Access()), request.manifest
    pins = approved.pins if approved else Pins()
    if aws is None or manifest is None or request.base_plan.errors:
        return Outcome(state="blocked", plan=plan_with_account(request, aws, pins).plan)
    run = Run(on_plan, on_step, should_stop, on_wait)
    compare = review.remainder if resume else review.differences
    locked = run.plan_and_lock(
        lambda: Lease(aws, discovery.store_of(aws, manifest)),
        lambda: plan_with_account(request, aws.fresh(), pins),
        lambda plan: compare(approved, plan) if approved else (),
        lambda result, lease: Apply(run, result).prepare(lease),
    )
    if isinstance(locked, Outcome):
        return locked
    result, lease = locked
    outcome = run.perform(result.plan, lease, lambda: Apply(run, result).execute(lease))
    if lease and destroy and outcome.state == "done":
        lease.remove()
    return outcome


class Apply:
    """The changes of a plan that has read the account, as the steps of a run."""

    def __init__(self, run: Run, result: PlanResult) -> None:
        build_ctx, diff = result.build_ctx, result.diff
        if not (build_ctx and diff and build_ctx.state.discovery_ctx and build_ctx.state.store):
            raise ValueError("Only a plan that has read the account can be applied")
        self.run, self.plan, self.build_ctx = run, result.plan, build_ctx
        self.store, self.live = build_ctx.state.store, build_ctx.state.live
        self.aws = build_ctx.state.discovery_ctx.aws
        self.apply_ctx = ApplyContext.of(build_ctx.state.discovery_ctx, self.live)
        self.postponed = diff.postponed
        # The lease is kept in the default bucket, so that is created before the lease is taken.
        self.bucket = [change for change in diff.changes if isinstance(change.resource, Bucket)]
        self.rest = [change for change in diff.changes if not isinstance(change.resource, Bucket)]
        self.launches = LaunchChecks(run, build_ctx, diff.changes, destroy=self.plan.destroy)

    def prepare(self, lease: Lease) -> bool:
        """Creates the lease's bucket if it is missing, and says whether to take the lease."""
        if not self.plan.changes:  # a killed run may have left its lease or old claims behind
            return lease.exists if self.plan.destroy else bool(self.live.claims - self._claims())
        if self.plan.destroy:
            return self.live.get(Bucket, self.store.bucket) is not None
        if self.bucket:
            self.run.announce(self.plan)
            self._execute(self.bucket, None)
        return all(self.run.is_done(change.address) for change in self.bucket)

    def execute(self, lease: Lease | None) -> Plan:
        """Returns the plan with its endpoints, or with the error that ended the run."""
        if lease is None:
            if self.plan.destroy:  # its bucket is gone, so nobody can have a lease
                self._execute(self.rest, None)
            elif not self.plan.changes:
                self._wait_for_instances(None)
            return self.plan
        try:
            self._record_claims(lease, keep_old=True)
            self._execute(self.rest, lease)
            if not self.run.has_finished(self.plan):
                lease.require()
                return self.plan
            self._record_claims(lease, keep_old=False)
            self._wait_for_instances(lease)
        except AwsError as error:
            code = "lease-lost" if error.code == "LeaseLost" else "records-not-written"
            return with_error(self.plan, code, error)
        return self._with_endpoints()

    def _execute(self, changes: list[Change], lease: Lease | None) -> None:
        def should_stop() -> bool:
            stop = self.run.should_stop()
            if lease:
                lease.check()
            return stop

        abort = lease.lost if lease else threading.Event()
        execute(changes, self.apply_ctx, self.launches, abort, self.run.report, should_stop)

    def _wait_for_instances(self, lease: Lease | None) -> None:
        def on_poll() -> None:
            if self.run.should_stop():
                raise Stopped
            if lease:
                lease.require()

        self.launches.finish(Writer(self.aws, set(), threading.Event()), on_poll)

    def _claims(self) -> frozenset[str]:
        wanted = (one.resource for one in self.build_ctx.graph.wanted.values())
        cluster = self.build_ctx.cluster
        kept = self.live.claims.intersection(claims_of(self.postponed, cluster))
        return kept.union(claims_of(wanted, cluster))

    def _record_claims(self, lease: Lease, *, keep_old: bool) -> None:
        """The old ones stay until what they name is deleted."""
        if self.plan.destroy:
            return
        claims = self._claims().union(self.live.claims if keep_old else ())
        if claims != self.live.claims or (keep_old and self.build_ctx.state.claims_file is None):
            record = ClaimsFile(self.build_ctx.cluster, self.build_ctx.region, claims)
            self.store.write_claims(Writer(self.aws, set(), lease.lost), record)
            self.live.claims = claims

    def _with_endpoints(self) -> Plan:
        wanted = [nlb for nlb, _ in self.build_ctx.graph.of_kind(LoadBalancer)]
        if any(isinstance(change.new, LoadBalancer) for change in self.rest):
            with suppress(AwsError):  # the next plan will show them
                rows = self.aws.fresh().read("elbv2", "describe_load_balancers")["LoadBalancers"]
                hosts = {row["LoadBalancerName"]: row.get("DNSName") for row in rows}
                found = {nlb.name: hosts[nlb.aws_name] for nlb in wanted if nlb.aws_name in hosts}
                return self.plan.model_copy(update={"endpoints": endpoints(self.build_ctx, found)})
        return self.plan
