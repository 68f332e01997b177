"""A cluster that kops built, from its import to an applied edit, with real jobs on the emulator."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from clusters import jobs
from clusters.changes import applying, approvals, cluster_settings, kops_plans, proposals, review
from clusters.changes.change_sets import opening
from clusters.changes.change_sets.edits import FleetEdit
from clusters.evidence.plan import evidence_of
from clusters.identity.tokens import create_token
from clusters.inventory import drift
from clusters.models import Account, Cluster, Event, Notification, Plan, Rollout
from clusters.permissions.errors import Forbidden, Refused
from planner import api
from tests.clusters.emulated import aws, dashboard  # noqa: F401
from tests.clusters.jobs import fresh
from tests.planner.kops.built import (  # noqa: F401
    CONTROL_PLANE,
    EVERYTHING,
    NAME,
    NODES,
    ROLE,
    built,
    edited,
    kops_program,
    with_group,
)

UPGRADE = {"kubernetesVersion": "1.35.5"}


class Team:
    def __init__(self, site, kops, approver):
        self.site, self.kops, self.approver = site, kops, approver
        self.engineer, self.account = site.engineer, site.account

    @property
    def cluster(self):
        return Cluster.objects.get(name=NAME)

    def done(self, row):
        self.site.work()
        return fresh(row)

    def imported(self, manifest=None):
        manifest = manifest or self.kops.manifest
        return self.done(proposals.import_cluster(self.engineer, self.account, manifest))

    def propose(self, cluster=None, group=None, manifest=None):
        now = self.cluster
        text = manifest or edited(now.base.manifest, cluster, group)
        asked = {"cluster": now, "seen_plan": now.latest_plan_id}
        return self.done(
            proposals.submit(self.engineer, self.account, text, "For the sale", **asked)
        )

    def approve(self, plan):
        needed = approvals.confirmations(plan)
        review.approve(
            self.approver, plan, plan.digest, list(needed.ticks), needed.typed_name or ""
        )
        return fresh(plan)

    def hand_over(self, *edits, **more):
        plan = self.approve(self.propose(*edits, **more))
        applying.apply(self.engineer, plan)
        return self.done(plan)

    def check(self):
        drift.request_check(self.engineer, self.cluster)
        return self.done(self.cluster)

    def catch_up(self):
        url, seen = self.cluster.get_absolute_url(), self.cluster.latest_plan_id
        return self.site.press(url, act="catch_up", seen_plan=seen)

    def page(self, row=None, **query):
        return self.site.read((row or self.cluster).get_absolute_url(), **query)

    def script(self, plan):
        return self.site.client.get(f"/plans/{plan.pk}/apply.sh")


@pytest.fixture
def unimported(dashboard, built, approver, monkeypatch, settings):  # noqa: F811
    def access(account, session_name="sheerplan", *, write=False, kops=False):
        assert not write
        return replace(built.aws.access, role_arn=ROLE) if kops else built.aws.access

    monkeypatch.setattr(Account, "access", access)
    settings.KOPS_BINARIES = (built.program,)
    return Team(dashboard, built, approver)


@pytest.fixture
def team(unimported):
    assert unimported.imported().state == "imported"
    return unimported


@pytest.fixture
def with_jobs(team, admin):
    Account.objects.update(kops_role=ROLE)
    cluster_settings.choose_who_runs_kops(admin, team.cluster, in_a_job=True)
    return team


def test_an_imported_cluster_shows_its_instances_and_no_control_that_cannot_work(team):
    assert (team.check().sync_state, team.kops.aws.writes) == ("synced", [])
    health = team.page(tab="health")
    assert all(instance in health for instance in team.kops.instance_ids())
    assert "2 instances, none old" in health
    for control in (
        "Restore etcd",
        "Plan a rolling update",
        "Destroy in AWS",
        "Turn on protection",
    ):
        assert control not in health + team.page(tab="settings")


def test_a_manifest_that_is_not_the_stores_is_not_imported(unimported):
    team = unimported
    plan = team.imported(edited(team.kops.manifest, {"additionalPolicies.node": EVERYTHING}))
    assert (plan.state, team.cluster.applied) == ("blocked", None)
    assert plan.body.errors[0].code == "state-store-differs"
    assert "Import what the state store holds" in team.page(plan)
    team.catch_up()
    assert "additionalPolicies" not in team.cluster.applied.manifest


def test_an_import_cannot_bring_in_an_edit_while_the_store_is_unreadable(team):
    team.site.deny(lambda service, operation: operation == "list_objects_v2")
    plan = team.imported(edited(team.kops.manifest, {}, {"maxSize": 9}))
    assert (plan.state, team.cluster.applied.number) == ("blocked", 1)
    assert team.check().sync_state == "unknown"


def test_a_change_with_kops_alone_is_reported_makes_plans_stale_and_is_caught_up_with(team):
    Account.objects.update(notice_emails=["ops@example.com"])
    waiting = team.approve(team.propose({}, {"maxSize": 3}))
    notified = Notification.objects.count()
    team.kops.replace(edited(team.kops.manifest, UPGRADE | {"additionalPolicies.node": EVERYTHING}))
    team.kops.update()
    team.kops.roll()
    team.check()
    cluster = team.check()
    assert (cluster.sync_state, fresh(waiting).state) == ("unapproved", "stale")
    assert (cluster.kubernetes_version, cluster.drift_count) == ("1.35.5", 0)
    assert Notification.objects.count() == notified + 1
    assert "Changed without approval" in team.site.read("/", state="unapproved")
    page = team.page(tab="drift")
    assert "Kubernetes 1.34.3 → 1.35.5" in page
    assert "to use * on every resource" in page
    assert evidence_of(fresh(waiting))[0].mismatches == []

    overwriting = team.propose({}, {"maxSize": 4})
    assert overwriting.state == "blocked"
    assert "This plan would overwrite that" in team.page(overwriting)
    assert "Nobody approved it" in team.site.read(team.catch_up())
    assert team.cluster.sync_state == "synced"
    event = Event.objects.filter(action="plan").first()
    assert "without an approval" in event.text
    assert "Kubernetes 1.34.3 → 1.35.5" in event.details["settings"]
    assert [one.path for one in team.propose({}, {"maxSize": 4}).body.settings] == ["spec.maxSize"]


def test_the_plan_itself_finds_a_change_that_no_check_has_seen(team):
    team.kops.replace(edited(team.kops.manifest, {}, {"taints": ["a=b:NoSchedule"]}))
    assert team.propose({"sshAccess": []}).state == "blocked"
    assert team.cluster.sync_state == "unapproved"
    team.kops.replace(team.kops.manifest)
    assert team.check().sync_state == "synced"


def test_what_is_stored_and_caught_up_with_but_not_applied_is_drift(team):
    team.kops.replace(edited(team.kops.manifest, UPGRADE))
    team.check()
    team.catch_up()
    cluster = team.check()
    assert (cluster.sync_state, cluster.kubernetes_version) == ("drifted", "1.34.3")
    assert "don't get Kubernetes 1.35.5 yet" in team.page(tab="drift")
    revert = team.done(proposals.revert_drift(team.engineer, cluster))
    assert revert.state == "proposed"


def test_no_script_is_handed_over_before_the_store_is_read_again(team):
    plan = team.approve(team.propose({}, {"maxSize": 3}))
    assert team.script(plan).status_code == 302
    team.kops.replace(edited(team.kops.manifest, UPGRADE))
    applying.apply(team.engineer, plan)
    assert team.script(plan).status_code == 302
    assert team.done(plan).state == "stale"
    assert team.script(plan).status_code == 302


def test_an_upgrade_is_followed_through_its_stages(team):
    plan = team.hand_over(UPGRADE)
    manifest, cluster = plan.revision.manifest, team.check()
    assert (cluster.sync_state, cluster.kubernetes_version) == ("unapplied", "1.34.3")
    assert (cluster.applied.number, fresh(plan.revision).applied_at) == (1, None)
    assert "Approved, not applied yet" in team.site.read("/", state="unapplied")

    team.kops.replace(manifest)
    cluster = team.check()
    assert (cluster.sync_state, cluster.stored, cluster.applied.number) == (
        "unapplied",
        plan.revision,
        1,
    )
    assert "don't get Kubernetes 1.35.5 yet" in team.page(plan)
    with pytest.raises(Refused, match="has stored"):
        review.withdraw(team.engineer, plan)

    team.kops.update()
    team.kops.roll(f"--instance-group={CONTROL_PLANE}")
    cluster = team.check()
    assert (fresh(plan).state, cluster.applied, cluster.stored) == ("applied", plan.revision, None)
    assert "1.34.3 → 1.35.5" in team.site.read("/")
    assert "1 of 2 instances is old" in team.page(plan)
    assert team.script(plan).status_code == 200

    team.kops.roll()
    cluster = team.check()
    assert (cluster.kubernetes_version, cluster.next_version) == ("1.35.5", "")
    evidence, _ = evidence_of(fresh(plan))
    assert (list(evidence.plan.stages), evidence.mismatches) == (
        ["stored", "applied", "rolled"],
        [],
    )
    assert (evidence.plan.approved(), evidence.plan.ended_at) == (
        1,
        evidence.plan.stages["applied"],
    )
    assert team.script(plan).status_code == 302


def test_the_downloaded_script_closes_a_port_and_removes_a_group(team):
    team.kops.replace(with_group(team.kops.manifest, "old"))
    team.kops.update()
    team.check()
    team.catch_up()
    plan = team.hand_over(manifest=edited(team.kops.manifest, {"sshAccess": ["192.0.2.0/24"]}))
    team.kops.replace(plan.revision.manifest)  # as a script that got no further
    team.kops.update()
    cluster = team.check()
    assert (cluster.sync_state, cluster.stored) == ("unapplied", plan.revision)
    done = team.kops.run_script(team.script(plan).content.decode())
    assert done.returncode == 0, done.stderr
    assert (team.check().sync_state, fresh(plan).state) == ("synced", "applied")
    assert team.kops.ssh_sources() == {"192.0.2.0/24"}


def test_half_of_an_approved_edit_is_neither_stored_nor_unapproved(team):
    plan = team.hand_over({"sshAccess": []}, {"maxSize": 3})
    team.kops.replace(edited(team.kops.manifest, {"sshAccess": []}))
    cluster = team.check()
    assert (cluster.sync_state, cluster.stored, fresh(plan).state) == (
        "unapplied",
        None,
        "exported",
    )


def test_more_than_the_approved_edit_is_unapproved(team):
    plan = team.hand_over({}, {"maxSize": 3})
    team.kops.replace(edited(plan.revision.manifest, {}, {"machineType": "m5.large"}))
    assert (team.check().sync_state, fresh(plan).state) == ("unapproved", "stale")


def test_a_withdrawn_hand_over_that_is_run_anyway_is_unapproved(team):
    plan = team.hand_over({}, {"maxSize": 3})
    team.site.press(plan.get_absolute_url(), act="withdraw")
    assert team.cluster.sync_state == "synced"
    team.kops.replace(plan.revision.manifest)
    assert team.check().sync_state == "unapproved"


def test_an_edit_that_began_before_kops_ran_cannot_undo_that(team):
    first = team.hand_over({}, {"taints": ["a=b:NoSchedule"]})
    team.kops.replace(first.revision.manifest)
    second = team.propose({}, {"maxSize": 3})
    assert second.body.errors[0].code == "base-revision-moved"
    assert (team.cluster.stored, team.cluster.sync_state) == (first.revision, "unapplied")

    third = team.hand_over({}, {"maxSize": 3})
    assert (third.base, third.body.replaces_nodes) == (first.revision, (NODES,))
    team.kops.replace(third.revision.manifest)
    team.kops.aws.autoscaling.update_auto_scaling_group(
        AutoScalingGroupName=f"{NODES}.{NAME}", MaxSize=3
    )
    assert team.check().applied.number == 1  # the first edit's taint is still to come
    team.kops.update()
    assert team.check().applied == third.revision


def test_a_new_ssh_key_is_refused_rather_than_ignored(team):
    key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
    head = "---\napiVersion: kops.k8s.io/v1alpha2\nkind: SSHCredential\nmetadata:\n  name: admin\n"
    plan = team.propose(manifest=f"{team.kops.manifest}{head}spec:\n  publicKey: {key}\n")
    assert plan.state == "blocked"
    assert "kops create sshpublickey" in team.page(plan)


def test_a_pipeline_waits_for_its_change_set_or_is_an_exception(team):
    field = api.FieldEdit(action="add", field="sshAccess", value="198.51.100.0/24")
    choice = opening.Choice(team.cluster, team.cluster.base.number, 3)
    change_set = opening.open_set(
        team.engineer, FleetEdit(kind="field", field=field), [choice], "A VPN", "key"
    )
    plan = team.approve(team.done(change_set.members.get().plan))
    found, why = kops_plans.approval_of(fresh(team.cluster), plan.revision.manifest)
    assert (found, why[:31]) == (None, "Its change set starts this plan")

    team.kops.replace(plan.revision.manifest)
    team.kops.update()
    team.check()
    assert why in evidence_of(fresh(plan))[0].plan.exceptions[0]


def test_a_pipeline_asks_whether_exactly_its_manifest_is_approved(team, client):
    token = {"Authorization": f"Bearer {create_token(team.engineer, 'ci', 7)}"}

    def approved(manifest):
        asked = {"account": "staging", "manifest": manifest}
        reply = client.post(
            "/api/v1/approvals/check", asked, "application/json", headers=token
        ).json()
        assert reply["approved"] == (reply["detail"] == "")
        return reply["plan_id"]

    plan = team.propose({}, {"maxSize": 3})
    text = plan.revision.manifest
    assert (approved(text), approved("nonsense")) == (None, None)
    team.approve(plan)
    assert approved(text) == approved("\ufeff" + text.replace("\n", "\r\n")) == plan.pk
    assert approved(text.replace("maxSize: 3", "maxSize: 30")) is None
    Plan.objects.filter(pk=plan.pk).update(expires_at=timezone.now())
    assert approved(text) is None
    Plan.objects.filter(pk=plan.pk).update(expires_at=timezone.now() + timedelta(hours=1))

    freeze = {"starts": "2020-01-01T00:00Z", "ends": "2120-01-01T00:00Z", "reason": "Sale"}
    Account.objects.update(guardrails_data={"freezes": [freeze]})
    assert approved(text) is None

    team.kops.replace(text)
    team.kops.update()
    assert (team.check().sync_state, fresh(plan).state) == ("synced", "applied")
    evidence = evidence_of(fresh(plan))[0].plan
    assert evidence.approved() == 1
    assert "Changes are frozen" in evidence.exceptions[0]
    assert (approved(text), approved(team.kops.manifest)) == (plan.pk, None)
    team.kops.replace(edited(text, UPGRADE))
    team.check()
    assert approved(text) is None


def test_a_fresh_hand_over_is_checked_every_few_minutes(team):
    team.hand_over({}, {"maxSize": 3})
    for checked, handed, is_due in ((1, 10, False), (5, 10, True), (5, 600, False)):
        now = timezone.now()
        Cluster.objects.update(checked_at=now - timedelta(minutes=checked), check_requested_at=None)
        Rollout.objects.update(created_at=now - timedelta(minutes=handed))
        jobs.sweep()
        assert bool(team.cluster.check_requested_at) == is_due


def test_only_an_administrator_lets_sheerplan_run_kops_and_only_with_a_role_and_a_binary(
    team, admin, settings
):
    def choose(user=admin):
        cluster_settings.choose_who_runs_kops(user, team.cluster, in_a_job=True)

    with pytest.raises(Refused, match="no IAM role for kops"):
        choose()
    Account.objects.update(kops_role=ROLE)
    with pytest.raises(Forbidden):
        choose(team.engineer)
    team.propose({}, {"maxSize": 3})
    with pytest.raises(Refused, match="is open"):
        choose()
    review.withdraw(team.engineer, team.cluster.latest_plan)
    settings.KOPS_BINARIES = ()
    with pytest.raises(Refused, match="SHEERPLAN_KOPS"):
        choose()
    assert team.cluster.applied_by == "kops"


def test_a_job_applies_and_rolls_an_edit_with_kops(with_jobs):
    team, before = with_jobs, with_jobs.kops.instance_ids()
    plan = team.propose({"sshAccess": ["192.0.2.0/24"]}, {"machineType": "m5.large"})
    page = team.page(plan)
    assert "t3.medium -> m5.large" in page
    assert f"kops rolling-update of {NODES}" in page
    assert "kops:SecurityGroupRule" in approvals.confirmations(plan).ticks
    run = team.done(applying.apply(team.engineer, team.approve(plan)))
    assert (run.state, run.error, fresh(plan).state) == ("done", "", "applied")
    assert (team.cluster.sync_state, team.cluster.applied) == ("synced", plan.revision)
    assert not team.kops.instance_ids() & before
    log = team.site.client.get(f"/runs/{run.pk}/log.txt").content.decode()
    assert "Cluster changes have been applied to the cloud." in log
    evidence, _ = evidence_of(fresh(plan))
    assert (list(evidence.plan.stages), evidence.mismatches) == (
        ["stored", "applied", "rolled"],
        [],
    )
    assert [step.action for step in evidence.runs[0].steps] == ["run"] * 4
    with pytest.raises(Refused, match="only kops"):
        proposals.plan_destroy(team.engineer, team.cluster, "No longer needed")


def test_a_job_that_fails_halfway_leaves_the_edit_stored_and_is_resumed(with_jobs, settings):
    team = with_jobs
    plan = team.approve(team.propose({}, {"maxSize": 3}))
    failing = 'case "$*" in update*--yes*) echo "Error: throttled" >&2; exit 1;; esac'
    settings.KOPS_BINARIES = team.kops.program_that(failing)
    run = team.done(applying.apply(team.engineer, plan))
    assert "It said: Error: throttled" in team.page(run)
    cluster = team.cluster
    assert (cluster.state, cluster.sync_state, cluster.applied.number) == ("live", "unapplied", 1)
    settings.KOPS_BINARIES = (team.kops.program,)
    assert team.done(applying.resume(team.engineer, fresh(plan))).state == "done"
    assert (team.cluster.sync_state, team.cluster.applied) == ("synced", plan.revision)


def test_a_job_rolls_the_instances_that_are_old(with_jobs):
    team = with_jobs
    assert (
        team.done(proposals.rolling_update(team.engineer, team.cluster, "Why not")).state == "empty"
    )
    team.kops.replace(edited(team.kops.manifest, {}, {"machineType": "m5.large"}))
    team.kops.update()
    team.check()
    team.catch_up()
    plan = team.done(proposals.rolling_update(team.engineer, team.cluster, "New machines"))
    assert (plan.summary, team.cluster.old_instance_count) == ("1 to replace", 1)
    assert team.done(applying.apply(team.engineer, team.approve(plan))).state == "done"
    assert team.cluster.old_instance_count == 0
