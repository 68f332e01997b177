"""What holds for anything typed into the wizard's and the import's real forms."""

import json
from contextlib import contextmanager

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.urls import reverse

from clusters.models import Draft
from clusters.web.forms.design import CHOICES
from clusters.web.wizard.steps import STEPS, YAML
from planner import api
from tests.clusters.form_page import FormPage
from tests.clusters.test_design import MANIFEST
from tests.planner.manifest import awkward
from tests.planner.manifest.awkward import seeded

BUTTONS = ("go", "fix", "add-group", "remove-group", "submit")


@pytest.fixture
def browser(client, engineer):
    client.force_login(engineer)
    return client


@contextmanager
def taken_back():
    """The examples of one test share its database."""
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def imported(browser, account, data):
    upload = {"account": account.pk, "uploads": SimpleUploadedFile("cluster.yaml", data)}
    return browser.post(f"{reverse('import')}?from=upload", upload)


def step_of(browser, step):
    return FormPage(browser, f"{Draft.objects.get().get_absolute_url()}?step={step}")


@seeded(4)
def test_anything_typed_into_the_wizard_gets_a_page(browser, account, random):
    with taken_back():
        step = random.choice(list(STEPS))
        if random.random() < 0.5:
            imported(browser, account, MANIFEST.encode())
        else:
            FormPage(browser, reverse("design-new")).type(name="a.example.com").autosave()
        page = step_of(browser, step)
        names = sorted(page.values.keys() - {"untouched", "csrfmiddlewaretoken"})
        for name in random.sample(names, min(len(names), random.randint(1, 3))):
            other = random.choice([*awkward.TEXTS, "a\0"])
            typed = awkward.typed(random, api.OPTIONS[name]) if name in CHOICES else other
            page.type(**{name: random.choice([typed, typed, other])})
        button = random.choice([b for b in page.buttons if b.get("name") in BUTTONS])
        assert page.press(button["name"], button.get("value")).response.status_code == 200
        for draft in Draft.objects.all():  # PostgreSQL would refuse it
            assert "\\u0000" not in json.dumps([draft.form, draft.name, draft.reason])


@seeded(6)
def test_any_upload_is_refused_or_opens_and_an_unedited_save_changes_no_byte(
    browser, account, random
):
    with taken_back():
        data = awkward.manifest(random, MANIFEST)
        data = data.replace(b"\n", b"\r\n", random.choice([0, 5, -1])) + random.choice(
            [b"", b"# end"]
        )
        response = imported(browser, account, data)
        if not Draft.objects.exists():
            assert response.context["form"].errors["uploads"]
            return
        text = Draft.objects.get().manifest
        assert data.startswith(b"[") or text.encode() == data  # JSON is stored as YAML
        step_of(browser, random.choice([*STEPS, YAML])).autosave()
        assert Draft.objects.get().manifest == text
        assert Draft.objects.get().form["typed"] == {}


@pytest.mark.parametrize(
    "untouched", ["[" * 100_000, '{"name": "\\ud800"}', '{"name": 1}', "3"], ids=len
)
def test_a_post_that_no_page_made_is_refused(browser, untouched):
    assert browser.post(reverse("design-new"), {"untouched": untouched}).status_code == 400
