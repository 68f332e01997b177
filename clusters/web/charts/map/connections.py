"""What the drawer adds to a resource: its rules and routes, and its page in the AWS console."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from clusters import models
from clusters.web.charts.architecture import short_name
from planner import api

Row = TypeVar("Row")


@dataclass(frozen=True)
class Listing:
    """The rules of a security group, or the routes of a route table."""

    address: str
    title: str
    shared: bool
    rows: list[tuple[str, tuple[str, ...]]]  # the action on each, and its cells


def _merged(before: Iterable[Row], after: Iterable[Row]) -> list[tuple[str, Row]]:
    old, new = list(before), list(after)
    gone = [("delete", row) for row in old if row not in new]
    return gone + [("" if row in old else "create", row) for row in new]


class Connections:
    def __init__(self, plan: api.Plan, item: api.Item) -> None:
        self._plan, self._address = plan, item.address
        self._items = {one.address: one for one in plan.resources}
        self._sides = api.Topology(plan, before=True), api.Topology(plan)

    @property
    def security_groups(self) -> list[Listing]:
        """One that the resource joins or leaves has all of its rules marked."""
        used = [side.security_groups(self._address) for side in self._sides]
        listings = []
        for group in dict.fromkeys(used[0] + used[1]):
            sides = zip(self._sides, used, strict=True)
            rules = _merged(
                *((side.rules(group) or ()) if group in its else () for side, its in sides)
            )
            rules.sort(key=lambda one: (one[1][0], not one[0]))
            rows = [(action, (*rule[:2], self._short(rule[2]))) for action, rule in rules]
            listings.append(self._listing(group, rows))
        return listings

    @property
    def route_table(self) -> Listing | None:
        tables = [side.route_table(self._address) for side in self._sides]
        if not (shown := tables[1] or tables[0]):
            return None
        sides = zip(self._sides, tables, strict=True)
        routes = _merged(*(side.routes(table).items() if table else () for side, table in sides))
        return self._listing(shown, [(action, (to, self._name(at))) for action, (to, at) in routes])

    def _listing(self, address: str, rows: Iterable[tuple[str, tuple[str, ...]]]) -> Listing:
        item = self._items.get(address)
        title = self._short(item.title if item else address.partition("/")[2])
        return Listing(address, title, not item or item.ownership == "shared", list(rows))

    def _name(self, target: str) -> str:
        item = self._items.get(target)
        return f"{item.label} {self._short(item.title)}" if item else target

    def _short(self, name: str) -> str:
        return short_name(name, self._plan.cluster)


def console_link(
    body: api.Plan, item: api.Item, cluster: models.Cluster, plan: models.Plan | None = None
) -> str:
    """A plan keeps the IDs of what has been deleted since, which get no link."""
    latest = cluster.latest_snapshot if plan and not plan.is_open and cluster.built else None
    gone = latest and item.id not in {one.id for one in latest.resources}
    if item.ownership == "owned" and (gone or cluster.state == cluster.State.DESTROYED):
        return ""
    return api.console_url(body, item) or ""
