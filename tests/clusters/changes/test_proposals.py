import pytest
from django.utils import timezone

from clusters.changes import applying, cluster_settings, proposals, review
from clusters.models import Cluster, Event, Plan
from clusters.models.transitions import transition
from clusters.permissions.actions import blocked_actions, why_not
from clusters.permissions.errors import Refused
from planner import api
from tests.clusters import examples
from tests.clusters.examples import EDITED, MANIFEST


def test_the_revision_keeps_the_text_byte_for_byte(flow):
    text = "# ünï\r\n" + MANIFEST.replace("\n", "\r\n")
    plan = Plan.objects.get(pk=flow.submit(text).pk)
    assert plan.revision.manifest == text
    assert (plan.cluster.name, plan.cluster.region) == (examples.NAME, "us-east-1")


def test_submitting_twice_makes_one_plan(flow):
    assert flow.submit() == flow.submit()


def test_a_stale_base_is_reported_with_both_edits(flow, cluster):
    base = cluster.head
    flow.finish(flow.start(flow.approve(flow.propose(manifest=EDITED, cluster=cluster))))
    mine = MANIFEST.replace("minSize: 2", "minSize: 1")
    with pytest.raises(Refused, match=r"now at revision 2.*Nothing was saved"):
        proposals.submit(flow.engineer, flow.account, mine, "Why", cluster=cluster, base=base)
    assert cluster.revisions.count() == 2


@pytest.mark.parametrize(
    ("manifest", "reason", "message"),
    [
        ("kind: [", "Why", "can't be read"),
        (MANIFEST, " ", "Write a reason"),
        (MANIFEST, "x" * 4001, "4,001 characters"),
        (MANIFEST, "a\0b", "NUL"),
        (MANIFEST.replace("us-east-1", "eu-west-1"), "Why", "set up for us-east-1"),
    ],
)
def test_a_refused_submission_leaves_only_its_event(flow, manifest, reason, message):
    with pytest.raises(Refused, match=message):
        proposals.submit(flow.engineer, flow.account, manifest, reason)
    assert not Cluster.objects.exists()
    assert Event.objects.get().result == "refused"


def test_a_built_cluster_keeps_its_name_and_region(flow, cluster):
    flow.account.regions.append("eu-west-1")
    flow.account.save()
    with pytest.raises(Refused, match="renamed"):
        flow.submit(MANIFEST.replace("shop.", "store."), cluster)
    with pytest.raises(Refused, match="can't move"):
        flow.submit(MANIFEST.replace("us-east-1", "eu-west-1"), cluster)
    with pytest.raises(Refused, match="already has a cluster"):
        flow.submit(EDITED)


def test_nothing_is_submitted_during_a_run(flow, running_run):
    with pytest.raises(Refused, match="under way"):
        flow.submit(EDITED, running_run.cluster)


def test_scaling_changes_only_the_sizes_and_leaves_a_rejected_edit_out(flow, edit_plan):
    review.ask_for_changes(flow.approver, edit_plan, "No")
    plan = proposals.scale(flow.engineer, edit_plan.cluster, "nodes", 1, 2)
    assert plan.revision.manifest == MANIFEST.replace("minSize: 2", "minSize: 1")


@pytest.mark.parametrize(
    ("group", "low", "message"), [("x", 1, "no instance group"), ("nodes", 9, "minimum")]
)
def test_bad_scaling_is_refused(engineer, cluster, group, low, message):
    with pytest.raises(Refused, match=message):
        proposals.scale(engineer, cluster, group, low, 3)


def test_one_click_does_not_void_a_colleagues_plan(flow, edit_plan):
    flow.approver.grants.create(account=flow.account, role="engineer")
    with pytest.raises(Refused, match="by engineer, is open"):
        proposals.revert_drift(flow.approver, edit_plan.cluster)


def test_after_a_withdrawal_edits_start_from_the_applied_revision(engineer, edit_plan):
    review.withdraw(engineer, edit_plan)
    assert Cluster.objects.get().head.number == 1


def test_an_empty_plan_needs_no_approval(flow, cluster):
    plan = flow.propose(examples.body(), MANIFEST + "# a comment\n", cluster)
    assert (plan.state, plan.cluster.applied) == ("empty", plan.revision)


def test_two_open_plans_cannot_claim_one_block(flow):
    body = examples.body(examples.doing("create", examples.SUBNET), vpc_id="vpc-0a1b2c3d")
    first = flow.propose(body)
    second = flow.propose(body, MANIFEST.replace("shop.", "blog."))
    assert (first.state, second.state) == ("proposed", "blocked")
    assert (
        f"{first} of shop.k8s.local is open and reserves 10.0.0.0/20"
        in second.body.errors[0].message
    )
    review.withdraw(flow.engineer, first)
    assert flow.planned(proposals.plan_again(flow.engineer, second), body).state == "proposed"


NEW_SUBNET = examples.body(examples.doing("create", examples.SUBNET), vpc_id="vpc-0a1b2c3d")
BLOG = MANIFEST.replace("shop.", "blog.")


def test_a_block_built_after_the_account_was_read_is_still_claimed(flow):
    first, second = flow.propose(NEW_SUBNET), flow.submit(BLOG)
    flow.finish(flow.start(flow.approve(first)))
    assert "has just built" in flow.planned(second, NEW_SUBNET).body.errors[0].message


def test_naming_another_accounts_vpc_neither_shows_its_plans_nor_holds_them_up(flow, outsider):
    def from_outside():
        plan = proposals.submit(outsider, outsider.grants.first().account, BLOG, "A typo")
        return flow.planned(plan, NEW_SUBNET)

    first = from_outside()
    assert flow.propose(NEW_SUBNET).state == "proposed"
    review.withdraw(outsider, first)
    assert from_outside().body.errors == ()


def test_a_run_keeps_its_block_past_the_end_of_its_approval(flow):
    flow.start(flow.approve(flow.propose(NEW_SUBNET)))
    Plan.objects.update(expires_at=timezone.now())
    assert flow.propose(NEW_SUBNET, BLOG).state == "blocked"


def test_one_click_takes_a_block_that_nobody_has_or_claims(flow):
    neighbour = api.NeighbourSubnet(id="subnet-1", name="", zone="us-east-1a", cidr="10.0.16.0/24")
    first = flow.propose(NEW_SUBNET)
    blog = {"cluster": "blog.k8s.local", "neighbours": (neighbour,)}
    second = flow.propose(NEW_SUBNET.model_copy(update=blog), BLOG)
    assert why_not(flow.engineer, "take_free_blocks", first)
    moved = proposals.take_free_blocks(flow.engineer, second)
    assert moved.revision.manifest == BLOG.replace("10.0.0.0/20", "10.0.32.0/20")
    assert proposals.take_free_blocks(flow.engineer, second) == moved


def test_a_full_vpc_has_no_block_to_take(flow):
    flow.propose(NEW_SUBNET)
    second = flow.propose(NEW_SUBNET.model_copy(update={"networks": ("10.0.0.0/20",)}), BLOG)
    with pytest.raises(Refused, match="no free /20 for subnet us-east-1a"):
        proposals.take_free_blocks(flow.engineer, second)


def test_a_double_click_on_plan_again_makes_one_plan(engineer, proposed_plan):
    again = proposals.plan_again(engineer, proposed_plan)
    assert proposals.plan_again(engineer, proposed_plan) == again


def test_a_colleague_cannot_plan_an_open_request_to_lift_protection_again(flow, cluster):
    cluster.protected = True
    cluster.save()
    plan = proposals.unprotect(flow.engineer, cluster, "Moving out")
    flow.approver.grants.create(account=flow.account, role="engineer")
    with pytest.raises(Refused, match=f"Plan {plan.pk}, by engineer, is open"):
        proposals.plan_again(flow.approver, plan)
    assert proposals.plan_again(flow.engineer, plan).state == "proposed"


def test_the_same_block_in_new_vpcs_is_no_clash(flow, proposed_plan):
    assert flow.propose(manifest=MANIFEST.replace("shop.", "blog.")).state == "proposed"


def test_removing_frees_the_name_and_keeps_the_history(flow, cluster):
    cluster_settings.remove(flow.engineer, cluster)
    assert not Cluster.objects.listed().exists()
    assert flow.submit().cluster != cluster
    assert Event.objects.filter(cluster_id=cluster.pk, action="approve").exists()


def test_a_destroyed_cluster_can_be_built_again(flow, destroy_plan):
    cluster = flow.finish(flow.start(flow.approve(destroy_plan))).cluster
    assert (cluster.state, cluster.applied, cluster.latest_snapshot.resources) == (
        "destroyed",
        None,
        (),
    )
    assert flow.propose().cluster == cluster


def observed(*findings):
    return examples.of_kops(examples.SCALE, findings=findings)


def test_an_edit_of_a_kops_cluster_is_handed_over_and_starts_no_run(flow, kops_cluster):
    assert (kops_cluster.built_by_kops, kops_cluster.applied.number) == (True, 1)
    plan = flow.propose(observed(examples.error("support")), EDITED, kops_cluster)
    with pytest.raises(Refused, match="1 more approval"):
        applying.apply(flow.engineer, plan)
    flow.approve(plan)
    for _ in range(2):  # a double click
        assert applying.apply(flow.engineer, plan) == plan
    assert not plan.runs.exists()
    assert (plan.state, plan.cluster.applied.number) == ("exported", 1)
    assert Event.objects.get(action="hand_over", result="ok").details["approvers"] == ["approver"]


def test_a_design_error_blocks_an_edit_of_a_kops_cluster(flow, kops_cluster):
    assert flow.propose(observed(examples.error()), EDITED, kops_cluster).state == "blocked"


def test_a_stray_resource_of_another_tool_blocks_a_cluster_of_ours(flow, cluster):
    plan = flow.propose(observed(), EDITED, cluster)
    assert (plan.state, plan.cluster.built_by_kops) == ("blocked", False)


def test_a_failed_read_leaves_a_cluster_to_kops(flow, kops_cluster):
    plan = flow.propose(examples.body(findings=(examples.error(),)), EDITED, kops_cluster)
    assert (plan.state, plan.applied_by, plan.cluster.built_by_kops) == ("blocked", "kops", True)


def test_only_kops_deletes_a_cluster_that_it_built(engineer, kops_cluster):
    assert "only kops" in blocked_actions(engineer, kops_cluster)["plan_destroy"]


def test_blocked_actions_asks_each_thing_once_and_keeps_no_answer(
    flow, edit_plan, django_assert_num_queries
):
    cluster = Cluster.objects.select_related("account").get()
    with django_assert_num_queries(3):
        assert not blocked_actions(flow.engineer, cluster)["scale"]
    flow.start(flow.approve(edit_plan))
    assert "under way" in why_not(flow.engineer, "scale", cluster)


def test_a_move_outside_the_table_is_a_bug(proposed_plan):
    with pytest.raises(RuntimeError, match="from proposed to applying"):
        transition(proposed_plan, "applying")
