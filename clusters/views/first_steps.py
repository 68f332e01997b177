"""The sandbox's checklist for the first ten minutes."""

from dataclasses import dataclass

from django.urls import reverse

from clusters.models import Approval, Cluster, Event, Plan


@dataclass(frozen=True)
class FirstStep:
    title: str
    hint: str
    url: str
    done: bool


def first_steps(clusters: list[Cluster]) -> list[FirstStep]:
    """Nothing once all are done. What the sandbox made as examples doesn't count."""
    signed_in = Event.objects.filter(action="sign_in").last()
    if signed_in is None:
        return []
    plans = Plan.objects.filter(created_at__gt=signed_in.at)
    applied = Plan.objects.filter(state=Plan.State.APPLIED, ended_at__gt=signed_in.at)
    ours = [c for c in clusters if c.state == Cluster.State.LIVE and not c.observed]
    newest = max((c for c in ours if not c.protected), key=lambda c: c.pk, default=None)
    page = newest.get_absolute_url() if newest else reverse("design-new")
    steps = [
        FirstStep(
            "Design a cluster",
            "As engineer",
            reverse("design-new"),
            plans.filter(base=None, purpose=Plan.Purpose.CHANGE).exists(),
        ),
        FirstStep(
            "Approve its plan",
            "As approver",
            reverse("reviews"),
            Approval.objects.filter(created_at__gt=signed_in.at).exists(),
        ),
        FirstStep("Apply it", "Watch each step", reverse("reviews"), applied.exists()),
        FirstStep(
            "Cause drift",
            "Then revert it",
            f"{page}?tab=drift",
            Event.objects.filter(action="drift", at__gt=signed_in.at).exists(),
        ),
        FirstStep(
            "Destroy it",
            "The history stays",
            f"{page}?tab=settings",
            applied.filter(purpose=Plan.Purpose.DESTROY).exists(),
        ),
    ]
    return [] if all(step.done for step in steps) else steps
