"""Peak memory of exporting and verifying the history, at two sizes and on both databases."""

import json
import multiprocessing
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

from tests.bench import dashboard
from tests.bench.figures import Figure
from tests.production.servers import Postgres, Redis

SIZES = (20_000, 200_000)
CSRF = "a" * 32


def peak_mb(site):
    """Of the server's one worker process, since it started."""
    (worker,) = Path(f"/proc/{site.pid}/task/{site.pid}/children").read_text().split()
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) / 1024


def export(site, headers, suffix):
    """Returns the number of lines."""
    with site.request(f"/audit/export.{suffix}", headers) as response:
        assert response.status == 200
        return sum(part.count(b"\n") for part in iter(lambda: response.read(2**16), b""))


def verify_on_the_page(site, headers):
    """Returns the seconds of each request."""
    form, times = {"csrfmiddlewaretoken": CSRF}, []
    headers = headers | {"Content-Type": "application/x-www-form-urlencoded"}
    while True:
        start = time.monotonic()
        with site.request("/audit/verify/", headers, urlencode(form)) as response:
            page = response.read().decode()
        times.append(time.monotonic() - start)
        if response.status == 302:
            break
        form["so_far"] = re.search(r'name="so_far" value="([^"]+)"', page)[1]
    cookies = f"{headers['Cookie']}; {response.headers['Set-Cookie'].partition(';')[0]}"
    with site.request("/audit/", {"Cookie": cookies}) as response:
        assert b"events are verified" in response.read()
    return times


def costs(database_url, redis_url, size):
    """Each piece of work's peak memory and seconds, and the verify page's longest request."""
    dashboard.install(database_url, redis_url)
    from django.contrib.auth.models import User

    from tests.bench import history

    user = User.objects.create(username="admin", is_superuser=True)
    who, where = {"actor_id": user.pk, "actor_name": "admin"}, {"cluster_name": "a.example.com"}
    plans = range(1, size // history.PER_PLAN + 1)
    history.write([history.Change(n, where, who, who, True, 3 if n % 20 else 78) for n in plans])
    headers = {"Cookie": f"sessionid={dashboard.session_of(user)}; csrftoken={CSRF}"}
    found = {}
    for work in ("CSV export", "JSON export", "verify page"):
        with dashboard.serving("--processes", "1", "--threads", "1") as site:
            # Idle workers differ by 10 MB from one start to the next, so only the rise counts.
            site.request("/healthz", {}).close()
            idle, start = peak_mb(site), time.monotonic()
            if work == "verify page":
                longest = max(verify_on_the_page(site, headers))
            else:
                assert export(site, headers, work.split()[0].lower()) > size
            found[work] = peak_mb(site) - idle, time.monotonic() - start
    stopwatch = [sys.executable, "-IS", Path(__file__).with_name("stopwatch.py")]
    done = subprocess.run([*stopwatch, *dashboard.COMMAND, "verify_audit"], capture_output=True)
    assert done.returncode == 0, done.stderr
    cost = json.loads(done.stdout)
    return found | {"verify_audit": (cost["peak_mb"], cost["wall"])}, longest


def measure():
    small, large = SIZES
    with Postgres() as postgres, Redis() as redis, tempfile.TemporaryDirectory() as folder:
        databases = {
            "PostgreSQL": [postgres.create_database(f"events_{size}") for size in SIZES],
            "SQLite": [f"sqlite:///{folder}/{size}.sqlite3" for size in SIZES],
        }
        for name, urls in databases.items():
            # A process for each, since Django takes its database once.
            results = []
            for url, size in zip(urls, SIZES, strict=True):
                with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                    results.append(pool.submit(costs, url, redis.url, size).result())
            (before, _), (after, longest) = results
            for work, (peak, seconds) in after.items():
                what = "peak" if work == "verify_audit" else "rise"
                yield Figure(f"{name}, {work}: {what} with {small:,} events", before[work][0], "MB")
                yield Figure(f"  with {large:,}", peak, "MB", before[work][0] + 5)
                yield Figure("  events a second", large / seconds)
            yield Figure(f"{name}, verify page: longest request", longest, "s")
