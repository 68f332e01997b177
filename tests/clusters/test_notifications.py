import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import django_rq
import pytest
from django.utils import timezone

from clusters import jobs
from clusters.audit import notifications
from clusters.changes import proposals
from clusters.models import Event, Notification
from tests.clusters import examples
from tests.clusters.rules import ACCOUNT_FORM


@pytest.fixture
def webhook(account):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.paths.append(self.path)
            server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.send_header("Location", "/moved")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.bodies, server.status = [], [], 200
        account.webhook_url = f"http://127.0.0.1:{server.server_port}/secret"
        account.notice_emails = ["ops@example.com"]
        account.save()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def failure(failed_run):
    return Event.objects.filter(action="run").first().pk


def try_when_due(pk):
    Notification.objects.exclude(due_at=None).update(due_at=timezone.now())
    jobs.send_notice(pk)


def told():
    return [(e.text, e.details["why"]) for e in Event.objects.filter(action="notice").reverse()]


def test_only_an_administrator_sees_or_sets_the_address(client, engineer, account, webhook):
    client.force_login(engineer)
    edit = f"{account.get_absolute_url()}edit/"
    assert client.post(edit, ACCOUNT_FORM).status_code == 403
    assert "/secret" not in client.get(edit).text + client.get(account.get_absolute_url()).text
    account.refresh_from_db()
    assert account.webhook_url.endswith("/secret")


def test_a_review_request_tells_the_risks_and_the_link(
    flow, cluster, webhook, mailoutbox, django_capture_on_commit_callbacks
):
    plan = proposals.submit(flow.engineer, flow.account, examples.EDITED, "Sale", cluster=cluster)
    with django_capture_on_commit_callbacks(execute=True):
        flow.planned(plan, examples.body(examples.OPEN_SSH))
    [job] = django_rq.get_queue("upkeep").jobs
    job.func(*job.args)
    try_when_due(*job.args)
    [mail], [posted] = mailoutbox, webhook.bodies
    assert mail.subject == "Review requested: shop.k8s.local in staging (staging)"
    assert "- Opens port 22 to 198.51.100.0/24." in mail.body
    assert mail.body.endswith(posted["url"])
    assert posted["url"] == f"http://127.0.0.1:8000{plan.get_absolute_url()}"


def test_only_the_channel_that_failed_is_tried_again_and_not_early(failure, webhook, mailoutbox):
    webhook.status = 503
    jobs.send_notice(failure)
    jobs.send_notice(failure)
    assert len(webhook.bodies) == 1
    webhook.status = 200
    try_when_due(failure)
    try_when_due(failure)
    assert (len(mailoutbox), len(webhook.bodies)) == (1, 2)
    assert "too many subnets" in webhook.bodies[1]["text"]
    assert [why for _, why in told()] == ["It answered 503."]


def test_a_redirect_is_not_followed_and_five_tries_are_the_end(failure, webhook, monkeypatch):
    webhook.status = 307
    monkeypatch.setattr(notifications, "send_mail", Mock(side_effect=ConnectionRefusedError))
    for _ in range(7):
        try_when_due(failure)
    assert webhook.paths == ["/secret"] * 5
    assert [why for _, why in told()] == ["ConnectionRefusedError", "It answered 307."] * 2
    assert told()[-1][0].endswith("shop.k8s.local, and gave up after 5 tries")


def test_the_sweep_enqueues_a_notice_that_is_due_or_lost(
    failure, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        jobs.sweep()
    waiting = [(job.func, *job.args) for job in django_rq.get_queue("upkeep").jobs]
    assert (jobs.send_notice, failure) in waiting
