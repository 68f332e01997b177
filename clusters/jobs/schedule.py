"""What `sheerplan-dashboard schedule` enqueues. RQ's own `rqcron` can load it too."""

from django.conf import settings
from rq import cron

from clusters.jobs import refresh, sweep

_INTERVAL = int(settings.DRIFT_INTERVAL.total_seconds())

# With `ttl`, these don't pile up while no worker runs.
cron.register(sweep, "plan", interval=60, ttl=60, result_ttl=0)
cron.register(refresh, "upkeep", interval=_INTERVAL, ttl=_INTERVAL, result_ttl=0)
