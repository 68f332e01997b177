"""etcd snapshots in S3, and how long they are kept."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from planner.boot.node import etcd
from planner.boot.node.context import Node
from planner.boot.node.host import STATE, Trouble
from planner.boot.node.progress import now
from planner.boot.node.records import (
    BACKUP_REQUEST,
    BACKUPS,
    REQUEST_ID,
    RESTORE_REQUEST,
    Backup,
    BackupRequest,
    RestoreRequest,
)

INTERVAL = timedelta(minutes=15)
ALL_FOR, HOURLY_FOR, DAILY_FOR = timedelta(hours=1), timedelta(days=7), timedelta(days=90)


def tend(node: Node) -> None:
    backups = list(filter(None, map(Backup.of, node.store.list(BACKUPS))))
    due = not any(abs(now() - backup.taken) < INTERVAL for backup in backups)
    if due:
        backups.append(_take(node, Backup(now())))
    request = node.store.find(BackupRequest, BACKUP_REQUEST)
    if request and not any(backup.request == request.id for backup in backups):
        if not REQUEST_ID.fullmatch(request.id):
            raise Trouble("The request for a backup has no valid ID. Ask again.")
        _take(node, Backup(now(), request.id))
    if due:
        restoring = node.store.find(RestoreRequest, RESTORE_REQUEST)
        for backup in expired(backups, now()):
            if not (restoring and restoring.backup == backup.key):
                node.store.delete(backup.key)


def _take(node: Node, backup: Backup) -> Backup:
    path = node.host.path(f"{STATE}/backup.db")
    try:
        etcd.control(node, etcd.LOCAL, "snapshot", "save", str(path), timeout=600)
        node.store.upload(backup.key, path)
    finally:
        path.unlink(missing_ok=True)
    return backup


def expired(backups: Iterable[Backup], at: datetime) -> list[Backup]:
    """The first of each hour and day stays, and so do those that someone asked for."""
    gone, hours, days = [], set(), set()
    for backup in sorted(backups, key=lambda backup: backup.taken):
        age, day = at - backup.taken, backup.taken.date()
        hour = day, backup.taken.hour
        if backup.request or day not in days:
            life = DAILY_FOR
        else:
            life = ALL_FOR if hour in hours else HOURLY_FOR
        hours.add(hour)
        days.add(day)
        if age > life:
            gone.append(backup)
    return gone
