"""How soon a plan of 700 resources is usable in Chromium, on each of its tabs and pages.

Usable: the page has loaded, its scripts have run, a frame is painted, and the main thread has
taken up the next task.
"""

import shutil
import statistics
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from planner import api
from tests.bench import dashboard
from tests.bench.clusters import manifest
from tests.bench.figures import Figure
from tests.planner.emulated import Account, emulator
from tests.production.servers import Postgres, Redis

NODE_GROUPS, TRIES = 315, 5
PAGES = {
    "changes": "/plans/1/",
    "map": "/plans/1/?tab=map",
    "addresses": "/plans/1/?tab=addresses",
    "ownership": "/plans/1/?tab=ownership",
    "manifest diff": "/plans/1/?tab=manifest",
    "run": "/runs/1/",
    "evidence": "/plans/1/evidence/",
    "cluster": "/clusters/1/",
}
# Milliseconds since the navigation began, once a frame has been painted and the next task runs.
PAINTED = """() => new Promise((resolve) =>
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))))"""


def plan_of(node_groups):
    with emulator() as url:
        aws = Account(url)
        aws.s3.create_bucket(Bucket="bench-state")
        return aws.plan(manifest(node_groups))


def store(body):
    """Through the workflow, as a plan that was approved and applied."""
    from clusters.changes import applying, planning, proposals, review, runs
    from clusters.models import Step
    from tests.bench.fleet import steps
    from tests.clusters.conftest import make_account, make_user

    account = make_account("staging", body.account)
    engineer, approver = (make_user(role, account, role) for role in ("engineer", "approver"))
    plan = proposals.submit(engineer, account, manifest(NODE_GROUPS), "A group for each tenant")
    planning.finish_plan(plan, body, api.estimate(body))
    review.approve(approver, plan, body.digest, [], "")
    run = runs.claim_run(applying.apply(engineer, plan).pk)
    Step.objects.bulk_create(steps(run.pk, body))
    runs.end_run(run, "done", snapshot=body)
    return engineer


@contextmanager
def page_of(user):
    session = dashboard.session_of(user)
    with dashboard.serving() as site, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        base = f"http://127.0.0.1:{site.port}"
        context = browser.new_context(base_url=base, viewport={"width": 1440, "height": 900})
        cookie = {"name": "sessionid", "value": session, "url": base}
        context.add_cookies([cookie])
        page = context.new_page()
        page.goto("/")  # as someone who has just signed in has the shared styles and fonts
        yield page
        browser.close()


def look(user):
    with page_of(user) as page:

        def usable(address):
            page.goto("about:blank")
            assert page.goto(address).ok
            return page.evaluate(PAINTED)

        for name, address in PAGES.items():
            times = [usable(address) for _ in range(TRIES)]
            yield Figure(f"{name}: usable, median of {TRIES}", statistics.median(times), "ms", 1000)
            yield Figure("  the first time", times[0], "ms")
        usable(PAGES["addresses"])
        page.locator(".subnet-chart rect").first.wait_for(state="attached")
        yield Figure("addresses: the chart is drawn", page.evaluate(PAINTED), "ms", 1000)

        usable(PAGES["changes"])
        fold = page.locator("details.kind", has_text="Launch template")
        for what, act, result in (
            ("a fold of 300 changes opens", fold.locator("summary").click, fold.locator(".pick")),
            (
                "a change opens in the drawer",
                fold.locator(".pick").first.click,
                page.locator("#drawer h2"),
            ),
        ):
            start = time.perf_counter()
            act()
            result.first.wait_for()
            page.evaluate(PAINTED)
            yield Figure(what, 1000 * (time.perf_counter() - start), "ms", 1000)


def measure():
    body = plan_of(NODE_GROUPS)
    yield Figure("resources, all of them to create", len(body.changes))
    with Postgres() as postgres, Redis() as redis:
        dashboard.install(postgres.url, redis.url)
        yield from look(store(body))
