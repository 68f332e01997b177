"""After the database is restored from a backup."""

from clusters.models import Run
from clusters.workflow.audit import exclusively, record
from clusters.workflow.runs import end_run

RESTORED = (
    "Sheerplan's database was restored from a backup that was taken before this run ended. "
    "It may have made more changes than are listed."
)


def finish_restore() -> list[Run]:
    """The sweep would start a queued run, which since the backup may have been stopped or done."""
    with exclusively():
        record(None, "backup", "was restored from a backup, which lacks all later events")
        runs = list(Run.objects.live().order_by("pk"))
        for run in runs:
            end_run(run, Run.State.INTERRUPTED, RESTORED)
    return runs
