"""What is changed by hand, or was sent back, becomes the applied revision only with approval."""

import pytest

from clusters import jobs
from clusters.changes import applying, cluster_settings, proposals, review, runs
from clusters.inventory import drift
from clusters.models import Event
from planner import api
from tests.clusters import examples
from tests.clusters.examples import EDITED, GROUP, RULES, body, doing
from tests.clusters.jobs import fresh
from tests.clusters.pages import text_of

WIDER = GROUP.model_copy(update={"values": {"min_size": 2, "max_size": 5}})
NEW_RULES = doing("create", RULES)


def again(flow, plan, found):
    return flow.planned(proposals.plan_again(flow.engineer, plan), found)


def build(flow, found):
    run = flow.start(flow.approve(flow.propose()))
    runs.end_run(run, "done", snapshot=found)
    return fresh(run.cluster)


def accepted(plan):
    return " ".join(finding.message for finding in plan.accepts_drift)


@pytest.mark.parametrize("sent_back", [True, False])
def test_a_stale_run_approves_no_change_by_hand(flow, edit_plan, sent_back):
    runs.end_run(runs.claim_run(applying.apply(flow.engineer, flow.approve(edit_plan)).pk), "stale")
    second = again(flow, edit_plan, edit_plan.body)
    if sent_back:
        review.ask_for_changes(flow.approver, second, "No")

    third = again(flow, second, body(WIDER))

    assert (third.state, fresh(third.cluster).applied.number) == ("proposed", 1)
    assert "max_size: 2 → 5" in accepted(third)


def test_what_a_run_did_is_not_applied_once_its_revision_was_sent_back(client, flow, cluster):
    scale = doing("update", WIDER, fields=examples.SCALE.fields)
    first = flow.propose(body(scale, examples.OPEN_SSH), EDITED, cluster)
    flow.fail(flow.start(flow.approve(first)))
    second = again(flow, first, body(WIDER, examples.OPEN_SSH))
    assert not second.accepts_drift
    review.ask_for_changes(flow.approver, second, "No")

    third = again(flow, second, body(WIDER))

    assert third.state == "proposed"
    client.force_login(flow.approver)
    assert f"plan {second.pk}, which was sent back" in text_of(client.get(third.get_absolute_url()))


@pytest.mark.parametrize("edit", ["", "# in other words\n"])
def test_a_rejected_cluster_that_is_built_by_hand_needs_approval(flow, proposed_plan, edit):
    review.ask_for_changes(flow.approver, proposed_plan, "No")
    cluster_settings.remove(flow.engineer, proposed_plan.cluster)
    assert flow.propose(body(), examples.MANIFEST + edit).state == "proposed"


def test_an_unrelated_comment_needs_no_approval_after_a_rejection(flow, edit_plan):
    review.ask_for_changes(flow.approver, edit_plan, "No")
    cluster, manifest = fresh(edit_plan.cluster), examples.MANIFEST + "# a comment\n"
    plan = proposals.submit(
        flow.engineer, flow.account, manifest, "Why", cluster=cluster, base=cluster.applied
    )
    assert flow.planned(plan, body()).state == "empty"


def test_importing_a_rejected_edit_of_a_kops_cluster_brings_nothing_in(flow, kops_cluster):
    found = examples.of_kops(examples.SCALE)
    review.ask_for_changes(flow.approver, flow.propose(found, EDITED, kops_cluster), "No")
    plan = flow.planned(proposals.import_cluster(flow.engineer, flow.account, EDITED), found)
    assert (plan.state, fresh(kops_cluster).applied.number) == ("blocked", 1)


def test_of_a_kops_cluster_only_drift_that_a_check_saw_is_accepted(flow, kops_cluster):
    widest = examples.of_kops(
        GROUP.model_copy(update={"values": {"min_size": 2, "max_size": 9}}), examples.OPEN_SSH
    )
    plan = flow.propose(widest, EDITED.replace(": 5", ": 9"), kops_cluster)
    assert not plan.accepts_drift

    field = api.FieldChange(name="max_size", before=9, after=2)
    drifted = examples.of_kops(doing("update", GROUP, fields=(field,)))
    drift.finish_check(fresh(kops_cluster), drifted)

    assert "(max_size: 2 → 9)" in accepted(again(flow, plan, widest))


def test_a_plan_with_other_changes_says_what_it_accepts(client, flow, cluster):
    plan = flow.propose(body(WIDER, NEW_RULES), EDITED, cluster)
    client.force_login(flow.approver)

    text = text_of(client.get(plan.get_absolute_url()))

    assert "was changed (max_size: 2 → 5) outside the dashboard" in text
    assert "No risk found" not in text
    assert (
        "max_size: 2 → 5" in Event.objects.get(action="plan", plan_id=plan.pk).details["risks"][0]
    )
    flow.finish(flow.start(flow.approve(plan)))
    assert "max_size: 2 → 5" in text_of(client.get(plan.get_absolute_url()))


def test_of_one_resource_only_the_drift_that_stays_is_accepted(flow):
    def rules(*ingress):
        return RULES.model_copy(update={"values": {"ingress": list(ingress)}})

    cluster = build(flow, body(rules("office", "vpn", "lab")))
    after = ["office", "world", "new", "lab"]
    field = api.FieldChange(
        name="ingress", shape="set", before=["office", "world", "home"], after=after
    )

    plan = flow.propose(body(doing("update", rules(*after), fields=(field,))), EDITED, cluster)

    assert "(ingress gained world; ingress lost vpn)" in accepted(plan)


def test_the_cost_includes_the_accepted_drift(flow, planner):
    def group(size):
        usage = (api.Usage(meter="instance", variant="t3.medium", quantity=size),)
        sized = {"values": {"min_size": size}, "usage_before": usage, "usage_after": usage}
        return GROUP.model_copy(update=sized)

    plan = flow.submit(EDITED, build(flow, body(group(3))))
    planner.plan.return_value = body(group(10))

    jobs.make_plan(plan.pk)

    [line] = fresh(plan).estimate.lines
    assert (line.quantity_before, line.quantity_after) == (3, 10)
    assert fresh(plan).estimate.summary.startswith("+$")


def test_a_rebuilt_production_cluster_is_protected_again(flow, destroy_plan):
    cluster = flow.finish(flow.start(flow.approve(destroy_plan))).cluster
    flow.account.environment = "production"
    flow.account.save()

    flow.finish(flow.start(flow.approve(flow.propose())))

    assert fresh(cluster).protected
    assert Event.objects.get(action="protect").actor_name == "Sheerplan"
