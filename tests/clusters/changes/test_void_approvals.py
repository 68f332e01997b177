"""A page counts only the approvals that let the plan be applied."""

from datetime import timedelta

import pytest

from clusters.changes import proposals, review
from clusters.identity.users import save_user
from clusters.models import Event
from tests.clusters import examples
from tests.clusters.changes.test_approval import let_pass, set_policy
from tests.clusters.conftest import make_user
from tests.clusters.jobs import fresh
from tests.clusters.pages import text_of


@pytest.fixture
def read(client, engineer):
    client.force_login(engineer)
    return lambda plan: text_of(client.get(plan.get_absolute_url()))


@pytest.fixture
def second(account):
    return make_user("second", account, "approver")


def test_a_lost_role_voids_an_approval_for_good(read, flow, admin, second, approved_plan):
    save_user(admin, flow.approver, [])
    assert "0 of 1 The approval by approver is void: approver lost the" in read(approved_plan)
    assert Event.objects.get(action="void_approval").details["approver"] == "approver"

    save_user(admin, flow.approver, [(flow.account, "approver")])
    assert fresh(approved_plan).state == "proposed"

    flow.approve(approved_plan, by=second)
    assert "1 of 1: second just now The approval by approver is void" in read(approved_plan)
    flow.finish(flow.start(approved_plan))
    assert "1 of 1: second just now The approval by approver is void" in read(approved_plan)


def test_whoever_got_the_role_back_can_approve_again(read, flow, admin, approved_plan):
    save_user(admin, flow.approver, [])
    save_user(admin, flow.approver, [(flow.account, "approver")])
    assert flow.approve(approved_plan).state == "approved"
    assert "1 of 1: approver" in read(approved_plan)


def test_a_confirmation_is_void_under_a_stricter_policy(read, flow, admin):
    set_policy(admin, flow.account, 0)
    plan = flow.approve(flow.propose(), by=flow.engineer)
    set_policy(admin, flow.account, 1)
    assert "0 of 1 The approval by engineer is void: the account's policy" in read(plan)


def test_an_expired_approval_does_not_count_once_applied(read, flow, admin, second):
    set_policy(admin, flow.account, 2)
    plan = flow.approve(flow.propose())
    let_pass(timedelta(days=1))
    flow.approve(plan, by=second)
    flow.finish(flow.start(flow.approve(plan)))
    assert "2 of 2: second" in read(plan)


def test_what_counted_when_it_was_applied_still_does(read, flow, admin, done_run):
    save_user(admin, flow.approver, [])
    let_pass(timedelta(days=2))
    assert "1 of 1: approver" in read(done_run.plan)


@pytest.mark.parametrize(
    "close",
    [
        lambda flow, plan: review.withdraw(flow.engineer, plan),
        lambda flow, plan: review.ask_for_changes(flow.approver, plan, "On second thought"),
        lambda flow, plan: proposals.plan_again(flow.engineer, plan),
        lambda flow, plan: flow.submit(examples.EDITED, plan.cluster),
    ],
)
def test_a_closed_plan_has_no_approval(read, flow, approved_plan, close):
    close(flow, approved_plan)
    assert "0 of 1 The approval by approver is void: the plan was" in read(approved_plan)
