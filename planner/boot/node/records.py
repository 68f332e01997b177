"""What a running cluster and its operators tell each other, under `<configBase>/sheerplan/`.

Times are ISO 8601 in UTC. An instance wrote these, so treat all text as untrusted.
"""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

LIVE = "live/"
MEMBERS = LIVE + "members/"  # + the member's name: a `Member`
JOIN = LIVE + "join"  # a `Join`
BACKUP_REQUEST = LIVE + "backup"  # a `BackupRequest`
RESTORE_REQUEST = LIVE + "restore"  # a `RestoreRequest`
DOWNLOAD_CHECK = LIVE + "download"  # a `DownloadCheck`
STATUS = "status/"  # + the instance's ID: a `Status`
BACKUPS = "backups/"  # etcd snapshots: see `Backup`

# Since 2, a member answers a `DownloadCheck`, approves joins and uninstalls add-ons.
SERVICE = 2
REQUEST_ID = re.compile(r"[a-z0-9][a-z0-9-]{0,63}")
_STAMP = "%Y%m%dT%H%M%SZ"


@dataclass(frozen=True, kw_only=True)
class Member:
    name: str
    instance: str
    address: str
    public_address: str | None = None
    version: str
    volume: str | None = None  # set once etcd has had data on it, and never dropped
    prepared: str | None = None  # the ID of a restore whose snapshot it has unpacked
    restored: str | None = None  # the ID of the last restore that it went through
    service: int = 1  # the `SERVICE` of its instance


@dataclass(frozen=True, kw_only=True)
class Join:
    token: str = field(repr=False)
    ca_certificate: str
    version: str  # the oldest that a member runs
    made: str


@dataclass(frozen=True, kw_only=True)
class Status:
    """Written when it changes, and every five minutes. It holds no secret."""

    instance: str
    group: str
    step: str  # in words: "attach the volume". "running" once the node has booted.
    error: str | None = None  # why the step last failed; it is being retried
    # Upkeep that fails on a node that runs, by job: "backup", "restore", "add-on cilium".
    problems: dict[str, str] = field(default_factory=dict)
    updated: str


@dataclass(frozen=True, kw_only=True)
class BackupRequest:
    """The leader answers with a `Backup` whose `request` is this ID. Delete the request then."""

    id: str  # matches REQUEST_ID


@dataclass(frozen=True, kw_only=True)
class DownloadCheck:
    """A member downloads this release's programs, and writes the result into the same object."""

    id: str
    version: str
    answered: bool = False
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class RestoreRequest:
    """Each member unpacks the snapshot beside its data, and sets `prepared` to this ID.

    Until all have, nothing stops: a failure shows in `problems["restore"]` of the member's status,
    and deleting the request cancels it. Then each swaps its data and sets `restored`. The restore
    is done when every member has, and the API is ready. An ID is acted on once.
    """

    id: str  # matches REQUEST_ID
    backup: str  # a `Backup.key`


@dataclass(frozen=True)
class Backup:
    taken: datetime
    request: str | None = None

    @property
    def key(self) -> str:
        suffix = f"-{self.request}" if self.request else ""
        return f"{BACKUPS}{self.taken.strftime(_STAMP)}{suffix}.db"

    @classmethod
    def of(cls, key: str) -> "Backup | None":
        """None for an object that someone else put there."""
        match = re.fullmatch(rf"{BACKUPS}(\d{{8}}T\d{{6}}Z)(?:-({REQUEST_ID.pattern}))?\.db", key)
        try:
            return match and cls(datetime.strptime(match[1], _STAMP).replace(tzinfo=UTC), match[2])
        except ValueError:
            return None
