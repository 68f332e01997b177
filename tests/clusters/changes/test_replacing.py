"""Nothing voids an open plan without saying so first."""

import pytest
from django.utils import timezone

from clusters.changes import proposals
from clusters.identity import tokens
from clusters.models import Cluster, Plan
from clusters.permissions.errors import Refused
from tests.clusters import examples
from tests.clusters.jobs import fresh
from tests.clusters.pages import text_of
from tests.clusters.rules import CLUSTER_FORM

REPLACING = ("scale", "restore", "revert_drift", "plan_destroy", "roll", "upgrade")
REPLACING += ("restore_backup", "unprotect", "remove")


@pytest.mark.parametrize("act", REPLACING)
def test_a_button_voids_only_the_plan_that_its_page_warned_of(client, flow, edit_plan, act):
    flow.approve(edit_plan)
    Cluster.objects.update(protected=act == "unprotect")
    client.force_login(flow.engineer)
    url, form = edit_plan.cluster.get_absolute_url(), {"act": act, **CLUSTER_FORM}

    for unaware in ({}, {"seen_plan": edit_plan.pk - 1}, {"seen_plan": "x"}):
        assert "by engineer, is open" in text_of(client.post(url, form | unaware))
        assert (fresh(edit_plan).state, edit_plan.cluster.revisions.count()) == ("approved", 2)

    assert client.post(url, form | {"seen_plan": edit_plan.pk}).status_code == 302
    assert not fresh(edit_plan).is_open


@pytest.mark.parametrize("tab", ["overview", "health", "revisions", "settings"])
def test_each_tab_with_such_a_button_warns(client, flow, cluster, tab):
    flow.submit(examples.EDITED + "# earlier\n", cluster)
    plan = flow.submit(examples.EDITED, cluster)
    client.force_login(flow.engineer)

    page = client.get(cluster.get_absolute_url(), {"tab": tab})

    assert f"replaces plan {plan.pk}, by engineer" in text_of(page)
    assert f'name="seen_plan" value="{plan.pk}"' in page.text


def test_importing_the_same_manifest_is_no_way_round(flow, approved_plan):
    with pytest.raises(Refused, match="is open"):
        proposals.import_cluster(flow.engineer, flow.account, examples.MANIFEST)
    assert fresh(approved_plan).state == "approved"


def test_the_rest_of_a_failed_plan_is_guarded_too(flow, failed_run):
    Plan.objects.update(expires_at=timezone.now())
    with pytest.raises(Refused, match="is open"):
        proposals.plan_destroy(flow.engineer, failed_run.cluster, "Give up")


def test_an_expired_plan_needs_no_warning(flow, edit_plan):
    Plan.objects.update(expires_at=timezone.now())
    assert proposals.revert_drift(flow.engineer, edit_plan.cluster).state == "planning"


def test_a_pipeline_still_replaces_the_open_plan(flow, edit_plan):
    token = tokens.use_token(tokens.create_token(flow.engineer, "ci", 7))
    manifest = examples.EDITED + "# next\n"
    proposals.submit(token, flow.account, manifest, "Next", cluster=edit_plan.cluster)
    assert fresh(edit_plan).state == "superseded"


def test_scaling_leaves_the_replaced_edit_out(flow, edit_plan):
    plan = proposals.scale(flow.engineer, edit_plan.cluster, "nodes", 1, 2, seen_plan=edit_plan.pk)
    assert plan.revision.manifest == examples.MANIFEST.replace("minSize: 2", "minSize: 1")


def test_a_second_click_finds_the_plan_that_a_quick_worker_has_ended(flow, cluster):
    seen = fresh(cluster).latest_plan_id
    first = proposals.revert_drift(flow.engineer, cluster, seen_plan=seen)
    flow.planned(first, examples.body())
    assert proposals.revert_drift(flow.engineer, cluster, seen_plan=seen) == first
    assert proposals.revert_drift(flow.engineer, cluster, seen_plan=first.pk) != first
