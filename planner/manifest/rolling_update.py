"""How many instances of an instance group may be replaced at once: kops' `rollingUpdate`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from planner.findings import Finding
from planner.manifest.models import InstanceGroup, Manifest

AMOUNT = re.compile(r"[0-9]{1,6}%?")


@dataclass(frozen=True)
class RollingUpdateLimits:
    surge: str
    unavailable: str
    replaces: bool  # drainAndTerminate

    @classmethod
    def of(cls, manifest: Manifest, group: InstanceGroup) -> "RollingUpdateLimits":
        own, common = group.spec.rolling_update, manifest.spec.rolling_update
        switches = (own.drain_and_terminate, common.drain_and_terminate, True)
        replaces = next(switch for switch in switches if switch is not None)
        if group.spec.role != "Node":  # an etcd volume can be attached only once
            return cls("0", "1", replaces)
        surge = own.max_surge or common.max_surge or "1"
        return cls(surge, own.max_unavailable or common.max_unavailable or "0", replaces)

    def counts(self, size: int) -> tuple[int, int]:
        """Extra instances, rounded up, and missing ones, rounded down. Never both 0."""
        surge = -(-int(self.surge[:-1]) * size // 100) if "%" in self.surge else int(self.surge)
        down = self.unavailable
        unavailable = int(down[:-1]) * size // 100 if "%" in down else int(down)
        return surge, unavailable if surge or unavailable else 1


def invalid_limits(manifest: Manifest) -> Iterator[Finding]:
    for block in (manifest.spec.rolling_update, *(g.spec.rolling_update for g in manifest.groups)):
        for key, text in (("maxSurge", block.max_surge), ("maxUnavailable", block.max_unavailable)):
            if text and not AMOUNT.fullmatch(text):
                yield (block.place / key).error(
                    "invalid-value",
                    f"{key} is {text}, which is not a number of instances.",
                    "Write a whole number such as 2, or a percentage such as 25%.",
                )
