"""Real PostgreSQL and Redis. The test's own process uses the same database as the others."""

from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import django_rq.queues
import environ
import pytest
import redis as redis_client
from django.core.management import call_command
from django.db import connections
from django.test import override_settings
from django.utils import timezone

from clusters.audit import verification
from clusters.models import Cluster, Plan, Run
from tests.clusters.conftest import Flow, make_account, make_user
from tests.planner.account.designs import design
from tests.planner.emulated import Account, emulator
from tests.production.installation import SECRET_KEY, Installation, reaches, resource_counts
from tests.production.proxy import AwsProxy
from tests.production.servers import Postgres, Redis

_numbers = count()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.production)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def migrated(postgres, django_db_blocker):
    url = postgres.create_database("migrated")
    with django_db_blocker.unblock(), connected_to(url):
        call_command("migrate", verbosity=0)
    return "migrated"


@pytest.fixture
def database_url(postgres, migrated):
    return postgres.create_database(f"test_{next(_numbers)}", migrated)


@contextmanager
def connected_to(url):
    """In every thread of this process."""
    before, settings = connections["default"], connections.settings["default"]
    given = {"default": environ.Env.db_url_config(url)}
    connections.settings["default"] = connections.configure_settings(given)["default"]
    del connections["default"]
    try:
        yield
    finally:
        connections["default"].close()
        connections["default"], connections.settings["default"] = before, settings


@pytest.fixture(scope="session")
def emulated():
    with emulator() as url:
        yield Account(url)


@pytest.fixture(scope="session")
def built(emulated):
    """How many of each kind the account holds after an undisturbed build of `design()`."""
    emulated.reset()
    assert emulated.run(design()).state == "done"
    return resource_counts(emulated)


@pytest.fixture(scope="module")
def installation(postgres, migrated, emulated, tmp_path_factory, django_db_blocker):
    url = postgres.create_database(f"installation_{next(_numbers)}", migrated)
    with (
        Redis() as redis,
        AwsProxy(emulated.url) as proxy,
        django_db_blocker.unblock(),
        connected_to(url),
        override_settings(SECRET_KEY=SECRET_KEY),
        pytest.MonkeyPatch.context() as patch,
        closing(Installation(tmp_path_factory.mktemp("site"), url, redis, proxy)) as installed,
    ):
        queue = redis_client.Redis.from_url(redis.url)
        patch.setattr(django_rq.queues, "get_connection", lambda *args, **kwargs: queue)
        account = make_account("staging", "123456789012")
        installed.flow = Flow(
            account,
            make_user("engineer", account, "engineer"),
            make_user("approver", account, "approver"),
        )
        yield installed


@pytest.fixture
def site(installation, emulated, built):
    """With an empty account. Whatever the test does, it must leave the audit log verifiable."""
    emulated.reset()
    installation.proxy.reset()
    installation.log.write_text("")
    installation.restart_exited()
    yield installation
    installation.proxy.reset()
    print(*(line for line in installation.log.read_text().splitlines(True) if '"INFO"' not in line))
    left_running = Run.objects.active().update(state="interrupted")
    Plan.objects.open().update(state="withdrawn")
    Cluster.objects.update(removed_at=timezone.now())
    assert (left_running, verification.verify().problem) == (0, "")


@pytest.fixture
def approved(site):
    """A plan to build `design()`, which a worker made."""
    plan = site.flow.submit(design())
    assert reaches(plan) == "proposed"
    return site.flow.approve(plan)
