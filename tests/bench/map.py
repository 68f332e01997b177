"""How soon the map of 30 instance groups is usable in Chromium, in the sense of big_plan."""

import statistics
import time

from tests.bench import dashboard
from tests.bench.big_plan import PAINTED, TRIES, page_of, plan_of, store
from tests.bench.figures import Figure
from tests.production.servers import Postgres, Redis

NODE_GROUPS = 30
PAGES = {"plan": "/plans/1/?tab=map", "cluster": "/clusters/1/?tab=map"}


def look(user):
    with page_of(user) as page:
        last_group = page.locator(f'.drawing [data-resource*="/nodes-{NODE_GROUPS}."]')
        for name, address in PAGES.items():
            times = []
            for _ in range(TRIES):
                page.goto("about:blank")
                page.goto(address)
                times.append(page.evaluate(PAINTED))
                assert last_group.count() == 1
            what = f"the {name}'s map of {NODE_GROUPS} groups: usable, median of {TRIES}"
            yield Figure(what, statistics.median(times), "ms", 1000)
            yield Figure("  the first time", times[0], "ms")
        start = time.perf_counter()
        last_group.click()
        page.locator("#drawer .listing").wait_for()
        page.evaluate(PAINTED)
        yield Figure("a group's rules open", 1000 * (time.perf_counter() - start), "ms", 1000)


def measure():
    body = plan_of(NODE_GROUPS)
    with Postgres() as postgres, Redis() as redis:
        dashboard.install(postgres.url, redis.url)
        yield from look(store(body))
