"""Kubernetes' releases and the end of their support, as kubernetes.io/releases listed them."""

from dataclasses import dataclass
from datetime import date

from planner.boot.versions import Version

AS_OF = date(2026, 8, 22)


@dataclass(frozen=True)
class Release:
    """A minor version."""

    latest: Version
    end_of_life: date

    def has_ended(self, today: date) -> bool:
        return today > self.end_of_life


RELEASES = {
    release.latest.minor: release
    for release in (
        Release(Version(32, 13), date(2026, 2, 28)),
        Release(Version(33, 13), date(2026, 6, 28)),
        Release(Version(34, 11), date(2026, 10, 27)),
        Release(Version(35, 8), date(2027, 2, 28)),
        Release(Version(36, 4), date(2027, 6, 28)),
    )
}
NEWEST = RELEASES[max(RELEASES)].latest


def release_of(version: str | None) -> Release | None:
    """None for a minor version that the table doesn't have."""
    read = Version.of(version)
    return RELEASES.get(read.minor) if read else None


def has_ended(version: str | None, today: date) -> bool:
    """Minor versions from before the table have ended too."""
    read = Version.of(version)
    release = read and RELEASES.get(max(read.minor, min(RELEASES)))
    return bool(release and release.has_ended(today))


def releases(upgrading: str | None = None) -> tuple[Release, ...]:
    """Newest first: all, or those whose latest patch is one step up from this version."""
    now = Version.of(upgrading)
    return tuple(
        release
        for minor, release in sorted(RELEASES.items(), reverse=True)
        if now is None or (release.latest > now and minor <= now.minor + 1)
    )
