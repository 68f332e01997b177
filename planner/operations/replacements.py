"""Which instances a rolling update or an upgrade replaces, as the items of a plan."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from planner.findings import Finding, Place
from planner.manifest.models import Manifest
from planner.manifest.rolling_update import RollingUpdateLimits, invalid_limits
from planner.operations.instances import GroupState, Instance
from planner.operations.models import Operation
from planner.operations.validation import ClusterView
from planner.plans import FieldChange, Item, Origin, Plan, Risk

KIND = "Node"
LABELS = {"bastion": "Bastion", "control-plane": "Control-plane node", "node": "Node"}
NEXT_TEMPLATE = "the next"


@dataclass(frozen=True)
class Replacements:
    manifest: Manifest
    operation: Operation
    groups: list[GroupState]
    view: ClusterView | None
    version: str | None  # that every node should run
    new_templates: Collection[str]  # groups whose launch template changes first
    approved: Plan | None
    upgrades: bool  # whether the control plane gets another version

    def items(self) -> Iterator[Item]:
        for group in self.groups:
            limits = RollingUpdateLimits.of(self.manifest, group.wanted)
            chosen = [i for i in self._due(group) if i.ours] if limits.replaces else []
            risks = tuple(self._risks(group, limits, len(chosen))) if chosen else ()
            for instance in chosen:
                yield self._item(group, instance, limits, risks)

    def findings(self) -> Iterator[Finding]:
        yield from invalid_limits(self.manifest)
        names = [group.name for group in self.groups]
        for name in (name for name in self.operation.groups if name not in names):
            fix = f"Choose from {', '.join(names)}."
            yield Place().error("unknown-group", f"The manifest has no instance group {name}.", fix)
        known = {i.id for group in self.groups if self._chosen(group) for i in group.instances}
        for name in (name for name in self.operation.instances if name not in known):
            if not (self.approved and name in self._approved_ids):  # else it is replaced by now
                message = f"{name} is not in the chosen instance groups of {self.manifest.name}."
                yield Place().error("unknown-instance", message, "Take an ID from a health check.")
        for group in self.groups:
            yield from self._findings_of(group)

    def _findings_of(self, group: GroupState) -> Iterator[Finding]:
        place, due = group.wanted.spec.place, self._due(group)
        for instance in group.instances if self._chosen(group) else ():
            if not instance.ours:
                yield place.warning(
                    "instance-not-owned",
                    f"{instance.id} is in instance group {group.name} without this cluster's "
                    "ownership tags.",
                    "Sheerplan leaves it alone. Terminate it yourself if it should be replaced.",
                )
        if due and not RollingUpdateLimits.of(self.manifest, group.wanted).replaces:
            yield (place / "rollingUpdate").warning(
                "group-not-rolled",
                f"drainAndTerminate is false, so the instances of {group.name} stay as they are.",
                "Replace them yourself, or remove drainAndTerminate.",
            )
        elif due and group.built and (off := group.built.suspended & {"Launch", "Terminate"}):
            yield (place / "suspendProcesses").error(
                "group-suspended",
                f"Instance group {group.name} has {' and '.join(sorted(off))} suspended, so AWS "
                "would not replace its instances.",
                "Remove that from suspendProcesses, or leave the instance group out.",
            )

    @property
    def _approved_ids(self) -> set[str | None]:
        return {item.id for item in self.approved.changes} if self.approved else set()

    def _chosen(self, group: GroupState) -> bool:
        return not self.operation.groups or group.name in self.operation.groups

    def _due(self, group: GroupState) -> list[Instance]:
        """Under an approval, what autoscaling has started since is left for another update.

        A control-plane node is not: the workers would wait for it forever, so the plan goes stale.
        """
        operation, approved = self.operation, self._approved_ids

        def due(instance: Instance) -> bool:
            if operation.instances:
                return instance.id in operation.instances
            needed = instance.detached or bool(self._fields(group, instance))
            if self.approved and instance.id not in approved:
                return needed and group.role == "control-plane"
            return needed or operation.force

        return [instance for instance in group.instances if self._chosen(group) and due(instance)]

    def _fields(self, group: GroupState, instance: Instance) -> tuple[FieldChange, ...]:
        changes: dict[str, tuple[str | None, str | None]] = {}
        running = self.view.version(instance.id) if self.view else None
        if running and self.version and running != self.version:
            changes["kubernetes_version"] = running, self.version
        if group.name in self.new_templates:
            changes["template_version"] = instance.template_version, NEXT_TEMPLATE
        elif instance.outdated and instance.template_version != group.template_version:
            changes["template_version"] = instance.template_version, group.template_version
        if instance.removed_subnet:
            changes["subnet"] = instance.removed_subnet, None
        return tuple(
            FieldChange(name=name, before=before, after=after, forces_replace=True)
            for name, (before, after) in changes.items()
        )

    def _item(
        self,
        group: GroupState,
        instance: Instance,
        limits: RollingUpdateLimits,
        risks: tuple[Risk, ...],
    ) -> Item:
        values: dict[str, object] = {
            "group": group.name,
            "kubernetes_version": None if group.role == "bastion" else self.version,
            "max_surge": limits.surge,
            "max_unavailable": limits.unavailable,
            "drain": not self.operation.cloud_only,
        }
        if (
            self.operation.kind == "rolling-update"
        ):  # an upgrade creates its launch template version later
            values["template_version"] = group.template_version
        place = group.wanted.spec.place
        because = (
            instance.outdated_because and f"out of date: {', '.join(instance.outdated_because)}"
        )
        state = "in the warm pool" if instance.warm else "detached" if instance.detached else ""
        return Item(
            kind=KIND,
            name=f"{group.name}/{instance.id}",
            label=LABELS[group.role],
            id=instance.id,
            action="replace",
            fields=self._fields(group, instance),
            values=values,
            area="running",
            deleted_by_destroy=True,
            reason="It is in one of the cluster's instance groups.",
            zone=instance.zone,
            summary=", ".join(filter(None, (instance.zone, state, because or ""))),
            origin=Origin(document=place.document, path=place.path, line=place.line),
            risks=risks,
        )

    def _risks(self, group: GroupState, limits: RollingUpdateLimits, count: int) -> Iterator[Risk]:
        what = f"{count} instance{'' if count == 1 else 's'} of {group.name}"
        if self.upgrades and group.role == "control-plane":
            text = f"Upgrades Kubernetes to {self.version}. A minor upgrade can't be undone."
            yield Risk(topic="nodes", text=text)
        if group.role == "bastion":
            yield Risk(topic="downtime", text="SSH sessions through the bastion are cut.")
        elif self.operation.cloud_only:
            text = "Terminates nodes without draining them or checking that new ones join."
            yield Risk(topic="downtime", text=text)
        elif group.role == "node":
            text = (
                f"Drains and replaces {what} (maxSurge {limits.surge}, maxUnavailable "
                f"{limits.unavailable}). Pods lose their local data, such as emptyDir."
            )
            yield Risk(topic="nodes", text=text)
        elif len(self.manifest.spec.etcd_members) < 3:
            text = "The API is down while a control-plane node is replaced. Pods keep running."
            yield Risk(topic="downtime", text=text)
        else:
            text = "Replaces control-plane nodes one at a time, each while the others are healthy."
            yield Risk(topic="nodes", text=text)
