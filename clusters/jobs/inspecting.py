"""Jobs that read a running cluster. Neither returns anything, so the queue keeps nothing."""

from clusters.jobs.database import patient
from clusters.jobs.errors import in_words
from clusters.models import Checkup, Cluster, Kubeconfig
from clusters.workflow import why_not
from clusters.workflow.health import finish_health
from clusters.workflow.kubeconfigs import finish_kubeconfig
from planner import api


def check_health(pk: int) -> None:
    if not (checkup := Checkup.objects.filter(pk=pk).exclude(requested_at=None).first()):
        return
    cluster = checkup.cluster
    try:
        health = api.health(_sources(cluster), cluster.account.access("sheerplan-health"))
    except Exception as error:
        health = api.Health(reason=in_words(error))
    patient(finish_health)(checkup, health)


def sign_kubeconfig(pk: int) -> None:
    if not (asked := Kubeconfig.objects.filter(pk=pk, finished_at=None).first()):
        return
    cluster, user = asked.cluster, asked.owner
    if reason := why_not(user, "kubeconfig", cluster):
        finish_kubeconfig(asked, None, reason)
        return
    access = cluster.account.access(f"sheerplan-kubeconfig-{pk}")
    try:
        signed = api.credential(
            _sources(cluster), access, public_key=asked.public_key, user=user.username
        )
    except Exception as error:
        patient(finish_kubeconfig)(asked, None, in_words(error))
    else:
        patient(finish_kubeconfig)(asked, signed)


def _sources(cluster: Cluster) -> list[api.Source]:
    revision = cluster.applied or cluster.head
    return revision.sources if revision else []
