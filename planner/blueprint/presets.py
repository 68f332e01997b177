"""The designs that the wizard starts from."""

from dataclasses import dataclass

from planner.blueprint.choices import Blueprint, Words


@dataclass(frozen=True)
class Preset:
    label: str
    description: str
    zone_count: int
    choices: Blueprint

    def blueprint(self, name: str, zones: Words) -> Blueprint:
        """The preset for a cluster of that name, in the first of the region's zones."""
        update = {"name": name, "zones": tuple(zones[: self.zone_count])}
        return self.choices.model_copy(update=update)


PRESETS = {
    "private-ha": Preset(
        "Private, three zones",
        "Three control-plane nodes, private subnets, a NAT gateway in each zone and a bastion.",
        3,
        Blueprint.model_construct(topology="private", control_plane_count=3, bastion=True),
    ),
    "public-ha": Preset(
        "Public, three zones",
        "Three control-plane nodes in public subnets, with no NAT gateways to pay for.",
        3,
        Blueprint.model_construct(topology="public", control_plane_count=3),
    ),
    "private-small": Preset(
        "Private, one zone",
        "One control-plane node and two worker nodes behind one NAT gateway.",
        1,
        Blueprint.model_construct(topology="private", control_plane_count=1, node_count=2),
    ),
    "minimal": Preset(
        "Smallest",
        "One control-plane node and one worker node in a public subnet, for trying things out.",
        1,
        Blueprint.model_construct(topology="public", control_plane_count=1),
    ),
}
