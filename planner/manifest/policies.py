"""IAM statements, which a manifest holds as JSON in a text."""

import json
import math
import re
from typing import Any

_MAX_DEPTH = 10  # a condition's list of values is on the fifth level
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def parse_policy(text: str) -> Any:
    """Raises ValueError with a sentence that says why IAM, or a stored plan, couldn't take it."""
    try:
        policy = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"The policy isn't valid JSON (its line {error.lineno}): {error.msg}."
        ) from None
    except (RecursionError, ValueError):
        raise ValueError(
            "The policy is nested too deeply, or has a number that is too large."
        ) from None
    _check(policy, 0)
    return policy


def _check(value: Any, depth: int) -> None:
    if depth > _MAX_DEPTH or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("The policy is nested too deeply, or has a number that is too large.")
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise ValueError("The policy has an invalid \\u escape.")
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, depth + 1)
