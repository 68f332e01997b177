"""The dashboard's real jobs, reading the strict emulator."""

import pytest

from clusters import jobs
from clusters.changes import proposals
from clusters.models import Account, Cluster, DestroyPreview, HealthCheck, Plan, Preview, Run, Scan
from planner import api
from tests.clusters.pages import text_of
from tests.planner import conftest

aws = conftest.aws


class Dashboard:
    """A signed-in engineer, and a worker that finishes each job before the next page is read."""

    def __init__(self, aws, client, account, engineer):
        self.aws, self.client, self.account, self.engineer = aws, client, account, engineer

    def work(self):
        for job, waiting in (
            (jobs.make_plan, Plan.objects.filter(state="planning")),
            (jobs.make_preview, Preview.objects.filter(state="planning")),
            (jobs.apply_run, Run.objects.filter(state="queued")),
            (jobs.read_store, self.account.lookups.filter(finished_at=None)),
            (jobs.check_drift, Cluster.objects.exclude(check_requested_at=None)),
            (jobs.check_health, HealthCheck.objects.exclude(requested_at=None)),
            (jobs.scan, Scan.objects.exclude(requested_at=None)),
            (jobs.preview_destroy, DestroyPreview.objects.exclude(requested_at=None)),
        ):
            for pk in list(waiting.values_list("pk", flat=True)):
                job(pk)

    def read(self, address, **query):
        return text_of(self.client.get(address, query))

    def press(self, address, **form):
        response = self.client.post(address, form)
        assert response.status_code == 302
        self.work()
        return response.url

    def built(self, manifest):
        self.aws.given(manifest)
        plan = proposals.submit(self.engineer, self.account, manifest, "It is there already")
        self.work()
        cluster = Cluster.objects.get(pk=plan.cluster_id)
        assert cluster.built
        return cluster

    def deny(self, denied):
        """From now on, the calls for which `denied(service, operation)` is true."""

        def intercept(service, operation, send):
            if not denied(service, operation):
                return send()
            action = f"{service}:{operation.title().replace('_', '')}"
            action = "s3:ListBucket" if operation in ("list_objects_v2", "head_bucket") else action
            code = "UnauthorizedOperation" if service == "ec2" else "AccessDenied"
            raise api.AwsError(code, "Access denied.", action)

        self.aws.intercept = intercept


@pytest.fixture
def dashboard(aws, client, account, engineer, monkeypatch):
    monkeypatch.setattr(Account, "access", lambda *args, **options: aws.access)
    client.force_login(engineer)
    return Dashboard(aws, client, account, engineer)
