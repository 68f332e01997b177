"""Writes what a release stores, and its public surface, into a folder named by its commit.

    python tests/released/make.py CHECKOUT

CHECKOUT is a clone at the release. All is done by that clone's code, on its emulated account.
This script follows the newest code, so it may not run on older releases.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PASSWORD = "only for this fixture"
ACCOUNT, REGION = "123456789012", "us-east-1"
NODES = f"InstanceGroup/nodes-{REGION}a"


def main(checkout):
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=checkout)
    folder = HERE / commit.decode().strip()
    folder.mkdir(exist_ok=True)
    sys.path.insert(0, str(checkout))
    import tests.released

    tests.released.__path__ = [str(HERE)]
    from tests.planner import emulated

    assert Path(emulated.api.__file__).is_relative_to(checkout)
    with emulated.emulator() as url, tempfile.TemporaryDirectory() as data:
        start_django(url, data)
        aws = emulated.Account(url)
        aws.reset()
        facts = use_it(aws)
        write_database(folder)
        write_json(folder / "facts.json", facts)
        write_json(folder / "objects.json", dict(objects(aws.s3)))
        from tests.released.printed import printed
        from tests.released.served import served
        from tests.released.surface import surface

        lines = {*surface(), *served()}
        with fixtures(url, Path(data)) as (account, boot):
            lines |= printed(account, boot, Path(data))
        (folder / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(lines)))
    from tests.finding_codes import codes_in_source

    (folder / "finding-codes.txt").write_text("".join(f"{code}\n" for code in codes_in_source()))


@contextmanager
def fixtures(url, folder):
    """`emulated` and `boot` of the operations' tests, without a test."""
    from tests.planner import conftest
    from tests.planner.operations.conftest import boot, emulated

    with pytest.MonkeyPatch.context() as patch:
        account = emulated.__wrapped__(next(conftest.aws.__wrapped__(url, patch)), patch)
        with contextmanager(boot.__wrapped__)(account, patch, folder) as start:
            yield account, start


def start_django(url, data):
    import django
    import fakeredis
    from django.conf import settings
    from django.core.management import call_command
    from django.test.utils import setup_test_environment

    os.environ.clear()
    os.environ.update(
        DJANGO_SETTINGS_MODULE="clusters.project.settings",
        SHEERPLAN_DATA_DIR=data,
        SHEERPLAN_SECRET_KEY="only for this fixture",
        SHEERPLAN_LOG_LEVEL="error",
        REDIS_URL=f"unix://{data}/no-queue.sock",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
    )
    django.setup()
    settings.SANDBOX_URL = url  # only now, so that passwords are hashed as in a deployment
    setup_test_environment()  # lets the test client in, and keeps email in memory
    import django_rq.queues

    queue = fakeredis.FakeRedis()  # nobody works on it: jobs are called here, in turn
    django_rq.queues.get_connection = lambda *args, **kwargs: queue
    call_command("migrate", verbosity=0)


def use_it(aws):
    """Leaves a row in every table, and plans of many purposes and states."""
    from django.apps import apps
    from django.conf import settings
    from django.contrib.auth.models import User
    from django.test import override_settings

    from clusters import jobs
    from clusters.audit.verification import verify
    from clusters.changes import applying, approvals, cluster_settings, planning, proposals, review
    from clusters.identity import accounts, kubeconfigs, single_sign_on, tokens, users
    from clusters.inventory import health, state_stores
    from clusters.models import Account, Notification, Plan
    from clusters.sandbox.aws import client
    from clusters.sandbox.drift import cause_drift
    from clusters.sandbox.kops import examples as kops
    from clusters.web.wizard import drafts
    from planner import api

    admin = User.objects.create_superuser("admin", "admin@example.com", PASSWORD)
    role = f"arn:aws:iam::{ACCOUNT}:role/sheerplan"
    account = Account(alias="staging", aws_id=ACCOUNT, environment="staging", regions=[REGION])
    account.read_role, account.write_role = f"{role}-read", f"{role}-write"
    account.notice_emails = ["platform@example.com"]
    accounts.save_account(admin, account)
    jobs.try_connection(account.pk)
    staff = [User(username=name) for name in ("engineer", "approver", "auditor")]
    for user in staff:
        users.save_user(admin, user, [(account, user.username)], PASSWORD)
    engineer, approver, _ = staff
    single_sign_on.add_group_roles(admin, "platform", [account], "kubeconfig")
    claims = single_sign_on.Claims(
        "https://id.example.com", "7", "jo", "jo@example.com", ["platform"]
    )
    jo = single_sign_on.admit(claims)
    with override_settings(SANDBOX_URL=None):  # a sandbox's token works nowhere else
        token = tokens.create_token(engineer, "pipeline", days=36500)

    def planned(plan, state="proposed"):
        jobs.make_plan(plan.pk)
        plan.refresh_from_db()
        assert plan.state == state, (plan.state, plan.error, plan.body.errors)
        return plan

    def submit(manifest, reason, cluster=None):
        seen = cluster and cluster.plans.first().pk
        return proposals.submit(
            engineer, account, manifest, reason, cluster=cluster, seen_plan=seen
        )

    def design(name, **choices):
        blueprint = api.PRESETS["minimal"].blueprint(name, (f"{REGION}a",))
        choices = {"state": "s3://state", "admin_access": ("192.0.2.0/24",)} | choices
        return api.new(blueprint.model_copy(update=choices)).manifest

    def approved(plan):
        needed = approvals.confirmations(plan)
        review.approve(approver, plan, plan.digest, list(needed.ticks), needed.typed_name or "")
        return plan

    def applied(plan):
        jobs.apply_run(applying.apply(engineer, approved(planned(plan))).pk)
        return Plan.objects.get(pk=plan.pk, state="applied").cluster

    def resized(size, manifest=None):
        return api.edit(manifest or shop, [api.Edit(NODES, "spec.maxSize", size)])

    shop = design("shop.k8s.local")
    cluster = applied(submit(shop, "A home for the storefront – «première»"))
    applied(proposals.rolling_update(engineer, cluster, "New images", force=True))
    aws.ec2.create_security_group(GroupName="theirs", Description="Theirs", VpcId=cluster.vpc_id)
    planned(proposals.plan_destroy(engineer, cluster, "Not needed"), "blocked")
    review.withdraw(engineer, submit(resized(50), "A slip", cluster))
    planning.fail_plan(submit(resized(9), "The sale", cluster), "AWS was throttling.")
    submit(resized(7), "The sale, again", cluster)  # superseded by the next
    edit = planned(submit(resized(5), "The sale, with fewer", cluster))
    review.comment(approver, edit, "Is <5> enough?")
    submit(design("search.k8s.local"), "Try the new index")

    # In a shared VPC: protected, drifted, and with an approved plan that lifts the protection.
    blocks = {f"{REGION}a": "10.8.64.0/20"}
    shared = {"network_id": aws.company_vpc()["vpc"], "network_cidr": ("10.8.0.0/16",)}
    batch = applied(submit(design("batch.k8s.local", subnet_cidrs=blocks, **shared), "Reports"))
    cluster_settings.protect(engineer, batch)
    cause_drift(batch.pk)
    jobs.check_drift(batch.pk)
    health.request_health_check(engineer, batch)
    jobs.check_health(batch.pk)
    jobs.sign_kubeconfig(kubeconfigs.request_kubeconfig(jo, batch, api.key_pair()[1]).pk)
    lift = approved(planned(proposals.unprotect(engineer, batch, "It will be retired")))
    web = design("web.k8s.local", network_cidr=("10.30.0.0/16",))
    waiting = approved(planned(submit(web, "Previews")))
    typo = api.edit(web.replace("web.", "typo."), [api.Edit(NODES, "spec.minSize", 99)])
    planned(submit(typo, "An error that has a fix"), "blocked")

    name, as_kops = "billing.k8s.local", partial(client, settings.SANDBOX_URL, account=ACCOUNT)
    billing = kops.store(as_kops, kops.documents(name, kops.STORE, "10.20"))
    kops.build(as_kops, kops.STORE, name)
    jobs.read_store(state_stores.list_state_store(engineer, account, kops.STORE).pk)
    theirs = planned(proposals.import_cluster(engineer, account, billing), "imported").cluster
    applying.apply(engineer, approved(planned(submit(resized(4, billing), "More", theirs))))

    drafts.from_text(engineer, account, design("draft.k8s.local"), imported=False)
    jobs.send_notice(Notification.objects.earliest("pk").pk)
    jobs.scan(account.scans.get().pk)
    ours = apps.get_app_config("clusters").get_models()
    assert [model for model in ours if model._meta.managed and not model.objects.exists()] == []
    verdict = verify()
    return {
        "password": PASSWORD,
        "token": token,
        "events": verdict.count,
        "head": verdict.head,
        "approved": [lift.pk, waiting.pk],
        "plans": {plan.pk: [plan.state, plan.digest] for plan in Plan.objects.order_by("pk")},
    }


def write_database(folder):
    from django.db import connection

    from clusters.models import Plan

    statements = connection.connection.iterdump()
    (folder / "database.sql").write_text("".join(f"{each}\n" for each in statements))
    plan = Plan.objects.filter(state="applied").earliest("pk")
    (folder / "plan.json").write_text(plan.body.model_dump_json() + "\n")


def objects(s3):
    for row in s3.list_objects_v2(Bucket="state", Prefix="shop.k8s.local/")["Contents"]:
        body = s3.get_object(Bucket="state", Key=row["Key"])["Body"].read()
        if row["Key"].endswith(".json") and b"PRIVATE KEY" not in body:
            yield row["Key"], body.decode()


def write_json(file, value):
    file.write_text(json.dumps(value, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
