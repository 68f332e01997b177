"""Replacing instances: bastions, then members one at a time, then each group of workers."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from planner.aws.errors import AwsError
from planner.boot.node import records
from planner.operations import drain, machines
from planner.operations.kubernetes import KubernetesError, UnreachableError
from planner.operations.machines import DETACHED_TAG, Fleet, Machine
from planner.operations.pace import Pace
from planner.operations.session import Session, some
from planner.operations.target import Target
from planner.operations.validation import Problem, View, problems, why_stuck

ORDER = ("bastion", "control-plane", "node")
NOT_WHOLE = (
    "Mend that, and run this again for the rest. If only new instances can mend it, a cloud-only "
    "rolling update replaces them without these checks."
)


@dataclass
class Roll:
    """Everything is read anew before each batch, so a second run takes up where one ended."""

    session: Session
    pending: dict[str, str]  # instance ID -> the address of its step
    groups: Collection[str]  # those to validate beside the control plane; none means all
    cloud_only: bool
    version: str | None  # that the control plane must run before a worker is replaced
    fleets: list[Fleet] = field(default_factory=list)
    view: View | None = None
    left: set[str] = field(default_factory=set)  # detached or terminated by this run
    tried: set[str] = field(default_factory=set)  # groups of which a new instance has worked

    def run(self) -> None:
        while self.pending:
            self._look_or_fail()
            present = {m.id for fleet in self.fleets for m in fleet.machines if m.ours}
            for ended in [instance for instance in self.pending if instance not in present]:
                with self.session.working_on({self.pending.pop(ended): ended}):
                    pass  # autoscaling came first
            if self.pending:
                self._next_batch()

    def _next_batch(self) -> None:
        troubled = self._troubled()
        waiting = [(f, m) for f in self.fleets for m in f.machines if m.id in self.pending]
        waiting.sort(key=lambda pair: (ORDER.index(pair[0].role), pair[1].id not in troubled))
        fleet = waiting[0][0]
        queue = [machine for its, machine in waiting if its is fleet]
        if warm := [machine for machine in queue if machine.warm]:
            with self._steps(warm):  # or the group would draw the replacements from them
                self._terminate(warm)
            return
        batch, surging = self._batch(fleet, queue)
        ids = {machine.id for machine in batch}
        with self._steps(batch):
            if fleet.role == "node" and not self.cloud_only:
                self.session.wait(self._old_control_plane, NOT_WHOLE)
            self._settle(fleet, going=ids)
            if surging:
                self._detach(fleet, surging)
                self._settle(fleet, going=ids)
            nodes = self.view.nodes if self.view else {}
            if fleet.name not in self.tried:
                later = (m.id for m in queue if m.id in nodes and m.id not in ids)
                drain.discourage(self.session, [nodes[instance] for instance in later])
            going = [nodes[instance] for instance in sorted(ids) if instance in nodes]
            drain.drain(self.session, going)
            self._terminate(batch)
            for node in going:
                drain.forget(self.session, node)
            self._settle(fleet)
        self.tried.add(fleet.name)

    def _batch(self, fleet: Fleet, queue: list[Machine]) -> tuple[list[Machine], list[Machine]]:
        """The next instances, and those of them that get their replacement beforehand."""
        assert fleet.built
        pace = Pace.of(self.session.target.manifest, fleet.group)
        surge, unavailable = pace.counts(fleet.built.desired)
        size = surge + unavailable if fleet.name in self.tried else 1
        # These go by themselves: until their replacements work, nothing that serves may go.
        if idle := [m for m in queue if not (m.detached or self._serves(m))]:
            return idle[:size], []
        detached = [machine for machine in queue if machine.detached]
        attached = [machine for machine in queue if not machine.detached]
        surge = max(surge - len(detached), 0)
        batch = [*detached, *attached[: surge + unavailable]][:size]
        return batch, [machine for machine in attached[:surge] if machine in batch]

    def _serves(self, machine: Machine) -> bool:
        in_service = machine.lifecycle == "InService"
        return in_service and (self.view is None or self.view.serves(machine.id))

    def _steps(self, batch: list[Machine]) -> AbstractContextManager[object]:
        return self.session.working_on({self.pending[machine.id]: machine.id for machine in batch})

    def _look(self, target: Target) -> str:
        """Empty, or why Kubernetes can't be asked for now."""
        self.fleets = machines.fleets(target)
        try:
            self.view = None if self.cloud_only else View.of(self.session.kubernetes)
        except (UnreachableError, KubernetesError) as error:
            return f"Kubernetes: {error}"
        return (
            f"the API to be ready ({self.view.unready})" if self.view and self.view.unready else ""
        )

    def _look_or_fail(self) -> None:
        self.session.check()
        self.session.wait(self._look, NOT_WHOLE)

    def _troubled(self) -> set[str]:
        """Pending instances that are broken or half drained: replacing them is the cure."""
        nodes = self.view.nodes if self.view else {}
        cordoned = {key for key, node in nodes.items() if node["spec"].get("unschedulable")}
        broken = {problem.instance for problem in problems(self.fleets, self.view, self.left)}
        return {instance for instance in self.pending if instance in broken | cordoned}

    def _settle(self, fleet: Fleet, going: Collection[str] = ()) -> None:
        def missing(target: Target) -> str:
            if (unanswered := self._look(target)) and fleet.role != "bastion":
                return unanswered
            troubled = self._troubled()
            found = [
                problem
                for problem in problems(self.fleets, self.view, self.left)
                if self._matters(problem, fleet, going, troubled)
            ]
            return f"a whole cluster: {some(self._told(target, found))}" if found else ""

        self.session.wait(missing, NOT_WHOLE)

    def _matters(
        self, problem: Problem, fleet: Fleet, going: Collection[str], troubled: set[str]
    ) -> bool:
        other = problem.fleet
        if problem.instance in going:
            return False
        if self.cloud_only or fleet.role == "bastion":
            return bool(other and other.name == fleet.name) and problem.instance not in troubled
        if other is None:  # a pod with nowhere to run, perhaps for want of the troubled nodes
            return not troubled
        if other.role == "control-plane":
            return True
        watched = other.role == "node" and (not self.groups or other.name in self.groups)
        return watched and problem.instance not in troubled

    def _told(self, target: Target, found: list[Problem]) -> list[str]:
        """With what each absent instance says of itself."""
        view = self.view
        absent = {p.instance for p in found if p.instance and view and not view.serves(p.instance)}
        statuses = target.statuses(absent) if absent else {}
        reports = {instance: why_stuck(None, status) for instance, status in statuses.items()}
        return [
            f"{problem.text} It reports: “{report}”."
            if (report := reports.get(problem.instance or ""))
            else problem.text
            for problem in found
        ]

    def _old_control_plane(self, target: Target) -> str:
        """A new worker installs the version that it finds here, if that is the older one."""
        join = target.record(records.Join, records.JOIN)
        if self.version is None or (join and join.version == self.version):
            return ""
        return f"every control-plane node to run {self.version}"

    def _detach(self, fleet: Fleet, batch: list[Machine]) -> None:
        """The group then starts replacements, and its maximum size is no obstacle."""
        assert fleet.built
        group = fleet.built.name
        for machine in batch:
            tags = [{"Key": DETACHED_TAG, "Value": group}]
            self.session.write("ec2", "create_tags", Resources=[machine.id], Tags=tags)
            self._ask_autoscaling(
                machine.id, "detach_instances", AutoScalingGroupName=group, InstanceIds=[machine.id]
            )
            self.left.add(machine.id)

    def _terminate(self, batch: list[Machine]) -> None:
        # A drain can take long, and AWS may have ended an instance meanwhile.
        fleets = machines.fleets(self.session.target.again())
        now = {m.id: m for fleet in fleets for m in fleet.machines if m.ours}
        for instance in (machine.id for machine in batch):
            if machine := now.get(instance):
                if machine.warm or machine.detached or instance in self.left:
                    self.session.write("ec2", "terminate_instances", InstanceIds=[instance])
                else:
                    self._ask_autoscaling(
                        instance, "terminate_instance_in_auto_scaling_group", InstanceId=instance
                    )
            self.left.add(instance)
            del self.pending[instance]

    def _ask_autoscaling(self, instance: str, operation: str, **params: object) -> None:
        """To take the instance out of its group."""

        def refused(target: Target) -> str:
            try:
                self.session.write(
                    "autoscaling", operation, ShouldDecrementDesiredCapacity=False, **params
                )
            except AwsError as error:
                if error.code == "ScalingActivityInProgress":
                    return "the group's scaling activity to end"
                # It may have left already: by a call whose reply was lost, or by AWS's own doing.
                if error.code != "ValidationError" or _in_a_group(target.again(), instance):
                    raise
            return ""

        self.session.wait(refused, "Run this again for the rest.")


def _in_a_group(target: Target, instance: str) -> bool:
    fleets = machines.fleets(target)
    return any(m.id == instance and not m.detached for fleet in fleets for m in fleet.machines)
