"""A new cluster never becomes the next revision of one that has its name."""

import pytest
from django.urls import reverse

from clusters.changes import proposals
from clusters.models import Draft, Plan, Revision
from clusters.permissions.errors import Refused
from clusters.web.wizard import drafts
from tests.clusters import examples
from tests.clusters.examples import EDITED, NAME
from tests.clusters.form_page import FormPage

IN_USE = f"staging already has a cluster named {NAME}"


@pytest.fixture(autouse=True)
def signed_in(client, engineer):
    client.force_login(engineer)


def block(flow, plan):
    return flow.planned(plan, examples.body(findings=(examples.error(),)))


@pytest.fixture
def blocked(flow, planning_plan):
    return block(flow, planning_plan).cluster


def importing(client, flow):
    draft = drafts.from_text(flow.engineer, flow.account, EDITED, imported=True)
    return FormPage(client, f"{draft.get_absolute_url()}?step=review")


def test_the_name_is_refused_under_its_field_as_it_is_typed(client, blocked):
    page = FormPage(client, reverse("design-new"))
    assert IN_USE in page.type(name=NAME.upper()).autosave().partition('id="notes-name"')[2]
    assert IN_USE not in page.type(name="blog.k8s.local").autosave()


def test_not_even_the_same_design_is_planned_under_a_name_that_was_taken_meanwhile(client, flow):
    page = FormPage(client, reverse("design-new")).type(name=NAME).go("review")
    block(flow, flow.submit(Draft.objects.get().manifest))
    assert IN_USE in page.type(reason="Now").press("submit").text
    assert (Plan.objects.count(), page.values["reason"]) == (1, "Now")


@pytest.mark.parametrize("propose", [proposals.submit, proposals.import_cluster])
def test_a_blocked_cluster_keeps_its_name(flow, blocked, propose):
    with pytest.raises(Refused, match=IN_USE):
        propose(flow.engineer, flow.account, EDITED, "Another cluster")
    assert Revision.objects.count() == 1


def test_an_import_is_told_of_the_name_before_it_is_submitted(client, flow, blocked):
    assert IN_USE in importing(client, flow).text


def test_importing_a_kops_cluster_again_says_what_it_does(client, flow, kops_cluster):
    plan = flow.propose(examples.body(examples.SCALE, observed=True), EDITED + "#\n", kops_cluster)
    page = importing(client, flow)
    assert "becomes its next revision" in page.text
    assert f"Importing replaces {plan}" in page.text
    assert page.press("submit").url == kops_cluster.plans.first().get_absolute_url()


def test_a_clones_name_is_refused_as_it_is_typed_and_makes_no_draft(client, flow, blocked):
    other = flow.submit(EDITED.replace("shop.", "blog.")).cluster
    address = reverse("cluster-clone", args=[other.pk])
    assert IN_USE in client.post(address, {"name": NAME}, headers={"HX-Request": "true"}).text
    assert IN_USE in client.post(address, {"name": NAME}).text
    client.post(address, {"name": "free.k8s.local"}, headers={"HX-Request": "true"})
    assert not Draft.objects.exists()
