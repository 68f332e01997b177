import json

import pytest
import yaml
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from clusters.models import Cluster, Draft, Plan, StateStoreLookup
from clusters.web.wizard.field_report import field_report
from planner import api
from tests.clusters.form_page import FormPage
from tests.clusters.test_design import MANIFEST


@pytest.fixture
def send(client, engineer, account):
    client.force_login(engineer)

    def post(way, **data):
        return client.post(f"{reverse('import')}?from={way}", {"account": account.pk, **data})

    return post


def files(*contents):
    return [SimpleUploadedFile(f"part-{n}.yaml", data) for n, data in enumerate(contents)]


def test_pasted_text_gets_a_report_and_then_a_plan(send, client):
    page = FormPage(client, send("paste", text=MANIFEST.replace("\n", "\r\n")).url)
    assert "0 unknown" in page.text
    assert not Cluster.objects.exists()
    page.press("submit")
    plan = Plan.objects.get()
    assert (plan.purpose, plan.revision.manifest) == ("import", MANIFEST)


def test_the_report_sorts_each_field_once():
    text = MANIFEST.replace("  kubelet:\n    maxPods: 50", "  channel: stable")
    report = field_report(text.replace("  sshAccess:", "  sshAcces:"))
    assert [(each.path, each.line) for each in report.kept] == [("spec.channel", 14)]
    assert [(each.line, "sshAccess" in each.fix) for each in report.unknown] == [(12, True)]
    applied = [each.path for each in report.applied]
    assert {"spec.subnets[0].cidr", "spec.maxSize"} <= set(applied)
    assert not [path for path in applied if "sshAcc" in path or "channel" in path]


@pytest.mark.parametrize(
    "contents",
    [
        [MANIFEST.encode("utf-16")],
        [MANIFEST.replace("\n", "\r\n").encode("utf-8-sig")],
        [part.encode() for part in reversed(MANIFEST.split("---\n"))],
        [json.dumps(list(yaml.safe_load_all(MANIFEST))).encode()],
    ],
    ids=["utf-16", "notepad", "several", "json"],
)
def test_files_as_people_save_them_give_the_same_documents(send, contents):
    send("upload", uploads=files(*contents))
    found = list(yaml.safe_load_all(Draft.objects.get().manifest))
    assert sorted(found, key=str) == sorted(yaml.safe_load_all(MANIFEST), key=str)


def test_text_without_a_cluster_is_refused_with_its_line_and_kept(send):
    response = send("paste", text="kind: Cluster\nspec: [<b>")
    assert "line" in response.context["form"].errors["text"][0]
    assert "spec: [&lt;b&gt;" in response.content.decode()
    assert not Draft.objects.exists()


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ([b"# caf\xe9\n" + MANIFEST.encode()], "part-0.yaml"),
        ([MANIFEST.encode(), MANIFEST.replace("shop", "other").encode()], "one Cluster"),
        ([b"#" * (api.MAX_BYTES + 9)], "bytes"),
        ([], "at least one file"),
    ],
    ids=["latin-1", "two clusters", "too large", "none"],
)
def test_a_bad_upload_names_the_cause(send, contents, words):
    assert words in send("upload", uploads=files(*contents)).context["form"].errors["uploads"][0]
    assert not Draft.objects.exists()


def test_only_the_ticked_clusters_of_a_state_store_are_imported(send, client):
    address = send("store", url=" s3://example-state ").url
    assert "Reading the state store" in FormPage(client, address).text
    names = ("a.k8s.local", "b.k8s.local", "c.k8s.local")
    StateStoreLookup.objects.update(
        finished_at=timezone.now(),
        manifests={name: MANIFEST.replace("shop.k8s.local", name) for name in names},
        unreadable={"d.k8s.local": "Access denied."},
    )
    assert "d.k8s.local can't be imported. Access denied." in FormPage(client, address).text
    client.post(address, {"cluster": [names[0], names[2], "unlisted"]})
    assert [cluster.name for cluster in Cluster.objects.all()] == [names[0], names[2]]
    assert FormPage(client, address).text.count("Already in the fleet") == 2


def test_importing_takes_the_engineer_role_in_that_account(send, client, auditor, outsider):
    address = send("store", url="s3://example-state").url
    client.force_login(auditor)
    assert send("paste", text=MANIFEST).status_code == 403
    client.force_login(outsider)
    assert "account" in send("paste", text=MANIFEST).context["form"].errors
    assert client.get(address).status_code == 404


def test_drift_can_be_caused_only_in_the_sandbox(client, cluster, engineer, settings, redis):
    client.force_login(engineer)
    address = reverse("sandbox-drift", args=[cluster.pk])
    assert client.post(address).status_code == 404
    settings.SANDBOX_URL = "http://127.0.0.1:1"
    client.post(address)
    assert redis.llen("rq:queue:plan") == 1
