"""Request rates, and bodies past their limits."""

import json
import time
from io import BytesIO
from ipaddress import ip_network
from unittest.mock import Mock

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from redis import TimeoutError

from clusters.identity.tokens import create_token
from clusters.models import Plan
from clusters.web import limits
from planner import api
from tests.clusters import examples
from tests.clusters.pages import queries_of

LIMIT = 16 * 2**20


@pytest.fixture
def twice_a_minute(db, settings, monkeypatch, redis):
    settings.RATE_LIMITS = dict.fromkeys(settings.RATE_LIMITS, 2)
    monkeypatch.setattr(limits.ConnectionPool, "from_url", lambda *_, **__: redis.connection_pool)
    monkeypatch.setattr(limits, "limiter", limits.limiter.__wrapped__)


def statuses(client, path="/sign-out/", times=3, **more):
    return [client.get(path, **more).status_code for _ in range(times)]


def signed_in(user):
    client = Client()  # with middleware of its own, like another web process
    client.force_login(user)
    return client


def bearer(user):
    return {"Authorization": f"Bearer {create_token(user, 'ci', 7)}"}


def test_a_user_is_counted_across_processes_and_told_when_to_return(
    twice_a_minute, engineer, approver, redis
):
    assert statuses(signed_in(engineer), times=2) == [200, 200]
    (key,) = redis.scan_iter("sheerplan:rate*")
    assert 0 < redis.ttl(key) <= 60
    client = signed_in(engineer)
    redis.expire(key, 45)
    refusal = client.post("/tokens/", {"name": "ci", "days": 7})
    assert refusal.status_code == 429
    assert 0 < (wait := int(refusal["Retry-After"])) <= 45
    assert f"One user may send 2 requests a minute. Try again in {wait} s." in refusal.text
    assert not engineer.tokens.exists()
    assert client.get("/", headers={"HX-Request": "true"}).text.startswith("One user")
    assert statuses(signed_in(approver)) == [200, 200, 429]
    assert statuses(client, "/healthz") == [200] * 3
    redis.delete(key)  # as when it expires
    assert statuses(client) == [200, 200, 429]
    assert all(redis.ttl(key) > 0 for key in redis.scan_iter())


def test_each_token_is_counted_and_wrong_ones_by_address(twice_a_minute, client, engineer):
    wrong = [client.get("/api/v1/runs", HTTP_AUTHORIZATION=f"Bearer {n}") for n in range(3)]
    assert [reply.status_code for reply in wrong] == [401, 401, 429]
    assert wrong[-1].json()["detail"].startswith("One address may")
    for _ in range(2):
        assert statuses(client, "/api/v1/runs", headers=bearer(engineer)) == [200, 200, 429]


@pytest.mark.parametrize(
    ("peer", "forwarded", "same"),
    [
        ("192.0.2.1", "198.51.100.{}", True),  # no proxy: the header is the client's own
        ("10.0.0.1", "198.51.100.{}", False),
        ("10.0.0.1", "198.51.100.{}, 192.0.2.1", True),
        ("::ffff:10.0.0.1", "192.0.2.1, 198.51.100.{}, 10.0.0.2", False),
        ("10.0.0.1", "198.51.100.{}, unknown", True),
        ("10.0.0.1", "2001:db8::{}", True),
        ("10.0.0.1", "2001:db8:{}::1", False),
    ],
)
def test_only_trusted_proxies_name_the_client(
    twice_a_minute, client, settings, peer, forwarded, same
):
    settings.TRUSTED_PROXIES = [ip_network("10.0.0.0/8")]
    for n in range(3):
        reply = client.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded.format(n))
    assert reply.status_code == (429 if same else 302)


def test_without_redis_pages_answer_and_it_is_left_alone_for_a_while(
    twice_a_minute, engineer, monkeypatch, caplog
):
    client = signed_in(engineer)
    working, clock = limits.limiter, Mock(wraps=time, monotonic=Mock(return_value=1000))
    monkeypatch.setattr(limits, "time", clock)
    monkeypatch.setattr(limits, "limiter", down := Mock(side_effect=TimeoutError))
    assert statuses(client) == [200] * 3
    assert (down.call_count, caplog.text.count("aren't limited")) == (1, 1)
    monkeypatch.setattr(limits, "limiter", working)
    clock.monotonic.return_value += limits.REDIS_PAUSE
    assert statuses(client) == [200, 200, 429]


def test_counting_takes_no_query(twice_a_minute, engineer, settings):
    counted = queries_of(signed_in(engineer), "/sign-out/")
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if "RateLimit" not in name]
    assert queries_of(signed_in(engineer), "/sign-out/") == counted


@pytest.mark.parametrize(
    ("path", "content_type"),
    [
        ("/import/", "application/x-www-form-urlencoded"),
        ("/import/?from=upload", "multipart/form-data; boundary=x"),
        ("/api/v1/revisions", "application/json"),
    ],
)
@pytest.mark.parametrize(
    ("framing", "read"),
    [({"CONTENT_LENGTH": str(2**40)}, 0), ({"HTTP_TRANSFER_ENCODING": "chunked"}, LIMIT + 1)],
)
def test_a_body_past_the_limit_is_refused_unread(engineer, path, content_type, framing, read):
    body = BytesIO(bytes(LIMIT + 100))
    sent = {"wsgi.input": body, "CONTENT_TYPE": content_type, **framing}
    reply = signed_in(engineer).generic("POST", path, headers=bearer(engineer), **sent)
    assert (reply.status_code, body.tell()) == (413, read)
    assert "The request is over 16 MiB" in reply.text


def test_a_chunked_body_within_the_limit_is_read(client, engineer):
    body = json.dumps({"account": "staging", "manifest": examples.MANIFEST, "reason": "Sale"})
    sent = {"wsgi.input": BytesIO(body.encode()), "HTTP_TRANSFER_ENCODING": "chunked"}
    reply = client.generic("POST", "/api/v1/revisions", headers=bearer(engineer), **sent)
    assert reply.status_code == 202
    assert Plan.objects.get().revision.manifest == examples.MANIFEST


def test_too_many_fields_or_files_and_a_broken_upload_are_named(engineer):
    client = signed_in(engineer)
    files = {"uploads": [SimpleUploadedFile(f"{n}.yaml", b"#") for n in range(1001)]}
    fields = client.post("/import/", "a=&" * 15_001, "application/x-www-form-urlencoded")
    for reply in (fields, client.post("/import/?from=upload", files)):
        assert reply.status_code == 413
        assert "15,000 fields and 1,000 files" in reply.text
    escapes = client.post("/sign-in/", "%41" * 500_001, "application/x-www-form-urlencoded")
    assert (escapes.status_code, "escaped characters" in escapes.text) == (413, True)
    assert "malformed" in client.post("/import/", "x", "multipart/form-data").text


def test_a_plan_from_a_newer_release_is_named_and_no_traceback(
    proposed_plan, engineer, monkeypatch
):
    newer = Mock(side_effect=api.NewerFormatError("Upgrade Sheerplan."))
    monkeypatch.setattr(Plan, "body", property(newer))
    client = signed_in(engineer)
    for path in (proposed_plan.get_absolute_url(), f"/plans/{proposed_plan.pk}/plan.json"):
        reply = client.get(path)
        assert (reply.status_code, "Upgrade Sheerplan." in reply.text) == (409, True)
