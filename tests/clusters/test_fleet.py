import pytest
from django.template.loader import render_to_string
from django.utils import timezone

from clusters.models import Cluster
from tests.clusters import examples
from tests.clusters.pages import text_of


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
        return [need.what for need in client.get("/").context["inbox"]]

    assert (needs(flow.approver), needs(flow.engineer)) == (["To review"], [])
    flow.approve(edit_plan)
    assert needs(flow.engineer) == ["Ready to apply"]


def test_failures_and_drift_need_everyone(client, auditor, failed_run):
    Cluster.objects.update(drift_count=2)
    client.force_login(auditor)

    assert [need.what for need in client.get("/").context["inbox"]] == ["Apply failed", "Drifted"]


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
def test_lists_keep_to_their_accounts(client, flow, outsider, url):
    another(flow, "c3.k8s.local")
    client.force_login(flow.approver)

    assert "c3.k8s.local" in client.get(url).text
    client.force_login(outsider)
    assert "c3.k8s.local" not in client.get(url).text


def test_the_error_page_needs_no_request_and_no_database():
    assert "Something went wrong" in render_to_string("500.html")


def test_a_large_fleet_is_paged_and_so_is_what_needs_me(client, account, engineer):
    Cluster.objects.bulk_create(
        Cluster(account=account, name=f"c{n:02}", state="live", drift_count=n % 2)
        for n in range(70)
    )
    client.force_login(engineer)

    assert names(client) + names(client, page=2) == [f"c{n:02}" for n in range(70)]
    assert names(client, sort="-name", page=2)[-1] == "c00"
    assert "111111111111 70" in text_of(client.get("/", {"group": "account"}))
    second = client.get("/", {"need": "drifted", "needs": 2})
    assert [need.cluster.name for need in second.context["inbox"]][:2] == ["c13", "c15"]
    assert "7 to 12 of 35" in text_of(second)


def test_the_state_filter_and_order_agree_with_the_badges(client, account, engineer):
    checked = {"state": "live", "checked_at": timezone.now()}
    fields = {
        "partial": {"state": "partial", "drift_count": 1},
        "drifted": checked | {"drift_count": 1, "check_error": "Denied"},
        "unknown": checked | {"check_error": "Denied"},
        "new": {},
        "synced": checked,
        "destroyed": {"state": "destroyed"},
    }
    client.force_login(engineer)
    for name, given in fields.items():
        assert Cluster.objects.create(account=account, name=name, **given).sync_state == name
        assert names(client, state=name) == [name]
    assert names(client, sort="state") == list(fields)
