"""The request, the plan and the result, as a plan's events have them."""

import re
from typing import Any

from clusters.audit import reading, verification
from clusters.audit.log import global_lock
from clusters.audit.plan_details import COUNTS, sha256, stored_body
from clusters.evidence.approvals import approvals_of
from clusters.evidence.context import CONTEXT, context_of
from clusters.evidence.records import ApprovalRecord, Evidence, PlanRecord
from clusters.evidence.runs import runs_of
from clusters.evidence.sources import NOT_RECORDED, Sources
from clusters.models import Event, Plan
from clusters.models.analysis import analysis_of
from planner import api

_ENDINGS = (
    *("ask_for_changes", "withdraw", "supersede", "expire", "hand_over", "unprotect"),
    *("applied", "stale"),
)
_STAGES = ("stored", "applied", "rolled")
_BODY = "the changes"
_PLANNED = {
    "digest": "the plan's digest",
    "error": "the result",
    **dict.fromkeys(COUNTS, "the numbers of changes"),
    "risk_topics": "the topics of the risks",
}


def evidence_of(plan: Plan) -> tuple[Evidence, list[Event]]:
    evidence = _build(plan, sources := Sources(plan.pk))
    if evidence.mismatches:
        with global_lock():  # the plan may merely have moved on between two reads
            evidence = _build(Plan.objects.get(pk=plan.pk), sources := Sources(plan.pk))
    return evidence, sources.events


def _build(plan: Plan, sources: Sources) -> Evidence:
    request = next(iter(sources.done("request")), None)
    facts = _request(plan, request, sources) | _account(plan, request, sources)
    manifest = _manifest(plan, request, sources)
    before = _manifest_before(plan, sources)
    facts |= _changes(plan, sources)
    needed, state = _approvals_needed(plan, sources), _state(plan, sources)
    approvals = approvals_of(plan, state, sources)
    facts |= _result(plan, state, needed, approvals, sources)
    facts["stages"] = {event.action: event.at for event in sources.done(*_STAGES)}
    facts |= context_of(sources.done(*CONTEXT))._asdict()
    runs = runs_of(plan, facts["body"], sources)
    return Evidence(
        plan=PlanRecord(id=plan.pk, approvals_needed=needed, approvals=approvals, **facts),
        manifest=manifest,
        manifest_before=before,
        runs=runs,
        mismatches=list(sources.mismatches),
        not_covered=list(sources.not_covered),
        unverified_events=sorted(sources.unverified),
    )


def _request(plan: Plan, request: Event | None, sources: Sources) -> dict[str, Any]:
    sources.agrees("the request", True, request is not None)
    copied = ("purpose", "revision", "author_name", "base_revision")
    recorded = {name: sources.latest(name) for name in copied}
    if request:
        recorded |= {
            "requester_name": request.actor_name,
            "reason": request.details["reason"],
            "cluster": request.cluster_name,
            "cluster_id": request.cluster_id,
        }
    stored = {
        "requester_name": ("the requester", plan.requester_name),
        "reason": ("the reason", plan.reason),
        "cluster": ("the cluster", plan.cluster.name),
        "cluster_id": ("the cluster", plan.cluster_id),
        "purpose": ("the kind of change", plan.purpose),
        "revision": ("the revision's number and author", plan.revision.number),
        "author_name": ("the revision's number and author", plan.revision.author_name),
        "base_revision": ("the manifest before", plan.base and plan.base.number),
    }
    facts: dict[str, Any] = {
        name: sources.settle(what, value, recorded.get(name, NOT_RECORDED))
        for name, (what, value) in stored.items()
    }
    return facts | {"created_at": request.at if request else plan.created_at}


def _account(plan: Plan, request: Event | None, sources: Sources) -> dict[str, Any]:
    """As it was at the request. An administrator may edit it since, so nothing is compared."""
    account = plan.cluster.account
    facts = {"account": request.account_name if request else account.alias}
    for name, what in (("environment", "the account's environment"), ("aws_id", "the account ID")):
        facts[name] = sources.latest(name)
        if facts[name] is NOT_RECORDED and request:
            facts[name] = _setting_at(request, name)
        if facts[name] is NOT_RECORDED:
            facts[name] = sources.settle(what, getattr(account, name), NOT_RECORDED)
    return facts


def _setting_at(request: Event, name: str) -> Any:
    """From the account's own events, for requests of releases that didn't copy it."""
    edits = Event.objects.filter(account_id=request.account_id, action="account", result="ok")
    value = NOT_RECORDED
    for edit in reading.read(edits.order_by("pk")):
        if verification.fault(edit):
            return NOT_RECORDED
        if change := edit.details.get("changes", {}).get(name):
            if edit.pk > request.pk:
                return change[0]
            value = change[1]
    return value


def _manifest(plan: Plan, request: Event | None, sources: Sources) -> str | None:
    recorded = request.details["manifest_sha256"] if request else NOT_RECORDED
    return _if_hash_is(recorded, plan.revision.manifest, "the manifest", sources)


def _manifest_before(plan: Plan, sources: Sources) -> str | None:
    recorded, text = sources.latest("base_sha256"), plan.base.manifest if plan.base else None
    return _if_hash_is(recorded, text, "the manifest before", sources)


def _if_hash_is(recorded: Any, text: str | None, what: str, sources: Sources) -> str | None:
    stored = None if text is None else sha256(str(text))
    return text if sources.settle(what, stored, recorded) == stored else None


def _changes(plan: Plan, sources: Sources) -> dict[str, Any]:
    planned = next(iter(sources.done("plan")), None)
    details = planned.details if planned else {}
    body = _body(plan, planned, sources)
    implied = _implied(planned, sources)
    facts: dict[str, Any] = {
        name: sources.settle(
            what, getattr(plan, name), sources.latest(name, implied.get(name, NOT_RECORDED))
        )
        for name, what in _PLANNED.items()
    }
    of_body = (risk.text for risk in (body.risks if body else ()))
    settings = [one.summary for one in (body.setting_changes if body else None) or ()]
    counts = {name: facts[name] for name in COUNTS}
    return facts | {
        "summary": Plan(**counts, changed_settings=len(settings)).summary,
        **dict(analysis_of(body)),
        "settings_shown": details.get("settings", settings),
        "risks_shown": details.get("risks", list(dict.fromkeys(of_body))),
        "body": body,
    }


def _implied(planned: Event | None, sources: Sources) -> dict[str, Any]:
    """What is known without copies: of a plan that isn't computed, or an earlier release's."""
    if planned is None:
        return {} if sources.unverified else {name: getattr(Plan(), name) for name in _PLANNED}
    if "digest" not in planned.details:
        return {}
    said = {f"{verb}s": int(number) for number, verb in re.findall(r"(\d+) to (\w+)", planned.text)}
    return dict.fromkeys(COUNTS, 0) | said | {"digest": planned.details["digest"]}


def _body(plan: Plan, planned: Event | None, sources: Sources) -> api.Plan | None:
    data = sources.load(_BODY, lambda: stored_body(plan), None)
    recorded = sources.latest("body_sha256", NOT_RECORDED if planned else sha256(None))
    if recorded is not NOT_RECORDED and not sources.agrees(_BODY, sha256(data), recorded):
        return None
    body = sources.load(_BODY, lambda: api.Plan.model_validate(data) if data else None, None)
    if recorded is not NOT_RECORDED or not planned:
        return body
    # Earlier releases recorded only the digest, and only of a plan that went to review.
    if "digest" not in planned.details:
        return sources.settle(_BODY, body, NOT_RECORDED) if body else None
    sources.not_covered["the wording of the changes, the findings and unchanged resources"] = None
    # Their digest of a plan that lifts deletion protection covered its ID too.
    if planned.text.endswith(": lifts deletion protection"):
        return body if sources.agrees(_BODY, body and body.changes, ()) else None
    return body if sources.agrees(_BODY, body and body.digest, planned.details["digest"]) else None


def _approvals_needed(plan: Plan, sources: Sources) -> int:
    """A stricter policy raises it while the plan is open, with no event of the plan."""
    what, stored = "the number of approvals required", plan.approvals_needed
    recorded = max(sources.copies("approvals_needed"), default=NOT_RECORDED)
    may_rise = sources.latest("state") in Plan.OPEN and recorded is not NOT_RECORDED
    raised = may_rise and stored in range(recorded + 1, 4)
    return sources.settle(what, stored, NOT_RECORDED if raised else recorded)


def _state(plan: Plan, sources: Sources) -> str:
    """Whether a waiting plan is approved follows from its approvals, and has no event."""
    recorded = sources.latest("state")
    if recorded in Plan.WAITING and plan.state in Plan.WAITING:
        return plan.state
    return sources.settle("the result", plan.state, recorded)


def _result(
    plan: Plan, state: str, needed: int, approvals: list[ApprovalRecord], sources: Sources
) -> dict[str, Any]:
    expiry = sources.latest("expires_at")
    if state in Plan.WAITING:
        valid = [approval for approval in approvals if not approval.void]
        enough = len(valid) >= max(needed, 1) or any(approval.emergency for approval in valid)
        state, expiry = Plan.State.APPROVED if enough else Plan.State.PROPOSED, NOT_RECORDED
    stored = plan.expires_at and plan.expires_at.isoformat()
    happened = [
        event
        for event in sources.done("plan", "run", *_ENDINGS)
        if event.details.get("plan", {}).get("state", state) == state
    ]
    ended = happened and state not in Plan.OPEN
    return {
        "state": state,
        "expires_at": sources.settle("when the plan expires", stored, expiry),
        "ended_at": happened[-1].at if ended else None,
    }
