"""Which instances a rolling update or an upgrade replaces, as the items of a plan."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from planner.findings import Finding, Place
from planner.manifest.models import Manifest
from planner.operations.machines import Fleet, Machine
from planner.operations.model import Operation
from planner.operations.pace import Pace, bad_amounts
from planner.operations.validation import View
from planner.plans import FieldChange, Item, Origin, Plan, Risk

KIND = "Node"
LABELS = {"bastion": "Bastion", "control-plane": "Control-plane node", "node": "Node"}
NEXT_TEMPLATE = "the next"


@dataclass(frozen=True)
class Selection:
    manifest: Manifest
    operation: Operation
    fleets: list[Fleet]
    view: View | None
    version: str | None  # that every node should run
    retemplated: Collection[str]  # groups whose launch template changes first
    approved: Plan | None

    def items(self) -> Iterator[Item]:
        for fleet in self.fleets:
            pace = Pace.of(self.manifest, fleet.group)
            chosen = [m for m in self._due(fleet) if m.ours] if pace.replaces else []
            risks = tuple(self._risks(fleet, pace, len(chosen))) if chosen else ()
            for machine in chosen:
                yield self._item(fleet, machine, pace, risks)

    def findings(self) -> Iterator[Finding]:
        yield from bad_amounts(self.manifest)
        names = [fleet.name for fleet in self.fleets]
        for name in (name for name in self.operation.groups if name not in names):
            fix = f"Choose among {', '.join(names)}."
            yield Place().error("unknown-group", f"The manifest has no group {name}.", fix)
        known = {m.id for fleet in self.fleets if self._chosen(fleet) for m in fleet.machines}
        for name in (name for name in self.operation.instances if name not in known):
            if not (self.approved and name in self._approved_ids):  # else it is replaced by now
                message = f"{name} is no instance of the chosen groups of {self.manifest.name}."
                yield Place().error("unknown-instance", message, "Take an ID from its health.")
        for fleet in self.fleets:
            yield from self._about(fleet)

    def _about(self, fleet: Fleet) -> Iterator[Finding]:
        place, due = fleet.group.spec.place, self._due(fleet)
        for machine in fleet.machines if self._chosen(fleet) else ():
            if not machine.ours:
                yield place.warning(
                    "instance-not-owned",
                    f"{machine.id} is in group {fleet.name} without this cluster's ownership tags.",
                    "Sheerplan leaves it alone. Replace it yourself if it should go.",
                )
        if due and not Pace.of(self.manifest, fleet.group).replaces:
            yield (place / "rollingUpdate").warning(
                "group-not-rolled",
                f"drainAndTerminate is false, so the instances of {fleet.name} stay as they are.",
                "Replace them yourself, or remove drainAndTerminate.",
            )
        elif due and fleet.built and (off := fleet.built.suspended & {"Launch", "Terminate"}):
            yield (place / "suspendProcesses").error(
                "group-suspended",
                f"Group {fleet.name} has {' and '.join(sorted(off))} suspended, so AWS would not "
                "replace its instances.",
                "Resume that first, or leave the group out.",
            )

    @property
    def _approved_ids(self) -> set[str | None]:
        return {item.id for item in self.approved.changes} if self.approved else set()

    def _chosen(self, fleet: Fleet) -> bool:
        return not self.operation.groups or fleet.name in self.operation.groups

    def _due(self, fleet: Fleet) -> list[Machine]:
        """Under an approval, what autoscaling has started since is left for another update.

        A member is not: the workers' upgrade would wait for it in vain, so the plan goes stale.
        """
        operation, approved = self.operation, self._approved_ids

        def due(machine: Machine) -> bool:
            if operation.instances:
                return machine.id in operation.instances
            needed = machine.detached or bool(self._fields(fleet, machine))
            if self.approved and machine.id not in approved:
                return needed and fleet.role == "control-plane"
            return needed or operation.force

        return [machine for machine in fleet.machines if self._chosen(fleet) and due(machine)]

    def _fields(self, fleet: Fleet, machine: Machine) -> tuple[FieldChange, ...]:
        changes: dict[str, tuple[str | None, str | None]] = {}
        running = self.view.version(machine.id) if self.view else None
        if running and self.version and running != self.version:
            changes["kubernetes_version"] = running, self.version
        if fleet.name in self.retemplated:
            changes["template_version"] = machine.template_version, NEXT_TEMPLATE
        elif machine.outdated:
            changes["template_version"] = machine.template_version, fleet.template_version
        return tuple(
            FieldChange(name=name, before=before, after=after, forces_replace=True)
            for name, (before, after) in changes.items()
        )

    def _item(self, fleet: Fleet, machine: Machine, pace: Pace, risks: tuple[Risk, ...]) -> Item:
        values: dict[str, object] = {
            "group": fleet.name,
            "kubernetes_version": None if fleet.role == "bastion" else self.version,
            "max_surge": pace.surge,
            "max_unavailable": pace.unavailable,
            "drain": not self.operation.cloud_only,
        }
        if self.operation.kind == "rolling-update":  # an upgrade makes its template on the way
            values["template_version"] = fleet.template_version
        place = fleet.group.spec.place
        state = "in the warm pool" if machine.warm else "detached" if machine.detached else ""
        return Item(
            kind=KIND,
            name=f"{fleet.name}/{machine.id}",
            label=LABELS[fleet.role],
            id=machine.id,
            action="replace",
            fields=self._fields(fleet, machine),
            values=values,
            area="running",
            deleted_by_destroy=True,
            reason="It is an instance of one of the cluster's groups.",
            zone=machine.zone,
            summary=", ".join(filter(None, (machine.zone, state))),
            origin=Origin(document=place.document, path=place.path, line=place.line),
            risks=risks,
        )

    def _risks(self, fleet: Fleet, pace: Pace, count: int) -> Iterator[Risk]:
        what = f"{count} instance{'' if count == 1 else 's'} of {fleet.name}"
        if self.operation.kind == "upgrade" and fleet.role == "control-plane":
            text = f"Brings Kubernetes to {self.version}. It can never go back to an earlier minor."
            yield Risk(topic="nodes", text=text)
        if fleet.role == "bastion":
            yield Risk(topic="downtime", text="SSH sessions through the bastion end.")
        elif self.operation.cloud_only:
            text = "Ends nodes without draining them, and without checking that the new ones join."
            yield Risk(topic="downtime", text=text)
        elif fleet.role == "node":
            text = (
                f"Drains and replaces {what} (maxSurge {pace.surge}, maxUnavailable "
                f"{pace.unavailable}). Pods lose what they keep on the node."
            )
            yield Risk(topic="nodes", text=text)
        elif len(self.manifest.spec.etcd_members) < 3:
            text = "The API is down while a control-plane node is replaced. Pods keep running."
            yield Risk(topic="downtime", text=text)
        else:
            text = "Replaces control-plane nodes one at a time, each while the others are healthy."
            yield Risk(topic="nodes", text=text)
