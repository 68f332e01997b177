"""Backups and restores. The etcd members do the work; Sheerplan asks them through S3."""

import uuid
from contextlib import suppress

from planner.aws.errors import AwsError
from planner.boot.node import codec, records
from planner.boot.node.records import BackupRequest, Member, RestoreRequest
from planner.engine.run import Stopped
from planner.operations.context import OperationContext, TimedOutError, first_few
from planner.operations.kubernetes import KubernetesError
from planner.operations.target import Target, sanitize


def back_up(ctx: OperationContext, address: str) -> None:
    request = BackupRequest(id=_new_id())
    with ctx.run_steps({address: None}) as ids:

        def missing(target: Target) -> str:
            for backup in target.backups():
                if backup.name.endswith(f"-{request.id}.db"):
                    ids[address] = backup.name
                    return ""
            return f"etcd's leader to take a backup. {_reported_errors(target, 'backup')}".strip()

        _put(ctx, records.BACKUP_REQUEST, request)
        try:
            ctx.wait(missing, "Check the cluster's health: a backup needs etcd's quorum.")
        finally:
            with suppress(AwsError):  # at worst, one backup more is taken
                _delete(ctx, records.BACKUP_REQUEST)


def restore(ctx: OperationContext, address: str, backup: str, cloud_only: bool) -> None:
    with ctx.run_steps({address: backup}):
        request = restore_in_progress(ctx.target.fresh())
        if request is None or request.backup != records.BACKUPS + backup:
            request = RestoreRequest(id=_new_id(), backup=records.BACKUPS + backup)
            _put(ctx, records.RESTORE_REQUEST, request)
        _prepare(ctx, request)

        def missing(target: Target) -> str:
            members = target.members().items()
            if behind := [name for name, m in members if not m or m.restored != request.id]:
                errors = _reported_errors(target, "restore")
                return f"etcd member {', '.join(behind)} to load the backup. {errors}".strip()
            try:
                unready = "" if cloud_only else ctx.kubernetes.unready()
            except KubernetesError as error:
                return f"Kubernetes: {error}"
            return unready and f"the API to be ready ({unready})"

        # The members go on whatever happens here, so a request to stop is ignored.
        fix = "The etcd members keep trying. Run this again to wait for them."
        ctx.wait(missing, fix, stoppable=False)
        _delete(ctx, records.RESTORE_REQUEST)


def restore_in_progress(target: Target) -> RestoreRequest | None:
    """It may have finished unwatched: then all members have `restored`."""
    return target.record(RestoreRequest, records.RESTORE_REQUEST)


def unfinished_restore(target: Target) -> str:
    """In words; empty if there is none."""
    request = restore_in_progress(target)
    if not request or all(m and m.restored == request.id for m in target.members().values()):
        return ""
    return f"The restore of {sanitize(request.backup.removeprefix(records.BACKUPS))} is unfinished."


def _prepare(ctx: OperationContext, request: RestoreRequest) -> None:
    def unprepared(target: Target) -> str:
        if behind := [name for name, m in target.members().items() if not _has(m, request)]:
            errors = _reported_errors(target, "restore")
            return f"etcd member {', '.join(behind)} to unpack the backup. {errors}".strip()
        return ""

    try:
        ctx.wait(unprepared, "The restore was cancelled, and etcd's data is unchanged.")
    except (Stopped, TimedOutError):
        # Left in place, the request would replace the data whenever the last member came back.
        _delete(ctx, records.RESTORE_REQUEST)
        if unprepared(ctx.target.fresh()):
            raise
        _put(ctx, records.RESTORE_REQUEST, request)  # too late: some may have swapped


def _has(member: Member | None, request: RestoreRequest) -> bool:
    return member is not None and request.id in (member.prepared, member.restored)


def _reported_errors(target: Target, job: str) -> str:
    statuses = target.statuses({member.instance for member in target.members().values() if member})
    return first_few(
        [
            f"{sanitize(instance)} reports: “{sanitize(status.problems[job])}”."
            for instance, status in statuses.items()
            if job in status.problems
        ]
    )


def _new_id() -> str:
    return uuid.uuid4().hex[:12]


def _put(ctx: OperationContext, key: str, request: BackupRequest | RestoreRequest) -> None:
    ctx.write("s3", "put_object", **ctx.target.store.at(key), Body=codec.encode(request))


def _delete(ctx: OperationContext, key: str) -> None:
    ctx.write("s3", "delete_object", **ctx.target.store.at(key))
