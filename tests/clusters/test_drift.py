from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from clusters import jobs
from clusters.changes import applying, cluster_settings, proposals, review, runs
from clusters.inventory import drift
from clusters.models import Cluster, Event, HealthCheck, Plan, Scan
from clusters.permissions.errors import Refused
from planner import api
from tests.clusters import examples
from tests.clusters.jobs import fresh, queued
from tests.clusters.pages import text_of


def check(planner, cluster, body):
    planner.plan.return_value = body
    drift.request_check(cluster.head.author, cluster)
    jobs.check_drift(cluster.pk)
    return fresh(cluster)


def test_drift_keeps_its_first_sighting_and_is_never_reverted(planner, cluster):
    first = check(planner, cluster, examples.body(examples.OPEN_SSH)).drift.get()
    again = check(planner, cluster, examples.body(examples.OPEN_SSH)).drift.get()
    assert (again.first_seen, again.item.name) == (first.first_seen, examples.RULES.name)
    assert Event.objects.filter(action="drift").count() == 1
    assert (Plan.objects.count(), planner.apply.called) == (1, False)
    unreadable = check(planner, cluster, examples.body(findings=(examples.error(message="No."),)))
    assert (unreadable.drift_count, unreadable.check_error) == (1, "No. Fix it.")
    mended = check(planner, cluster, examples.body())
    assert (mended.drift_count, mended.check_error, mended.check_requested_at) == (0, "", None)


def test_what_an_apply_does_during_a_check_is_no_drift(planner, flow, edit_plan):
    def read_during_an_apply(*args):
        flow.finish(flow.start(flow.approve(edit_plan)))
        return examples.body(examples.SCALE)

    planner.plan.side_effect = read_during_an_apply
    assert check(planner, edit_plan.cluster, None).drift_count == 0


def test_the_schedule_checks_clusters_that_are_due(cluster):
    jobs.refresh()
    assert not fresh(cluster).check_requested_at
    Cluster.objects.update(checked_at=timezone.now() - timedelta(hours=1))
    jobs.refresh()
    assert fresh(cluster).check_requested_at


def test_of_two_checks_at_once_the_later_request_is_kept(engineer, cluster):
    drift.request_check(engineer, cluster)
    earlier = fresh(cluster)
    drift.request_check(engineer, cluster)
    drift.finish_check(fresh(cluster), examples.body(examples.OPEN_SSH))
    drift.finish_check(earlier, examples.body())
    assert fresh(cluster).drift_count == 1


def test_a_new_default_is_listed_but_is_no_drift(planner, cluster):
    checked = check(planner, cluster, examples.body(examples.doing("create", examples.RULES)))
    assert (checked.drift_count, checked.drift.get().item.new_default) == (0, True)
    assert not Event.objects.filter(action="drift").exists()


@pytest.fixture
def fleet(cluster):
    """Built clusters that were never checked."""

    def grow(count, account=cluster.account, region="us-east-1"):
        built = {"account": account, "region": region, "state": "live", "applied": cluster.applied}
        names = (f"{region}-{Cluster.objects.count()}-{n}" for n in range(count))
        return [c.pk for c in Cluster.objects.bulk_create(Cluster(name=n, **built) for n in names)]

    return grow


def batches():
    return [list(pks) for job, *pks in queued("upkeep") if job is jobs.check_drift]


def test_the_schedule_checks_a_region_in_batches_that_share_their_reads(
    planner, fleet, outsider, django_capture_on_commit_callbacks
):
    east, west = fleet(51), fleet(2, region="us-west-2")
    elsewhere = fleet(1, outsider.grants.first().account)
    with django_capture_on_commit_callbacks(execute=True):
        jobs.refresh()
        jobs.refresh()
    assert batches() == [east[:50], east[50:], west, elsewhere]
    planner.plan.return_value = examples.body()
    jobs.check_drift(*west)
    assert (planner.plan_each.call_count, planner.plan.call_count) == (1, 2)
    assert all(fresh(Cluster(pk=pk)).checked_at for pk in west)


def test_check_all_leaves_out_running_and_foreign_clusters(flow, edit_plan, fleet, outsider):
    flow.start(flow.approve(edit_plan))
    ours, _ = fleet(2), fleet(1, outsider.grants.first().account)
    assert drift.check_all(flow.engineer) == 2
    assert [each.pk for each in Cluster.objects.exclude(check_requested_at=None)] == ours


def test_one_clusters_trouble_loses_no_other(
    planner, engineer, fleet, django_capture_on_commit_callbacks
):
    pks = fleet(3)
    drift.check_all(engineer)
    planner.plan.side_effect = [examples.body(), KeyError(), examples.body()]
    with django_capture_on_commit_callbacks(execute=True):
        jobs.check_drift(*pks)
    [rest] = batches()
    jobs.check_drift(*rest)
    first, second, third = Cluster.objects.filter(pk__in=pks).order_by("pk")
    assert "KeyError" in second.check_error
    assert [bool(each.checked_at) for each in (first, second, third)] == [True, False, True]


def test_a_run_that_ends_before_its_turn_in_the_batch_keeps_its_picture(
    planner, flow, edit_plan, fleet
):
    late, [early] = edit_plan.cluster, fleet(1)
    Cluster.objects.filter(pk=early).update(id=0)

    def listed_before_the_run(manifests, access):
        yield examples.body()
        flow.finish(flow.start(flow.approve(edit_plan)))
        yield examples.body(examples.SCALE)

    drift.check_all(flow.engineer)
    planner.plan_each.side_effect = listed_before_the_run
    jobs.check_drift(0, late.pk)
    assert (fresh(late).drift_count, fresh(late).latest_snapshot.endpoints.api) == (
        0,
        "api.example.com",
    )


def test_the_schedule_reads_no_large_value_and_no_more_for_a_larger_fleet(fleet):
    def queries():
        Cluster.objects.update(check_requested_at=None)
        for model in (HealthCheck, Scan):
            model.objects.update(requested_at=None)
        with CaptureQueriesContext(connection) as captured:
            jobs.refresh()
            jobs.sweep()
        return [query["sql"] for query in captured if query["sql"].startswith("SELECT")]

    fleet(1)
    few = queries()
    fleet(100)
    assert len(queries()) == len(few)
    assert not [sql for sql in few if '"data"' in sql or "snapshot" in sql]


WIDER = examples.GROUP.model_copy(update={"values": {"min_size": 2, "max_size": 5}})


def test_a_revision_that_accepts_a_change_by_hand_needs_an_approval(planner, client, flow, cluster):
    plan = flow.propose(examples.body(WIDER), examples.EDITED, cluster)
    assert (plan.state, fresh(cluster).applied.number) == ("proposed", 1)
    with pytest.raises(Refused, match="1 more approval"):
        applying.apply(flow.engineer, plan)
    client.force_login(flow.approver)
    assert "was changed (max_size: 2 → 5)" in text_of(client.get(plan.get_absolute_url()))

    flow.account.write_role = ""
    flow.account.save()
    planner.apply.return_value = api.Outcome(state="done", plan=plan.body)
    jobs.apply_run(review.approve_and_apply(flow.approver, plan, plan.digest).pk)
    assert planner.apply.call_args.args[1].role_arn == flow.account.read_role
    assert fresh(cluster).applied == plan.revision


def test_removing_a_cluster_is_no_way_round_that_approval(flow, cluster):
    for _ in range(2):
        cluster_settings.remove(flow.engineer, cluster, seen_plan=fresh(cluster).latest_plan_id)
        plan = flow.propose(examples.body(WIDER), examples.EDITED)
        cluster = plan.cluster
        assert (plan.state, cluster.applied) == ("proposed", None)
    runs.end_run(flow.start(flow.approve(plan)), "done", snapshot=plan.body)
    assert (fresh(cluster).state, fresh(cluster).applied) == ("live", plan.revision)


def test_a_removed_cluster_that_stands_as_it_did_comes_back_without_an_approval(flow, cluster):
    cluster_settings.remove(flow.engineer, cluster)
    assert flow.propose(examples.body()).state == "empty"


def test_what_an_approved_run_did_needs_no_second_approval(flow, edit_plan):
    flow.fail(flow.start(flow.approve(edit_plan)))
    again = proposals.plan_again(flow.engineer, edit_plan)
    assert flow.planned(again, examples.body(WIDER)).state == "empty"
