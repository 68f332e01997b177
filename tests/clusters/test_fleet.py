import pytest
from django.template.loader import render_to_string

from clusters.models import Cluster
from tests.clusters import examples
from tests.clusters.pages import queries_of, text_of


def another(flow, name):
    return flow.propose(manifest=examples.MANIFEST.replace(examples.NAME, name))


def names(client, **query):
    groups = client.get("/", query).context["groups"]
    return [cluster.name for *_, clusters in groups for cluster in clusters]


def test_an_empty_fleet_offers_the_ways_in(client, engineer):
    client.force_login(engineer)

    text = text_of(client.get("/"))

    assert "No clusters yet" in text
    assert "Import New cluster" in text


def test_a_plan_needs_its_approver_and_then_its_requester(client, flow, edit_plan):
    def needs(user):
        client.force_login(user)
        return [need.what for need in client.get("/").context["needs"]]

    assert (needs(flow.approver), needs(flow.engineer)) == (["To review"], [])
    flow.approve(edit_plan)
    assert needs(flow.engineer) == ["Ready to apply"]


def test_failures_and_drift_need_everyone(client, auditor, failed_run):
    Cluster.objects.update(drift_count=2)
    client.force_login(auditor)

    assert [need.what for need in client.get("/").context["needs"]] == ["Apply failed", "Drifted"]


def test_filters_and_sorting(client, flow, cluster):
    another(flow, "a.k8s.local")
    Cluster.objects.filter(name="a.k8s.local").update(kubernetes_version="1.9.0")
    client.force_login(flow.engineer)

    assert names(client) == names(client, sort="version") == ["a.k8s.local", examples.NAME]
    assert names(client, sort="-name") == [examples.NAME, "a.k8s.local"]
    assert names(client, q=" VPC-0a1b ") == names(client, state="synced") == [examples.NAME]
    assert "No cluster matches" in text_of(client.get("/", {"q": "nothing"}))


def test_check_all_asks_only_about_built_clusters(client, flow, cluster):
    another(flow, "unbuilt.k8s.local")
    client.force_login(flow.engineer)

    assert "Checking 1 cluster for drift" in text_of(client.post("/", follow=True))
    assert list(Cluster.objects.exclude(check_requested_at=None)) == [cluster]


def test_the_checklist_counts_only_what_came_after_the_first_sign_in(
    client, flow, cluster, settings
):
    settings.SANDBOX_URL = "http://127.0.0.1:1"
    client.force_login(flow.engineer)
    assert [step.done for step in client.get("/").context["steps"]] == [False] * 5

    flow.approve(another(flow, "mine.k8s.local"))

    assert [step.done for step in client.get("/").context["steps"]] == [True] * 2 + [False] * 3


@pytest.mark.parametrize("url", ["/", "/reviews/", "/addresses/", "/search/?q=k8s"])
def test_lists_keep_to_their_accounts_and_their_number_of_queries(client, flow, outsider, url):
    another(flow, "first.k8s.local")
    client.force_login(flow.approver)
    few = queries_of(client, url)
    for number in range(4):
        another(flow, f"c{number}.k8s.local")

    assert queries_of(client, url) == few
    assert "c3.k8s.local" in client.get(url).text
    client.force_login(outsider)
    assert "c3.k8s.local" not in client.get(url).text


def test_the_error_page_needs_no_request_and_no_database():
    assert "Something went wrong" in render_to_string("500.html")
