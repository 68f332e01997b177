"""The one object that --json prints. Keys may be added to it, but never removed or changed."""

import json
from collections.abc import Iterable
from typing import Any

from planner import api

FINDING_KEYS = ("severity", "code", "file", "document", "path", "line", "message", "fix")
CHANGE_KEYS = {"action", "kind", "name", "ownership", "id", "made_by", "fields", "origin", "risks"}
PLAN_KEYS = {"kept", "in_the_way", "endpoints", "opened", "closed", "replaces_nodes"}
ACCOUNT_KEYS = ("account", "digest", "kept", "in_the_way", "endpoints")


def write(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2))


def of_findings(findings: Iterable[api.Finding]) -> list[dict[str, Any]]:
    return [{key: getattr(finding, key) for key in FINDING_KEYS} for finding in findings]


def of_plan(plan: api.Plan, *, changes: bool = True) -> dict[str, Any]:
    result = {
        "cluster": plan.cluster or None,
        "region": plan.region,
        "findings": of_findings(plan.findings),
        "subnets": [s.model_dump(mode="json", exclude={"address"}) for s in plan.subnets],
        **plan.model_dump(
            mode="json", include={"access", "unread_security_groups", "nodes_allowed"}
        ),
    }
    if not changes:
        return result
    if plan.setting_changes is not None:
        result["settings"] = [setting.model_dump(mode="json") for setting in plan.settings]
    return result | {
        "account": plan.account,
        "digest": plan.digest,
        "changes": [item.model_dump(mode="json", include=CHANGE_KEYS) for item in plan.changes],
        "risks": [risk.model_dump() for risk in plan.risks],
        **plan.model_dump(mode="json", include=PLAN_KEYS),
    }


def of_diff(plan: api.Plan) -> dict[str, Any]:
    """Without what only an account can tell."""
    result = {key: value for key, value in of_plan(plan).items() if key not in ACCOUNT_KEYS}
    for entry, finding in zip(result["findings"], plan.findings, strict=True):
        entry["old"] = finding.old
    return {"settings": []} | result


def of_outcome(outcome: api.Outcome, plan: api.Plan) -> dict[str, Any]:
    return of_plan(plan) | outcome.model_dump(mode="json", include={"state", "steps"})
