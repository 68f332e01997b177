"""Policy documents, in a form in which two that mean the same are equal."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from planner.engine.fields import Json

Statement = dict[str, Any]
ANY_RESOURCE = "on every resource (*)"


def policy(statements: Statement | Iterable[Statement]) -> Json:
    listed = [statements] if isinstance(statements, dict) else statements
    document = {"Version": "2012-10-17", "Statement": [_canonical(s) for s in listed]}
    return Json(json.dumps(document, sort_keys=True, separators=(",", ":")))


class Grant(NamedTuple):
    """One action on one resource."""

    action: str
    scope: str  # in words: "on arn:aws:s3:::logs/*"
    condition: str


def grants(document: Json | None) -> set[Grant]:
    found = set()
    for statement in json.loads(document)["Statement"] if document else ():
        if statement.get("Effect") == "Allow":
            condition = json.dumps(statement["Condition"]) if statement.get("Condition") else ""
            but = ", ".join(_texts(statement.get("NotResource")))
            for resource in _texts(statement.get("Resource")) or [f"every resource but {but}"]:
                scope = ANY_RESOURCE if resource == "*" else f"on {resource}"
                scope = f"on {resource} under a condition" if condition else scope
                spared = ", ".join(_texts(statement.get("NotAction")))
                for action in _texts(statement.get("Action")) or [f"all but {spared}"]:
                    found.add(Grant(action, scope, condition))
    return found


def _texts(value: Any) -> list[str]:
    return [str(one) for one in (value if isinstance(value, list) else [value]) if one]


def _canonical(value: Any) -> Any:
    """IAM may return a list of one as a string, a boolean as text, and any order."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        items = sorted((_canonical(item) for item in value), key=json.dumps)
        return items[0] if len(items) == 1 else items
    return value if isinstance(value, str) else json.dumps(value)
