"""Replacing instances: bastions, the control plane one node at a time, then the workers."""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from planner.aws.errors import AwsError
from planner.aws.launches import LaunchWatch
from planner.boot.node import records
from planner.manifest.rolling_update import RollingUpdateLimits
from planner.operations import drain, dry_run
from planner.operations.context import OperationContext, first_few
from planner.operations.instances import (
    DETACHED_TAG,
    GroupState,
    Instance,
    read_groups,
    read_launches,
)
from planner.operations.kubernetes import KubernetesError
from planner.operations.target import Target
from planner.operations.validation import ClusterView, Problem, problems, why_not_ready

ORDER = ("bastion", "control-plane", "node")
NOT_VALID = (
    "Fix that, and run this again to resume. If only new instances can fix it, a cloud-only "
    "rolling update replaces them without these checks."
)


@dataclass
class RollingUpdate:
    """Everything is read anew before each batch, so a second run takes up where one ended."""

    ctx: OperationContext
    pending: dict[str, str]  # instance ID -> the address of its step
    group_names: Collection[str]  # those to validate beside the control plane; none means all
    cloud_only: bool
    version: str | None  # that the control plane must run before a worker is replaced
    groups: list[GroupState] = field(default_factory=list)
    view: ClusterView | None = None
    removed: set[str] = field(default_factory=set)  # detached or terminated by this run
    validated: set[str] = field(default_factory=set)  # groups in which a new instance has worked
    dry_runs: set[tuple[str, str | None]] = field(default_factory=set)  # group, template version
    watches: dict[str, LaunchWatch] = field(default_factory=dict)  # by group

    def run(self) -> None:
        while self.pending:
            self._refresh_or_fail()
            present = {i.id for group in self.groups for i in group.instances if i.ours}
            for gone in [instance_id for instance_id in self.pending if instance_id not in present]:
                with self.ctx.run_steps({self.pending.pop(gone): gone}):
                    pass  # autoscaling came first
            if self.pending:
                self._next_batch()

    def _next_batch(self) -> None:
        unhealthy = self._unhealthy()
        waiting = [(g, i) for g in self.groups for i in g.instances if i.id in self.pending]
        waiting.sort(key=lambda pair: (ORDER.index(pair[0].role), pair[1].id not in unhealthy))
        self._check_templates(waiting)
        group = waiting[0][0]
        queue = [instance for its, instance in waiting if its is group]
        if warm := [instance for instance in queue if instance.warm]:
            with self._steps(warm):  # or the group would draw the replacements from them
                self._terminate(warm)
            return
        batch, surging = self._batch(group, queue)
        ids = {instance.id for instance in batch}
        with self._steps(batch):
            self._watch_launches(group)
            if group.role == "node" and not self.cloud_only:
                self.ctx.wait(self._old_control_plane, NOT_VALID)
            self._wait_until_valid(group, replaced=ids)
            if surging:
                self._detach(group, surging)
                self._wait_until_valid(group, replaced=ids)
            nodes = self.view.nodes if self.view else {}
            if group.name not in self.validated:
                later = (i.id for i in queue if i.id in nodes and i.id not in ids)
                drain.taint_nodes(self.ctx, [nodes[instance_id] for instance_id in later])
            replaced = [nodes[instance_id] for instance_id in sorted(ids) if instance_id in nodes]
            drain.drain(self.ctx, replaced)
            self._terminate(batch)
            for node in replaced:
                drain.delete_node(self.ctx, node)
            self._wait_until_valid(group)
        self.validated.add(group.name)

    def _check_templates(self, waiting: list[tuple[GroupState, Instance]]) -> None:
        """Those of all instance groups, before the first instance is touched."""
        for group, instance in waiting:
            if (key := (group.name, group.template_version)) not in self.dry_runs:
                self.dry_runs.add(key)
                try:
                    dry_run.check_template(self.ctx, group)
                except AwsError:
                    with self._steps([instance]):  # a failure belongs to a step
                        raise

    def _watch_launches(self, group: GroupState) -> None:
        """A full group's last failure is in the past, and says nothing about this batch."""
        assert group.built
        now = group.launches or read_launches(self.ctx.target.fresh(), group.built.name)
        self.watches[group.name] = LaunchWatch(now.activity if now and not group.launches else None)
        if now and now.unread:
            place = group.wanted.spec.place
            self.ctx.run.add_finding(place.warning("launch-not-checked", *now.not_checked))

    def _require_launches(self, groups: Iterable[GroupState]) -> None:
        """Waiting out the timeout wouldn't help, and would hide the cause."""
        for group in groups:
            watch = self.watches.setdefault(group.name, LaunchWatch())
            if group.launches is None:
                watch.reset()
            elif watch.has_failed(group.launches):
                raise group.launches.as_error()

    def _batch(
        self, group: GroupState, queue: list[Instance]
    ) -> tuple[list[Instance], list[Instance]]:
        """The next instances, and those of them that get their replacement beforehand."""
        assert group.built
        limits = RollingUpdateLimits.of(self.ctx.target.manifest, group.wanted)
        surge, unavailable = limits.counts(group.built.desired)
        size = surge + unavailable if group.name in self.validated else 1
        # These go by themselves: until their replacements work, nothing that serves may go.
        if idle := [i for i in queue if not (i.detached or self._serves(i))]:
            return idle[:size], []
        detached = [instance for instance in queue if instance.detached]
        attached = [instance for instance in queue if not instance.detached]
        surge = max(surge - len(detached), 0)
        batch = [*detached, *attached[: surge + unavailable]][:size]
        return batch, [instance for instance in attached[:surge] if instance in batch]

    def _serves(self, instance: Instance) -> bool:
        in_service = instance.lifecycle == "InService"
        return in_service and (self.view is None or self.view.serves(instance.id))

    def _steps(self, batch: list[Instance]) -> AbstractContextManager[object]:
        return self.ctx.run_steps({self.pending[instance.id]: instance.id for instance in batch})

    def _refresh(self, target: Target) -> str:
        """Empty, or why Kubernetes can't be asked for now."""
        self.groups = read_groups(target)
        try:
            self.view = None if self.cloud_only else ClusterView.of(self.ctx.kubernetes)
        except KubernetesError as error:
            return f"Kubernetes: {error}"
        return (
            f"the API to be ready ({self.view.unready})" if self.view and self.view.unready else ""
        )

    def _refresh_or_fail(self) -> None:
        self.ctx.check()
        self.ctx.wait(self._refresh_or_explain, NOT_VALID)

    def _refresh_or_explain(self, target: Target) -> str:
        """The API may be down because a control-plane instance can't launch."""
        if unanswered := self._refresh(target):
            self._require_launches(g for g in self.groups if g.role == "control-plane")
        return unanswered

    def _unhealthy(self) -> set[str]:
        """Pending instances that are broken or half drained: replacing them is the fix."""
        nodes = self.view.nodes if self.view else {}
        cordoned = {key for key, node in nodes.items() if node["spec"].get("unschedulable")}
        broken = {problem.instance_id for problem in problems(self.groups, self.view, self.removed)}
        return {instance_id for instance_id in self.pending if instance_id in broken | cordoned}

    def _wait_until_valid(self, group: GroupState, replaced: Collection[str] = ()) -> None:
        def missing(target: Target) -> str:
            refresh = self._refresh if group.role == "bastion" else self._refresh_or_explain
            if (unanswered := refresh(target)) and group.role != "bastion":
                return unanswered
            unhealthy = self._unhealthy()
            found = [
                problem
                for problem in problems(self.groups, self.view, self.removed)
                if self._blocks(problem, group, replaced, unhealthy)
            ]
            blocking = {problem.group.name for problem in found if problem.group}
            self._require_launches(g for g in self.groups if g.name in blocking or not g.launches)
            return (
                f"the cluster to validate: {first_few(self._with_reports(target, found))}"
                if found
                else ""
            )

        self.ctx.wait(missing, NOT_VALID)

    def _blocks(
        self, problem: Problem, group: GroupState, replaced: Collection[str], unhealthy: set[str]
    ) -> bool:
        other = problem.group
        if problem.instance_id in replaced:
            return False
        if self.cloud_only or group.role == "bastion":
            return bool(other and other.name == group.name) and problem.instance_id not in unhealthy
        if other is None:  # a pod with nowhere to run, perhaps for want of the troubled nodes
            return not unhealthy
        if other.role == "control-plane":
            return True
        watched = other.role == "node" and (not self.group_names or other.name in self.group_names)
        return watched and problem.instance_id not in unhealthy

    def _with_reports(self, target: Target, found: list[Problem]) -> list[str]:
        """With what each absent instance says of itself."""
        view = self.view
        absent = {
            p.instance_id
            for p in found
            if p.instance_id and view and not view.serves(p.instance_id)
        }
        statuses = target.statuses(absent) if absent else {}
        reports = {
            instance_id: why_not_ready(None, status) for instance_id, status in statuses.items()
        }
        return [
            f"{problem.text} It reports: “{report}”."
            if (report := reports.get(problem.instance_id or ""))
            else problem.text
            for problem in found
        ]

    def _old_control_plane(self, target: Target) -> str:
        """A new worker installs the version that it finds here, if that is the older one."""
        join = target.record(records.Join, records.JOIN)
        if self.version is None or (join and join.version == self.version):
            return ""
        return f"every control-plane node to run {self.version}"

    def _detach(self, group: GroupState, batch: list[Instance]) -> None:
        """The group then starts replacements, and its maximum size is not in the way."""
        assert group.built
        name = group.built.name
        for instance in batch:
            tags = [{"Key": DETACHED_TAG, "Value": name}]
            self.ctx.write("ec2", "create_tags", Resources=[instance.id], Tags=tags)
            self._ask_autoscaling(
                instance.id,
                "detach_instances",
                AutoScalingGroupName=name,
                InstanceIds=[instance.id],
            )
            self.removed.add(instance.id)

    def _terminate(self, batch: list[Instance]) -> None:
        # A drain can take long, and AWS may have terminated an instance meanwhile.
        groups = read_groups(self.ctx.target.fresh())
        now = {i.id: i for group in groups for i in group.instances if i.ours}
        for instance_id in (instance.id for instance in batch):
            if instance := now.get(instance_id):
                if instance.warm or instance.detached or instance_id in self.removed:
                    self.ctx.write("ec2", "terminate_instances", InstanceIds=[instance_id])
                else:
                    self._ask_autoscaling(
                        instance_id,
                        "terminate_instance_in_auto_scaling_group",
                        InstanceId=instance_id,
                    )
            self.removed.add(instance_id)
            del self.pending[instance_id]

    def _ask_autoscaling(self, instance_id: str, operation: str, **params: object) -> None:
        """To take the instance out of its group."""

        def refused(target: Target) -> str:
            try:
                self.ctx.write(
                    "autoscaling", operation, ShouldDecrementDesiredCapacity=False, **params
                )
            except AwsError as error:
                if error.code == "ScalingActivityInProgress":
                    return "a scaling activity to finish"
                # It may have left already: by a call whose reply was lost, or by AWS's own doing.
                if error.code != "ValidationError" or _in_a_group(target.fresh(), instance_id):
                    raise
            return ""

        self.ctx.wait(refused, "Run this again to resume.")


def _in_a_group(target: Target, instance_id: str) -> bool:
    groups = read_groups(target)
    return any(i.id == instance_id and not i.detached for group in groups for i in group.instances)
