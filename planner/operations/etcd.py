"""Backups and restores. The members do the work; Sheerplan asks them through S3."""

import uuid
from contextlib import suppress
from dataclasses import replace

from planner.aws.errors import AwsError
from planner.boot.node import codec, records
from planner.boot.node.records import BackupRequest, Member, RestoreRequest
from planner.operations.kubernetes import KubernetesError, UnreachableError
from planner.operations.session import Session, Stopped, TimedOutError, some
from planner.operations.target import Target, untrusted


def back_up(session: Session, address: str) -> None:
    request = BackupRequest(id=_new_id())
    with session.working_on({address: None}) as ids:

        def missing(target: Target) -> str:
            for backup in target.backups():
                if backup.name.endswith(f"-{request.id}.db"):
                    ids[address] = backup.name
                    return ""
            return f"etcd's leader to take a backup. {_complaints(target, 'backup')}".strip()

        _put(session, records.BACKUP_REQUEST, request)
        try:
            session.wait(missing, "Look at the cluster's health: a backup needs etcd's quorum.")
        finally:
            with suppress(AwsError):  # at worst, one backup more is taken
                _delete(session, records.BACKUP_REQUEST)


def restore(session: Session, address: str, backup: str, cloud_only: bool) -> None:
    with session.working_on({address: backup}):
        request = restore_in_progress(session.target.again())
        if request is None or request.backup != records.BACKUPS + backup:
            request = RestoreRequest(id=_new_id(), backup=records.BACKUPS + backup)
            _put(session, records.RESTORE_REQUEST, request)
        _prepare(session, request)

        def missing(target: Target) -> str:
            members = target.members().items()
            if behind := [name for name, m in members if not m or m.restored != request.id]:
                complaints = _complaints(target, "restore")
                return f"member {', '.join(behind)} to take the restored data. {complaints}".strip()
            try:
                unready = "" if cloud_only else session.kubernetes.unready()
            except (UnreachableError, KubernetesError) as error:
                return f"Kubernetes: {error}"
            return unready and f"the API to be ready ({unready})"

        # The members go on whatever happens here, so a request to stop is heard and not obeyed.
        unstoppable = replace(session, should_stop=lambda: session.should_stop() and False)
        unstoppable.wait(missing, "The members keep trying. Run this again to follow them.")
        _delete(session, records.RESTORE_REQUEST)


def restore_in_progress(target: Target) -> RestoreRequest | None:
    """It may have finished unwatched: then all members have `restored`."""
    return target.record(RestoreRequest, records.RESTORE_REQUEST)


def unfinished_restore(target: Target) -> str:
    """In words; empty if there is none."""
    request = restore_in_progress(target)
    if not request or all(m and m.restored == request.id for m in target.members().values()):
        return ""
    return (
        f"The restore of {untrusted(request.backup.removeprefix(records.BACKUPS))} is unfinished."
    )


def _prepare(session: Session, request: RestoreRequest) -> None:
    def unprepared(target: Target) -> str:
        if behind := [name for name, m in target.members().items() if not _has(m, request)]:
            complaints = _complaints(target, "restore")
            return f"member {', '.join(behind)} to unpack the backup. {complaints}".strip()
        return ""

    try:
        session.wait(unprepared, "The restore was called off, and etcd's data is as it was.")
    except (Stopped, TimedOutError):
        # Left in place, the request would replace the data whenever the last member came back.
        _delete(session, records.RESTORE_REQUEST)
        if unprepared(session.target.again()):
            raise
        _put(session, records.RESTORE_REQUEST, request)  # too late: some may have swapped


def _has(member: Member | None, request: RestoreRequest) -> bool:
    return member is not None and request.id in (member.prepared, member.restored)


def _complaints(target: Target, job: str) -> str:
    statuses = target.statuses({member.instance for member in target.members().values() if member})
    return some(
        [
            f"{untrusted(instance)} reports: “{untrusted(status.problems[job])}”."
            for instance, status in statuses.items()
            if job in status.problems
        ]
    )


def _new_id() -> str:
    return uuid.uuid4().hex[:12]


def _put(session: Session, key: str, request: BackupRequest | RestoreRequest) -> None:
    session.write("s3", "put_object", **session.target.store.at(key), Body=codec.encode(request))


def _delete(session: Session, key: str) -> None:
    session.write("s3", "delete_object", **session.target.store.at(key))
