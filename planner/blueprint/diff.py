"""A change to a cluster's choices, and the design that results from it."""

from dataclasses import dataclass

from planner.blueprint.choices import OPTIONS, Blueprint
from planner.findings import Finding, Place


@dataclass(frozen=True)
class Design:
    """A manifest, and what is wrong with the choices. `check` says what is wrong with the rest."""

    manifest: str | None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class BlueprintDiff:
    """From one set of choices to another. For a new cluster, `before` is None."""

    before: Blueprint | None
    after: Blueprint
    unbuilt: bool = True  # so subnets and control-plane nodes may still move

    def touches(self, *choices: str) -> bool:
        return self.before is None or any(
            getattr(self.before, choice) != getattr(self.after, choice) for choice in choices
        )

    @property
    def added_zones(self) -> list[str]:
        had = self.before.all_zones if self.before else []
        return [zone for zone in self.after.all_zones if zone not in had]

    @property
    def removed_zones(self) -> set[str]:
        return set(self.before.all_zones if self.before else ()) - set(self.after.all_zones)


def place_of(choice: str) -> Place:
    """Where a finding about a choice points: at its flag, as there is no manifest yet."""
    return Place(path=OPTIONS[choice].flag or choice)
