from typing import Any

from django.db import connections

from clusters.management import base
from clusters.server import checks, scheduler


class Command(base.Command):
    help = "Queue the sweep and the drift checks when they are due. A second scheduler stands by."

    def handle(self, *args: Any, **options: Any) -> None:
        checks.require_all()
        connections.close_all()
        scheduler.run()
