import pytest

from clusters.changes import cluster_settings
from clusters.inventory import drift
from clusters.models import Cluster, Plan
from clusters.web.views.cluster import TABS
from planner import api
from tests.clusters import examples
from tests.clusters.pages import buttons_of, text_of


def look(client, user, cluster, **query):
    client.force_login(user)
    return client.get(cluster.get_absolute_url(), query)


def press(client, user, cluster, act, **fields):
    client.force_login(user)
    return client.post(cluster.get_absolute_url(), {"act": act, **fields})


def test_sync_health_and_pending_change_are_three_facts(client, engineer, edit_plan):
    text = text_of(look(client, engineer, edit_plan.cluster))

    assert "AWS resources In sync Revision 1" in text
    assert "Health Not checked" in text
    assert f"Pending change Awaiting review Plan {edit_plan.pk}" in text
    assert "API https://api.example.com" in text


@pytest.mark.parametrize("tab", TABS)
def test_every_tab_opens_before_anything_is_planned(client, engineer, planning_plan, tab):
    assert "Not built" in text_of(look(client, engineer, planning_plan.cluster, tab=tab))


def test_scaling_in_the_row_changes_only_those_lines(client, engineer, cluster):
    response = press(client, engineer, cluster, "scale", group="nodes", min_size=2, max_size=5)

    plan = Plan.objects.first()
    assert response.url == plan.get_absolute_url()
    assert plan.revision.manifest == examples.EDITED


@pytest.mark.parametrize(
    ("low", "high", "message"),
    [("9", "3", "no more than the maximum"), ("9", "many", "Maximum: Enter a whole number.")],
)
def test_a_bad_size_is_explained_and_kept(client, engineer, cluster, low, high, message):
    page = press(client, engineer, cluster, "scale", group="nodes", min_size=low, max_size=high)

    assert message in text_of(page)
    assert 'value="9"' in page.text
    assert cluster.revisions.count() == 1


def test_drift_shows_expected_and_found_and_reverts_by_a_plan(client, engineer, cluster):
    field = api.FieldChange(name="max_size", before=9, after=2)
    cluster.refresh_from_db()
    drift.finish_check(
        cluster, examples.body(examples.doing("update", examples.GROUP, fields=(field,)))
    )

    text = text_of(look(client, engineer, cluster, tab="drift"))

    assert "Expected Found max_size 2 9" in text
    assert "First seen" in text
    press(client, engineer, cluster, "revert_drift")
    assert Plan.objects.first().purpose == "revert"


def found(cluster, item, **field):
    origin = api.Origin(document="InstanceGroup/nodes", path="spec")
    drifted = examples.doing("update", item, fields=(api.FieldChange(**field),), origin=origin)
    cluster.refresh_from_db()
    drift.finish_check(cluster, examples.body(drifted))


SSH = "tcp 22 from 203.0.113.0/24"


@pytest.mark.parametrize(
    ("item", "field", "old", "new"),
    [
        (examples.GROUP, {"name": "max_size", "before": 9, "after": 2}, "maxSize: 2", "maxSize: 9"),
        (
            examples.RULES,
            {"name": "ingress", "before": [SSH, "tcp 22 from 192.0.2.0/24"], "after": [SSH]},
            "sshAccess:\n  - 203.0.113.0/24\n",
            "sshAccess:\n  - 203.0.113.0/24\n  - 192.0.2.0/24\n",
        ),
    ],
)
def test_keeping_drift_drafts_only_that_edit(client, engineer, cluster, item, field, old, new):
    found(cluster, item, **field)
    client.force_login(engineer)

    client.post(f"{cluster.get_absolute_url()}keep-drift/")

    assert engineer.drafts.get().manifest == examples.MANIFEST.replace(old, new)


@pytest.mark.parametrize("port", [443, 8080])
def test_drift_that_no_field_says_cannot_be_adopted(client, engineer, cluster, port):
    """kubernetesApiAccess opens port 443, but on the load balancer and not on the nodes."""
    rules = [SSH, f"tcp {port} from 0.0.0.0/0"]
    found(cluster, examples.RULES, name="ingress", shape="set", before=rules, after=[SSH])

    assert "adopted automatically" in text_of(look(client, engineer, cluster, tab="drift"))
    client.post(f"{cluster.get_absolute_url()}keep-drift/")
    assert not engineer.drafts.exists()


def test_a_failed_check_is_unknown_and_not_in_sync(client, engineer, cluster):
    Cluster.objects.update(check_error="The role can't be assumed.")

    text = text_of(look(client, engineer, cluster, tab="drift"))

    assert "AWS resources Unknown" in text
    assert "The role can't be assumed." in text
    assert "No drift" not in text


def test_revisions_compare_export_and_restore(client, flow, edit_plan):
    flow.finish(flow.start(flow.approve(edit_plan)))
    cluster = edit_plan.cluster

    assert (
        "maxSize: 5  # for the sale</ins>"
        in look(client, flow.engineer, cluster, tab="revisions").text
    )
    assert client.get(f"{cluster.get_absolute_url()}revisions/1.yaml").text == examples.MANIFEST
    press(client, flow.engineer, cluster, "restore", revision=1)
    restored = Plan.objects.first().revision
    assert (restored.number, restored.manifest) == (3, examples.MANIFEST)


def test_protection_stands_in_the_way_of_a_destroy_and_says_so(client, engineer, cluster):
    assert buttons_of(look(client, engineer, cluster, tab="settings"))["plan_destroy"]

    cluster_settings.protect(engineer, cluster)

    page = look(client, engineer, cluster, tab="settings")
    assert "plan_destroy" not in buttons_of(page)
    assert "Deletion protection is on. Lifting it is an approved change" in text_of(page)
    lifted = client.get(press(client, engineer, cluster, "unprotect", reason="Moving").url)
    assert "This plan turns deletion protection off." in text_of(lifted)


def test_removing_plans_no_destroy(client, engineer, cluster):
    assert press(client, engineer, cluster, "remove").url == "/"

    assert not Cluster.objects.listed().exists()
    assert not Plan.objects.filter(purpose="destroy").exists()


def test_another_accounts_cluster_is_not_found(client, outsider, cluster):
    assert look(client, outsider, cluster).status_code == 404
    assert client.get(f"{cluster.get_absolute_url()}revisions/1.yaml").status_code == 404
