import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from django.db import Error, connection

from clusters import queue
from clusters.audit import log, verification
from clusters.audit.log import global_lock, record
from clusters.changes import applying
from clusters.models import Event, Plan
from clusters.web.wizard import drafts
from tests.clusters.conftest import make_user
from tests.planner.account.designs import design
from tests.production.installation import at_once, reaches, resource_counts, waiting_for_the_lock
from tests.production.servers import TIMEOUT
from tests.sandbox.running import eventually


def test_a_double_click_and_two_workers_with_one_job_build_once(site, approved, emulated, built):
    click = partial(site.browser(site.flow.engineer).press, approved, "apply")
    for worker in site.workers:
        worker.popen.send_signal(signal.SIGSTOP)
    try:
        first, second = at_once(click, click)
        run = approved.runs.get()
        queue.enqueue("apply_run", run.pk)
    finally:
        with global_lock():
            for worker in site.workers:
                worker.popen.send_signal(signal.SIGCONT)
            waiting_for_the_lock(2)

    assert first == second == run.get_absolute_url()
    assert (reaches(run), resource_counts(emulated)) == ("done", built)
    history = Event.objects.filter(plan_id=approved.pk, action__in=["apply", "run"])
    assert list(history.values_list("action", "result")) == [("run", "ok"), ("apply", "ok")]


def test_a_double_click_on_submit_makes_one_plan_and_both_lead_to_it(site):
    draft = drafts.from_text(site.flow.engineer, site.flow.account, design(), imported=False)
    click = partial(site.browser(site.flow.engineer).press, draft, submit="", reason="Now")

    first, second = at_once(click, click)

    plan = Plan.objects.get(reason="Now")  # this file's tests share a database
    assert first == second == plan.get_absolute_url()
    assert reaches(plan) == "proposed"
    assert not Event.objects.filter(result="refused", at__gte=plan.created_at).exists()


def two_approvers(site, name, approvals):
    plan = site.flow.submit(design())
    assert reaches(plan) == "proposed"
    Plan.objects.filter(pk=plan.pk).update(approvals_needed=approvals)
    return plan, [site.flow.approver, make_user(name, site.flow.account, "approver")]


def test_of_two_approvers_who_apply_at_once_one_starts_a_run(site):
    plan, users = two_approvers(site, "rival", approvals=1)
    reading = site.proxy.hold("DescribeVpcs")

    press = [partial(site.browser(one).press, plan, "approve_and_apply") for one in users]
    at_once(*(partial(each, digest=plan.digest) for each in press))

    run = plan.runs.get()
    assert plan.approvals.get().approver == run.starter
    assert Event.objects.get(plan_id=plan.pk, result="refused").actor_name != run.starter_name
    reading.wait()
    applying.stop(run.starter, run)
    reading.release()
    assert reaches(run) == "stopped"
    assert not run.steps.exclude(state="pending").exists()
    assert "CreateVpc" not in site.proxy.writes


def test_two_approvals_at_once_both_count_and_a_double_click_counts_once(site):
    plan, users = two_approvers(site, "colleague", approvals=2)

    press = [partial(site.browser(one).press, plan, "approve") for one in users * 2]
    at_once(*(partial(each, digest=plan.digest) for each in press))

    assert (reaches(plan), plan.approvals.count()) == ("approved", 2)
    assert not Event.objects.filter(plan_id=plan.pk, result="refused").exists()


def command_line(site, folder):
    (folder / "cluster.yaml").write_text(design())
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
    return subprocess.Popen(
        [sys.executable, "-m", "planner", "apply", "--yes", str(folder / "cluster.yaml")],
        env=os.environ | keys | {"AWS_ENDPOINT_URL": site.proxy.url},
        stdout=subprocess.DEVNULL,
    )


def waits_for_the_lease(proxy):
    def looks():
        return sum(call.startswith("GET ") and "lease" in call for call in proxy.calls)

    before = looks()
    eventually(lambda: looks() >= before + 2)


def test_the_command_line_waits_for_a_run(site, approved, emulated, built, tmp_path):
    in_progress = site.proxy.hold("CreateSubnet")
    run = applying.apply(site.flow.engineer, approved)
    in_progress.wait()
    with command_line(site, tmp_path) as command:
        waits_for_the_lease(site.proxy)
        in_progress.release()

    assert (command.returncode, reaches(run), resource_counts(emulated)) == (0, "done", built)


def test_a_run_waits_for_the_command_line_and_is_then_stale(
    site, approved, emulated, built, tmp_path
):
    in_progress = site.proxy.hold("CreateSubnet")
    with command_line(site, tmp_path) as command:
        in_progress.wait()
        run = applying.apply(site.flow.engineer, approved)
        waits_for_the_lease(site.proxy)
        in_progress.release()

    assert (command.returncode, reaches(run), resource_counts(emulated)) == (0, "stale", built)
    assert "Nothing was written" in site.browser(site.flow.engineer).read(run)


def test_of_two_plans_for_one_cidr_one_is_blocked_and_moves_with_a_click(site, emulated):
    vpc, flow = emulated.company_vpc()["vpc"], site.flow
    subnets = [{"name": "a", "zone": "us-east-1a", "type": "Public", "cidr": "10.8.64.0/20"}]
    shared = {"networkID": vpc, "networkCIDR": "10.8.0.0/16", "subnets": subnets}
    site.proxy.hold("DescribeVpcs")
    plans = [flow.submit(design(f"{name}.k8s.local", **shared)) for name in ("one", "two")]
    with global_lock():
        site.proxy.reset()
        waiting_for_the_lock(2)

    by_state = {reaches(plan): plan for plan in plans}
    assert by_state.keys() == {"proposed", "blocked"}
    browser = site.browser(flow.engineer)
    assert "is open and reserves 10.8.64.0/20" in browser.read(by_state["blocked"])
    browser.press(by_state["blocked"], "take_free_blocks")
    moved = by_state["blocked"].successors.get()
    assert reaches(moved) == "proposed"
    runs = [applying.apply(flow.engineer, flow.approve(p)) for p in (by_state["proposed"], moved)]
    assert [reaches(run) for run in runs] == ["done", "done"]
    blocks = (emulated.named("subnets", f"a.{name}.k8s.local") for name in ("one", "two"))
    assert {subnet["CidrBlock"] for subnet in blocks} == {"10.8.64.0/20", "10.8.80.0/20"}


def test_many_writers_leave_one_chain(site):
    def write(writer):
        for number in range(25):
            record(None, "test", f"wrote {number}", writer=writer, words={"é": 1, "a": 1.5})

    at_once(*(partial(write, writer) for writer in range(8)))

    assert Event.objects.filter(action="test").count() == 200
    assert verification.verify().count == Event.objects.count()


def test_a_server_that_vanishes_with_the_lock_holds_nobody_up_for_long(site, monkeypatch):
    holding, over = threading.Event(), threading.Event()

    def vanish():
        with suppress(Error), global_lock():
            record(None, "unfinished", "was never committed")
            holding.set()
            over.wait(TIMEOUT)
        connection.close()

    with ThreadPoolExecutor() as pool:
        with monkeypatch.context() as impatient:
            impatient.setattr(log, "LONGEST_PAUSE", "3s")
            pool.submit(vanish)
            assert holding.wait(TIMEOUT)
        record(None, "went on", "went on")
        over.set()

    assert not Event.objects.filter(action="unfinished").exists()
