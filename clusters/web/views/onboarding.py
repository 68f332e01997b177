"""The sandbox's checklist for the first ten minutes."""

from dataclasses import dataclass
from datetime import UTC, datetime

from django.conf import settings
from django.urls import reverse

from clusters import sandbox
from clusters.audit import reading
from clusters.models import Approval, Cluster, Event, Plan


@dataclass(frozen=True)
class OnboardingStep:
    title: str
    hint: str
    url: str
    done: bool


def onboarding_steps(clusters: list[Cluster]) -> list[OnboardingStep]:
    """Nothing once all are done. What the sandbox made as examples doesn't count."""
    sign_ins = reading.read(Event.objects.filter(action="sign_in").order_by("pk")[:1])
    if not (sign_ins and sign_ins[0].at):
        return []
    start, mark = sign_ins[0].at, settings.DATA_DIR / sandbox.BUILT
    if mark.exists():  # users may sign in while the examples are still being built
        start = max(start, datetime.fromtimestamp(mark.stat().st_ctime, UTC))
    plans = Plan.objects.filter(created_at__gt=start)
    applied = Plan.objects.filter(state=Plan.State.APPLIED, ended_at__gt=start)
    ours = [c for c in clusters if c.state == Cluster.State.LIVE and not c.built_by_kops]
    newest = max(
        (c for c in ours if not (c.protected or c.git_path)), key=lambda c: c.pk, default=None
    )
    page = newest.get_absolute_url() if newest else reverse("design-new")
    designed = plans.filter(base=None, purpose=Plan.Purpose.CHANGE).exists()
    approved = Approval.objects.filter(created_at__gt=start).exists()
    drifted = Event.objects.filter(action="drift", at__gt=start).exists()
    destroyed = applied.filter(purpose=Plan.Purpose.DESTROY).exists()
    steps = [
        OnboardingStep("Design a cluster", "As engineer", reverse("design-new"), designed),
        OnboardingStep("Approve its plan", "As approver", reverse("reviews"), approved),
        OnboardingStep("Apply it", "Watch each step", reverse("reviews"), applied.exists()),
        OnboardingStep("Cause drift", "Revert as engineer", f"{page}?tab=drift", drifted),
        OnboardingStep("Destroy it", "Ask as engineer", f"{page}?tab=settings", destroyed),
    ]
    return [] if all(step.done for step in steps) else steps
