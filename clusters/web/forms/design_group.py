"""The wizard's form for one instance group of nodes."""

from typing import Any

from django import forms

from clusters.web.forms.design_fields import MAX_NUMBER, NO_TYPE, Pairs, Text, Words, display_text
from planner import api

Row = dict[str, str]
COLUMNS = tuple(api.NodeGroup.model_fields)
COPY_OF = "copy_of"  # stored with a duplicate's cells
# The cells that a choice sets for every instance group of nodes.
SET_BY = {
    "node_volume_size": "volume_size",
    "node_volume_type": "volume_type",
    "node_image": "image",
    "image": "image",
}


def _optional_number(label: str, least: int = 0, most: int = MAX_NUMBER) -> forms.IntegerField:
    return forms.IntegerField(label=label, min_value=least, max_value=most, required=False)


class GroupForm(forms.Form):
    """Only the cells that were typed: what is wrong with the others is for the findings to say."""

    name = Text(
        str.lower, label="Name", error_messages={"required": "Enter a name, or remove the row."}
    )
    machine_types = Words(str.lower, label="Instance types", error_messages={"required": NO_TYPE})
    min_size = forms.IntegerField(label="Min", min_value=0, max_value=MAX_NUMBER)
    max_size = forms.IntegerField(label="Max", min_value=0, max_value=MAX_NUMBER)
    zones = Words(str.lower, label="Zones", required=False)

    on_demand_base = _optional_number("On-Demand base")
    on_demand_above_base = _optional_number("On-Demand %", most=100)
    max_price = Text(label="Spot max price", required=False)
    taints = Words(label="Taints", required=False)
    labels = Pairs({}, label="Node labels", required=False)
    volume_size = _optional_number("Root volume size", least=1)
    volume_type = Text(str.lower, label="Root volume type", required=False)
    image = Text(label="Image", required=False)
    subnets = Words(label="Subnets", error_messages={"required": "Choose at least one subnet."})

    def __init__(self, typed: Row, labels: dict[str, str], kept_name: str | None = None) -> None:
        super().__init__(typed)
        self.kept_name = kept_name
        self.fields["labels"] = Pairs(labels, label=self.fields["labels"].label, required=False)
        self.fields = {name: field for name, field in self.fields.items() if name in typed}

    def clean(self) -> None:
        if self.kept_name and self.data.get("name", self.kept_name) != self.kept_name:
            message = f"Keep the name {self.kept_name}, or rename the instance group in the YAML."
            self.add_error("name", message)

    def values(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if name in names}


DETAILS = tuple(name for name in GroupForm.base_fields if name not in COLUMNS)


def cells_of(group: api.NodeGroup, details: api.GroupDetails | None = None) -> Row:
    cells = {name: display_text(getattr(group, name)) for name in COLUMNS}
    return cells | {name: display_text(getattr(details, name)) for name in DETAILS if details}
