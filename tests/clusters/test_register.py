"""The change register, and the archive that an auditor verifies without Sheerplan."""

import csv
import hashlib
import io
import subprocess
import sys
import zipfile
from datetime import timedelta

import pytest
from django.utils import timezone

from clusters.changes import review
from clusters.models import Account, Event, Revision
from tests.clusters import examples
from tests.clusters.conftest import make_user
from tests.clusters.pages import text_of


@pytest.fixture
def quarter(flow, cluster, auditor, client):
    """A creation that was approved, an emergency that failed, and a request that only waits."""
    Account.objects.update(guardrails_data={"tickets": ["OPS-#"]})
    plan = flow.propose(examples.body(examples.SCALE), examples.EDITED, cluster)
    review.add_ticket(flow.engineer, plan, "OPS-7")
    on_call = make_user("=on-call", flow.account, "emergency")
    review.emergency_apply(on_call, plan, "Too slow", plan.digest)
    flow.propose(manifest=examples.MANIFEST.replace(examples.NAME, "other.k8s.local"))
    client.force_login(auditor)
    return client


def table(reply):
    return list(csv.DictReader(io.StringIO(reply.getvalue().decode("utf-8-sig"))))


def test_each_change_that_started_is_one_row(quarter):
    columns = ("requester", "approvers", "ticket", "result", "exceptions")
    assert [
        [row[name] for name in columns] for row in table(quarter.get("/register/changes.csv"))
    ] == [
        ["engineer", "approver", "", "Applied", ""],
        [
            *("engineer", "", "OPS-7", "Applying"),
            "Emergency apply by =on-call, without its approval; not reviewed yet.",
        ],
    ]
    assert "engineer Nobody OPS-7 Applying Emergency apply" in text_of(quarter.get("/register/"))


def test_the_filters_and_a_relabelled_account(quarter, outsider):
    def count(**filters):
        return len(table(quarter.get("/register/changes.csv", filters)))

    today = timezone.now().date()
    assert count(since=today, until=today, account="staging") == 2
    assert count(until=today - timedelta(1)) == count(since=today + timedelta(1)) == 0
    assert count(environment="production") == 0
    Account.objects.update(environment="development")
    assert count(environment="staging") == 2
    assert quarter.get("/register/changes.csv", {"since": "Q4"}).status_code == 302
    quarter.force_login(outsider)
    assert count() == 0


def test_who_holds_which_role(quarter, outsider):
    rows = table(quarter.get("/register/roles.csv"))
    assert [(row["user"], row["role"]) for row in rows] == [
        ("'=on-call", "emergency"),
        *((name, name) for name in ("approver", "auditor", "engineer")),
    ]


def verified(folder, data, change=lambda files: None):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    if change(files) == "and the sums":
        sums = (f"{hashlib.sha256(v).hexdigest()}  {k}\n" for k, v in files.items() if k[0] != "S")
        files["SHA256SUMS"] = "".join(sums).encode()
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    (folder / "verify.py").write_bytes(files["verify.py"])
    command = [sys.executable, "-IS", "verify.py", "a.zip"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout


def test_the_archive_verifies_offline_and_shows_each_alteration(quarter, cluster, tmp_path):
    data, plan = quarter.get("/register/evidence.zip").getvalue(), cluster.plans.last().pk
    status, said = verified(tmp_path, data)
    assert status == 0
    assert Event.objects.first().text[-64:] in said

    def edit(name, old, new, sums="and the sums"):
        def change(files):
            assert old in files[name]
            files[name] = files[name].replace(old, new)
            return sums

        return change

    for change, expected in (
        (edit("roles.csv", b"auditor", b"someone", None), "roles.csv was altered"),
        (lambda files: files.pop(f"plans/{plan}/plan.json"), "added or removed"),
        (
            edit(f"plans/{plan}/manifest.yaml", b"maxSize", b"minSize"),
            "manifest.yaml isn't the one",
        ),
        (edit(f"plans/{plan}/plan.json", b"10.0.0.0", b"10.9.0.0"), "plan.json isn't the one"),
        (edit(f"plans/{plan}/evidence.json", b"approved plan", b"saw plan"), "fails verification"),
        (edit("register.csv", b",approver,", b",auditor,"), "an approver whom no event does"),
    ):
        status, said = verified(tmp_path, data, change)
        assert (status, expected in said) == (1, True), said

    Revision.objects.update(manifest="kind: Cluster")
    assert verified(tmp_path, quarter.get("/register/evidence.zip").getvalue())[0] == 1
