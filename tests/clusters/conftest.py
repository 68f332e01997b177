"""Users, an account, and clusters and plans that went through the real workflow, without AWS."""

from unittest.mock import Mock

import django_rq.queues
import fakeredis
import pytest
from django.contrib.auth.models import User

from clusters.changes import applying, approvals, planning, proposals, review, runs
from clusters.models import Account
from planner import api
from tests.clusters import examples
from tests.clusters.jobs import DENIED


@pytest.fixture(autouse=True)
def redis(monkeypatch):
    connection = fakeredis.FakeRedis(server=fakeredis.FakeServer())
    monkeypatch.setattr(django_rq.queues, "get_connection", lambda *args, **kwargs: connection)
    return connection


@pytest.fixture
def planner(monkeypatch):
    """Stands in for the calls that reach AWS."""
    calls = Mock()
    for name in ("plan", "apply", "scan", "stored_clusters", "read_stored"):
        monkeypatch.setattr(api, name, getattr(calls, name))
    monkeypatch.setattr(api, "plan_each", calls.plan_each)
    calls.plan_each.side_effect = lambda each, access: (calls.plan(one, access) for one in each)
    monkeypatch.setattr(api, "fetch_prices", Mock(side_effect=DENIED))
    return calls


def make_account(alias, aws_id, **fields):
    usual = {
        "environment": "staging",
        "regions": ["us-east-1"],
        "read_role": f"arn:aws:iam::{aws_id}:role/sheerplan-read",
        "write_role": f"arn:aws:iam::{aws_id}:role/sheerplan-write",
    }
    return Account.objects.create(alias=alias, aws_id=aws_id, **usual | fields)


def make_user(name, account=None, *roles):
    user = User.objects.create_user(name, f"{name}@example.com")
    for role in roles:
        user.grants.create(account=account, role=role)
    return user


@pytest.fixture
def account(db):
    return make_account("staging", "111111111111")


@pytest.fixture
def engineer(account):
    return make_user("engineer", account, "engineer")


@pytest.fixture
def approver(account):
    return make_user("approver", account, "approver")


@pytest.fixture
def auditor(account):
    return make_user("auditor", account, "auditor")


@pytest.fixture
def admin(db):
    return User.objects.create_superuser("admin", "admin@example.com")


@pytest.fixture
def outsider(db):
    """Holds every role, but in another account."""
    other = make_account("elsewhere", "222222222222")
    return make_user("outsider", other, "engineer", "approver", "auditor")


class Flow:
    """Takes a change through the workflow, playing the part of the jobs."""

    def __init__(self, account, engineer, approver):
        self.account, self.engineer, self.approver = account, engineer, approver

    def submit(self, manifest=examples.MANIFEST, cluster=None, by=None):
        """As someone who was warned of the cluster's open plan."""
        user, seen = by or self.engineer, cluster and cluster.plans.first()
        return proposals.submit(
            user,
            self.account,
            manifest,
            "For the sale",
            cluster=cluster,
            seen_plan=seen and seen.pk,
        )

    def planned(self, plan, body):
        planning.finish_plan(plan, body, api.estimate(body))
        plan.refresh_from_db()
        return plan

    def propose(self, body=None, manifest=examples.MANIFEST, cluster=None, by=None):
        return self.planned(
            self.submit(manifest, cluster, by), body or examples.body(*examples.CREATES)
        )

    def approve(self, plan, by=None):
        needed = approvals.confirmations(plan)
        user = by or self.approver
        review.approve(user, plan, plan.digest, list(needed.ticks), needed.typed_name or "")
        return plan

    def start(self, plan):
        run = runs.claim_run(applying.apply(self.engineer, plan).pk)
        runs.create_steps(run, plan.body)
        return run

    def finish(self, run):
        for n, step in enumerate(run.steps.all()):
            done = api.StepEvent(address=step.address, state="done", request_ids=(f"request-{n}",))
            runs.save_step(run, done)
        snapshot = examples.body(
            vpc_id="vpc-0a1b2c3d", endpoints=api.Endpoints(api="api.example.com")
        )
        runs.end_run(run, "done", snapshot=snapshot)
        run.refresh_from_db()
        return run

    def fail(self, run):
        first, second = run.steps.all()[:2]
        failure = api.Failure(
            cause="quota",
            code="SubnetLimitExceeded",
            message="The VPC has too many subnets.",
            fix="Ask AWS for a higher quota.",
            request_id="request-1",
        )
        runs.save_step(run, api.StepEvent(address=first.address, state="done", id="vpc-0a1b2c3d"))
        runs.save_step(run, api.StepEvent(address=second.address, state="failed", failure=failure))
        runs.end_run(run, "failed")
        run.refresh_from_db()
        return run


@pytest.fixture
def flow(account, engineer, approver):
    return Flow(account, engineer, approver)


# Each of these is the one before it, a stage further: a test takes only one of them.
@pytest.fixture
def planning_plan(flow):
    return flow.submit()


@pytest.fixture
def proposed_plan(flow):
    return flow.propose()


@pytest.fixture
def approved_plan(flow, proposed_plan):
    return flow.approve(proposed_plan)


@pytest.fixture
def running_run(flow, approved_plan):
    return flow.start(approved_plan)


@pytest.fixture
def failed_run(flow, running_run):
    return flow.fail(running_run)


@pytest.fixture
def done_run(flow, running_run):
    return flow.finish(running_run)


@pytest.fixture
def cluster(done_run):
    """Built, and in sync with revision 1."""
    return done_run.cluster


@pytest.fixture
def edit_plan(flow, cluster):
    """Awaits review: it scales a group of `cluster` and opens SSH."""
    return flow.propose(examples.body(examples.SCALE, examples.OPEN_SSH), examples.EDITED, cluster)


@pytest.fixture
def destroy_plan(flow, cluster):
    plan = proposals.plan_destroy(flow.engineer, cluster, "No longer needed")
    return flow.planned(plan, examples.body(*examples.DELETES, destroy=True))


@pytest.fixture
def kops_cluster(flow):
    plan = proposals.import_cluster(flow.engineer, flow.account, examples.MANIFEST)
    return flow.planned(plan, examples.of_kops()).cluster
