"""The page that follows an apply."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from clusters import backends, queue
from clusters.audit.log import record_download
from clusters.changes import applying
from clusters.models import Run, Step
from clusters.permissions.actions import blocked_actions
from clusters.web.views.access import current_user
from clusters.web.views.downloads import download
from clusters.web.views.helpers import is_htmx_target, submit_form, with_fragments
from clusters.web.views.plan import next_steps

PHASES = {
    "Network": ("frame", "network", "subnet"),
    "Identity": ("iam",),
    "Storage": ("storage", "zone"),
    "Gateways, load balancers and instances": ("subnets",),
    "Rules, routes and other parts": ("part",),
    "DNS": ("dns",),
    "etcd and nodes": ("running",),
}
UNDER_WAY = (Step.State.RUNNING, Step.State.WAITING)


@dataclass(frozen=True)
class Phase:
    name: str
    steps: list[Step]

    @property
    def done(self) -> int:
        return sum(step.state == Step.State.DONE for step in self.steps)


def _fetch(request: HttpRequest, pk: int) -> Run:
    runs = Run.objects.visible_to(current_user(request)).select_related("plan", "cluster__account")
    return get_object_or_404(runs, pk=pk)


@with_fragments
def run(request: HttpRequest, pk: int) -> HttpResponse:
    user, run = current_user(request), _fetch(request, pk)

    def stop(given: object) -> HttpResponse:
        applying.stop(user, run)
        return redirect(run)

    if request.method == "POST":
        return submit_form(request, forms.Form(request.POST), stop) or redirect(run)

    steps = list(run.steps.all())
    phases = [Phase(name, [s for s in steps if s.area in areas]) for name, areas in PHASES.items()]
    queued = run.state == Run.State.QUEUED
    context = {
        "run": run,
        "plan": run.plan,
        "backend": backends.for_run(run),
        "cluster": run.cluster,
        "total": len(steps),
        "tally": dict.fromkeys(Step.State.values, 0) | Counter(step.state for step in steps),
        "phases": [Phase("kops commands", steps)]
        if run.cluster.built_by_kops
        else [phase for phase in phases if phase.steps],
        "failures": _failures(steps),
        "under_way": [step for step in steps if step.state in UNDER_WAY],
        "log": _log(run, steps),
        "cannot": blocked_actions(user, run.plan) | blocked_actions(user, run),
        "later_run": run.plan.runs.filter(pk__gt=run.pk).first(),
        "workers": queued and queue.workers("apply"),
        "unresponsive": run.state == Run.State.RUNNING and run.is_unresponsive,
        "ahead": queued and Run.objects.active().filter(pk__lt=run.pk).count(),
    }
    if not run.is_active:  # the polls of an active run needn't load the plan
        context |= next_steps(run.plan)
    page = "run/_progress.html" if is_htmx_target(request, "progress") else "run/page.html"
    return render(request, page, context)


def _failures(steps: list[Step]) -> list[tuple[Step, list[Step]]]:
    """Each with the later ones that lack the same permission, as all do when credentials expire."""
    alike = defaultdict(list)
    for step in steps:
        if step.failure:
            own = step.failure["cause"] != "permission" and step.address
            alike[step.failure["fix"], own].append(step)
    return [(first, rest) for first, *rest in alike.values()]


def _log(run: Run, steps: list[Step]) -> str:
    entries = [(run.created_at, f"{run.starter_name} queued {run} of {run.plan}")]
    for step in steps:
        if step.started_at:
            entries.append((step.started_at, f"started  {step}"))
        if step.ended_at:
            failure = step.failure and f"{step.failure['code']}: {step.failure['message']}"
            requests = step.request_ids and f"(requests {', '.join(step.request_ids)})"
            facts = f"{step.state:8}", str(step), step.resource_id, failure, requests
            entries.append((step.ended_at, " ".join(filter(None, facts))))
    printed = run.output.all() if run.cluster.built_by_kops else ()
    entries += [(row.at, line) for row in printed for line in row.text.split("\n")]
    if run.ended_at:
        ending = " ".join([f"{run} ended: {run.state}.", run.error, *run.moved])
        entries.append((run.ended_at, ending))
    entries.sort(key=lambda entry: entry[0])
    lines = (f"{at:%Y-%m-%dT%H:%M:%SZ}  {' '.join(text.splitlines())}\n" for at, text in entries)
    return "".join(lines)


def log(request: HttpRequest, pk: int) -> HttpResponse:
    run = _fetch(request, pk)
    record_download(current_user(request), run, "the log")
    return download(_log(run, list(run.steps.all())), f"run-{run.pk}.log", "text/plain")
