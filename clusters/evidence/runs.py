"""A plan's runs, as the events of their start and end have them."""

import re
from typing import Any

from clusters.audit.plan_details import RUN_FIELDS, sha256, stored_steps
from clusters.evidence.records import RunRecord, StepRecord
from clusters.evidence.sources import NOT_RECORDED, Sources
from clusters.models import Event, Plan, Run, Step
from planner import api


def runs_of(plan: Plan, body: api.Plan | None, sources: Sources) -> list[RunRecord]:
    starts = sources.done("apply")
    stored = list(plan.runs.order_by("pk").values_list("pk", flat=True))
    sources.agrees("the list of runs", stored, [event.run_id for event in starts])
    return [_run(start, body, sources) for start in starts]


def _run(start: Event, body: api.Plan | None, sources: Sources) -> RunRecord:
    run = Run(pk=start.run_id, state=Run.State.RUNNING)
    stored = Run.objects.filter(pk=run.pk).values("starter_name", *RUN_FIELDS)
    empty = {name: getattr(run, name) for name in ("starter_name", *RUN_FIELDS)}
    row: dict[str, Any] = dict(sources.load(f"the result of {run}", stored.first, None) or empty)
    starter = sources.settle(f"who started {run}", row.pop("starter_name"), start.actor_name)
    # A run that was given up has a second event if its worker is heard from again.
    ends = [event for event in sources.done("run") if event.run_id == run.pk]
    if ends:
        recorded = ends[0].details.get("run") or {"state": _state_in_sentence(ends[0])}
        latest = ends[-1].details.get("run", {}) | {"state": recorded["state"]}
        for name, value in row.items():
            what = f"the result of {run}" if name == "state" else f"the messages of {run}"
            row[name] = sources.settle(what, value, latest.get(name, NOT_RECORDED))
    else:
        sources.not_covered[f"the steps of {run}, until it ends"] = None
        active = sources.agrees(f"the result of {run}", row["state"] in Run.ACTIVE, True)
        row = {name: empty[name] for name in row} | ({"state": row["state"]} if active else {})
    return RunRecord(
        id=run.pk,
        plan_id=start.plan_id,
        cluster_id=start.cluster_id,
        starter_name=starter,
        session_name=run.session_name,
        created_at=start.at,
        ended_at=ends[0].at if ends else None,
        steps=_steps(run, ends[-1] if ends else None, body, sources),
        **row,
    )


def _state_in_sentence(end: Event) -> str:
    """For events of releases that didn't copy the state."""
    found = re.match(r"ended run \d+ as (\w+)", end.text)
    return found[1] if found else Run.State.DONE


def _steps(
    run: Run, end: Event | None, body: api.Plan | None, sources: Sources
) -> list[StepRecord]:
    what = f"the steps of {run}"
    rows: list[dict[str, Any]] = sources.load(what, lambda: stored_steps(run.pk), [])
    if end is None or _steps_agree(run, rows, end, sources):
        return sources.load(what, lambda: [StepRecord(**row) for row in rows], [])
    changes = {item.address: item for item in body.steps} if body else {}
    return [_recorded_step(step, changes.get(step["address"])) for step in end.details["steps"]]


def _steps_agree(run: Run, rows: list[dict[str, Any]], end: Event, sources: Sources) -> bool:
    what = f"the steps of {run}"
    if copied := end.details.get("run"):
        return sources.agrees(
            what, sources.load(what, lambda: sha256(rows), ""), copied["steps_sha256"]
        )
    sources.not_covered[f"the wording of {what}, and those that never started"] = None
    started = [
        [row[name] for name in ("address", "state", "resource_id", "request_ids")]
        for row in rows
        if row["state"] != Step.State.PENDING
    ]
    names = ("address", "state", "id", "request_ids")
    return sources.agrees(
        what, started, [[s[name] for name in names] for s in end.details["steps"]]
    )


def _recorded_step(step: dict[str, Any], change: api.Item | None) -> StepRecord:
    kind, _, name = step["address"].partition("/")
    return StepRecord(
        address=step["address"],
        action=change.verb if change else "",
        label=change.label if change else kind,
        name=name,
        state=step["state"],
        resource_id=step["id"],
        request_ids=step["request_ids"],
        failure=None,
    )
