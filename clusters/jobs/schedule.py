"""Run by `manage.py rqcron clusters.jobs.schedule`."""

from django.conf import settings
from rq import cron

from clusters.jobs import refresh, sweep

cron.register(sweep, "upkeep", interval=60, result_ttl=0)
cron.register(
    refresh, "upkeep", interval=int(settings.DRIFT_INTERVAL.total_seconds()), result_ttl=0
)
