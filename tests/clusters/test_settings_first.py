"""A plan of an edit opens with its settings, and everything that lists risks has theirs too."""

import re

import pytest
from django.http import HttpResponse
from django.urls import reverse

from clusters import jobs
from clusters.audit import notifications
from clusters.changes import proposals
from clusters.models import Event, Snapshot
from planner import api
from tests.clusters import examples
from tests.clusters.examples import EDITED, MANIFEST
from tests.clusters.pages import MARKUP, text_of
from tests.clusters.test_api import client_of

NODES = MANIFEST[MANIFEST.rindex("---") :]
CLOSED = re.compile(
    r"(?s)(<details(?![^>]* open)[^>]*>\s*<summary(?:(?!</summary>).)*</summary>)"
    r"(?:(?!<details).)*?</details>"
)


def with_spec(line, manifest=MANIFEST):
    return manifest.replace("spec:\n", f"spec:\n  {line}\n", 1)


def with_groups(count):
    return MANIFEST + "".join(NODES.replace("name: nodes", f"name: g{n}") for n in range(count))


def sources(text):
    return [api.Source("cluster.yaml", text.encode())]


def for_kops(manifest):
    step = api.kops_diff(sources(MANIFEST), sources(manifest))
    return step.model_copy(update={"account": "111111111111", "kops": examples.of_kops().kops})


@pytest.fixture
def edit(flow, planner, client, approver):
    """Builds one manifest, and has the job plan another in an account where nothing drifted."""
    client.force_login(approver)

    def plan_of(new, old=MANIFEST, cluster=None, found=None):
        cluster = (
            cluster or flow.finish(flow.start(flow.approve(flow.propose(manifest=old)))).cluster
        )
        Snapshot.objects.update(baseline=None)  # the example's few resources would count as drift
        read = {"account": "111111111111", "setting_changes": None, "setting_risks": ()}
        body = found or api.diff(sources(old), sources(new)).model_copy(update=read)
        planner.plan.return_value = body
        plan = flow.submit(new, cluster)
        jobs.make_plan(plan.pk)
        plan.refresh_from_db()
        return plan

    return plan_of


def page(client, plan, **query):
    return text_of(client.get(plan.get_absolute_url(), query))


def unfolded(client, plan):
    """What shows before a click."""
    html, count = client.get(plan.get_absolute_url()).text, 1
    while count:
        html, count = CLOSED.subn(lambda match: match[1].replace("<details", "<div"), html)
    return text_of(HttpResponse(html))


def test_one_line_gives_a_short_page(edit, client):
    old = with_groups(5)
    plan = edit(with_spec("kubelet: {maxPods: 50}", old), old)
    text = unfolded(client, plan)
    assert text.index("kubelet.maxPods: not set → 50") < text.index("For the sale")
    assert "A rolling update must replace the instances in 7 instance groups." in text
    assert "user_data" not in text
    assert "user_data" in page(client, plan)


def test_deletes_and_risks_are_never_folded(edit, client):
    old = with_groups(14)
    plan = edit(with_spec("kubelet: {anonymousAuth: true}"), old)
    text = unfolded(client, plan)
    assert plan.deletes > 25
    assert text.count("Delete Autoscaling group") == 14
    assert [risk.text for risk in plan.body.risks if risk.text not in text] == []


def test_the_hashes_of_a_risky_change_fold(edit, client):
    plan = edit(
        with_spec("kubelet: {anonymousAuth: true}"), with_spec("kubelet: {anonymousAuth: false}")
    )
    text = unfolded(client, plan).partition("Manifest diff")[2]
    assert "anonymous.enabled true" in text
    assert not re.search("[0-9a-f]{64}", text)


def test_drift_in_a_derived_change_stays_in_view(edit, client):
    moved = api.FieldChange(name="min_size", before=1, after=2, drift=True)
    drifted = examples.SCALE.model_copy(update={"fields": (*examples.SCALE.fields, moved)})
    plan = edit(EDITED, found=examples.body(drifted))
    assert plan.body.setting_changes[0].changes == (drifted.address,)
    assert "min_size" in unfolded(client, plan)


def test_a_search_finds_a_derived_change(edit, client):
    plan = edit(EDITED)
    assert "max_size" not in unfolded(client, plan)
    assert "Follows from the settings" not in (found := page(client, plan, q="max_size"))
    assert "max_size 2 → 5" in found


def test_a_settings_risk_needs_approval_and_is_listed_everywhere(edit, client, approver, account):
    plan = edit(MANIFEST, with_spec("snapshotController: {enabled: true}"))
    risk, setting = (
        "snapshotController is turned off.",
        "snapshotController.enabled: true → not set",
    )
    assert (plan.state, plan.change_count, plan.risk_topics) == ("proposed", 0, ["nodes"])
    event = Event.objects.get(action="plan", plan_id=plan.pk)
    for text in (
        unfolded(client, plan),
        " ".join(notifications._message(account, event).lines),
        text_of(client.get(reverse("evidence", args=[plan.pk]))),
    ):
        assert (risk in text, setting in text, "no change" in text.lower()) == (True, True, False)
    assert "1 setting to change" in text_of(client.get(reverse("reviews")))
    reply = client_of(approver).get(f"/api/v1/plans/{plan.pk}").json()
    assert reply["risks"][0]["text"].startswith(risk)


def test_no_changes_is_only_said_of_the_same_spec(edit, client):
    plan = edit(edited := with_spec("snapshotController: {enabled: true}"))
    assert plan.state == "empty"
    history = f"{plan.cluster.get_absolute_url()}?tab=history"
    for url in (plan.get_absolute_url(), reverse("evidence", args=[plan.pk]), history):
        assert "no change" not in text_of(client.get(url)).lower()
    commented = edit(f"# why\n{edited}", edited, plan.cluster)
    assert "No changes" in page(client, commented)


@pytest.mark.parametrize(("version", "why"), [("1.33.4", "downgraded"), ("1.36.0", "would skip")])
def test_a_version_that_kops_cant_reach_blocks(edit, client, kops_cluster, version, why):
    manifest = MANIFEST.replace("1.34.1", version)
    plan = edit(manifest, cluster=kops_cluster, found=for_kops(manifest))
    assert (plan.state, why in page(client, plan)) == ("blocked", True)


def test_an_import_may_find_that_kops_upgraded_twice(flow, planner, kops_cluster):
    upgraded = MANIFEST.replace("1.34.1", "1.36.0")
    planner.plan.return_value = examples.of_kops(stored=upgraded)
    plan = proposals.import_cluster(flow.engineer, flow.account, upgraded)
    jobs.make_plan(plan.pk)
    plan.refresh_from_db()
    assert (plan.state, plan.changed_settings, plan.cluster.check_error) == ("imported", 1, "")


def test_a_kops_clusters_plan_has_the_risks_of_its_settings(edit, client, kops_cluster):
    manifest = with_spec("kubelet: {anonymousAuth: true}")
    plan = edit(manifest, cluster=kops_cluster, found=for_kops(manifest))
    assert (plan.changed_settings, plan.risk_topics) == (1, ["access", "nodes"])
    assert "no change" not in page(client, plan).lower()


def test_new_findings_come_first_and_old_ones_fold(edit, client):
    old = MANIFEST.replace("- 203.0.113.0/24", "- 0.0.0.0/0", 1)
    plan = edit(old.replace("203.0.113.0/24", "0.0.0.0/0"), old)
    new, known = ([f for f in plan.body.findings if f.old is old] for old in (False, True))
    text = unfolded(client, plan)
    assert text.index(new[0].fix) < text.index("Findings from before this edit")
    assert known[0].path not in text


def test_the_access_that_opens_and_closes(edit, client, approver):
    plan = edit(MANIFEST.replace("sshAccess:\n  - 203.0.113.0/24", "sshAccess: [10.8.0.0/16]"))
    text = unfolded(client, plan).replace(" ,", ",")
    assert "Opens Port 22 from 10.8.0.0/16 to control-plane, nodes, from connected" in text
    assert "Closes Port 22 from 203.0.113.0/24 to control-plane, nodes, over the internet" in text
    reply = client_of(approver).get(f"/api/v1/plans/{plan.pk}").json()
    setting = {"document": "Cluster/shop.k8s.local", "path": "spec.sshAccess"}
    assert reply["settings"] == [setting | {"before": ["203.0.113.0/24"], "after": ["10.8.0.0/16"]}]
    assert {(path["source"], path["internet"]) for path in reply["opened"]} == {
        ("10.8.0.0/16", False)
    }
    assert all(path in reply["access"] for path in reply["opened"])
    assert (len(reply["closed"]), reply["replaces_nodes"]) == (2, [])


def test_a_plan_of_an_earlier_release_says_unknown(edit_plan, client, approver):
    client.force_login(approver)
    text = page(client, edit_plan)
    assert ("Which settings change is unknown" in text, "Access Unknown" in text) == (True, True)
    reply = client_of(approver).get(f"/api/v1/plans/{edit_plan.pk}").json()
    unknown = ("settings", "replaces_nodes", "access", "opened", "closed")
    assert [reply[key] for key in unknown] == [None] * 5


def test_a_settings_value_stays_text(edit, client):
    plan = edit(with_spec(f"cloudLabels: {{a: '{MARKUP}'}}"))
    assert MARKUP in plan.body.setting_changes[0].summary
    assert MARKUP not in client.get(plan.get_absolute_url()).text


def test_the_wizard_shows_the_same_settings(client, engineer, cluster):
    client.force_login(engineer)
    manifest = EDITED.replace("1.34.1", "1.33.4")
    draft = engineer.drafts.create(
        account=cluster.account, cluster=cluster, base=cluster.applied, manifest=manifest
    )
    text = text_of(client.get(draft.get_absolute_url(), {"step": "review"}))
    assert "maxSize of nodes: 2 → 5 It updates 1 resource (Autoscaling group)." in text
    assert "can't be downgraded to 1.33.4" in text
