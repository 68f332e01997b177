from clusters.changes import cluster_settings
from clusters.inventory import drift
from clusters.models import Cluster
from tests.clusters import examples
from tests.clusters.pages import text_of


def test_a_removed_cluster_is_not_in_sync_and_not_in_search(client, engineer, cluster):
    client.force_login(engineer)
    drift.save_drift(cluster, examples.body(examples.OPEN_SSH), ())
    assert "Security group rules" in text_of(client.get("/search/", {"q": examples.RULES.id}))

    cluster_settings.remove(engineer, cluster)

    text = text_of(client.get(cluster.get_absolute_url(), {"tab": "drift"}))
    assert text.count("No longer checked") == 2
    assert ("In sync" in text, "No drift" in text) == (False, False)
    assert Cluster.objects.annotate(sync=Cluster.SYNC_STATE).get().sync == "removed"
    assert not client.get("/search/", {"q": examples.RULES.id}).context["groups"]
