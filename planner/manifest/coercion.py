"""Checks a document against kops' schema: converts its values, and drops the invalid ones."""

import re
from typing import Any

from planner.findings import Finding, Place
from planner.manifest.report import Report, shown
from planner.manifest.schema import SCHEMA_VERSION, Shape
from planner.manifest.suggestions import Suggestion, suggest_field
from planner.manifest.syntax import FALSE, TRUE
from planner.manifest.values import is_placeholder, placeholder

_MAX_SUGGESTIONS = 50  # each compares the name with every field of kops
_NO_SUGGESTION = Suggestion("Remove it, or correct its name.")
_EXPECTED = {
    "text": ("a string", "Write one value, in quotes if it contains brackets or a colon."),
    "int": ("a whole number", "Write digits only, with no unit and no leading zero."),
    "amount": ("a number or quantity", "Write a value such as 2, 25% or 200m."),
    "bool": ("true or false", "Write true or false."),
    "list": ("a list", 'Start each entry with "- " on a line of its own.'),
    "map": ("a map", 'Write each entry as "key: value", with no dash before it.'),
    "object": ("a map of fields", 'Write each field as "name: value", or {} for none.'),
}


def coerce(value: Any, shape: Shape, place: Place, report: Report) -> Any:
    """The typed value, or None. A list keeps a None for each dropped entry, so indices stay."""
    if value is None or shape.type == "any":
        return value
    if isinstance(value, str) and (typed := _scalar(value, shape.type)) is not None:
        return typed
    if isinstance(value, dict) and shape.type == "object":
        return _object(value, shape, place, report)
    if isinstance(value, dict) and shape.type == "map" and shape.item:
        blank = "" if shape.item.type == "text" else None
        pairs = (
            (key, coerce(blank if item is None else item, shape.item, place / key, report))
            for key, item in value.items()
        )
        return {key: item for key, item in pairs if item is not None}
    if isinstance(value, list) and shape.type == "list" and shape.item:
        return [_entry(item, shape.item, place / i, report) for i, item in enumerate(value)]
    report.drop(place, _wrong_type(value, shape, place))
    return None


def _scalar(text: str, type_: str) -> str | int | bool | None:
    word = text.strip().lower()
    if type_ == "bool" and word in TRUE | FALSE:
        return word in TRUE
    # kops would read 010 as eight, so a leading zero passes only where it can't matter.
    number = r"([-+]?(0*[0-7]|[1-9][0-9]{0,17}))(\.0+)?"
    if type_ == "int" and (match := re.fullmatch(number, word)):
        return int(match[1])
    if type_ == "amount" and re.fullmatch(r"[0-9]{1,18}", word):
        return int(word)
    return text if type_ in ("text", "amount") else None


def _entry(value: Any, shape: Shape, place: Place, report: Report) -> Any:
    if value is None:
        message = "This list entry is empty, so it is ignored."
        finding = place.warning("empty-entry", message, "Fill it in or remove it.")
        report.empty_entries.add((place.document, place.path))
        report.add(finding.fixed_by(place.set_to(None)))
    return coerce(value, shape, place, report)


def _object(value: dict[str, Any], shape: Shape, place: Place, report: Report) -> dict[str, Any]:
    known = {}
    for name, item in value.items():
        if name not in shape.fields:
            _unknown(name, item, shape, place, report)
        elif (typed := coerce(item, shape.fields[name], place / name, report)) is not None:
            known[name] = typed
    return known


def _unknown(name: str, value: Any, shape: Shape, parent: Place, report: Report) -> None:
    place = parent / name
    if len(report.suggested_for) < _MAX_SUGGESTIONS:
        report.suggested_for.add(name)
    looked_up = name in report.suggested_for
    suggestion = suggest_field(name, shape, parent) if looked_up else _NO_SUGGESTION
    where = f"in {parent.path}" if parent.path else "at the top of a document"
    message = f"kops has no field {shown(name)} {where} (schema: {SCHEMA_VERSION})."
    finding = place.error("unknown-field", message, suggestion.fix)
    if suggestion.target and suggestion.target.path not in place.lines:
        report.drop(suggestion.target)  # so that nothing reports it as missing too
        finding = _with_move(finding, place, value, suggestion)
        identifies = ("spec.configBase", "metadata.name", "metadata", "spec")
        if suggestion.target.path in identifies and place.document.startswith("Cluster/"):
            finding = finding.about("identity")
    report.drop(place, finding)


def _with_move(finding: Finding, place: Place, value: Any, suggestion: Suggestion) -> Finding:
    if not (suggestion.sure and suggestion.target and suggestion.shape):
        return finding
    trial = Report()
    typed = coerce(value, suggestion.shape, suggestion.target, trial)
    if trial.findings or typed is None:
        return finding
    return finding.fixed_by(suggestion.target.set_to(typed), place.set_to(None))


def _wrong_type(value: Any, shape: Shape, place: Place) -> Finding:
    lone = value[0] if isinstance(value, list) and len(value) == 1 else value  # [redacted]
    if isinstance(lone, str) and is_placeholder(lone):
        return placeholder(lone, place)
    expected, fix = _EXPECTED[shape.type]
    collection = "a list" if isinstance(value, list) else "a map"
    found = shown(value) if isinstance(value, str) else collection
    name = place.path.rpartition(".")[2]
    finding = place.error("wrong-type", f"{name} takes {expected}, not {found}.", fix)
    if shape.type == "list" and shape.item and shape.item.type == "text" and isinstance(value, str):
        return finding.fixed_by(place.set_to(value.replace(",", " ").split()))
    return finding
