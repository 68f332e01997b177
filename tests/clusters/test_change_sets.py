"""One change over many clusters. Plans come from the manifests alone, and tests end the runs."""

import multiprocessing
import os
import re
import signal
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from clusters import jobs
from clusters.audit import notifications
from clusters.changes import applying, planning, proposals, review, runs, schedules
from clusters.changes.change_sets import opening, stages
from clusters.evidence import register
from clusters.identity import guardrails
from clusters.inventory import health
from clusters.models import Account, ChangeSet, Cluster, Event, HealthCheck, Notification, Plan, Run
from clusters.models.guardrails import Freeze
from clusters.permissions.errors import Forbidden, Refused
from planner import api
from tests.clusters import examples
from tests.clusters.conftest import make_account, make_user
from tests.clusters.jobs import fresh, queued
from tests.clusters.pages import text_of

VPN = {"action": "add", "field": "sshAccess", "value": "198.51.100.0/24"}
HEALTHY = api.Health(state="healthy")
UNHEALTHY = api.Health(state="unhealthy", problems=("Node i-1 isn't ready.",))


class Fleet:
    def __init__(self, client):
        self.client = client
        self.dev = make_account("dev", "111111111111", environment="development")
        self.prod = make_account("prod", "222222222222", environment="production")
        self.engineer, self.approver = make_user("jo"), make_user("sam")
        for account in (self.dev, self.prod):
            self.engineer.grants.create(account=account, role="engineer")
            self.approver.grants.create(account=account, role="approver")

    def built(self, name, account, edits=()):
        text = api.edit(examples.MANIFEST, edits).replace(examples.NAME, f"{name}.k8s.local")
        plan = proposals.submit(self.engineer, account, text, "It is there")
        planning.finish_plan(plan, examples.body(account=account.aws_id, resources=()), None)
        return fresh(plan.cluster)

    def preview(self, edit=VPN, **more):
        self.client.force_login(self.engineer)
        return self.client.get("/change-sets/new/", {"all": 1} | edit | more)

    def send(self, page, **changes):
        """The preview's form, as a browser sends it."""
        form = dict(re.findall(r'name="(key|revision-\d+)" value="(\w+)"', page.text))
        form |= re.findall(r'name="(stage-\d+)"(?:(?!</select).)*?"(\d)" selected', page.text)
        url = f"/change-sets/new/?{page.request['QUERY_STRING']}"
        return self.client.post(url, form | {"reason": "A new VPN"} | changes)

    def opened(self, edit=VPN, **more):
        assert self.send(self.preview(edit, **more)).status_code == 302
        self.plan_all()
        self.set = ChangeSet.objects.first()
        return self.set

    def plan_all(self):
        for plan in Plan.objects.filter(state="planning"):
            step = api.diff(plan.base.sources, plan.revision.sources)
            body = step.model_copy(update={"account": plan.cluster.account.aws_id})
            planning.finish_plan(plan, body, api.estimate(body))

    def page(self, user=None, suffix=""):
        self.client.force_login(user or self.approver)
        return self.client.get(self.set.get_absolute_url() + suffix)

    def press(self, act, user=None, **form):
        page = self.page(user)
        form = {"act": act, "digest": page.context["digest"]} | form
        return text_of(self.client.post(self.set.get_absolute_url(), form, follow=True))

    def started(self, at_once=1, gates=()):
        self.opened()
        self.press("approve")
        self.press("start", self.engineer, at_once=at_once, gates=gates)

    def running(self):
        return sorted(run.cluster.name.split(".")[0] for run in Run.objects.active())

    def end(self, name, state="done", found=HEALTHY):
        run = runs.claim_run(Run.objects.active().get(cluster__name__startswith=name).pk)
        runs.end_run(run, state, snapshot=run.plan.body)
        jobs.advance_change_set(self.set.pk)
        self.checked(name, found)

    def checked(self, name, found):
        health.finish_health(HealthCheck.objects.get(cluster__name__startswith=name), found)
        jobs.advance_change_set(self.set.pk)

    def member(self, name):
        return self.set.members.get(cluster__name__startswith=name)

    @property
    def state(self):
        return fresh(self.set).state


@pytest.fixture
def fleet(db, client):
    fleet = Fleet(client)
    for name, account in (("a", fleet.dev), ("b", fleet.dev), ("p", fleet.prod)):
        fleet.built(name, account)
    return fleet


def ssh(*sources):
    return [api.Edit(f"Cluster/{examples.NAME}", "spec.sshAccess", list(sources))]


def test_the_preview_says_which_change_match_or_are_blocked_and_writes_nothing(fleet):
    fleet.built("same", fleet.dev, ssh(VPN["value"]))
    busy = fleet.built("busy", fleet.dev)
    proposals.scale(fleet.engineer, busy, "nodes", 1, 9, seen_plan=busy.latest_plan_id)
    Cluster.objects.filter(pk=fleet.built("git", fleet.dev).pk).update(git_path="a.yaml")
    before = Event.objects.exclude(action="sign_in").count()

    text = text_of(fleet.preview())

    assert "3 to change, 1 with no change, 2 blocked" in text
    assert re.search(r"busy.k8s.local Development Blocked Plan \d+, by jo, is open", text)
    assert "It is managed in Git." in text
    assert "a.k8s.local Development Changes sshAccess: adds 198.51.100.0/24" in text
    assert "0 to change, 0 with no change, 1 blocked" in text_of(fleet.preview(q="git.k8s"))
    assert "0 to change" in text_of(fleet.preview(value="198.51.100.0/99"))
    assert "Did you mean sshAccess?" in text_of(fleet.preview(field="sshAcess"))
    assert Event.objects.exclude(action="sign_in").count() == before


def test_it_opens_once_and_only_from_the_revisions_that_were_previewed(
    fleet, django_capture_on_commit_callbacks
):
    page, b = fleet.preview(), Cluster.objects.get(name="b.k8s.local")
    refused = fleet.send(page, **{f"revision-{b.pk}": 7})
    assert "has changed since the preview" in text_of(refused)
    assert "A new VPN" in refused.text
    assert (ChangeSet.objects.count(), Plan.objects.open().count()) == (0, 0)

    with django_capture_on_commit_callbacks(execute=True):
        assert fleet.send(page).url == fleet.send(page).url

    assert [(m.cluster.name[0], m.stage) for m in ChangeSet.objects.get().members.all()] == [
        ("a", 1),
        ("b", 1),
        ("p", 2),
    ]
    assert sorted(len(job) - 1 for job in queued("plan")) == [1, 2]  # one job for each account


def test_the_review_groups_alike_changes_and_puts_the_outlier_first(fleet):
    fleet.built("odd", fleet.dev, ssh("10.9.0.0/16"))
    fleet.opened(VPN | {"action": "set", "value": "[198.51.100.0/24]"})
    text = text_of(fleet.page())
    odd = text.index("1 cluster: sshAccess: adds 198.51.100.0/24; removes 10.9.0.0/16 Differs")
    assert odd < text.index("3 clusters: sshAccess: adds 198.51.100.0/24; removes 203.0.113.0/24")
    assert "Opens port 22 to 198.51.100.0/24 on nodes.CLUSTER." in text


def test_the_cost_is_the_sum_and_a_field_of_groups_takes_a_filter(fleet):
    fleet.opened({"action": "set", "field": "maxSize", "value": "4", "target": "Node"})
    each = fleet.member("a").plan.estimate.change_max
    assert f"+$0.00 to +${3 * each:,.2f} a month" in text_of(fleet.page())
    assert fleet.member("a").plan.facts.settings == ("maxSize of nodes: 2 → 4",)


def test_one_act_gives_an_ordinary_approval_where_the_approver_has_the_role(fleet):
    fleet.opened()
    partly = make_user("kim", fleet.dev, "approver")
    assert "Approve 2 plans" in text_of(fleet.page(partly))
    assert "review them again" in fleet.press("approve", partly, digest="0")
    fleet.engineer.grants.create(account=fleet.prod, role="approver")
    fleet.press("approve", fleet.engineer)
    assert not Plan.objects.filter(state="approved").exists()

    fleet.press("approve", partly, days=3), fleet.press("approve", partly)

    assert [m.plan.state for m in fleet.set.members.all()] == ["approved", "approved", "proposed"]
    approval = fleet.member("a").plan.approvals.get()
    assert (approval.approver, approval.digest) == (partly, fleet.member("a").plan.digest)
    assert approval.expires_at > timezone.now() + timedelta(days=2)


def test_what_deletes_needs_its_tick_and_what_loses_data_its_own_page(fleet):
    fleet.send(fleet.preview())
    fleet.set = ChangeSet.objects.get()
    lost = {"risks": (api.Risk(topic="data loss", text="Deletes a volume."),)}
    for name, more in (("a", {}), ("b", {}), ("p", lost)):
        body = examples.body(examples.doing("delete", examples.GROUP, **more))
        planning.finish_plan(fleet.member(name).plan, body, None)
    assert "Delete 2 × Autoscaling group" in text_of(fleet.page())
    assert "Not ticked" in fleet.press("approve")
    fleet.press("approve", ticks=["delete:AutoscalingGroup"])
    assert [m.plan.state for m in fleet.set.members.all()] == ["approved", "approved", "proposed"]


def test_nobody_learns_of_a_cluster_that_they_may_not_see(fleet):
    fleet.started(at_once=2)
    fleet.end("a"), fleet.end("b"), fleet.end("p", "failed")
    stranger = make_user("kim", fleet.dev, "approver", "auditor", "engineer")
    Plan.objects.filter(state="failed").update(expires_at=timezone.now())
    with pytest.raises(Refused, match=r"p\.k8s\.local"):
        stages.resume(fleet.engineer, fleet.set)
    with pytest.raises(Forbidden):
        stages.resume(stranger, fleet.set)

    pages = [fleet.page(stranger), fleet.page(stranger, "evidence/")]
    for url in ("/change-sets/", "/", "/audit/", "/register/", "/audit/export.json"):
        pages.append(fleet.client.get(url))
    pages.append(fleet.client.get("/change-sets/new/", {"reverses": fleet.set.pk}))
    for page in pages:
        assert not re.search(r"\bp\.k8s", page.getvalue().decode())
    assert "Clusters 2 in 1 stage" in text_of(pages[0])
    assert "2 of 2 applied" in text_of(pages[2])


def test_stages_go_in_order_within_the_limit_and_wait_for_health_and_a_person(fleet):
    fleet.started(at_once=1, gates=[2])
    assert fleet.running() == ["a"]
    run = runs.claim_run(Run.objects.get().pk)
    runs.end_run(run, "done", snapshot=run.plan.body)
    jobs.advance_change_set(fleet.set.pk)
    assert fleet.running() == []  # until its health is known
    fleet.checked("a", HEALTHY)
    assert fleet.running() == ["b"]
    fleet.end("b")
    assert (fleet.state, fleet.running()) == ("paused", [])

    fleet.press("release", stage=2), fleet.press("release", stage=2)
    fleet.end("p")

    assert (fleet.state, Run.objects.count()) == ("done", 3)
    evidence = text_of(fleet.page(suffix="evidence/"))
    assert evidence.count("jo sam Applied None") == 3
    assert "sam released stage 2" in evidence


@pytest.mark.parametrize(
    ("state", "found", "said"),
    [
        ("failed", HEALTHY, "Its run ended with changes left."),
        ("stale", HEALTHY, "Its plan is “Stale”."),
        ("refused", HEALTHY, "Its run wrote nothing."),
        ("done", UNHEALTHY, "It is applied, and now unhealthy. Node i-1 isn't ready."),
    ],
)
def test_trouble_halts_what_has_not_started_until_it_is_skipped(fleet, state, found, said):
    fleet.started()
    fleet.end("a", state, found)
    assert (fleet.state, fleet.running()) == ("halted", [])
    assert f"a.k8s.local: {said}" in text_of(fleet.page())

    fleet.press("skip", member=fleet.member("a").pk)
    assert fleet.running() == []
    fleet.press("resume")
    assert fleet.running() == ["b"]


def test_a_cluster_that_is_unhealthy_is_not_begun_and_one_that_falls_silent_halts(fleet):
    cluster = Cluster.objects.get(name="a.k8s.local")
    data = UNHEALTHY.model_dump(mode="json")
    HealthCheck.objects.create(cluster=cluster, data=data, checked_at=timezone.now())
    fleet.started()
    assert (fleet.state, Run.objects.count()) == ("halted", 0)
    fleet.press("resume")
    fleet.checked("a", HEALTHY)
    fleet.end("a", found=api.Health(reason="The API can't be reached."))
    assert fleet.member("a").problem.endswith("now not checked. The API can't be reached.")


@pytest.mark.parametrize("state", ["interrupted", "refused"])
def test_a_run_that_crashed_or_never_began_is_resumed(fleet, state):
    fleet.started()
    fleet.end("a", state)
    fleet.press("resume")
    fleet.checked("a", HEALTHY)
    fleet.end("a")
    assert (fleet.member("a").plan.state, fleet.running()) == ("applied", ["b"])


def test_a_stale_plan_is_made_again_from_the_present_revision_and_needs_its_approval(fleet):
    fleet.started()
    fleet.end("a", "stale")
    assert "needs a new plan" in fleet.press("resume")
    fleet.press("plan_again", fleet.engineer)
    fleet.plan_all()
    fleet.press("resume")
    assert fleet.running() == ["b"]
    fleet.end("b")
    assert (fleet.state, fleet.running()) == ("running", [])
    fleet.press("approve")
    jobs.advance_change_set(fleet.set.pk)
    assert fleet.running() == ["a"]


def test_stop_ends_the_runs_and_the_sweep_carries_on_after_a_lost_job(
    fleet, django_capture_on_commit_callbacks
):
    fleet.started(at_once=2)
    fleet.press("stop")
    assert (fleet.state, fleet.running()) == ("stopped", [])
    fleet.press("resume")
    fleet.checked("a", HEALTHY), fleet.checked("b", HEALTHY)
    assert fleet.running() == ["a", "b"]
    with django_capture_on_commit_callbacks(execute=True):
        jobs.sweep()
    assert (jobs.advance_change_set, fleet.set.pk) in queued("plan")


def test_a_cluster_waits_for_its_change_window(fleet, admin):
    now = timezone.now()
    freeze = Freeze(starts=now, ends=now + timedelta(hours=1), reason="Sale")
    guardrails.add(admin, fleet.dev, freeze)
    fleet.started()
    assert (fleet.state, fleet.running()) == ("running", [])
    assert "Changes are frozen: “Sale”." in text_of(fleet.page())
    guardrails.remove(admin, fleet.dev, freeze.model_dump_json())
    jobs.advance_change_set(fleet.set.pk)
    assert fleet.running() == ["a"]


def test_the_reverse_takes_back_only_what_was_applied_and_has_not_moved_on(fleet):
    fleet.started(at_once=2, gates=[2])
    fleet.end("a"), fleet.end("b")
    opening.withdraw(fleet.engineer, fleet.set)
    b = fresh(fleet.member("b").cluster)
    later = proposals.scale(fleet.engineer, b, "nodes", 1, 9, seen_plan=b.latest_plan_id)
    planning.finish_plan(later, examples.body(), None)

    page = fleet.preview({"reverses": fleet.set.pk})

    assert "1 to change, 1 with no change, 1 blocked" in text_of(page)
    fleet.send(page)
    assert ChangeSet.objects.first().members.get().plan.revision.manifest == (
        fleet.member("a").plan.base.manifest
    )
    assert fleet.member("p").plan.state == "withdrawn"


def test_each_account_gets_one_notification_that_names_only_its_own_clusters(fleet):
    fleet.started()
    fleet.end("a", "failed")
    events = Event.objects.filter(pk__in=Notification.objects.values("pk")).order_by("pk")
    sent = [notifications._message(fleet.dev, e) for e in events if e.account_name == "dev"]
    assert [message.topic for message in sent] == ["review", "failure"]
    assert "Setting: 2 clusters: sshAccess: adds 198.51.100.0/24" in sent[0].lines
    assert sent[0].link.endswith(fleet.set.get_absolute_url())
    assert "p.k8s.local" not in str(sent)


def test_the_review_pages_queries_do_not_grow_with_the_set(fleet, admin):
    def queries():
        fleet.page()
        with CaptureQueriesContext(connection) as made:
            fleet.client.get(fleet.set.get_absolute_url())
        return len(made)

    guardrails.update(admin, fleet.dev, lambda _: {"to_internet": "approval"})
    fleet.opened()
    few = queries()
    opening.withdraw(fleet.engineer, fleet.set)
    for name in "cdef":
        fleet.built(name, fleet.dev)
    assert (fleet.opened().members.count(), queries()) == (7, few)


@pytest.mark.parametrize("end", [lambda: 1 / 0, lambda: os.kill(os.getpid(), signal.SIGKILL)])
def test_plans_of_one_job_share_their_listings_and_a_bug_in_one_spares_the_rest(
    fleet, planner, end
):
    def only_the_first(manifests, access):
        yield examples.body(examples.SCALE)
        end()

    fleet.built("c", fleet.dev)
    fleet.send(fleet.preview(q="dev"))
    planner.plan_each.side_effect = only_the_first
    planner.plan.side_effect = [KeyError("bug"), examples.body(examples.OPEN_SSH)]
    plans = list(Plan.objects.filter(state="planning").order_by("pk"))
    jobs.make_plan(*(plan.pk for plan in plans))

    shared, failed, alone = map(fresh, plans)
    assert (shared.state, failed.state, alone.state) == ("proposed", "error", "proposed")
    assert [plan.body.changes[0].address for plan in (shared, alone)] == [
        examples.SCALE.address,
        examples.OPEN_SSH.address,
    ]
    assert multiprocessing.active_children() == []


def test_plans_of_one_job_hand_on_the_prices(fleet, planner):
    fleet.send(fleet.preview(q="dev"))
    planner.plan.return_value = examples.body(examples.OPEN_SSH)
    prices = api.Prices(region="us-east-1", date="2026-01-01", source="AWS", rates={})
    api.fetch_prices.side_effect = [prices, prices]
    jobs.make_plan(*Plan.objects.filter(state="planning").values_list("pk", flat=True))
    assert [call.args[2] for call in api.fetch_prices.call_args_list] == [None, prices]


def test_the_fleet_shows_finds_and_compares_fields(fleet):
    edits = [api.Edit(f"Cluster/{examples.NAME}", "spec.networking", {"cilium": {}})]
    edits.append(api.Edit("InstanceGroup/nodes", "spec.machineType", "m6i.xlarge"))
    big, a = fleet.built("big", fleet.dev, edits), Cluster.objects.get(name="a.k8s.local")
    fleet.client.force_login(fleet.engineer)

    def found(query):
        return [one.name for one in fleet.client.get("/", {"q": query}).context["page"]]

    for query in ("cilium", "M6I.xlarge", "machineType=m6i", "dev cilium"):
        assert found(query) == ["big.k8s.local"]
    assert found("m6i.xlarg.") == found("sshAccess=10.") == found("(") == []
    text = text_of(fleet.client.get("/", {"fields": "spec.networking, machineType,nope"}))
    assert "big.k8s.local cilium m6i.xlarge Development" in text
    assert "a.k8s.local not set not set" in text
    assert "kops has no field nope." in text
    compared = text_of(fleet.client.get("/compare/", {"cluster": [a.pk, big.pk]}))
    assert "Instance group nodes machineType not set m6i.xlarge" in compared
    assert "sshAccess" not in compared


def test_whoever_opened_it_cannot_approve_what_a_colleague_planned_again(fleet):
    fleet.opened()
    fleet.engineer.grants.create(account=fleet.dev, role="approver")
    colleague, a = make_user("kim", fleet.dev, "engineer"), fleet.member("a")
    review.withdraw(colleague, a.plan)
    opening.plan_again(colleague, fleet.set)
    fleet.plan_all()
    assert fleet.member("a").plan.state == "proposed"
    assert fleet.page(fleet.engineer).context["signed"] == []


def test_a_plan_that_accepts_drift_stands_apart(fleet):
    fleet.opened()
    assert "Accepts drift" not in text_of(fleet.page())
    plan = fleet.member("a").plan
    Plan.objects.filter(pk=plan.pk).update(
        facts_data=plan.facts_data | {"finding_codes": ["accepts-drift"]}
    )
    assert "Differs from the rest Accepts drift" in text_of(fleet.page())


@pytest.mark.parametrize("last", ["released", "skipped"])
def test_a_gate_holds_though_its_own_stage_is_skipped(fleet, last):
    fleet.opened()
    for name, stage in (("b", 2), ("p", 3)):
        fleet.set.members.filter(pk=fleet.member(name).pk).update(stage=stage)
    fleet.press("approve"), fleet.press("start", at_once=1, gates=[2])
    fleet.press("skip", member=fleet.member("b").pk)
    fleet.end("a")
    assert (fleet.state, fleet.running()) == ("paused", [])
    if last == "released":
        fleet.press("release", stage=3)
    else:
        fleet.press("skip", member=fleet.member("p").pk)
    assert (fleet.state, fleet.running()) == (
        ("running", ["p"]) if last == "released" else ("done", [])
    )


def test_a_member_is_not_scheduled_and_halts_the_set_once_it_is_forbidden(fleet, admin):
    fleet.started()
    with pytest.raises(Refused, match="Its change set starts this plan"):
        schedules.schedule(
            fleet.engineer, fleet.member("p").plan, timezone.now() + timedelta(hours=1)
        )
    guardrails.update(admin, fleet.prod, lambda _: {"to_internet": "forbid"})
    jobs.advance_change_set(fleet.set.pk)
    assert (fleet.state, "forbid" in fleet.member("p").problem) == ("halted", True)


def test_only_the_set_starts_its_plans_unless_there_is_an_emergency(fleet):
    fleet.opened()
    plan = fleet.member("p").plan
    with pytest.raises(Refused, match="Its change set starts this plan"):
        review.approve_and_apply(fleet.approver, plan, plan.digest)
    fleet.press("approve")
    with pytest.raises(Refused, match="Its change set starts this plan"):
        applying.apply(fleet.engineer, plan)
    assert f"Open change set {fleet.set.pk}" in fleet.client.get(plan.get_absolute_url()).text
    assert fleet.running() == []

    review.emergency_apply(make_user("kim", fleet.prod, "emergency"), plan, "Now", plan.digest)
    assert fleet.running() == ["p"]
    assert Event.objects.get(action="emergency").text.endswith("without its change set's stages")
    fleet.end("p")
    fleet.press("start", fleet.engineer, at_once=2)
    for name in "ab":
        fleet.end(name)
    assert fleet.state == "done"


def test_a_skipped_cluster_is_planned_again_and_applied_on_its_own(fleet):
    fleet.opened()
    stages.skip(fleet.approver, fleet.set, fleet.member("a").pk)
    withdrawn = fleet.member("a").plan
    assert (withdrawn.state, withdrawn.cluster.head) == ("withdrawn", withdrawn.base)
    plan = proposals.plan_again(fleet.engineer, withdrawn)
    fleet.plan_all()
    review.approve_and_apply(fleet.approver, plan, fresh(plan).digest)
    assert fleet.running() == ["a"]


def test_where_no_approval_is_required_a_plan_of_a_set_is_confirmed_on_its_page(fleet):
    Account.objects.filter(pk=fleet.dev.pk).update(approvals=0)
    fleet.opened()
    plan = fleet.member("a").plan
    page = fleet.client.get(url := plan.get_absolute_url()).text
    assert ('value="approve"' in page, 'value="approve_and_apply"' in page) == (True, False)
    fleet.client.post(url, {"act": "approve", "digest": plan.digest})
    assert (fresh(plan).state, fleet.running()) == ("approved", [])


def test_a_halted_set_still_tells_what_becomes_of_its_runs(fleet):
    fleet.started(at_once=2)
    fleet.end("a", "failed")
    fleet.end("b", found=UNHEALTHY)
    assert "now unhealthy. Node i-1 isn't ready." in text_of(fleet.page())

    applying.resume(fleet.engineer, fleet.member("a").plan)
    jobs.advance_change_set(fleet.set.pk)
    assert "changes left" not in text_of(fleet.page())
    fleet.end("a")
    fleet.checked("b", HEALTHY)
    assert (fleet.state, fleet.running()) == ("halted", [])
    fleet.press("resume", fleet.engineer)
    assert fleet.running() == ["p"]


def test_the_rest_of_a_run_whose_approval_expired_is_planned_on_its_page_and_stays_in_the_set(
    fleet,
):
    fleet.started()
    fleet.end("a", "failed")
    failed = fleet.member("a").plan
    failed.approvals.update(expires_at=timezone.now())
    assert "Choose “Plan the rest”" in fleet.press("resume", fleet.engineer)
    assert "Plan the rest" in fleet.client.get(failed.get_absolute_url()).text

    rest = applying.resume(fleet.engineer, failed)
    assert (fleet.member("a").plan, fleet.member("a").problem) == (rest, "")
    assert register.rows([rest])[0].context.change_set == fleet.set.pk


def test_two_required_tags_are_added_one_after_the_other(fleet, admin):
    guardrails.update(admin, fleet.dev, lambda _: {"tags": ("owner", "costcenter")})
    assert "lacks owner, costcenter" in text_of(fleet.preview(q="dev"))
    fleet.opened({"action": "set", "field": "cloudLabels.owner", "value": "shop"}, q="dev")
    assert [member.plan.why_forbidden for member in fleet.set.members.all()] == ["", ""]


def test_it_goes_on_without_an_archived_account_and_without_a_plan_that_never_came(fleet):
    fleet.send(fleet.preview())
    fleet.set = ChangeSet.objects.get()
    slow = fleet.member("a")
    for member in fleet.set.members.exclude(pk=slow.pk):
        planning.finish_plan(member.plan, examples.body(examples.OPEN_SSH), None)
    assert not Notification.objects.exists()
    for name in "ab":
        stages.skip(fleet.engineer, fleet.set, fleet.member(name).pk)
    assert Notification.objects.count() == 2
    type(fleet.dev).objects.filter(pk=fleet.dev.pk).update(archived_at=timezone.now())
    fleet.press("approve"), fleet.press("start", at_once=1)
    assert fleet.running() == ["p"]


def test_the_version_is_changed_only_by_an_upgrade(fleet):
    edit = {"action": "set", "field": "spec.kubernetesVersion.", "value": "1.35.1"}
    assert "Choose “Upgrade Kubernetes”" in text_of(fleet.preview(edit))
    fleet.send(fleet.preview({"action": "upgrade", "version": "1.35.1"}))
    assert [plan.purpose for plan in Plan.objects.open()] == ["upgrade"] * 3
