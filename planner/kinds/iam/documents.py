"""Policy documents, in a form in which two that mean the same are equal."""

import json
from collections.abc import Iterable
from typing import Any

from planner.engine.fields import Json

Statement = dict[str, Any]


def policy(statements: Statement | Iterable[Statement]) -> Json:
    listed = [statements] if isinstance(statements, dict) else statements
    document = {"Version": "2012-10-17", "Statement": [_canonical(s) for s in listed]}
    return Json(json.dumps(document, sort_keys=True, separators=(",", ":")))


def grants(document: Json | None) -> set[tuple[str, str]]:
    """Each allowed action, with everything else that its statement says."""
    found = set()
    for statement in json.loads(document)["Statement"] if document else ():
        if statement.get("Effect") == "Allow":
            actions = statement.get("Action") or "all but some actions"
            scope = {k: v for k, v in statement.items() if k not in ("Action", "Sid")}
            for action in [actions] if isinstance(actions, str) else actions:
                found.add((str(action), json.dumps(scope, sort_keys=True)))
    return found


def _canonical(value: Any) -> Any:
    """IAM may return a list of one as a string, a boolean as text, and any order."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        items = sorted((_canonical(item) for item in value), key=json.dumps)
        return items[0] if len(items) == 1 else items
    return value if isinstance(value, str) else json.dumps(value)
