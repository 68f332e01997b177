"""Findings, plans and progress as text for a terminal."""

from __future__ import annotations  # so that naming a type of the API doesn't load its module

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from ipaddress import ip_network
from typing import Any

from planner import api
from planner.cli.terminal import Span, Style, Terminal

SEVERITIES: dict[str, Style] = {"error": "red", "warning": "yellow", "note": "blue"}
ACTIONS: dict[str, tuple[Style, str]] = {
    "delete": ("red", "-"),
    "replace": ("yellow", "±"),
    "update": ("blue", "~"),
    "create": ("green", "+"),
}
DIFF_STYLES: dict[str, Style] = {"-": "red", "+": "green"}
RESERVED_ADDRESSES = 5  # AWS keeps these in every subnet


def show_findings(out: Terminal, findings: Sequence[api.Finding]) -> None:
    for finding in findings:
        out.gap()
        where = ":".join(
            str(part) for part in (finding.file, finding.line) if finding.file and part
        )
        out.line(
            ("bold", f"{where}: " if where else ""),
            (SEVERITIES[finding.severity], f"{finding.severity}: "),
            finding.message,
            ("dim", f" [{finding.code}]"),
        )
        if place := " ".join(filter(None, (finding.document, finding.path))):
            out.line(("dim", f"  in {place}"))
        out.line("  fix: ", finding.fix)


def show_check(out: Terminal, plan: api.Plan) -> None:
    _subnets(out, plan)
    if plan.access:
        out.heading("Access")
        for path in plan.access:
            out.line(f"  {path}")
    show_findings(out, plan.findings)
    out.gap()
    counts = Counter(finding.severity for finding in plan.findings)
    found = ", ".join(counted(n, severity) for severity, n in counts.items()) or "no findings"
    out.line(("red" if plan.errors else "green", f"{plan.cluster or 'The manifest'}: {found}."))


def show_plan(out: Terminal, plan: api.Plan, prices: api.Prices | None = None) -> None:
    if plan.account:
        out.heading(f"{plan.cluster} in account {plan.account}, {plan.region}")
    if not plan.destroy:
        _subnets(out, plan)
    if plan.setting_changes:
        out.heading("Settings that differ from the state store")
        for one in plan.setting_changes:
            out.line(f"  {one.summary}. ", ("dim", plan.consequence_of(one)))
    if plan.changes:
        out.heading("To delete" if plan.destroy else "Changes")
        for item in sorted(plan.changes, key=lambda item: list(ACTIONS).index(item.action or "")):
            _change(out, item)
    for title, bystanders in (("Kept", plan.kept), ("Blocking a delete", plan.in_the_way)):
        if bystanders or (plan.destroy and plan.changes):
            out.heading(title)
            for other in bystanders:
                known_as = f" ({other.id})" if other.id not in (None, other.name) else ""
                out.line(f"  {other.label} {other.name}", ("dim", f"{known_as}  {other.reason}"))
            if not bystanders:
                out.line(("dim", "  nothing"))
    if plan.risks:
        out.heading("Risks")
        for risk in plan.risks:
            out.line(("yellow", f"  {risk.topic}: "), risk.text)
    _cost(out, api.estimate(plan, prices))
    show_findings(out, plan.findings)
    out.gap()
    out.line(*_summary(plan))


def _summary(plan: api.Plan) -> Iterator[Span]:
    counts = Counter(str(item.action) for item in plan.changes)
    if counts:
        parts = (
            f"{counts[action]} to {action}" for action in reversed(ACTIONS) if action in counts
        )
        yield "bold", f"Plan: {', '.join(parts)}. "
    if counts and plan.lacks:
        yield "yellow", f"The cluster will lack {', '.join(plan.lacks)}. "
    if plan.errors:
        yield "red", f"{counted(len(plan.errors), 'error')}; nothing was changed."
    elif not (counts or plan.destroy or plan.resources):  # an operation
        yield "green", "Nothing to do."
    elif not counts:
        yield (
            "green",
            "Nothing to delete." if plan.destroy else "No changes: AWS matches the manifest.",
        )


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _subnets(out: Terminal, plan: api.Plan) -> None:
    if not plan.subnets:
        return
    out.heading(f"Subnets in {', '.join(plan.networks)}" if plan.networks else "Subnets")
    counted_by_aws = any(subnet.free_addresses is not None for subnet in plan.subnets)
    rows = [
        (
            subnet.name,
            subnet.zone,
            subnet.type,
            " ".join(filter(None, (subnet.cidr, subnet.ipv6_cidr, subnet.id))) or "unknown",
            f"{max(ip_network(subnet.cidr).num_addresses - RESERVED_ADDRESSES, 0):,}"
            if subnet.cidr
            else "",
            _count(subnet.needed_addresses),
            *([_count(subnet.free_addresses)] if counted_by_aws else []),
        )
        for subnet in plan.subnets
    ]
    numbers = ("usable IPs", "needed at maxSize", *(["free now"] if counted_by_aws else []))
    out.table(("name", "zone", "type", "CIDR", *numbers), rows, numbers=len(numbers))
    if plan.nodes_allowed:
        room = counted(plan.nodes_allowed, "node")
        out.line(f"  The pod CIDR {plan.pod_range} has room for {room}.")


def _count(addresses: int | None) -> str:
    return "unknown" if addresses is None else f"{addresses:,}"


def _change(out: Terminal, item: api.Item) -> None:
    style, mark = ACTIONS[item.action or ""]
    remarks = (
        item.summary,
        _id_if_useful(item.id, item.name),
        "shared" if item.ownership == "shared" else "",
        "created by Kubernetes" if item.made_by == "kubernetes" else "",
    )
    remark = "; ".join(filter(None, remarks))
    out.line((style, f"  {mark} {item.action:7} "), f"{item.label} {item.name}  ", ("dim", remark))
    if item.action not in ("update", "replace"):
        return
    for field in item.fields:
        forces: Span = ("yellow", " (forces replacement)" if field.forces_replace else "")
        if field.shape == "value":
            values = f"{_value(field.before)} → {_value(field.after)}"
            out.line(f"      {field.name}: {values}", forces)
            continue
        out.line(f"      {field.name}:", forces)
        for line in _diff(field):
            out.line("        ", (DIFF_STYLES.get(line[0], "dim"), line))


def _id_if_useful(id_: str | None, name: str) -> str:
    """The ID, unless it only repeats the name, as an ARN does at length."""
    return "" if not id_ or id_ in name or id_.startswith("arn:") else id_


def _value(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _diff(field: api.FieldChange) -> list[str]:
    before, after = _lines(field.before, field.shape), _lines(field.after, field.shape)
    if field.shape in ("set", "map"):
        removed = [f"- {line}" for line in before if line not in after]
        return removed + [f"+ {line}" for line in after if line not in before]
    lines = list(unified_diff(before, after, n=2, lineterm=""))[2:]
    return ["  ..." if line[0] == "@" else f"{line[0]} {line[1:]}" for line in lines]


def _lines(value: Any, shape: str) -> list[str]:
    if value is None:
        return []
    if shape == "map" and isinstance(value, dict):
        return [f"{key} = {_value(entry)}" for key, entry in sorted(value.items())]
    if shape == "set" and isinstance(value, list):
        return [_value(entry) for entry in value]
    if not isinstance(value, str):
        value = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
    return str(value).splitlines()


def _cost(out: Terminal, cost: api.Estimate) -> None:
    rows = [(line.label, line.quantities, line.difference) for line in cost.lines if line.changes]
    if not rows:
        return
    out.heading(f"Cost: {cost.summary}")
    out.table(("item", "quantity", "a month"), rows, numbers=1)
    if cost.before and cost.after:
        out.line(f"  In all: {cost.total_after} a month.")
    out.line(("dim", "  A range runs from every instance group's minSize to its maxSize."))
    out.line(("dim", f"  {cost.source}, {cost.date}. {cost.caveat}".rstrip()))
    out.line(("dim", f"  Not included: {'; '.join(cost.left_out)}."))


class Progress:
    """An apply as it happens: the plan, a line for each step, and how it ended."""

    def __init__(self, out: Terminal) -> None:
        self.out = out
        self.changes: dict[str, api.Item] | None = None
        self.finished = 0
        self.waiting: set[tuple[str, str]] = set()
        self.findings: tuple[api.Finding, ...] = ()

    def plan(self, plan: api.Plan) -> None:
        self.changes = {item.address: item for item in plan.changes}
        self.findings = plan.findings
        show_plan(self.out, plan)
        if plan.changes and not plan.errors:
            self.out.gap()

    def step(self, event: api.StepEvent) -> None:
        changes = self.changes or {}
        item = changes.get(event.address)
        what = f"{item.label} {item.name}" if item else event.address
        if event.state in ("done", "failed"):
            self.finished += 1
        count = f"  {self.finished:{len(str(len(changes)))}}/{len(changes)} "
        if event.state == "done":
            style = ACTIONS[item.action][0] if item and item.action else "green"
            done = f"{item.action}d" if item else "done"
            self.out.line(
                count, (style, f"{done:8} "), what, ("dim", f"  {_id_if_useful(event.id, what)}")
            )
        elif event.state == "failed":
            self.out.line(count, ("red", "failed   "), what)
        elif event.state == "waiting" and (event.address, event.detail) not in self.waiting:
            self.waiting.add((event.address, event.detail))
            self.out.line(count, ("dim", f"waiting  {what}  {event.detail}"))

    def finish(self, outcome: api.Outcome, errors: Sequence[api.Finding]) -> None:
        plan, out = outcome.plan, self.out
        if self.changes is None:
            self.plan(plan)
        show_findings(out, [*(f for f in plan.findings if f not in self.findings), *errors])
        if outcome.steps:
            states = Counter(step.state for step in outcome.steps)
            left = len(plan.changes) - states["done"] - states["failed"]
            out.gap()
            if outcome.state == "done":
                out.line(("green", f"Done: {counted(states['done'], 'change')}."))
            else:
                counts = f"{states['done']} done, {states['failed']} failed, {left} left"
                out.line(("red", f"{counts}. "), "Nothing was rolled back.")
        if outcome.state == "done" and not plan.destroy:
            if plan.endpoints.api:
                out.line(f"API: https://{plan.endpoints.api}")
            if plan.endpoints.ssh:
                out.line(f"SSH: {plan.endpoints.ssh}")
