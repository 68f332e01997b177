"""A component's fields as flags or as configuration, by the tables of the manifest."""

import re
from collections.abc import Iterator
from typing import Any

from planner.boot.node.settings import Json
from planner.manifest.component_flags import Option
from planner.manifest.components import Component
from planner.manifest.units import quantity

_DURATION = re.compile(r"0|([0-9]{1,18}(\.[0-9]{1,18})?(ns|us|ms|s|m|h))+")
_SWITCH = {"true": True, "false": False}
ADVICE = {
    "duration": "Write a duration with its unit, such as 30s, 5m or 1h30m.",
    "number": "Write a number, such as 20 or 0.1.",
    "quantity": "Write an amount, such as 200m or 50Mi.",
    "file": "Write a path that starts with a slash.",
    "log": 'Write a path that starts with a slash, or "-" for the pod\'s log.',
    "switches": 'Give each entry the value "true" or "false".',
    "thresholds": "Write pairs such as memory.available<200Mi, with commas between them.",
    "pairs": "Write pairs such as memory.available=30s, with commas between them.",
}


def is_path(text: str) -> bool:
    steps = text.split("/")
    plain = text.isprintable() and not {"", ".", ".."} & set(steps[1:])
    return len(steps) > 1 and not steps[0] and plain and len(text) < 4096


def read(option: Option, value: Any) -> Any:
    """The value as Kubernetes takes it; None if it has no such form."""
    text = str(value).strip()
    match option.form:
        case "":
            return value
        case "duration":
            return text if _DURATION.fullmatch(text) else None
        case "number":
            return None if (number := quantity(text)) is None else f"{number:f}".rstrip("0") + "0"
        case "quantity":
            return None if quantity(text) is None else text
        case "file" | "log":
            return text if is_path(text) or (option.form, text) == ("log", "-") else None
        case "switches":
            # An API group that is named with no value is turned on.
            switches = {name: _SWITCH.get(on.lower() or "true") for name, on in value.items()}
            return None if None in switches.values() else switches
        case "list":
            return _entries(text)
        case "thresholds" | "pairs":
            pairs = [e.partition("=" if option.form == "pairs" else "<") for e in _entries(text)]
            fine = all(name and amount for name, _, amount in pairs)
            return {name.strip(): amount.strip() for name, _, amount in pairs} if fine else None
    return next((c for c in option.form.split("|") if c.lower() == text.lower()), None)


def applied(component: Component, minor: int) -> Iterator[tuple[Option, Any]]:
    """What is left out here has its finding."""
    for name, given in sorted(component.given.items()):
        option = component.table[name]
        if minor >= option.since and (value := read(option, given)) is not None:
            yield option, value


def flags(component: Component, minor: int) -> dict[str, str]:
    return {option.target: _flag(value) for option, value in applied(component, minor)}


def configuration(component: Component, minor: int) -> Json:
    result: Json = {}
    for option, value in applied(component, minor):
        for key in reversed(option.target.split(".")):
            value = {key: value}
        result = merged(result, value)
    return result


def merged(*layers: Json) -> Json:
    """Later layers win, key by key."""
    result: Json = {}
    for key, value in (pair for layer in layers for pair in layer.items()):
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return result


def arguments(values: dict[str, str]) -> list[Json]:
    """kubeadm's form of flags."""
    return [{"name": name, "value": value} for name, value in sorted(values.items())]


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def _flag(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{name}={_flag(on)}" for name, on in sorted(value.items()))
    if isinstance(value, list):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
