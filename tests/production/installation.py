"""A web server and two workers, each a real process, and what users do with them."""

import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import django_rq
import requests
from django.db import connection
from django.test import Client
from django.utils.crypto import get_random_string

from clusters.audit.log import global_lock
from clusters.permissions.errors import Refused
from tests.clusters.pages import text_of
from tests.production.servers import TIMEOUT, free_port
from tests.sandbox.running import eventually

ROOT = Path(__file__).parents[2]
SECRET_KEY = get_random_string(60)


class Process:
    def __init__(self, log, environment, *words):
        self.log, self.environment, self.words = log, environment, words
        self.start()

    def start(self):
        command = [sys.executable, "-m", "clusters.cli", *self.words]
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(
                command, env=self.environment, cwd=ROOT, stdout=log, stderr=log
            )

    @property
    def children(self):
        listed = subprocess.run(["pgrep", "--parent", str(self.popen.pid)], capture_output=True)
        return [int(pid) for pid in listed.stdout.split()]

    def kill(self, *, itself=True, children=True):
        forked = self.children if children and self.popen.poll() is None else []
        if itself:
            self.popen.kill()
            self.popen.wait()
        for pid in forked:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


class Installation:
    def __init__(self, folder, database_url, redis, proxy):
        self.log, self.redis, self.proxy, self.processes = folder / "log", redis, proxy, []
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.environment = os.environ | {
            "DJANGO_SETTINGS_MODULE": "tests.production.settings",
            "DATABASE_URL": database_url,
            "REDIS_URL": redis.url,
            "SHEERPLAN_SECRET_KEY": SECRET_KEY,
            "SHEERPLAN_URL": self.url,
            "TEST_AWS_URL": proxy.url,
            "TMPDIR": str(folder),
        }
        self.web = self.start("serve", "--port", str(port))
        self.workers = [self.start("work", "apply", "plan") for _ in range(2)]

    def start(self, *words):
        self.processes.append(Process(self.log, self.environment, *words))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            process.kill()

    def restart_exited(self):
        """As a supervisor would."""
        for process in (self.web, *self.workers):
            if process.popen.poll() is not None:
                process.start()
        eventually(self._ready)

    def _ready(self):
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/readyz", timeout=TIMEOUT).ok

    @property
    def busy_worker(self):
        def only_one():
            busy = [worker for worker in self.workers if worker.children]
            return len(busy) == 1 and busy[0]

        return eventually(only_one)

    def sweep(self):
        """As the scheduler does each minute."""
        job = django_rq.get_queue("plan").enqueue("clusters.jobs.sweep")
        eventually(lambda: job.get_status() == "finished")

    def browser(self, user):
        return Browser(self.url, user)


class Browser:
    def __init__(self, url, user):
        client = Client()
        client.force_login(user)
        self.url, self.token = url, get_random_string(32)
        self.cookies = {"csrftoken": self.token, "sessionid": client.cookies["sessionid"].value}

    def get(self, row):
        address = self.url + row.get_absolute_url()
        return requests.get(address, cookies=self.cookies, timeout=TIMEOUT)

    def read(self, row):
        return text_of(self.get(row))

    def press(self, row, act="", **fields):
        """Returns the path that it leads to."""
        data = {"csrfmiddlewaretoken": self.token, "act": act, **fields}
        address = self.url + row.get_absolute_url()
        reply = requests.post(address, data, cookies=self.cookies, timeout=TIMEOUT)
        assert reply.status_code == 200
        return reply.url.removeprefix(self.url)


def reaches(row, *passing):
    """The row's state, once it is none of these."""

    def moved_on():
        row.refresh_from_db()
        return row.state not in (passing or ("planning", "queued", "running"))

    eventually(moved_on)
    return row.state


def waiting_for_the_lock(count):
    def enough():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            )
            return cursor.fetchone()[0] >= count

    eventually(enough)


def at_once(*actions):
    """A true race: each has done all that it does without the lock before any of them gets it."""

    def act(action):
        try:
            return action()
        except Refused as refusal:
            return refusal
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        with global_lock():
            results = [pool.submit(act, action) for action in actions]
            waiting_for_the_lock(len(actions))
        return [result.result() for result in results]


def resource_counts(aws):
    return Counter(kind for kind, _ in aws.everything())
