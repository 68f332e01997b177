"""The keys of what the dashboard sends out: downloads, probes, metrics, the webhook and logs."""

import csv
import io
import json
import logging
from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

import django_rq
import rq
from django.conf import settings
from django.contrib.auth.models import User
from django.db import connections, transaction
from django.test import Client, TestCase, override_settings
from django.utils.module_loading import import_string
from prometheus_client.parser import text_string_to_metric_families

from clusters import aws_call_counts, jobs
from clusters.changes import approvals, review
from clusters.models import Account, Event, Plan
from clusters.server.web import Logger
from planner import api
from tests.released.surface import keys

DENIED = api.Failure(
    cause="permission", code="AccessDenied", message="No.", fix="Allow it.", request_id="1"
)


def served():
    """Needs a release's database and an empty queue. What it changes is rolled back."""
    with transaction.atomic():
        lines = {*_a_failed_run(), *_downloads(), *_probes()}
        transaction.set_rollback(True)
    return lines


@contextmanager
def _log_lines():
    handler = logging.StreamHandler(text := io.StringIO())
    handler.setFormatter(import_string(settings.LOGGING["formatters"]["json"]["()"])())
    logger = logging.getLogger("clusters")
    with mock.patch.object(logger, "handlers", [handler]):
        level = logger.level
        logger.setLevel(logging.INFO)
        try:
            yield text
        finally:
            logger.setLevel(level)


def _fail_second_step(*_, approved, on_plan, on_step, **options):
    first, second = approved.changes[0].address, approved.changes[-1].address
    steps = (
        api.StepEvent(address=first, state="done", id="i-1", request_ids=("1",)),
        api.StepEvent(address=second, state="failed", failure=DENIED),
    )
    on_plan(approved)
    for step in steps:
        on_step(step)
    return api.Outcome(state="failed", plan=approved, steps=steps)


def _work_on(queue):
    """As a worker does, but in this process and in the open transaction."""

    def perform(worker, job, *_):
        with TestCase.captureOnCommitCallbacks(execute=True):
            job.func(*job.args)

    with (
        mock.patch.object(rq.Worker, "perform_job", perform),
        mock.patch.object(connections, "close_all"),
    ):
        worker = import_string(settings.RQ["WORKER_CLASS"])([queue], connection=queue.connection)
        worker.perform_job(queue.jobs[-1], queue)


def _a_failed_run():
    Account.objects.update(webhook_url="http://127.0.0.1:9/", notice_emails=[])
    plan = Plan.objects.get(state="proposed", cluster__name="shop.k8s.local")
    approver = User.objects.get(username="approver")
    with TestCase.captureOnCommitCallbacks(execute=True):
        ticks = list(approvals.confirmations(plan).ticks)
        review.approve_and_apply(approver, plan, plan.digest, ticks, "")
    with _log_lines() as text, mock.patch.object(api, "apply", _fail_second_step):
        _work_on(django_rq.get_queue("apply"))
        request = mock.Mock(method="GET", path="/")
        Logger.access(None, mock.Mock(status="200 OK"), request, {}, timedelta())
    for line in text.getvalue().splitlines():
        yield from keys(json.loads(line), "served log")
    with mock.patch("requests.post") as post:
        post.return_value.__enter__.return_value.status_code = 200
        jobs.send_notice(Event.objects.filter(plan_id=plan.pk, action="run").latest("pk").pk)
    yield from keys(post.call_args.kwargs["json"], "served webhook")


def _downloads():
    client = Client()
    client.force_login(User.objects.get(username="auditor"))

    def get(path):
        response = client.get(path)
        assert response.status_code == 200, path
        return response.getvalue().decode("utf-8-sig")

    for plan in Plan.objects.all():
        yield from keys(json.loads(get(f"/plans/{plan.pk}/evidence.json")), "served evidence.json")
        if plan.body:
            yield from keys(json.loads(get(f"/plans/{plan.pk}/plan.json")), "served plan.json")
    yield from keys(json.loads(get("/audit/export.json")), "served /audit/export.json")
    for path in ("/audit/export.csv", "/ownership/export.csv"):
        header = next(csv.reader(get(path).splitlines()))
        yield from (f"served {path} {name} at {place}" for place, name in enumerate(header))


def _probes():
    aws_call_counts.count("ec2:DescribeVpcs", "ok")
    aws_call_counts.flush()
    yield from keys(Client().get("/readyz").json(), "served /readyz")
    with override_settings(METRICS_TOKEN="token"):
        text = Client().get("/metrics", headers={"Authorization": "Bearer token"}).text
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            yield f"served metric {sample.name} {family.type}"
            yield from (f"served metric {sample.name}{{{label}}}" for label in sample.labels)
