"""The drift check of a batch of clusters."""

from clusters.jobs.database import patient
from clusters.jobs.errors import in_words
from clusters.models import Cluster
from clusters.workflow import readings
from clusters.workflow.queue import enqueue
from planner import api


def check_drift(*pks: int) -> None:
    """The clusters are of one account."""
    asked = Cluster.objects.filter(pk__in=pks).exclude(check_requested_at=None)
    # All are loaded before the first read, so that `finish_check` sees any run that ends after it.
    clusters, manifests = [], []
    for cluster in asked.select_related("account", "applied").order_by("pk"):
        if cluster.applied and cluster.state == Cluster.State.LIVE:
            clusters.append(cluster)
            manifests.append(cluster.applied.sources)
        else:
            readings.finish_check(cluster, None)
    if not clusters:
        return
    plans = api.plan_each(manifests, clusters[0].account.access("sheerplan-drift"))
    while clusters:
        cluster = clusters.pop(0)
        try:
            patient(_finish)(cluster, next(plans))
        except Exception as error:
            patient(readings.finish_check)(cluster, None, in_words(error))
            if clusters:  # a bug or the job's time limit has ended `plans`
                enqueue("check_drift", *(rest.pk for rest in clusters), scheduled=True)
            return


def _finish(cluster: Cluster, found: api.Plan) -> None:
    readings.finish_check(cluster, api.explain(found, cluster.baseline))
