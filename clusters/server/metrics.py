"""Read from the database and Redis at each scrape, so every web process gives the same answer."""

import logging
from collections.abc import Iterator

from django.conf import settings
from django.db import Error
from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError
from rq import Queue, Worker, cron_scheduler_registry

from clusters import aws_call_counts
from clusters.models import Run
from clusters.queue import redis

log = logging.getLogger(__name__)


class Metrics(Collector):
    def collect(self) -> Iterator[Metric]:
        """What can't be read is left out, never shown as zero."""
        up = GaugeMetricFamily("sheerplan_up", "1 if it could be read", labels=["store"])
        for store, read in (("database", _from_database), ("queue", _from_queue)):
            try:
                metrics = list(read())
            except (Error, RedisError) as error:
                log.warning("No metrics from the %s: %s", store, error)
                metrics = []
            up.add_metric([store], bool(metrics))
            yield from metrics
        yield up


def _from_database() -> Iterator[Metric]:
    counts = dict(Run.objects.order_by().values_list("state").annotate(Count("pk")))
    runs = GaugeMetricFamily("sheerplan_runs", "Runs in each state", labels=["state"])
    for state in Run.State.values:
        runs.add_metric([state], counts.get(state, 0))
    yield runs
    since = Run.objects.filter(state=Run.State.QUEUED).aggregate(at=Min("created_at"))["at"]
    yield GaugeMetricFamily(
        "sheerplan_run_wait_seconds",
        "How long the oldest queued run has waited",
        (timezone.now() - since).total_seconds() if since else 0,
    )


def _from_queue() -> Iterator[Metric]:
    depth = GaugeMetricFamily("sheerplan_queue_depth", "Jobs that wait", labels=["queue"])
    workers = GaugeMetricFamily("sheerplan_workers", "Workers of each queue", labels=["queue"])
    calls = CounterMetricFamily(
        "sheerplan_aws_calls", "Attempts to call AWS", labels=["service", "operation", "outcome"]
    )
    with redis() as client:
        alive = Worker.all(client)  # Worker.count() would include those that were killed
        for name in settings.RQ_QUEUES:
            depth.add_metric([name], Queue(name, client).count)
            workers.add_metric([name], sum(name in worker.queue_names() for worker in alive))
        for labels, number in sorted(aws_call_counts.totals(client).items()):
            calls.add_metric(labels, number)
        beats = client.zrange(cron_scheduler_registry.get_registry_key(), -1, -1, withscores=True)
    yield from (depth, workers, calls)
    yield GaugeMetricFamily(
        "sheerplan_scheduler_last_beat_timestamp_seconds",
        "When a scheduler last ran; 0 if Redis knows of none",
        float(beats[0][1]) if beats else 0,
    )
