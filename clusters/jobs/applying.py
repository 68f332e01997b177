"""The one job that writes to AWS."""

from functools import partial

from clusters.jobs.errors import in_words
from clusters.models import Run
from clusters.workflow import runs
from planner import api

BUSY = "Another writer, such as the command line, holds this cluster. Apply again once it is done."


def apply_run(pk: int) -> None:
    if not (run := runs.claim_run(pk)):
        return
    try:
        _conclude(run, _apply(run))
    except Exception as error:
        runs.end_run(run, Run.State.FAILED, in_words(error))


def _apply(run: Run) -> api.Outcome:
    plan, access = run.plan, run.cluster.account.access(run.session_name, write=True)
    sources = plan.revision.sources
    carry_out = partial(api.apply, sources, access, destroy=plan.destroy, resume=run.resume)
    if plan.operation:
        carry_out = partial(api.operate, sources, plan.operation, access)
    return carry_out(
        approved=plan.body,
        on_plan=partial(runs.list_steps, run),
        on_step=partial(runs.note_step, run),
        should_stop=lambda: not runs.beat(run),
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
