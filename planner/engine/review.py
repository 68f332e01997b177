"""Stored plans compared with each other: what an approval covers, and what is drift."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from planner.findings import Finding
from planner.plans import FieldChange, Item, Plan, Risk

NAMED_ENTRIES = 3
CHANGED = "AWS resources changed after this plan was approved."


def differences(approved: Plan, current: Plan) -> tuple[str, ...]:
    """How a fresh plan differs from the approved one, as sentences. Empty if they are the same."""
    still = {item.address for item in current.changes}
    # A shared resource, such as the default bucket, may come from another cluster's run meanwhile.
    created = {
        item.address
        for item in approved.changes
        if (item.action, item.ownership) == ("create", "shared") and item.address not in still
    }
    rest = tuple(item for item in approved.resources if item.address not in created)
    if approved.model_copy(update={"resources": rest}).digest == current.digest:
        return ()
    needless = (
        f"{item.label} {item.name} no longer needs to be {item.action}d."
        for item in rest
        if item.action and item.address not in still
    )
    return (*remainder(approved, current), *needless) or (CHANGED,)


def remainder(approved: Plan, current: Plan) -> tuple[str, ...]:
    """The changes of `current` that aren't what is left of `approved`, as sentences."""
    for what in ("account", "region", "cluster", "destroy", "manifest_sha256"):
        if getattr(approved, what) != getattr(current, what):
            return (f"The approval is for another {what.removesuffix('_sha256')}.",)
    by_address = {item.address: item for item in approved.changes}
    deletes = {(item.kind, item.id) for item in approved.changes if item.action == "delete"}
    return tuple(
        f"{item.label} {item.name} would be {item.action}d"
        + (f" ({'; '.join(map(_describe, item.fields))})" if item.fields else "")
        + ", which was not approved in this form."
        for item in current.changes
        if not (
            (item.kind, item.id) in deletes
            if item.action == "delete"
            else _covers(by_address.get(item.address), item)
        )
    )


def _describe(field: FieldChange) -> str:
    if field.shape == "set":
        before, after = _entries(field.before), _entries(field.after)
        steps = [f"remove {entry}" for entry in sorted(before - after)]
        steps += [f"add {entry}" for entry in sorted(after - before)]
        more = [f"and {len(steps) - NAMED_ENTRIES} more"] if len(steps) > NAMED_ENTRIES else []
        return f"{field.name}: {', '.join(steps[:NAMED_ENTRIES] + more)}" if steps else field.name
    if field.shape == "value" and None not in (field.before, field.after):
        return f"{field.name}: {field.before} → {field.after}"
    return field.name


def _covers(approved: Item | None, item: Item) -> bool:
    if approved is None or approved.values != item.values:
        return False
    if approved.action in ("create", "replace"):
        return item.action != "replace" or (approved.action, approved.id) == ("replace", item.id)
    allowed = {field.name: field for field in approved.fields}
    return (approved.action, approved.id) == (item.action, item.id) and all(
        field.name in allowed and _part_of(field, allowed[field.name]) for field in item.fields
    )


def _part_of(field: FieldChange, approved: FieldChange) -> bool:
    if approved.before in (field.before, approved.after):  # equal sides: its target is replaced
        return True
    if field.shape not in ("set", "map"):
        return False
    # Half done: nothing has come in that wasn't there, and nothing is gone that was to stay.
    now, was, wanted = map(_entries, (field.before, approved.before, approved.after))
    return was & wanted <= now <= was | wanted


def _entries(value: Any) -> set[Any]:
    return set(value.items() if isinstance(value, dict) else value or ())


def explain(plan: Plan, applied: Plan | None, checked: Plan | None = None) -> Plan:
    """Mark the drift since `applied`, the last plan that it was known to match.

    Also mark what only Sheerplan's defaults change. For an edited manifest that takes `checked`:
    a recent plan of the applied one. Findings that `applied` had too are marked as old.
    """
    if applied is None or applied.destroy or plan.destroy:
        return plan
    last = {item.address: item for item in applied.resources if item.action != "delete"}
    unedited = (p for p in (plan, checked) if p and p.manifest_sha256 == applied.manifest_sha256)
    defaults = {
        item.address: (item.action, item.values)
        for item in next((each.changes for each in unedited), ())
        if _wanted_differently(item, last.get(item.address))
    }
    resources = tuple(
        _explained(item, last.get(item.address)).model_copy(
            update={"new_default": defaults.get(item.address) == (item.action, item.values)}
        )
        for item in plan.resources
    )
    return with_old_findings(plan.model_copy(update={"resources": resources}), applied.findings)


def with_old_findings(plan: Plan, before: Iterable[Finding]) -> Plan:
    """Whatever their lines and indices, which an edit above them moves."""
    known = {(f.severity, f.code, f.document, f.message) for f in before}
    findings = tuple(
        replace(f, old=(f.severity, f.code, f.document, f.message) in known) for f in plan.findings
    )
    return plan.model_copy(update={"findings": findings})


def _wanted_differently(item: Item, last: Item | None) -> bool:
    if item.action == "delete":
        return last is not None
    if last is None:
        return item.action == "create"
    return any(item.values.get(f.name) != last.values.get(f.name) for f in item.fields)


def _explained(item: Item, last: Item | None) -> Item:
    if not item.action or last is None or not last.values:
        return item
    fields = tuple(
        field.model_copy(update={"drift": _undoes_drift(field, last)}) for field in item.fields
    )
    risks = tuple(Risk(topic="drift", text=text) for text in _drift_risks(item, fields))
    if not risks:
        return item
    return item.model_copy(update={"fields": fields, "drift": True, "risks": item.risks + risks})


def _undoes_drift(field: FieldChange, last: Item) -> bool:
    """An entry that was added to a set by hand, and that the manifest now has too, stays."""
    applied = last.values.get(field.name, field.before)
    if field.shape != "set":
        return bool(field.before != applied)
    found = _entries(field.before)
    return bool((found ^ _entries(applied)) & (found ^ _entries(field.after)))


def _drift_risks(item: Item, fields: tuple[FieldChange, ...]) -> Iterator[str]:
    if item.action == "create":
        yield f"Recreates {item.label} {item.name}, which was deleted outside Sheerplan."
    if drifted := [_describe(field) for field in fields if field.drift]:
        yield (
            f"Undoes a change made outside Sheerplan to {item.label} {item.name} "
            f"({'; '.join(drifted)})."
        )
