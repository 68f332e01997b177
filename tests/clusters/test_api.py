from unittest.mock import Mock

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from clusters.identity.tokens import create_token
from clusters.models import Event, Plan, Token
from tests.clusters.examples import EDITED, MANIFEST


def client_of(user):
    headers = {"Authorization": f"Bearer {create_token(user, 'ci', 7)}"}
    return Client(headers=headers, enforce_csrf_checks=True)


@pytest.fixture
def ci(engineer):
    return client_of(engineer)


def submit(client, **fields):
    body = {"account": "staging", "manifest": MANIFEST, "reason": "Commit 1a2b"} | fields
    return client.post("/api/v1/revisions", body, content_type="application/json")


def test_submitting_gives_a_review_link_and_can_be_repeated(ci):
    reply, again = submit(ci), submit(ci, account="111111111111")
    plan = Plan.objects.get()
    assert (reply.status_code, reply.json()["state"]) == (202, "planning")
    assert again.json()["review_url"] == f"http://127.0.0.1:8000{plan.get_absolute_url()}"
    assert Event.objects.get(action="request").token_name == "ci"


def test_an_edit_finds_its_cluster_and_may_name_its_base(ci, cluster):
    assert submit(ci, manifest=EDITED, base_revision=1).json()["revision"] == 2
    stale = submit(ci, manifest=MANIFEST + "# more\n", base_revision=1)
    assert (stale.status_code, "now at revision 2" in stale.json()["detail"]) == (409, True)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"account": "elsewhere"}, 404),
        ({"base_revision": 10**30}, 404),
        ({"manifest": 3}, 422),
        ({"manifest": "\ud800"}, 422),
        ({"reason": "\ud800"}, 422),
        ({"reason": "\0"}, 409),
        ({"manifest": f"{MANIFEST}# \0"}, 422),
        ({"manifest": MANIFEST.replace("name: nodes", r'name: "a\0"')}, 422),
        ({"manifest": MANIFEST.replace("name: nodes", r'name: "a\ud800"')}, 422),
    ],
)
def test_bad_submissions(ci, outsider, fields, status):
    assert submit(ci, **fields).status_code == status
    assert not Plan.objects.exists()


def test_an_unreadable_manifest_comes_back_with_its_findings(ci):
    reply = submit(ci, manifest="a: b\nkind: [")
    assert (reply.status_code, reply.json()["findings"][0]["severity"]) == (422, "error")


def test_a_token_has_only_its_owners_roles(auditor):
    assert submit(client_of(auditor)).status_code == 403


def test_an_expired_token_a_leavers_token_and_a_session_are_refused(client, ci, approver):
    Token.objects.update(expires_at=timezone.now())
    leaver = client_of(approver)
    client.force_login(approver)
    assert client.get("/api/v1/plans").status_code == 401
    approver.is_active = False
    approver.save()
    assert [each.get("/api/v1/plans").status_code for each in (ci, leaver)] == [401, 401]


def test_reading(ci, done_run):
    def get(path):
        return ci.get(f"/api/v1/{path}").json()

    assert get("clusters")["items"][0]["applied_revision"] == 1
    assert get(f"clusters/{done_run.cluster_id}")["manifest"] == MANIFEST
    assert (get("plans?state=applied")["count"], get("plans?state=proposed")["count"]) == (1, 0)
    assert len(get(f"plans/{done_run.plan_id}")["body"]["resources"]) == 3
    assert get(f"runs?plan_id={done_run.plan_id}")["items"][0]["state"] == "done"
    assert get(f"runs?plan_id={10**30}")["items"] == []
    assert get(f"runs/{done_run.pk}")["steps"][0]["request_ids"] == ["request-0"]
    first, *rest = get(f"events?plan_id={done_run.plan_id}")
    assert get(f"events?plan_id={done_run.plan_id}&after={first['id']}") == rest


def test_lists_take_a_fixed_number_of_queries(ci, flow, django_assert_max_num_queries):
    for number in range(5):
        flow.submit(MANIFEST.replace("shop.", f"shop{number}."))
    for path in ("plans", "clusters"):
        with django_assert_max_num_queries(7):
            assert ci.get(f"/api/v1/{path}").json()["count"] == 5


def test_the_reference_loads_nothing_from_elsewhere_and_only_submitting_writes(client, engineer):
    client.force_login(engineer)
    page = client.get(reverse("api:openapi-view")).text
    assert ("https://" in page, "base_revision" in page) == (False, True)
    paths = client.get(reverse("api:openapi-json")).json()["paths"]
    posted = [path for path, verbs in paths.items() if set(verbs) != {"get"}]
    assert posted == ["/api/v1/revisions", "/api/v1/previews", "/api/v1/approvals/check"]


@pytest.mark.parametrize(
    ("method", "path", "status", "allowed"),
    [
        *[("GET", path, 404, None) for path in ("/api", "/api/v1", "/api/v1/", "/api/v2/plans")],
        ("GET", "/api/v1/plans/", 404, None),
        ("GET", "/api/v1/plans/one", 404, None),
        ("POST", "/api/v1/", 404, None),
        ("POST", "/api/v1/plans/1/approve", 404, None),
        ("DELETE", "/api/v1/clusters/1", 405, "GET"),
        ("GET", "/api/v1/revisions", 405, "POST"),
        ("POST", "/api/v1/openapi.json", 405, "GET, HEAD"),
    ],
)
def test_unknown_paths_and_methods_answer_json(db, method, path, status, allowed):
    reply = Client(enforce_csrf_checks=True).generic(method, path)
    assert (reply.status_code, reply.get("Allow")) == (status, allowed)
    assert set(reply.json()) == {"detail", "fix"}


def test_a_failure_answers_json(engineer, monkeypatch):
    monkeypatch.setattr("clusters.web.api.operations._given", Mock(side_effect=ValueError))
    headers = {"Authorization": f"Bearer {create_token(engineer, 'ci', 7)}"}
    reply = Client(raise_request_exception=False).get("/api/v1/plans", headers=headers)
    assert (reply.status_code, "server's log" in reply.json()["detail"]) == (500, True)
