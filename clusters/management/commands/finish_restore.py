from typing import Any

from clusters.jobs.recovery import finish_restore
from clusters.management import base
from clusters.server import checks


class Command(base.Command):
    help = (
        "After restoring a backup, and before any worker starts: end the runs that were queued or "
        "running in it, and note the restore in the audit log."
    )

    def handle(self, *args: Any, **options: Any) -> None:
        checks.migrations()
        for run in finish_restore():
            self.stdout.write(f"Ended {run}, of {run.cluster}. Its page says how to go on.")
        self.stdout.write("The restore is in the audit log. Sheerplan can start.")
