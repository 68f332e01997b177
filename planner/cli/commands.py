"""What each command does. Each returns the exit status."""

from __future__ import annotations  # so that naming a type of the API doesn't load its module

import argparse
import errno
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from planner import api
from planner.cli import arguments, diff_output, iam_policy, inspection, json_output, text_output
from planner.cli.terminal import Terminal

_error = api.Place().error
_STALE = "AWS resources changed after the plan was made, so it wasn't applied."


def run(options: argparse.Namespace) -> int:
    if options.command == "new":
        from planner.cli import new  # it loads the blueprint, which no other command needs

        return new.run(options)
    if options.command == "diff":
        return _diff(options)
    sources, findings = _read(options.files)
    if options.command == "submit" and not findings:
        from planner.cli import submit  # no other command needs requests

        return submit.run(options, sources)
    if options.command in (*arguments.READ_OPERATIONS, "iam-policy"):
        show = iam_policy.run if options.command == "iam-policy" else inspection.run
        return inspection.report_errors(options, findings) if findings else show(options, sources)
    if findings:
        return _report(options, api.Plan(findings=findings))
    if options.command in arguments.WRITE_OPERATIONS:
        operation, timeouts = _operation(options), _timeouts(options)
        if options.yes:
            return _apply(options, partial(api.operate, sources, operation, timeouts=timeouts))
        return _unconfirmed(options, api.plan_operation(sources, operation))
    destroy = options.command == "destroy" or getattr(options, "destroy", False)
    if options.command == "check":
        return _report(options, api.check(sources))
    if options.command == "plan":
        plan = api.plan(sources, api.Access(), destroy=destroy)
        differs = options.detailed_exitcode and (plan.changes or plan.setting_changes)
        return _report(options, plan) or (3 if differs else 0)
    if options.yes:
        return _apply(options, partial(api.apply, sources, api.Access(), destroy=destroy))
    return _unconfirmed(options, api.plan(sources, api.Access(), destroy=destroy))


def _diff(options: argparse.Namespace) -> int:
    (old, of_old), (new, of_new) = _read([options.old]), _read([options.new])
    plan = api.Plan(findings=of_old + of_new) if of_old or of_new else api.diff(old, new)
    if options.json:
        json_output.write(json_output.of_diff(plan))
    elif options.markdown:
        diff_output.show_markdown(Terminal(sys.stdout), plan)
    else:
        diff_output.show_text(Terminal(sys.stdout), plan)
    return 1 if plan.errors else 0


def _operation(options: argparse.Namespace) -> api.Operation:
    given = {name: getattr(options, name, None) for name in api.Operation.model_fields}
    stated = {name: value for name, value in given.items() if value}
    return api.Operation.model_validate(stated | {"kind": options.command})


def _timeouts(options: argparse.Namespace) -> api.Timeouts:
    drain = getattr(options, "drain_timeout", 0)
    return api.Timeouts(drain=drain * 60, ready=options.ready_timeout * 60)


def _unconfirmed(options: argparse.Namespace, plan: api.Plan) -> int:
    if plan.errors or not plan.changes:
        return _report(options, plan)
    fix = "Run it again with --yes to apply the plan."
    _report(options, _with(plan, _error("not-confirmed", "Nothing was changed.", fix)))
    return 2


def _read(files: Sequence[str]) -> tuple[list[api.Source], tuple[api.Finding, ...]]:
    sources, findings = [], []
    room = api.MAX_BYTES + 1  # enough for the reader to refuse, even if the input is endless
    for name in dict.fromkeys(files):
        try:
            with nullcontext(_standard_input()) if name == "-" else open(name, "rb") as file:
                data = file.read(room)
            sources.append(api.Source("<stdin>" if name == "-" else name, data))
            room -= len(data)
        except OSError as error:
            message = f"{name} can't be read: {error.strerror}."
            finding = _error("unreadable-file", message, "Check the path of the manifest file.")
            findings.append(replace(finding, file=name, concern="identity"))
    return sources, tuple(findings)


def _standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise OSError(errno.EBADF, "standard input is closed")
    return sys.stdin.buffer


def _with(plan: api.Plan, *findings: api.Finding) -> api.Plan:
    return plan.model_copy(update={"findings": (*plan.findings, *findings)})


def _report(options: argparse.Namespace, plan: api.Plan) -> int:
    if options.json:
        json_output.write(json_output.of_plan(plan, changes=options.command != "check"))
    elif options.command == "check":
        text_output.show_check(Terminal(sys.stdout), plan)
    else:
        prices = api.fetch_prices(api.Access(), plan) if getattr(options, "prices", False) else None
        text_output.show_plan(Terminal(sys.stdout), plan, prices)
    return 1 if plan.errors else 0


def _apply(options: argparse.Namespace, execute: Callable[..., api.Outcome]) -> int:
    progress = None if options.json else text_output.Progress(Terminal(sys.stdout))
    with _stop_on_signal() as stop:
        outcome = execute(
            on_plan=progress.plan if progress else None,
            on_step=progress.step if progress else None,
            should_stop=stop.is_set,
        )
    errors = tuple(_run_errors(outcome))
    if progress:
        progress.finish(outcome, errors)
    else:
        json_output.write(json_output.of_outcome(outcome, _with(outcome.plan, *errors)))
    return 0 if outcome.state == "done" else 1


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM lets the running steps finish; a second one kills the process."""
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM)

    def request_stop(*_: object) -> None:
        stop.set()
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        with suppress(OSError, RuntimeError):
            print("\nStopping after the running steps. Ctrl-C again exits now.", file=sys.stderr)

    handlers = {number: signal.signal(number, request_stop) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _run_errors(outcome: api.Outcome) -> Iterator[api.Finding]:
    """Why a run isn't done, as findings, so that a pipeline has one place to look."""
    items = {item.address: item for item in outcome.plan.resources}
    failures = [(items.get(step.address), step) for step in outcome.steps if step.failure]
    for item, step in failures:
        assert step.failure
        what = f"{item.action} {item.label} {item.name}" if item else f"change {step.address}"
        request = f" (request {step.failure.request_id})" if step.failure.request_id else ""
        message = f"Couldn't {what}: {step.failure.message}{request}"
        finding = _error("step-failed", message, step.failure.fix)
        yield replace(finding, **item.origin.model_dump()) if item and item.origin else finding
    if outcome.state == "busy":
        message = f"Another run is changing {outcome.plan.cluster}, so this one changed nothing."
        yield _error("cluster-busy", message, "Wait for it to finish, then run this again.")
    elif outcome.state == "stopped":
        yield _error(
            "stopped", "The run was stopped before it finished.", "Run it again to resume."
        )
    elif outcome.state == "stale":
        message = " ".join([_STALE, *outcome.moved])
        yield _error("stale-plan", message, "Run it again.")
    elif outcome.state == "failed" and not (failures or outcome.plan.errors):
        yield _error("run-failed", "The run failed before it finished.", "Run it again to resume.")
