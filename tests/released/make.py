"""Writes what a release stores, and its public surface, into a folder named by its commit.

    python tests/released/make.py CHECKOUT

CHECKOUT is a clone at the release. All is done by that clone's code, on its emulated account.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PASSWORD = "only for this fixture"
ACCOUNT, REGION = "123456789012", "us-east-1"


def main(checkout):
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=checkout)
    folder = HERE / commit.decode().strip()
    folder.mkdir(exist_ok=True)
    sys.path.insert(0, str(checkout))
    from tests.planner import emulated

    assert Path(emulated.api.__file__).is_relative_to(checkout)
    with emulated.emulator() as url, tempfile.TemporaryDirectory() as data:
        start_django(url, data)
        aws = emulated.Account(url)
        aws.reset()
        facts = use_it()
        from surface import surface

        (folder / "surface.txt").write_text("".join(f"{line}\n" for line in surface()))
        write_database(folder)
        write_json(folder / "facts.json", facts)
        write_json(folder / "objects.json", dict(objects(aws.s3)))


def start_django(url, data):
    import django
    import fakeredis
    from django.core.management import call_command

    os.environ.clear()
    os.environ.update(
        DJANGO_SETTINGS_MODULE="clusters.project.settings",
        SHEERPLAN_DATA_DIR=data,
        SHEERPLAN_SANDBOX_URL=url,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
    )
    django.setup()
    import django_rq.queues

    queue = fakeredis.FakeRedis()  # nobody works on it: jobs are called here, in turn
    django_rq.queues.get_connection = lambda *args, **kwargs: queue
    call_command("migrate", verbosity=0)


def use_it():
    """Leaves a live cluster with its run, and plans in several states."""
    from clusters.workflow import administration, audit, planning
    from django.contrib.auth.models import User

    from clusters import jobs, workflow
    from clusters.models import Account, Plan
    from planner import api

    admin = User.objects.create_superuser("admin", "admin@example.com", PASSWORD)
    role = f"arn:aws:iam::{ACCOUNT}:role/sheerplan"
    account = Account(alias="staging", aws_id=ACCOUNT, environment="staging", regions=[REGION])
    account.read_role, account.write_role = f"{role}-read", f"{role}-write"
    administration.save_account(admin, account)
    jobs.try_connection(account.pk)
    people = [User(username=name) for name in ("engineer", "approver", "auditor")]
    for person in people:
        administration.save_person(admin, person, [(account, person.username)], PASSWORD)
    engineer, approver, _ = people
    token = administration.create_token(engineer, "pipeline", days=36500)

    def planned(plan):
        jobs.make_plan(plan.pk)
        plan.refresh_from_db()
        assert plan.state == "proposed", (plan.state, plan.error, plan.body.errors)
        return plan

    def submit(manifest, reason, cluster=None):
        return workflow.submit(engineer, account, manifest, reason, cluster=cluster)

    def design(name):
        blueprint = api.PRESETS["minimal"].blueprint(name, (f"{REGION}a",))
        choices = {"state": "s3://state", "admin_access": ("192.0.2.0/24",)}
        return api.new(blueprint.model_copy(update=choices)).manifest

    def start(plan):
        needed = workflow.confirmations(plan)
        workflow.approve(approver, plan, plan.digest, list(needed.ticks), needed.typed_name or "")
        return workflow.apply(engineer, plan)

    def resized(size):
        group = f"InstanceGroup/nodes-{REGION}a"
        return api.edit(shop, [api.Edit(group, "spec.maxSize", size)])

    shop = design("shop.k8s.local")
    first = planned(submit(shop, "A home for the storefront – «première»"))
    jobs.apply_run(start(first).pk)
    cluster = Plan.objects.get(pk=first.pk, state="applied").cluster
    workflow.withdraw(engineer, submit(resized(50), "A slip", cluster))
    planning.fail_plan(submit(resized(9), "The sale", cluster), "AWS was throttling.")
    submit(resized(7), "The sale, again", cluster)  # superseded by the next
    edit = planned(submit(resized(5), "The sale, with fewer", cluster))
    workflow.comment(approver, edit, "Is <5> enough?")
    submit(design("search.k8s.local"), "Try the new index")
    jobs.scan(account.scans.get().pk)
    verdict = audit.verify()
    return {
        "password": PASSWORD,
        "token": token,
        "events": verdict.count,
        "head": verdict.head,
        "plans": {plan.pk: [plan.state, plan.digest] for plan in Plan.objects.order_by("pk")},
    }


def write_database(folder):
    from django.db import connection

    from clusters.models import Plan

    statements = connection.connection.iterdump()
    (folder / "database.sql").write_text("".join(f"{each}\n" for each in statements))
    plan = Plan.objects.get(state="applied")
    (folder / "plan.json").write_text(plan.body.model_dump_json() + "\n")


def objects(s3):
    for row in s3.list_objects_v2(Bucket="state")["Contents"]:
        body = s3.get_object(Bucket="state", Key=row["Key"])["Body"].read()
        if row["Key"].endswith(".json") and b"PRIVATE KEY" not in body:
            yield row["Key"], body.decode()


def write_json(file, value):
    file.write_text(json.dumps(value, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
