from typing import Any

from django.db import connections

from clusters.management import base
from clusters.server import checks, scheduler


class Command(base.Command):
    help = "Queue crash recovery and drift checks when they are due. A second one is a standby."

    def handle(self, *args: Any, **options: Any) -> None:
        checks.require_all()
        connections.close_all()
        scheduler.run()
