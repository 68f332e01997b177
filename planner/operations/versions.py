"""Kubernetes' rules on which versions may run together."""

import re
from collections.abc import Collection, Iterator

from planner.findings import Finding, Place

KUBELET_LAG = 3  # minor versions


def plain(version: str | None) -> str | None:
    return version and version.removeprefix("v")


def skew(
    place: Place, wanted: str, control_plane: Collection[str], kubelets: Collection[str]
) -> Iterator[Finding]:
    goal, running = _minor(wanted), [m for v in control_plane if (m := _minor(v))]
    if goal is None or not running:
        return
    if goal < max(running):
        yield place.error(
            "version-downgrade",
            f"The control plane runs 1.{max(running)}, and Kubernetes can't go back to {wanted}.",
            f"Set kubernetesVersion to a release of 1.{max(running)} or 1.{max(running) + 1}.",
        )
    elif goal > min(running) + 1:
        yield place.error(
            "version-skipped",
            f"The control plane runs 1.{min(running)}, and {wanted} is more than one minor ahead.",
            f"Upgrade to a release of 1.{min(running) + 1} first.",
        )
    elif (oldest := min(filter(None, map(_minor, kubelets)), default=goal)) < goal - KUBELET_LAG:
        yield place.error(
            "version-skipped",
            f"Some nodes run 1.{oldest}, more than {KUBELET_LAG} minors behind {wanted}.",
            "Replace them with a rolling update first.",
        )


def _minor(version: str) -> int | None:
    match = re.match(r"v?1\.([0-9]{1,3})\b", version)
    return int(match[1]) if match else None
