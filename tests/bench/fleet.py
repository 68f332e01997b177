"""A large fleet in the database, copied from one cluster that the planner built on the emulator."""

import hashlib
import json
import multiprocessing
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import JSONField
from django.utils import timezone

from clusters import models
from clusters.inventory import open_ports, resource_index
from planner import api
from tests.bench import history, scans
from tests.bench.clusters import manifest
from tests.planner.emulated import REGION, Account, emulator

ACCOUNTS, PEOPLE, PLANS_EACH = 10, 20, 20
REGIONS = ("us-east-1", "eu-west-1")
TEAMS = ("shop", "search", "payments", "ledger", "media", "ads", "data", "ml", "support", "edge")
ENVIRONMENTS = ("production", "staging", "development")
# Of the latest plans of 50 clusters. The others are applied.
LATEST = {
    3: "proposed",
    17: "proposed",
    29: "proposed",
    8: "approved",
    21: "failed",
    40: "rejected",
}


@dataclass(frozen=True)
class Sample:
    create: api.Plan
    snapshot: api.Plan
    edit: api.Plan
    inventory: api.Inventory


def sample():
    with emulator() as url:
        aws = Account(url)
        aws.s3.create_bucket(Bucket="bench-state")
        create = aws.plan(manifest())
        assert aws.run(manifest()).state == "done"
        edited = manifest().replace("t3.micro", "t3.small").replace("[0.0.0.0/0]", "[10.9.0.0/24]")
        return Sample(create, aws.plan(manifest()), aws.plan(edited), api.scan(aws.access, REGION))


def load(built, size=1000):
    with transaction.atomic():
        accounts = [_account(number) for number in range(ACCOUNTS)]
        people = [_person(number, accounts) for number in range(PEOPLE)]
        clusters = models.Cluster.objects.bulk_create(
            _cluster(number, accounts, built.snapshot) for number in range(size)
        )
        changes = _plans(clusters, people, built)
    connection.close()  # or the fork would share it
    beside = multiprocessing.get_context("fork").Process(target=_rest, args=(clusters, built))
    beside.start()
    history.write(changes)
    beside.join()
    assert beside.exitcode == 0
    with connection.cursor() as cursor:
        numbered = (models.Cluster, models.Revision, models.Plan, models.Approval, models.Run)
        for statement in connection.ops.sequence_reset_sql(no_style(), numbered):
            cursor.execute(statement)
        cursor.execute("VACUUM ANALYZE")


def _rest(clusters, built):
    _copy_large_values(built)
    scans.store(clusters, built.inventory)


def _insert(model, rows):
    """As `bulk_create` would, in a tenth of its time."""
    fields = model._meta.concrete_fields
    usual = {f.attname: f.db_default if f.has_db_default() else f.get_default() for f in fields}
    as_json = [field.attname for field in fields if isinstance(field, JSONField)]
    statement = f"COPY {model._meta.db_table} ({', '.join(usual)}) FROM STDIN"
    with connection.cursor() as cursor, cursor.copy(statement) as copy:
        for given in rows:
            row = usual | given
            row |= {name: json.dumps(row[name]) for name in as_json if row[name] is not None}
            copy.write_row([*row.values()])


def _account(number):
    environment, aws_id = ENVIRONMENTS[number % 3], str(111111111100 + number)
    return models.Account.objects.create(
        alias=f"{TEAMS[number]}-{environment}",
        aws_id=aws_id,
        environment=environment,
        approvals=int(environment != "development"),
        regions=REGIONS,
        read_role=f"arn:aws:iam::{aws_id}:role/sheerplan-read",
        write_role=f"arn:aws:iam::{aws_id}:role/sheerplan-write",
    )


def _person(number, accounts):
    """One administrator. Half see every account, and the others two each."""
    role = ("engineer", "approver", "engineer", "auditor")[number % 4]
    user = User.objects.create(username=f"{role}-{number}", is_superuser=number == 0)
    for account in accounts if number < 10 else (accounts[number - 10], accounts[number - 11]):
        user.grants.create(account=account, role=role)
    return user


def _cluster(number, accounts, snapshot):
    now, account = timezone.now(), accounts[number // 2 % ACCOUNTS]
    shares = number // 20 % 5 == 4
    return models.Cluster(
        pk=number + 1,
        account=account,
        name=f"{TEAMS[number % 9]}-{number + 1}.{account.environment[:4]}.example.com",
        region=REGIONS[number % 2],
        state="live",
        changed_at=now - timedelta(hours=number),
        checked_at=now - timedelta(minutes=number % 60),
        drift_count=number % 19 == 5,
        kubernetes_version=f"1.{32 + number % 3}.{number % 4}",
        vpc_id=history.resource_id(-(number % 20) if shares else number + 1, 99).replace(
            "sg", "vpc"
        ),
        pod_range=snapshot.pod_range or "",
        service_range=snapshot.service_range or "",
        nodes_min=3 + number % 7,
        nodes_max=10 + number % 31,
    )


def _acting(people, account, turn):
    """An engineer and an approver of the account."""
    own = [people[10 + (account.pk - 1 + n) % 10] for n in (0, 1)]
    engineers, approvers = (
        [person for person in (*people[:10], *own) if person.username.startswith(role)]
        for role in ("engineer", "approver")
    )
    return engineers[turn // 20 % len(engineers)], approvers[turn // 20 % len(approvers)]


def _plans(clusters, people, built):
    """Each with a revision. An applied one has an approval and a run. All share their ID."""
    rows, changes, total = defaultdict(list), [], len(clusters) * PLANS_EACH
    now, text = timezone.now(), manifest()
    recorded = [_recorded(1, built.create), _recorded(len(clusters) + 1, built.edit)]
    for pk in range(1, total + 1):
        turn, index = divmod(pk - 1, len(clusters))
        cluster, last = clusters[index], turn == PLANS_EACH - 1
        account, body = cluster.account, built.edit if turn else built.create
        state = LATEST.get((index + index // 50) % 50, "applied") if last else "applied"
        author, approver = _acting(people, account, pk)
        edited = text.replace("maxSize: 1", f"maxSize: {turn + 1}", 5)
        counts = Counter(item.action for item in body.changes)
        digest, written = recorded[bool(turn)]
        change = history.Change(
            pk,
            {"account_id": account.pk, "account_name": account.alias}
            | {"cluster_id": cluster.pk, "cluster_name": cluster.name},
            {"actor_id": author.pk, "actor_name": author.username},
            {"actor_id": approver.pk, "actor_name": approver.username}
            if account.approvals
            else None,
            state == "applied",
            len(body.changes),
            digest,
            hashlib.sha256(edited.encode()).hexdigest(),
            models.Plan(creates=counts["create"], updates=counts["update"]).summary,
            written,
        )
        at = now - history.SPAN * (1 - pk / total)
        same = {"id": pk, "cluster_id": cluster.pk, "created_at": at}
        rows[models.Revision].append(
            dict(
                number=turn + 1,
                manifest=edited,
                reason=change.reason,
                author_name=author.username,
                **same,
            )
        )
        network = scans.network_of(cluster)
        adds = state == "proposed" and index % 2  # a subnet to its VPC
        rows[models.Plan].append(
            dict(
                revision_id=pk,
                base_id=pk - len(clusters) if turn else None,
                state=state,
                reason=change.reason,
                requester_id=author.pk,
                requester_name=author.username,
                approvals_needed=account.approvals,
                planned_at=at,
                ended_at=at if change.applied else None,
                expires_at=now + timedelta(hours=20 + index % 100),
                digest=digest,
                creates=counts["create"],
                updates=counts["update"],
                risk_topics=sorted({risk.topic for item in body.changes for risk in item.risks}),
                vpc_id=cluster.vpc_id,
                vpc_cidrs=[f"{network}.0.0/16"],
                subnet_cidrs={"extra": f"{network}.{32 + index % 30}.0/24"} if adds else {},
                **same,
            )
        )
        if change.approver and state in ("applied", "approved", "failed"):
            approval = {"approver_id": approver.pk, "approver_name": approver.username}
            rows[models.Approval].append(
                dict(
                    id=pk, plan_id=pk, digest=digest, expires_at=at + timedelta(days=1), **approval
                )
            )
        if state in ("applied", "failed"):
            times = {"started_at": at, "ended_at": at + timedelta(minutes=3)}
            ended = {"state": "done" if change.applied else state, "starter_name": author.username}
            rows[models.Run].append(dict(plan_id=pk, **times, **ended, **same))
        cluster.head_id = cluster.latest_plan_id = pk
        cluster.applied_id = pk if change.applied else cluster.applied_id
        changes.append(change)
    for model, objects in rows.items():
        _insert(model, objects)
    models.Cluster.objects.bulk_update(clusters, ["head", "applied", "latest_plan"], 100)
    item = built.edit.changes[0]
    models.Drift.objects.bulk_create(
        models.Drift(cluster=cluster, address=item.address, data=item.model_dump(mode="json"))
        for cluster in clusters
        if cluster.drift_count
    )
    return changes


def _recorded(run_id, body):
    """What events hold of a body, and of the steps that are copied from this run."""
    written = [
        {"address": s.address, "state": s.state, "id": s.resource_id, "request_ids": s.request_ids}
        for s in steps(run_id, body)
    ]
    return body.digest, written


def _copy_large_values(built):
    """Within the database, which then needn't parse and compress each body again."""
    snapshot = built.snapshot.model_dump(mode="json")
    models.Snapshot.objects.create(cluster_id=1, latest=snapshot, baseline=snapshot)
    _copy(models.Snapshot, "cluster_id", 1, "clusters_cluster WHERE true")
    first = models.Cluster.objects.get(pk=1)
    resource_index.update(first.pk)
    open_ports.update(first, built.snapshot)
    models.Cluster.objects.update(access_read_at=first.access_read_at)
    for model in (models.ClusterResource, models.OpenPort):
        _copy(model, "cluster_id", 1, "clusters_cluster WHERE true")
    first_edit = models.Cluster.objects.count() + 1
    for pk, body, test in ((1, built.create, "<"), (first_edit, built.edit, ">=")):
        estimate = api.estimate(body).model_dump(mode="json")
        models.PlanBody.objects.create(
            plan_id=pk, data=body.model_dump(mode="json"), estimate=estimate
        )
        _copy(models.PlanBody, "plan_id", pk, f"clusters_plan WHERE id {test} {first_edit}")
        models.Step.objects.bulk_create(steps(pk, body))
        _copy(models.Step, "run_id", pk, f"clusters_run WHERE id {test} {first_edit}")


def steps(run_id, body):
    now = timezone.now()
    for number, item in enumerate(body.changes):
        yield models.Step(
            run_id=run_id,
            **{
                name: getattr(item, name) for name in ("address", "action", "label", "name", "area")
            },
            state="done",
            resource_id=history.resource_id(run_id, number),
            request_ids=[f"{number:08x}-7a62-4c49-8f3e-0a1b2c3d4e5f"],
            started_at=now,
            ended_at=now + timedelta(seconds=2),
        )


def _copy(model, key, original, owners):
    names = [f.column for f in model._meta.concrete_fields if f.column not in (key, "id")]
    table, columns = model._meta.db_table, ", ".join(names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({key}, {columns}) SELECT owner.id, {columns} "
            f"FROM (SELECT id FROM {owners} AND id <> {original}) owner, {table} "
            f"WHERE {key} = {original} ORDER BY owner.id, {table}.{model._meta.pk.column}"
        )
