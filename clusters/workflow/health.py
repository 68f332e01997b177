"""Asking a job how a cluster is, and keeping its answer."""

from django.contrib.auth.models import User
from django.utils import timezone

from clusters.models import Checkup, Cluster
from clusters.workflow.queue import enqueue
from clusters.workflow.rules import attempt
from planner import api


def check_health(user: User, cluster: Cluster) -> None:
    with attempt(user, "check_health", cluster):
        queue_health(cluster)


def queue_health(cluster: Cluster) -> None:
    if cluster.built and not cluster.observed:
        Checkup.objects.update_or_create(cluster=cluster, defaults={"requested_at": timezone.now()})
        enqueue("check_health", cluster.pk)
    else:
        Checkup.objects.filter(cluster=cluster).delete()


def finish_health(checkup: Checkup, health: api.Health) -> None:
    row = Checkup.objects.filter(pk=checkup.pk)
    row.update(data=health.model_dump(mode="json"), checked_at=timezone.now())
    row.filter(requested_at=checkup.requested_at).update(requested_at=None)
