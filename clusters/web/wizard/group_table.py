"""What the table of instance groups shows of each row."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from django.template.defaultfilters import pluralize

from clusters.web.forms.design_group import COLUMNS, DETAILS, GroupForm, Row
from clusters.web.wizard.group_rows import GroupRow
from planner import api

NUMBERS = ("min_size", "max_size", "on_demand_base", "on_demand_above_base", "volume_size")
PLACEHOLDERS = {
    "zones": "All",
    "on_demand_base": "0",
    "on_demand_above_base": "100",
    "max_price": "On-Demand price",
    "volume_size": "128",
    "image": "Ubuntu 24.04",
}
HELP = {
    "on_demand_base": "Nodes that are never Spot.",
    "on_demand_above_base": "Of the nodes above the base. The rest is Spot.",
    "max_price": "US dollars an hour.",
    "taints": "As KEY=VALUE:NoSchedule.",
    "labels": "As KEY=VALUE.",
    "volume_size": "In GiB.",
    "image": "An AMI ID or OWNER/NAME.",
    "subnets": "They decide the zones.",
}


@dataclass(frozen=True)
class Cell:
    name: str
    html_name: str
    label: str
    value: str
    invalid: bool

    @property
    def numeric(self) -> bool:
        return self.name in NUMBERS

    @property
    def choices(self) -> list[str]:
        if self.name != "volume_type":
            return []
        return list(dict.fromkeys(["", *api.OPTIONS["node_volume_type"].choices, self.value]))

    @property
    def placeholder(self) -> str:
        return PLACEHOLDERS.get(self.name, "")

    @property
    def help(self) -> str:
        return HELP.get(self.name, "")


@dataclass(frozen=True)
class ShownGroup:
    row: GroupRow
    cells: Row
    written: tuple[api.NodeGroup, api.GroupDetails] | None  # None if the manifest lacks it
    common_image: str

    @property
    def columns(self) -> list[Cell]:
        return [self._cell(name) for name in COLUMNS]

    @property
    def details(self) -> list[Cell]:
        return [self._cell(name) for name in DETAILS]

    @property
    def open(self) -> bool:
        return not self.row.errors.keys().isdisjoint(DETAILS)

    def _cell(self, name: str) -> Cell:
        label, invalid = str(GroupForm.base_fields[name].label), name in self.row.errors
        return Cell(name, f"{self.row.prefix}-{name}", label, self.cells[name], invalid)

    @property
    def summary(self) -> str:
        """The instance types' facts, and the details that are set."""
        if self.written is None:
            return "Not in the manifest yet"
        group, details = self.written
        return " · ".join([*_facts(group.machine_types), *_settings(details, self.common_image)])


@cache
def _listed_types() -> dict[str, api.InstanceType]:
    return {each.name: each for each in api.instance_types()}


def _facts(names: tuple[str, ...]) -> Iterator[str]:
    listed = _listed_types()
    if unknown := [name for name in names if name not in listed]:
        yield f"Size and price of {unknown[0]} unknown"
    elif types := [listed[name] for name in names]:
        vcpus = _span([each.vcpus for each in types])
        yield "1 vCPU" if vcpus == "1" else f"{vcpus} vCPUs"
        yield f"{_span([each.memory for each in types])} GiB"
        yield " and ".join(sorted({each.architecture for each in types}))
        yield f"${_span([each.price for each in types])}/h"


def _span(values: list[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:g}" if low == high else f"{low:g}\N{EN DASH}{high:g}"


def _settings(details: api.GroupDetails, common_image: str) -> Iterator[str]:
    if details.on_demand_above_base in range(100):
        base = f" above {details.on_demand_base}" if details.on_demand_base else ""
        yield f"{100 - (details.on_demand_above_base or 0)}% Spot{base}"
    for noun, count in (("taint", len(details.taints)), ("label", len(details.labels))):
        if count:
            yield f"{count} {noun}{pluralize(count)}"
    if details.volume_size:
        yield f"{details.volume_size} GiB volume"
    if details.image not in ("", common_image):
        yield "own image"
