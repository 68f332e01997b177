"""What a plan's events copy from its rows, so that the hashes cover all of its evidence.

A value that never changes is copied once, so that no later event takes an edit into the chain.
"""

import hashlib
import json
from typing import Any

from clusters.models import Event, Plan, PlanBody, Run

COUNTS = ("creates", "updates", "replaces", "deletes")
RUN_FIELDS = ("state", "error", "warnings", "moved")
STEP_FIELDS = (
    *("address", "action", "label", "name"),
    *("state", "resource_id", "request_ids", "failure"),
)


def sha256(value: Any) -> str:
    """Of a text as it is, and of anything else as JSON."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def stored_body(plan: Plan) -> Any:
    return PlanBody.objects.filter(plan=plan).values_list("data", flat=True).first()


def stored_steps(run: int) -> list[dict[str, Any]]:
    return [dict(step) for step in Run(pk=run).steps.values(*STEP_FIELDS)]


def for_event(event: Event) -> dict[str, Any]:
    only_tried = event.result == Event.Result.REFUSED and event.action != "run"
    if event.plan_id is None or only_tried or event.action in ("download", "comment"):
        return {}
    plan = Plan.objects.get(pk=event.plan_id)
    copied: dict[str, Any] = {
        "state": plan.state,
        "approvals_needed": plan.approvals_needed,
        "expires_at": plan.expires_at and plan.expires_at.isoformat(),
    }
    if event.action == "request":
        copied |= _as_requested(plan)
    elif event.action == "plan":
        names = ("purpose", "digest", "error", "risk_topics", *COUNTS)
        copied |= {name: getattr(plan, name) for name in names}
        copied["body_sha256"] = sha256(stored_body(plan))
    elif event.action == "run" and event.run_id:
        run = Run.objects.values(*RUN_FIELDS).get(pk=event.run_id)
        return {"plan": copied, "run": {**run, "steps_sha256": sha256(stored_steps(event.run_id))}}
    return {"plan": copied}


def _as_requested(plan: Plan) -> dict[str, Any]:
    return {
        "purpose": plan.purpose,
        "revision": plan.revision.number,
        "author_name": plan.revision.author_name,
        "base_revision": plan.base and plan.base.number,
        "base_sha256": plan.base and sha256(plan.base.manifest),
        "environment": plan.cluster.account.environment,
        "aws_id": plan.cluster.account.aws_id,
        "git": plan.git,
        "ticket": plan.ticket or plan.cluster.account.guardrails.ticket_in(plan.reason),
    }
