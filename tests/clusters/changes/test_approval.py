from datetime import timedelta

import pytest
from django.utils import timezone

from clusters import jobs
from clusters.changes import applying, cluster_settings, proposals, review, runs
from clusters.changes.approvals import confirmations
from clusters.identity import tokens
from clusters.identity.accounts import save_account
from clusters.identity.users import save_user
from clusters.models import Approval, Event, Plan, PlanBody
from clusters.permissions.actions import why_not
from clusters.permissions.errors import Forbidden, Refused
from planner import api
from tests.clusters import examples
from tests.clusters.conftest import make_user


def set_policy(admin, account, approvals):
    account.approvals = approvals
    save_account(admin, account)


def state_of(row):
    row.refresh_from_db()
    return row.state


def let_pass(time):
    for model in (Plan, Approval):
        for row in model.objects.exclude(expires_at=None):
            model.objects.filter(pk=row.pk).update(expires_at=row.expires_at - time)


@pytest.fixture
def both(account):
    """An administrator with every role: the rules hold even so."""
    user = make_user("both", account, "engineer", "approver")
    user.is_superuser = True
    user.save()
    return user


def test_the_requester_cannot_approve_and_the_refusal_is_recorded(flow, both):
    plan = flow.propose(by=both)
    with pytest.raises(Refused, match="You asked for this change"):
        flow.approve(plan, by=both)
    event = Event.objects.first()
    assert (str(event), event.result) == (f"both tried to approve {plan}", "refused")
    assert not plan.approvals.exists()
    assert not Plan.objects.to_review_by(both)
    assert list(Plan.objects.to_review_by(flow.approver)) == [plan]


@pytest.mark.parametrize("who", ["engineer", "auditor", "admin", "outsider"])
def test_only_an_approver_of_the_account_approves(request, flow, proposed_plan, who):
    with pytest.raises(Forbidden, match="approver role in staging"):
        flow.approve(proposed_plan, by=request.getfixturevalue(who))


def test_the_author_of_an_unapplied_revision_underneath_cannot_approve(flow, cluster, both):
    flow.submit(examples.EDITED, cluster, by=both)
    plan = flow.propose(manifest=examples.EDITED + "# more\n", cluster=cluster)
    assert "You wrote" in why_not(both, "approve", plan)


def test_the_author_of_an_applied_revision_can_approve_the_next(flow, both):
    cluster = flow.finish(flow.start(flow.approve(flow.propose(by=both)))).cluster
    plan = flow.propose(manifest=examples.EDITED, cluster=cluster)
    assert flow.approve(plan, by=both).state == "approved"


def test_restoring_a_revision_keeps_its_author_from_approving(flow, cluster, both):
    first = flow.submit(examples.EDITED, cluster, by=both)
    review.withdraw(both, first)
    plan = flow.planned(
        proposals.restore_revision(flow.engineer, first.revision), examples.body(examples.SCALE)
    )
    assert plan.revision.number == 3
    assert "You wrote" in why_not(both, "approve", plan)


def test_planning_again_does_not_free_the_first_requester(flow, cluster, both):
    gone = examples.body(*examples.DELETES, destroy=True)
    first = flow.planned(proposals.plan_destroy(both, cluster, "Unused"), gone)
    second = flow.planned(proposals.plan_again(flow.engineer, first), gone)
    assert "asked for part" in why_not(both, "approve", second)


def test_a_token_never_approves(flow, proposed_plan):
    secret = tokens.create_token(flow.approver, "ci", 7)
    token = tokens.use_token(secret)
    with pytest.raises(Refused, match="token"):
        flow.approve(proposed_plan, by=token)
    flow.approve(proposed_plan)
    with pytest.raises(Refused, match="token"):
        applying.apply(token, proposed_plan)
    assert [event.token_name for event in Event.objects.filter(result="refused")] == ["ci", "ci"]


def test_asking_for_changes_needs_a_comment(approver, proposed_plan):
    with pytest.raises(Refused, match="Write a comment"):
        review.ask_for_changes(approver, proposed_plan, " \n")
    review.ask_for_changes(approver, proposed_plan, "Too wide")
    assert state_of(proposed_plan) == "rejected"
    assert proposed_plan.comments.get().asks_for_changes


def test_the_digest_must_be_the_plans(approver, proposed_plan):
    with pytest.raises(Refused, match="Reload"):
        review.approve(approver, proposed_plan, "0" * 64)


def test_an_unfinished_or_blocked_plan_cannot_be_approved(flow, planning_plan):
    assert "Planning" in why_not(flow.approver, "approve", planning_plan)
    flow.planned(planning_plan, examples.body(*examples.CREATES, findings=(examples.error(),)))
    assert "Blocked" in why_not(flow.approver, "approve", planning_plan)


def test_a_new_revision_voids_the_approval(flow, approved_plan):
    newer = flow.propose(manifest=examples.EDITED, cluster=approved_plan.cluster)
    assert (state_of(approved_plan), newer.previous) == ("superseded", approved_plan)
    for plan in (approved_plan, newer):
        with pytest.raises(Refused):
            applying.apply(flow.engineer, plan)


def test_an_approval_can_be_withdrawn_until_the_apply_starts(flow, approved_plan):
    review.withdraw_approval(flow.approver, approved_plan)
    assert approved_plan.state == "proposed"
    assert approved_plan.expires_at > timezone.now() + timedelta(days=6)
    flow.start(flow.approve(approved_plan))
    with pytest.raises(Refused, match="Applying"):
        review.withdraw_approval(flow.approver, approved_plan)


def test_a_double_click_starts_one_run(flow, approved_plan):
    first = applying.apply(flow.engineer, approved_plan)
    assert applying.apply(flow.engineer, approved_plan) == first
    with pytest.raises(Refused):
        applying.apply(flow.approver, approved_plan)
    assert runs.claim_run(first.pk) == first
    assert runs.claim_run(first.pk) is None


def test_an_unreviewed_plan_lasts_seven_days(approver, proposed_plan):
    let_pass(timedelta(days=6, hours=23))
    jobs.sweep()
    assert state_of(proposed_plan) == "proposed"
    let_pass(timedelta(hours=1))
    with pytest.raises(Refused, match="expired"):
        review.approve(approver, proposed_plan, proposed_plan.digest)
    jobs.sweep()
    assert state_of(proposed_plan) == "expired"


def test_an_approval_lasts_a_day(engineer, approved_plan):
    let_pass(timedelta(hours=23))
    approved_plan.refresh_from_db()
    assert why_not(engineer, "apply", approved_plan) is None
    let_pass(timedelta(hours=1))
    with pytest.raises(Refused, match="approval has expired"):
        applying.apply(engineer, approved_plan)


@pytest.mark.parametrize(
    ("meanwhile", "reason"),
    [
        (lambda flow: let_pass(timedelta(days=1)), "expired"),
        (lambda flow: flow.approver.grants.all().delete(), "1 more approval"),
        (lambda flow: flow.engineer.grants.all().delete(), "may no longer apply"),
        (lambda flow: PlanBody.objects.update(data={"destroy": True}), "digest"),
        (lambda flow: type(flow.account).objects.update(approvals=2), "1 more approval"),
        (lambda flow: type(flow.account).objects.update(write_role=""), "no IAM role for writes"),
    ],
)
def test_the_job_checks_the_rules_again(flow, approved_plan, meanwhile, reason):
    run = applying.apply(flow.engineer, approved_plan)
    meanwhile(flow)
    assert runs.claim_run(run.pk) is None
    assert state_of(run) == "refused"
    assert reason in run.error


def test_each_kind_of_delete_is_ticked_and_a_destroy_takes_the_name(approver, destroy_plan):
    ticks = list(confirmations(destroy_plan).ticks)
    assert ticks == ["delete:AutoscalingGroup", "delete:Subnet", "delete:Vpc"]
    with pytest.raises(Refused, match=r"Not ticked: Delete 1 × VPC\."):
        review.approve(approver, destroy_plan, destroy_plan.digest, ticks[:2], examples.NAME)
    with pytest.raises(Refused, match="Type the cluster's name"):
        review.approve(approver, destroy_plan, destroy_plan.digest, ticks, "shop")
    review.approve(approver, destroy_plan, destroy_plan.digest, ticks, f" {examples.NAME} ")
    assert destroy_plan.state == "approved"


@pytest.mark.parametrize(
    ("others", "tick"), [((), "delete:Route"), (examples.DELETES[1:2], "delete:Subnet")]
)
def test_a_part_is_ticked_unless_it_goes_with_its_parent(flow, others, tick):
    route = api.Item(kind="Route", name="r", label="Route", area="part")
    parent = examples.SUBNET.address
    route = examples.doing("delete", route, parent=parent, deleted_with=parent if others else None)
    assert list(confirmations(flow.propose(examples.body(route, *others))).ticks) == [tick]


@pytest.mark.parametrize(
    ("topic", "address", "typed"),
    [
        ("nodes", "api.example.com", None),
        ("data loss", "api.example.com", examples.NAME),
        ("downtime", None, examples.NAME),
    ],
)
def test_the_name_is_typed_only_if_data_or_the_api_address_is_lost(
    flow, cluster, topic, address, typed
):
    change = examples.doing("replace", examples.GROUP, risks=(api.Risk(topic=topic, text="."),))
    body = examples.body(change, endpoints=api.Endpoints(api=address))
    assert confirmations(flow.propose(body, examples.EDITED, cluster)).typed_name == typed


def test_production_is_protected_and_takes_two_approvals_to_destroy(flow, both):
    flow.account.environment = "production"
    flow.account.save()
    cluster = flow.finish(flow.start(flow.approve(flow.propose()))).cluster
    assert "protection" in why_not(flow.engineer, "plan_destroy", cluster)
    assert "protection" in why_not(flow.engineer, "remove", cluster)

    lift = proposals.unprotect(flow.engineer, cluster, "Closing the shop")
    with pytest.raises(Refused, match="1 more approval"):
        applying.apply(flow.engineer, lift)
    assert review.approve_and_apply(flow.approver, lift, lift.digest).state == "applied"

    plan = proposals.plan_destroy(flow.engineer, cluster, "Closing the shop")
    flow.planned(plan, examples.body(*examples.DELETES, destroy=True))
    assert flow.approve(plan).state == "proposed"
    assert "another user" in why_not(flow.approver, "approve", plan)
    assert (flow.approve(plan).state, plan.approvals.count()) == ("proposed", 1)
    assert flow.approve(plan, by=both).state == "approved"
    cluster_settings.protect(flow.approver, cluster)
    with pytest.raises(Refused, match="protection"):
        applying.apply(flow.engineer, plan)


def test_with_no_second_person_the_requester_confirms_and_that_is_flagged(flow, admin):
    set_policy(admin, flow.account, 0)
    plan = flow.propose()
    assert why_not(flow.engineer, "apply", plan)
    assert review.approve_and_apply(flow.engineer, plan, plan.digest).state == "queued"
    assert Event.objects.get(action="no_second_person").plan_id == plan.pk


def test_a_looser_policy_never_reaches_an_open_plan(flow, admin, proposed_plan):
    set_policy(admin, flow.account, 0)
    with pytest.raises(Forbidden):
        flow.approve(proposed_plan, by=flow.engineer)


def test_a_stricter_policy_does_and_then_stays(flow, admin, approved_plan):
    set_policy(admin, flow.account, 2)
    set_policy(admin, flow.account, 1)
    assert (state_of(approved_plan), approved_plan.approvals_missing()) == ("proposed", 1)


def test_a_self_confirmation_does_not_count_under_a_stricter_policy(flow, admin, both):
    set_policy(admin, flow.account, 0)
    plan = flow.approve(flow.propose(by=both), by=both)
    set_policy(admin, flow.account, 1)
    assert state_of(plan) == "proposed"


def test_losing_the_role_sends_the_plan_back_to_review(flow, admin, approved_plan):
    save_user(admin, flow.approver, [])
    assert state_of(approved_plan) == "proposed"


def test_a_refused_shortcut_leaves_no_approval_behind(flow, admin, proposed_plan):
    set_policy(admin, flow.account, 2)
    with pytest.raises(Refused, match="second approval"):
        review.approve_and_apply(flow.approver, proposed_plan, proposed_plan.digest)
    assert not proposed_plan.approvals.exists()


def test_the_approval_covers_the_rest_of_its_failed_run(engineer, failed_run):
    assert failed_run.cluster.state == "partial"
    rest = applying.resume(engineer, failed_run.plan)
    assert (rest.plan, rest.resume) == (failed_run.plan, True)


def test_once_it_has_expired_the_rest_needs_a_new_review(engineer, failed_run):
    let_pass(timedelta(days=1))
    rest = applying.resume(engineer, failed_run.plan)
    assert (type(rest), rest.state, state_of(failed_run.plan)) == (Plan, "planning", "superseded")
