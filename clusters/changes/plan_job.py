"""The job that computes plans: it reads the account, and adds the changed settings and the cost."""

import gc
import logging
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.db.models import Q
from django.db.models.functions import Coalesce, Now

from clusters import aws_call_counts, backends
from clusters.backends.base import Backend
from clusters.changes.accepted_drift import COST_CAVEAT, with_baseline_usage
from clusters.changes.planning import accepted_by, fail_plan, finish_plan
from clusters.job_errors import error_message, retry_on_outage
from clusters.models import Plan
from clusters.models.plans import PlanQuerySet
from planner import api

CLAIM_TIME = timedelta(minutes=1)

log = logging.getLogger(__name__)


def make_plan(*pks: int) -> None:
    """Several are of one account, and share its listings. All are claimed before the first read."""
    plans = list(filter(None, map(claim_plan, pks)))
    together = [plan for plan in plans if len(pks) > 1 and backends.for_plan(plan).shares_listings]
    with _read_in_a_fork(together) as bodies:
        job = _Job(together, bodies)
        for plan in plans:
            try:
                job.compute(plan)
            except Exception as error:
                retry_on_outage(fail_plan)(plan, error_message(error))


def unclaimed() -> PlanQuerySet:
    """Planning only reads, so a second worker may take over from one that seems to be gone."""
    free = Q(claimed_at=None) | Q(claimed_at__lt=Now() - CLAIM_TIME)
    return Plan.objects.filter(free, state=Plan.State.PLANNING)


def claim_plan(pk: int) -> Plan | None:
    claimed = unclaimed().filter(pk=pk).update(claimed_at=Coalesce("claimed_at", Now()))
    return Plan.objects.get(pk=pk) if claimed else None


def prices_for(
    access: api.Access, body: api.Plan, known: api.Prices | None = None
) -> api.Prices | None:
    if access.sandbox_url or body.errors:
        return None
    try:
        return api.fetch_prices(access, body, known)
    except api.AwsError:
        return None  # the estimate then names the built-in table as its source


class _Job:
    def __init__(self, together: list[Plan], bodies: Iterator[api.Plan]) -> None:
        self._together, self._bodies = together, bodies
        self._diffs: dict[int, api.Plan] = {}
        self._prices: api.Prices | None = None
        for plan in together:
            with suppress(Exception):  # its own turn meets that again, and reports it
                self._prepare(plan)

    def _prepare(self, plan: Plan) -> None:
        """What needs no reply of AWS, while the first plan waits for the listings."""
        _ = plan.cluster.baseline, plan.cluster.latest_snapshot, plan.cluster.account
        if plan.base and plan.is_edit and not plan.cluster.built_by_kops:
            self._diffs[plan.pk] = api.diff(plan.base.sources, plan.revision.sources)

    def compute(self, plan: Plan) -> None:
        backend = backends.for_plan(plan)
        # A bug in one ends the shared reading, and the others then read for themselves.
        body = next(self._bodies, None) if plan in self._together else None
        retry_on_outage(self._finish)(plan, backend, body or backend.make_plan(_access(plan)))

    def _finish(self, plan: Plan, backend: Backend, body: api.Plan) -> None:
        body = api.explain(body, plan.cluster.baseline, plan.cluster.latest_snapshot)
        if not backend.applies_revision:
            finish_plan(plan, body, None)
            return
        body = self._with_settings(plan, backend, body)
        finish_plan(plan, body, self._estimate(plan, body))

    def _with_settings(self, plan: Plan, backend: Backend, body: api.Plan) -> api.Plan:
        if not (plan.base and plan.is_edit):
            return body
        sides = plan.base.sources, plan.revision.sources
        if not body.kops:
            step = self._diffs.pop(plan.pk, None)
            return api.with_settings(body, step or api.diff(*sides))
        if backend.imports(body):  # it equals the state store, and what it brings in is the news
            changes = api.kops_diff(*sides).setting_changes or ()
            untraced = tuple(one.model_copy(update={"traced": False}) for one in changes)
            return body.model_copy(update={"setting_changes": untraced})
        return body

    def _estimate(self, plan: Plan, body: api.Plan) -> api.Estimate:
        accepts_drift = accepted_by(plan, body)
        billed = with_baseline_usage(plan.cluster, body) if accepts_drift else body
        prices = prices_for(_access(plan), billed, self._prices)
        self._prices, estimate = prices or self._prices, api.estimate(billed, prices)
        if not accepts_drift:
            return estimate
        return estimate.model_copy(update={"caveat": f"{COST_CAVEAT} {estimate.caveat}".strip()})


@contextmanager
def _read_in_a_fork(plans: list[Plan]) -> Iterator[Iterator[api.Plan]]:
    """Reading is half of the job's CPU time, so it gets a core. It never uses the database."""
    if not plans:
        yield iter(())
        return
    manifests, access = [plan.revision.sources for plan in plans], _access(plans[0])
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def send() -> None:
        gc.disable()  # it lives for seconds, and a collection would copy the job's memory
        receiver.close()  # so that sending fails once the job has ended
        try:
            for body in api.plan_each(manifests, access):
                sender.send(body)
        except Exception:
            log.exception("The shared reading ended early, so the other plans read for themselves")
        aws_call_counts.flush()

    def receive() -> Iterator[api.Plan]:
        with suppress(EOFError, OSError):
            while True:
                yield receiver.recv()

    with sender:
        (process := context.Process(target=send)).start()
    try:
        yield receive()
    finally:
        receiver.close()
        process.join()


def _access(plan: Plan) -> api.Access:
    return plan.cluster.account.access(f"sheerplan-plan-{plan.pk}")
