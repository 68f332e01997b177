"""Which revision an edit, a clone or adopted drift starts from, and which plan it replaces."""

import pytest
from django.urls import reverse

from clusters.changes import review
from clusters.inventory import drift
from clusters.models import Draft, Plan
from clusters.web.wizard.merge import merged
from planner import api
from tests.clusters import examples
from tests.clusters.conftest import make_user
from tests.clusters.examples import EDITED, MANIFEST
from tests.clusters.form_page import FormPage

OPEN = MANIFEST.replace("sshAccess:\n  - 203.0.113.0/24", "sshAccess:\n  - 0.0.0.0/0")
NEWER = MANIFEST.replace("1.34.1", "1.34.2")


@pytest.fixture(autouse=True)
def colleague(client, account):
    client.force_login(make_user("colleague", account, "engineer"))


def propose(flow, cluster, manifest=OPEN):
    return flow.propose(examples.body(examples.OPEN_SSH), manifest, cluster)


@pytest.fixture(params=["pending", "sent back"])
def unapplied(request, flow, cluster):
    plan = propose(flow, cluster)
    if request.param == "sent back":
        review.ask_for_changes(flow.approver, plan, "Not to the world")
    return plan


def edit(client, cluster, query=""):
    return FormPage(client, reverse("cluster-edit", args=[cluster.pk]) + query)


def resize(page):
    return page.go("machines").type(**{"group-0-max_size": "5"}).go("review").type(reason="More")


def submitted(page):
    assert page.press("submit").url == Plan.objects.first().get_absolute_url()
    return Plan.objects.first().revision.manifest


def find_drift(flow, cluster):
    cluster.refresh_from_db()
    field = api.FieldChange(name="max_size", before=5, after=2)
    origin = api.Origin(document="InstanceGroup/nodes", path="spec")
    drift.request_check(flow.engineer, cluster)
    item = examples.doing("update", examples.GROUP, fields=(field,), origin=origin)
    drift.finish_check(cluster, examples.body(item))


def test_an_edit_starts_from_the_applied_revision(client, cluster, unapplied):
    page = resize(edit(client, cluster))
    assert "It leaves out revision 2 by engineer" in page.text
    assert (f"Submitting replaces {unapplied}" in page.text) == unapplied.is_open
    assert submitted(page) == EDITED
    assert [user.username for user in Plan.objects.first().authors.all()] == ["colleague"]


def test_an_edit_moves_to_the_other_revision_and_back(client, cluster, unapplied):
    page = resize(edit(client, cluster)).press("start-from", "2")
    assert Draft.objects.get().manifest == OPEN.replace("maxSize: 2", "maxSize: 5")
    assert "builds on" in page.text
    assert submitted(page.press("start-from", "1")) == EDITED


@pytest.mark.parametrize(
    ("theirs", "both"),
    [
        ("a: 2\nb: 1\nc: 2\n", "a: 2\nb: 5\nc: 2\n"),
        ("a: 2\nb: 5\nc: 1\n", "a: 2\nb: 5\nc: 1\n"),
        ("a: 2\nb: 2\nc: 1\n", None),
        ("a: 1\nx:\nb: 1\nc: 1\n", None),
        ("x:\nb: 1\nc: 1\n", None),
    ],
)
def test_only_values_are_combined_on_neighbouring_lines(theirs, both):
    assert merged("a: 1\nb: 1\nc: 1\n", theirs, "a: 1\nb: 5\nc: 1\n") == both


def test_an_edit_of_the_same_line_is_not_moved(client, flow, cluster):
    propose(flow, cluster, MANIFEST.replace("maxSize: 2", "maxSize: 9"))
    assert "can't be moved" in resize(edit(client, cluster)).press("start-from", "2").text
    assert (Draft.objects.get().base.number, Draft.objects.get().manifest) == (1, EDITED)


def test_a_link_can_choose_the_revision(client, cluster, unapplied):
    resize(edit(client, cluster))
    page = resize(edit(client, cluster, "?from=2"))
    assert submitted(page) == OPEN.replace("maxSize: 2", "maxSize: 5")


@pytest.mark.parametrize("number", ["9", "x", "9" * 30, "²"])
def test_a_revision_that_the_cluster_lacks_is_not_found(client, cluster, number):
    address = reverse("cluster-edit", args=[cluster.pk])
    assert client.get(address, {"from": number}).status_code == 404


@pytest.mark.parametrize(("chosen", "opened"), [({}, False), ({"from": "2"}, True)])
def test_a_clone_is_of_the_applied_revision_unless_asked(
    client, cluster, unapplied, chosen, opened
):
    page = FormPage(client, reverse("cluster-clone", args=[cluster.pk]))
    assert "Revision 2, not applied" in page.text
    client.post(page.url, page.values | chosen)
    assert ("0.0.0.0/0" in Draft.objects.get().manifest) == opened


def test_a_destroyed_cluster_is_cloned_as_it_last_ran(client, flow, destroy_plan):
    cluster = flow.finish(flow.start(flow.approve(destroy_plan))).cluster
    review.ask_for_changes(flow.approver, propose(flow, cluster), "No")
    client.post(reverse("cluster-clone", args=[cluster.pk]), {"name": "next.k8s.local"})
    assert "0.0.0.0/0" not in Draft.objects.get().manifest


def test_adopting_drift_takes_in_nothing_else_and_drafts_once(client, flow, cluster, unapplied):
    find_drift(flow, cluster)
    address = reverse("cluster-keep", args=[cluster.pk])
    assert client.post(address).url == client.post(address).url
    page = FormPage(client, client.post(address).url)
    assert (f"Submitting replaces {unapplied}" in page.text) == unapplied.is_open
    assert submitted(page) == EDITED


def test_a_pending_edit_does_not_disable_adopting(client, flow, cluster):
    plan = propose(flow, cluster, MANIFEST.replace("minSize: 2", "minSize: 7"))
    find_drift(flow, cluster)
    page = FormPage(client, f"{cluster.get_absolute_url()}?tab=drift")
    (button,) = (each for each in page.buttons if "keep-drift" in each.get("formaction", ""))
    assert "disabled" not in button
    assert f"replaces {plan}" in page.text


def test_drift_that_has_gone_is_not_called_impossible_to_adopt(client, cluster):
    response = client.post(reverse("cluster-keep", args=[cluster.pk]), follow=True)
    assert "no drift to adopt any more" in response.text


def test_a_plan_that_opens_during_the_review_is_announced_first(client, flow, cluster):
    page = resize(edit(client, cluster))
    plan = propose(flow, cluster, MANIFEST)
    page.autosave()
    page.press("submit")
    assert Plan.objects.first() == plan
    assert f"Submitting replaces {plan}" in page.text
    assert submitted(page) == EDITED


def test_a_revision_that_comes_before_the_first_save_is_a_conflict_too(client, flow, cluster):
    page = edit(client, cluster)
    propose(flow, cluster)
    assert "saved revision 2 while you were editing" in resize(page).text


def test_a_revision_that_is_sent_back_meanwhile_is_no_conflict(client, flow, cluster):
    page = resize(edit(client, cluster))
    review.ask_for_changes(flow.approver, propose(flow, cluster), "No")
    assert submitted(page) == EDITED


def test_combining_with_an_applied_revision_keeps_what_the_base_added(client, flow, cluster):
    review.ask_for_changes(flow.approver, propose(flow, cluster), "No")
    page = resize(edit(client, cluster, "?from=2"))
    theirs = propose(flow, cluster, NEWER)
    theirs.revision.parent = theirs.base
    theirs.revision.save()
    flow.finish(flow.start(flow.approve(theirs)))
    page.press("submit").press("rebase", "both")
    assert submitted(page) == OPEN.replace("1.34.1", "1.34.2").replace("maxSize: 2", "maxSize: 5")
