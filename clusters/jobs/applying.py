"""The one job that writes to AWS."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from django.db import Error, connection

from clusters.jobs.database import patient
from clusters.jobs.errors import in_words
from clusters.models import Run
from clusters.workflow import runs
from planner import api

BUSY = "Another writer, such as the command line, holds this cluster. Apply again once it is done."
KILLED = "Its process was killed, perhaps for lack of memory."
BEAT = 15.0  # seconds


def apply_run(pk: int) -> None:
    if not (run := runs.claim_run(pk)):
        return
    with _heartbeat(run):
        try:
            patient(_conclude)(run, _apply(run))
        except Exception as error:
            patient(runs.end_run)(run, Run.State.FAILED, in_words(error))


def interrupt(pk: int) -> None:
    if run := Run.objects.filter(pk=pk, state=Run.State.RUNNING).first():
        runs.end_run(run, Run.State.INTERRUPTED, KILLED)


@contextmanager
def _heartbeat(run: Run) -> Iterator[None]:
    """In a thread, since a read that AWS throttles can hold the run up for minutes."""
    over = threading.Event()

    def beat() -> None:
        while not over.wait(BEAT):
            with suppress(Error), closing(connection):
                runs.beat(run)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _apply(run: Run) -> api.Outcome:
    """No step starts before its row says so. While the database is away, the run stands still."""
    plan = run.plan
    access = run.cluster.account.access(run.session_name, write=bool(plan.change_count))
    sources = plan.revision.sources
    carry_out = partial(api.apply, sources, access, destroy=plan.destroy, resume=run.resume)
    if plan.operation:
        carry_out = partial(api.operate, sources, plan.operation, access)
    return carry_out(
        approved=plan.body,
        on_plan=partial(patient(runs.list_steps), run),
        on_step=partial(patient(runs.note_step), run),
        should_stop=lambda: not patient(runs.beat)(run),
    )


def _conclude(run: Run, outcome: api.Outcome) -> None:
    errors = " ".join(f"{error.message} {error.fix}" for error in outcome.plan.errors[:5])
    if outcome.state == "done":
        runs.end_run(run, Run.State.DONE, picture=_picture(run, outcome.plan))
    elif outcome.state == "stale":
        runs.end_run(run, Run.State.STALE, moved=outcome.moved)
    elif outcome.state in ("blocked", "busy"):
        runs.end_run(run, Run.State.REFUSED, errors or BUSY)
    else:
        runs.end_run(run, outcome.state, errors)


def _picture(run: Run, applied: api.Plan) -> api.Plan:
    """The plan with its changes made. Read back at once, AWS might not show them all yet."""
    ids = dict(run.steps.exclude(resource_id="").values_list("address", "resource_id"))
    made = {"action": None, "fields": (), "risks": (), "drift": False}
    resources = tuple(
        item.model_copy(
            update=made | {"id": ids.get(item.address, item.id), "usage_before": item.usage_after}
        )
        for item in applied.resources
        if item.action != "delete" and item.area != "running"
    )
    vpc_id = next((item.id for item in resources if item.area == "frame"), None)
    return applied.model_copy(update={"resources": resources, "vpc_id": applied.vpc_id or vpc_id})
