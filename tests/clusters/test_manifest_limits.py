"""A manifest's limits hold wherever the dashboard takes one."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from clusters.models import Cluster, Draft
from tests.clusters.form_page import FormPage
from tests.clusters.test_api import client_of
from tests.planner.manifest.extremes import PAST, cluster

LIMITS = ["2,000,000 bytes", "aliases expanded", "200 entries in subnets"]


@pytest.fixture
def send(client, engineer, account):
    client.force_login(engineer)

    def post(way, **data):
        return client.post(f"{reverse('import')}?from={way}", {"account": account.pk, **data})

    return post


@pytest.mark.parametrize("limit", LIMITS)
def test_the_import_and_the_api_refuse_and_keep_nothing(send, engineer, limit):
    text = PAST[limit]()
    assert limit in send("paste", text=text).context["form"].errors["text"][0]
    upload = SimpleUploadedFile("cluster.yaml", text.encode())
    assert limit in send("upload", uploads=upload).context["form"].errors["uploads"][0]
    body = {"account": "staging", "manifest": text, "reason": "For the sale"}
    reply = client_of(engineer).post("/api/v1/revisions", body, "application/json")
    (finding,) = reply.json()["findings"]
    assert (reply.status_code, finding["code"]) == (422, "manifest-too-large")
    assert limit in finding["message"]
    assert (Draft.objects.count(), Cluster.objects.count()) == (0, 0)


def test_the_editor_keeps_the_text_and_refuses_to_submit_it(send, client):
    page = FormPage(client, send("paste", text=cluster()).url).go("yaml")
    text = PAST["aliases expanded"]()
    assert "exceeds the limit of 100,000 values" in page.type(yaml=text).autosave()
    page.go("review").press("submit")
    assert (Draft.objects.get().manifest, Cluster.objects.exists()) == (text, False)


def test_an_overlong_field_is_refused_and_not_stored_whole(send, client):
    page = FormPage(client, reverse("design-new")).type(cloud_labels="a=b " * 100_000)
    assert "at most 20,000 characters" in page.autosave()
    assert len(Draft.objects.get().form["typed"]["cloud_labels"]) <= 40_000


@pytest.mark.exhaustive
def test_three_hundred_groups_are_uploaded_a_file_each_edited_and_submitted(send, client):
    parts = cluster(300).split("---\n")
    files = [SimpleUploadedFile(f"{n}.yaml", part.encode()) for n, part in enumerate(parts)]
    address = send("upload", uploads=files).url
    before = Draft.objects.get().manifest
    page = FormPage(client, address.replace("review", "machines"))
    page.type(**{"group-0-max_size": "9"}).go("review").press("submit")
    assert Cluster.objects.get().head.manifest == before.replace("maxSize: 2", "maxSize: 9")
