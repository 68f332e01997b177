"""A run's lines in the log: its start, its steps and its end."""

import logging
from collections.abc import Mapping

from django.db import transaction

from clusters.models import Run
from planner import api

log = logging.getLogger("clusters.runs")


def started(run: Run) -> None:
    about = {"account": run.cluster.account.aws_id, "starter": run.starter_name}
    _write(run, logging.INFO, f"Started to apply plan {run.plan_id} to {run.cluster}", about)


def step(run: Run, event: api.StepEvent) -> None:
    about: dict[str, object] = {"step": event.address, "state": event.state}
    if event.id:
        about["resource_id"] = event.id
    if failure := event.failure:
        about |= {"cause": failure.cause, "code": failure.code, "request_id": failure.request_id}
    detail = failure.message if failure else event.detail
    words = ": ".join(filter(None, [f"{event.address} {event.state}", detail]))
    _write(run, logging.WARNING if failure else logging.INFO, words, about)


def ended(run: Run) -> None:
    seconds = round(run.duration.total_seconds(), 1) if run.duration else 0
    level = logging.INFO if run.state in (Run.State.DONE, Run.State.STOPPED) else logging.WARNING
    words = ": ".join(filter(None, [f"Ended as {run.state}", run.error]))
    _write(run, level, words, {"state": str(run.state), "seconds": seconds})


def _write(run: Run, level: int, words: str, about: Mapping[str, object]) -> None:
    fields = {"run_id": run.pk, "plan_id": run.plan_id, "cluster": run.cluster.name, **about}
    transaction.on_commit(lambda: log.log(level, "%s", words, extra=fields))
