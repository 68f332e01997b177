"""An apply waits for each instance group's minSize, so that "done" means that instances run."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from planner.aws import timeouts
from planner.aws.errors import AwsError
from planner.aws.launches import Launches, LaunchWatch
from planner.aws.reader import Reader
from planner.aws.writer import Writer
from planner.builders.context import BuildContext
from planner.engine.diff import Change
from planner.engine.resource import refs_in
from planner.engine.run import Run
from planner.findings import Finding, Place
from planner.kinds.autoscaling import AutoscalingGroup

WAITING_FOR = "instances to launch"
SEE_ACTIVITIES = "Look at the group's activity history in the EC2 console, or run a health check."


@dataclass
class GroupLaunch:
    """One autoscaling group that is to get instances."""

    group: AutoscalingGroup
    place: Place
    change: Change | None
    watch: LaunchWatch
    last: Launches | None = None
    error: AwsError | None = None
    warning: Finding | None = None
    over: bool = False
    _active_at: float = 0.0  # seconds into the wait at which AWS was last seen trying

    def poll(self, aws: Reader, waited: float) -> None:
        try:
            ask = {"AutoScalingGroupNames": [self.group.name]}
            rows = aws.fresh().read("autoscaling", "describe_auto_scaling_groups", **ask)
        except AwsError as error:
            message = f"Whether {self.group.name} has instances wasn't checked. {error}"
            self._give_up(message, error.failure.fix)
            return
        for row in rows["AutoScalingGroups"]:
            # The listing may still show the size from before this run.
            desired = max(row["DesiredCapacity"], self.group.min_size)
            self.last = replace(Launches.read(aws, row), desired=desired)
        self._judge(self.last, waited)

    def _judge(self, now: Launches | None, waited: float) -> None:
        if now and (now.under_way or now.reason):
            self._active_at = waited
        timed_out = waited >= timeouts.LAUNCH
        if now and now.launched >= self.group.min_size:
            self.over = True
        elif now and (self.watch.has_failed(now) or (timed_out and now.reason)):
            old = now.activity == self.watch.earlier
            self.error = now.as_error(
                "It hasn't tried again since this run's changes." if old else ""
            )
            self.over = True
        elif timed_out or waited - self._active_at >= self._time_to_start(now):
            count = now.count if now else f"AWS doesn't list {self.group.name} yet"
            self._give_up(f"{count}, and no failed launch was seen.", SEE_ACTIVITIES)
        if self.over and now and now.unread:
            message, fix = now.not_checked
            short = f"{now.count}. " if now.launched < self.group.min_size else ""
            self._give_up(short + message, fix)

    def _time_to_start(self, now: Launches | None) -> float:
        if self.change is None:
            return 0 if self._active_at == 0 else timeouts.LAUNCH_START
        # A new group with instances and no activities will never show why it lacks the rest.
        silent = now and now.launched and not (now.has_activities or now.unread)
        return 0 if silent and self.change.action == "create" else timeouts.LAUNCH_START

    def _give_up(self, message: str, fix: str) -> None:
        self.over, self.warning = True, self.place.warning("launch-not-checked", message, fix)


class LaunchChecks:
    """A group with a step is waited for in that step. The others lacked instances beforehand."""

    def __init__(
        self, run: Run, ctx: BuildContext, changes: Sequence[Change], *, destroy: bool
    ) -> None:
        self.run = run
        expected = () if destroy else _expected(ctx, changes)
        self.groups = {one.group.address: one for one in expected}
        self.without_step = [one for one in self.groups.values() if one.change is None]
        self._lock = threading.Lock()

    def after_put(self, aws: Writer, change: Change) -> None:
        if one := self.groups.get(change.address):
            self._wait(aws, [one], lambda: aws.waiting_for(WAITING_FOR))
            if one.error:
                raise one.error

    def before_delete(self, aws: Writer, change: Change) -> None:
        """Also in a resumed run, where the instance group that takes over has no step any more."""
        if not (isinstance(change.resource, AutoscalingGroup) and change.action == "delete"):
            return
        with self._lock:
            self._wait(aws, self.without_step, lambda: aws.waiting_for(WAITING_FOR))
        for one in self.groups.values():
            if one.error or (one.over and not (one.last and one.last.launched)):
                count = one.last.count if one.last else f"{one.group.name} may have no instances"
                raise AwsError(
                    "LaunchFailed",
                    f"Its instances keep running, because {count}.",
                    fix=f"Apply again once {one.group.name} has instances. To delete this one "
                    "first, such as to free quota, set the other's minSize to 0 for now.",
                )

    def finish(self, aws: Writer, on_poll: Callable[[], None]) -> None:
        self._wait(aws, self.without_step, on_poll)

    def _wait(self, aws: Writer, groups: list[GroupLaunch], on_poll: Callable[[], None]) -> None:
        start = time.monotonic()
        while waiting := [one for one in groups if not one.over]:
            aws.reader.map(lambda one: one.poll(aws.reader, time.monotonic() - start), waiting)
            for one in waiting:
                if one.over:
                    self._report(one)
            if not all(one.over for one in waiting):
                on_poll()
                aws.sleep(timeouts.LAUNCH_POLL)

    def _report(self, one: GroupLaunch) -> None:
        """What the plan said of this group's launches is out of date now."""
        self.run.retract(one.place, ("launch-failed", "launch-not-checked"))
        if one.warning:
            self.run.add_finding(one.warning)
        if one.error and one.change is None:
            self.run.add_finding(one.place.error("launch-failed", str(one.error), one.error.fix))


def _expected(ctx: BuildContext, changes: Sequence[Change]) -> Iterator[GroupLaunch]:
    """Instances above minSize are the autoscaler's concern, and fail no run."""
    by_address = {change.address: change for change in changes}
    for group, place in ctx.graph.of_kind(AutoscalingGroup):
        change, short = by_address.get(group.address), ctx.state.short_groups.get(group.name)
        if short:
            had = short.launched
        elif change:
            had = change.old.desired if isinstance(change.old, AutoscalingGroup) else 0
        else:
            continue
        if had < group.min_size and "Launch" not in group.suspended:
            edited = change or any(ref.address in by_address for ref in refs_in(group))
            earlier = short.activity if short and edited else None
            yield GroupLaunch(group, place, change, LaunchWatch(earlier))
