"""A draft's pages as people use them: twice, from two tabs, and after the draft has ended."""

from copy import copy

import pytest
from django.urls import reverse

from clusters.models import Draft, Plan
from tests.clusters.examples import MANIFEST
from tests.clusters.form_page import FormPage

HTMX = {"HX-Request": "true"}


@pytest.fixture(autouse=True)
def signed_in(client, engineer):
    client.force_login(engineer)


@pytest.fixture
def review(client):
    return FormPage(client, reverse("design-new")).type(name="blog.k8s.local").go("review")


@pytest.fixture
def tabs(client, cluster):
    """Two of them, on the YAML of one draft."""
    first = FormPage(client, reverse("cluster-edit", args=[cluster.pk])).go("yaml")
    return first, FormPage(client, first.url)


def replace(page, old, new):
    return page.type(yaml=page.values["yaml"].replace(old, new))


def saved():
    return Draft.objects.get().manifest


def test_submitting_twice_and_going_back_lead_to_the_one_plan(client, review):
    again, address = copy(review.type(reason="Now")), review.url
    review.press("submit")
    again.press("submit")
    assert review.url == again.url == Plan.objects.get().get_absolute_url()
    assert FormPage(client, address).url == review.url


def test_an_edit_that_is_submitted_twice_before_its_first_save_makes_one_plan(client, cluster):
    page = FormPage(client, f"{reverse('cluster-edit', args=[cluster.pk])}?step=review")
    again = copy(page.type(reason="Check it"))
    assert page.press("submit").url == again.press("submit").url
    assert "This draft was submitted as plan" in again.text
    assert (cluster.plans.count(), Draft.objects.count()) == (2, 0)


def test_discarding_twice_works_and_a_late_save_brings_nothing_back(client):
    page = FormPage(client, reverse("design-new")).type(name="blog.k8s.local")
    late = copy(page)
    again = copy(page.go("network"))
    page.press("discard")
    assert "This draft was discarded." in again.press("discard").text
    response = client.post(late.url, late.values, headers=HTMX)
    assert (response.status_code, Draft.objects.count()) == (410, 0)
    assert "isn't saved" in response.text


def test_what_became_of_a_draft_is_for_its_owner_only(client, review, approver, account):
    address = review.url
    review.type(reason="Now").press("submit")
    approver.grants.create(account=account, role="engineer")
    client.force_login(approver)
    assert client.get(address).status_code == 404


def test_a_reload_before_the_first_reply_finds_the_draft(client):
    page = FormPage(client, reverse("design-new")).type(name="blog.k8s.local")
    address = f"{page.url}?key={page.values['key']}"
    assert FormPage(client, address).values["key"] == page.values["key"]
    page.autosave()
    assert FormPage(client, address).values["name"] == "blog.k8s.local"


def test_a_save_that_arrives_after_a_later_one_is_left_out(client, review):
    late = review.values | {"reason": "For th", "edits": 6}
    review.type(reason="For the sale", edits=12).autosave()
    client.post(review.url, late, headers=HTMX)
    assert Draft.objects.get().reason == "For the sale"


def test_a_second_tab_erases_neither_the_reason_nor_the_preset(client, review):
    other_review = FormPage(client, review.url)
    review.type(reason="For the sale").go("basics")
    other_basics = FormPage(client, review.url)
    review.type(preset="minimal").autosave()
    other_review.go("machines")
    other_basics.go("network")
    draft = Draft.objects.get()
    assert (draft.reason, draft.form["preset"]) == ("For the sale", "minimal")


def test_a_review_submits_only_the_manifest_that_it_showed(client, review):
    FormPage(client, review.url).go("access").type(ssh_access="0.0.0.0/0").autosave()
    review.type(reason="Now").press("submit")
    assert not Plan.objects.exists()
    assert "has changed since you opened its review" in review.text
    assert "Open to every address" in review.text
    assert review.press("submit").url == Plan.objects.get().get_absolute_url()


def test_two_tabs_edits_of_the_yaml_are_both_kept(tabs):
    first, second = tabs
    replace(first, "maxSize: 2", "maxSize: 5").autosave()
    replace(second, "1.34.1", "1.34.2").autosave()
    replace(second, "1.34.2", "1.34.3").autosave()
    first.go("review")
    assert saved() == MANIFEST.replace("maxSize: 2", "maxSize: 5").replace("1.34.1", "1.34.3")


@pytest.mark.parametrize(("decision", "size"), [("mine", 9), ("theirs", 5)])
def test_two_tabs_edits_of_one_line_are_for_the_user_to_decide(client, tabs, decision, size):
    first, second = tabs
    replace(first, "maxSize: 2", "maxSize: 5").autosave()
    replace(second, "maxSize: 2", "maxSize: 9")
    assert client.post(second.url, second.values, headers=HTMX).status_code == 409
    second.go("review")
    assert "maxSize: 9" in second.values["yaml"]
    assert "maxSize: 5" in saved()
    second.press("yaml-conflict", decision)
    assert saved() == MANIFEST.replace("maxSize: 2", f"maxSize: {size}")


def test_a_lost_reply_is_no_conflict_and_an_edit_can_still_be_taken_back(client, tabs):
    page = tabs[0]
    for old, new in (("maxSize: 2", "maxSize: 5"), ("maxSize: 5", "maxSize: 2")):
        client.post(page.url, replace(page, old, new).values, headers=HTMX)
        assert new in saved()


@pytest.mark.parametrize(("button", "left"), [("add-group", 4), ("remove-group", 2)])
def test_a_double_click_adds_or_removes_one_group(review, button, left):
    again = copy(review.go("machines"))
    review.press(button)
    again.press(button)
    assert saved().count("role: Node") == left


def test_a_double_click_drafts_one_clone(client, cluster):
    address, name = reverse("cluster-clone", args=[cluster.pk]), {"name": "next.k8s.local"}
    assert client.post(address, name).url == client.post(address, name).url
    assert Draft.objects.count() == 1
