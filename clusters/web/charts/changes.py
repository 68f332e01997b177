"""A plan's changes and risks, in the order in which a reviewer should meet them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from clusters.web.charts.architecture import ACTIONS
from planner.api import Item, Plan, Risk

LONG_LIST = 25
FEW_RISKS = 3
AREAS = (
    "frame",
    "subnet",
    "subnets",
    "network",
    "zone",
    "dns",
    "iam",
    "storage",
    "part",
    "running",
)
# Topic, heading, icon and tone; worst first.
RISK_TOPICS = (
    ("drift", "Undoes drift", "undo-2", "error"),
    ("data loss", "Data loss", "database-zap", "error"),
    ("downtime", "Downtime", "power-off", "error"),
    ("access", "Wider access", "door-open", "warning"),
    ("iam", "More IAM permissions", "key-round", "warning"),
    ("nodes", "Nodes", "server", "warning"),
    ("shared", "Shared resources", "link-2", "info"),
)


@dataclass(frozen=True)
class Section:
    """The changes of one action. A long one is folded by kind."""

    action: str
    count: int
    kinds: list[tuple[str, list[Item]]]

    @property
    def long(self) -> bool:
        return self.count > LONG_LIST

    @property
    def destructive(self) -> bool:
        return self.action in ("delete", "replace")


@dataclass(frozen=True)
class RiskGroup:
    heading: str
    icon: str
    tone: str
    # The words, and the address of the first change that has them. A setting's risk has none.
    shown: list[tuple[str, str]]
    rest: list[tuple[str, str]]
    rest_summary: str = ""


@dataclass(frozen=True)
class Cause:
    words: str
    drift: bool = False
    line: int | None = None


def cause(item: Item, destroy: bool) -> Cause:
    if item.area == "running":
        return Cause("Out of date" if item.fields else "Part of this operation")
    drifted = [field.drift for field in item.fields]
    if item.drift or (drifted and all(drifted)):
        return Cause("Changed outside Sheerplan", drift=True)
    gone = item.action == "delete"
    if destroy:
        return Cause("Owned by this cluster" if gone else "The cluster is destroyed")
    if item.new_default:
        return Cause("A new default", any(drifted))
    if item.origin and item.origin.line:
        return Cause(f"Manifest line {item.origin.line}", any(drifted), item.origin.line)
    return Cause("No longer in the manifest" if gone else "Follows from the manifest", any(drifted))


def _order(item: Item) -> tuple[int, str, str]:
    """Numbers are padded, so that nodes-2 comes before nodes-10."""
    padded = re.sub(r"\d+", lambda number: number[0].zfill(8), item.name)
    return AREAS.index(item.area), item.label, padded


def in_order(items: Iterable[Item]) -> list[Item]:
    return sorted(items, key=_order)


def sections(items: Iterable[Item]) -> list[Section]:
    grouped: defaultdict[str, dict[str, list[Item]]] = defaultdict(dict)
    for item in in_order(items):
        grouped[item.action or ""].setdefault(item.label, []).append(item)
    return [
        Section(action, sum(map(len, grouped[action].values())), list(grouped[action].items()))
        for action in ACTIONS
        if action in grouped
    ]


def matching(items: Iterable[Item], query: str) -> list[Item]:
    """Those that have every word of the query somewhere in their name, ID or values."""
    words = query.lower().split()
    if not words:
        return list(items)
    texts = ((item, _as_text(item)) for item in items)
    return [item for item, text in texts if all(word in text for word in words)]


def _as_text(item: Item) -> str:
    names = f"{item.label} {item.address} {item.known_as} {item.id}"
    return f"{item.action} {names} {item.values} {item.fields}".lower()


def by_ownership(plan: Plan, query: str) -> list[Item]:
    """What is shared comes first."""
    return sorted(matching(plan.resources, query), key=lambda item: item.ownership != "shared")


def rolling_update_risks(plan: Plan) -> set[Risk]:
    """Those that only say, group by group, what `plan.replacement` says of them all."""
    groups = {group.address for group in plan.groups if group.name in plan.replaces_nodes}
    used = {address for item in plan.resources if item.address in groups for address in item.needs}
    risks = (risk for item in plan.changes if item.address in used for risk in item.risks)
    return {risk for risk in risks if risk.topic == "nodes"}


def risk_groups(plan: Plan) -> list[RiskGroup]:
    """An edit shows every risk. Creating or destroying a cluster has many that are expected."""
    addresses = {risk: item.address for item in reversed(plan.changes) for risk in item.risks}
    repeated, risks, groups = rolling_update_risks(plan), plan.risks, []
    whole_cluster = plan.setting_changes is None and (
        plan.destroy or all(item.action == "create" for item in plan.changes)
    )
    for topic, heading, icon, tone in RISK_TOPICS:
        found = {r: (r.text, addresses.get(r, "")) for r in risks if r.topic == topic}
        alike = [risk for risk in found if risk in repeated]
        if len(alike) > FEW_RISKS:
            rest, summary = [found.pop(r) for r in alike], plan.replacement(plan.replaces_nodes)
        else:
            rest, summary = [found.pop(r) for r in list(found)[FEW_RISKS:] if whole_cluster], ""
        if found or rest:
            groups.append(RiskGroup(heading, icon, tone, list(found.values()), rest, summary))
    return groups


def since(earlier: Plan, plan: Plan) -> tuple[list[Item], list[Item]]:
    """The changes that are new or different in `plan`, and those that it no longer makes."""

    def effect(item: Item) -> object:
        fields = {field.name: (field.before, field.after) for field in item.fields}
        return item.action, item.id, item.values, fields

    before = {item.address: effect(item) for item in earlier.changes}
    now = {item.address for item in plan.changes}
    different = [item for item in plan.changes if before.get(item.address) != effect(item)]
    return different, [item for item in earlier.changes if item.address not in now]


def worth_another_look(plan: Plan, different: list[Item]) -> list[Item]:
    """What a second round shows. A delete, a replace or a risk is never left out."""
    new = {item.address for item in different}
    return [
        item
        for item in plan.changes
        if item.address in new or item.risks or item.action in ("delete", "replace")
    ]


@dataclass(frozen=True)
class Detail:
    """One resource with all that it is connected to."""

    item: Item
    unchanged: list[tuple[str, object]]
    related: list[tuple[str, list[Item]]]


def detail(plan: Plan, address: str) -> Detail | None:
    item = next((item for item in plan.resources if item.address == address), None)
    if item is None:
        return None
    changed = {field.name for field in item.fields if item.action in ("update", "replace")}
    hidden = changed | {"tags"}
    related = {
        "Parts": [other for other in plan.resources if other.parent == address],
        "Needs": [other for other in plan.resources if other.address in item.needs],
        "Needed by": [o for o in plan.resources if address in o.needs and o.parent != address],
    }
    return Detail(
        item,
        unchanged=[(name, value) for name, value in item.values.items() if name not in hidden],
        related=[(heading, items) for heading, items in related.items() if items],
    )
