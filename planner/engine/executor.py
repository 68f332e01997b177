"""Runs each step as soon as those before it are done. Nothing rolls back."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from graphlib import TopologicalSorter
from queue import Empty, SimpleQueue
from typing import Protocol

from planner.aws.errors import AwsError
from planner.aws.writer import Writer
from planner.engine.diff import Change
from planner.engine.order import StepId, order
from planner.engine.steps import ApplyContext
from planner.plans import StepEvent

MAX_CONCURRENT_STEPS = 64  # most of them wait; the clients limit how many call at once
StepResult = tuple[StepId, StepEvent | BaseException]


class Checks(Protocol):
    """Parts of a step that concern more than its own resource. An AwsError fails the step."""

    def after_put(self, aws: Writer, change: Change) -> None: ...

    def before_delete(self, aws: Writer, change: Change) -> None: ...


def execute(
    changes: Sequence[Change],
    ctx: ApplyContext,
    checks: Checks,
    abort: threading.Event,
    on_step: Callable[[StepEvent], None],
    should_stop: Callable[[], bool],
) -> None:
    """The callbacks run in this thread. If one raises, no further write is sent."""
    locked_out = threading.Event()  # the credentials were rejected, so every step would fail
    by_address = {change.address: change for change in changes}
    steps = TopologicalSorter(order(changes))
    steps.prepare()
    results: SimpleQueue[StepResult] = SimpleQueue()
    ready: deque[StepId] = deque()
    running, stopping = 0, False
    request_ids: dict[str, tuple[str, ...]] = {}

    with ThreadPoolExecutor(MAX_CONCURRENT_STEPS, thread_name_prefix="step") as pool:
        try:
            while True:
                stopping = should_stop() or stopping or abort.is_set() or locked_out.is_set()
                ready.extend(steps.get_ready())
                while ready and not stopping and running < MAX_CONCURRENT_STEPS:
                    step = ready.popleft()
                    if step.verb == "barrier":
                        steps.done(step)
                        ready.extend(steps.get_ready())
                        continue
                    on_step(StepEvent(address=step.key, state="running"))
                    change = by_address[step.key]
                    pool.submit(_run, step, change, ctx, checks, abort, locked_out, results)
                    running += 1
                if not running:
                    return
                try:
                    step, event = results.get(timeout=1)
                except Empty:
                    continue
                if isinstance(event, BaseException):
                    raise event
                if event.state != "waiting":
                    running -= 1
                    request_ids[step.key] = request_ids.get(step.key, ()) + event.request_ids
                    event = event.model_copy(update={"request_ids": request_ids[step.key]})
                if event.state == "done":
                    steps.done(step)
                    if step.verb == "delete" and by_address[step.key].action == "replace":
                        half = {"state": "waiting", "detail": "its replacement"}
                        event = event.model_copy(update=half)
                on_step(event)
        except BaseException:
            abort.set()
            raise


def _run(
    step: StepId,
    change: Change,
    ctx: ApplyContext,
    checks: Checks,
    abort: threading.Event,
    locked_out: threading.Event,
    results: SimpleQueue[StepResult],
) -> None:
    reported: set[str] = set()

    def on_wait(detail: str) -> None:
        if detail not in reported:
            reported.add(detail)
            results.put((step, StepEvent(address=step.key, state="waiting", detail=detail)))

    aws = Writer(ctx.discovery_ctx.aws, ctx.new_ids, abort, on_wait)
    try:
        if step.verb == "put":
            resource_id = ctx.put(aws, change)
            checks.after_put(aws, change)
        else:
            checks.before_delete(aws, change)
            resource_id = ctx.delete(aws, change)
        event = StepEvent(address=step.key, state="done", id=resource_id)
    except AwsError as error:
        if error.locked_out:
            locked_out.set()
        known = ctx.ids.get(step.key)
        created = known if step.verb == "put" and known in ctx.new_ids else None
        event = StepEvent(address=step.key, state="failed", id=created, failure=error.failure)
    except BaseException as bug:
        results.put((step, bug))
        return
    results.put((step, event.model_copy(update={"request_ids": tuple(aws.request_ids)})))
