"""Whatever the environment holds, tests and their child processes reach only loopback."""

import gc
import os
from collections import Counter

import pytest

for name in list(os.environ):
    ours = name.startswith(("AWS_", "SHEERPLAN_")) or name.lower().endswith("_proxy")
    if ours or name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):
        del os.environ[name]

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    BOTO_CONFIG=os.devnull,
)


# A test that needs one of these, even through another fixture, is left out by --fast.
SLOW_FIXTURES = {"emulator_url", "plain_moto", "browser", "start_sandbox", "run_emulator"}


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="no emulator, sandbox or browser")


@pytest.fixture(scope="session")
def emulator_url():
    from tests.planner.emulated import emulator

    with emulator() as url:
        yield url


def pytest_collection_finish():
    gc.freeze()  # or each garbage collection would walk through all that was imported
    gc.set_threshold(10_000)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    slow = {item for item in items if SLOW_FIXTURES.intersection(item.fixturenames)}
    if config.getoption("fast"):
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]
    # The slowest files go first, so that no core is left alone with one of them at the end.
    weight = Counter()
    for item in slow:
        weight[item.path] += 100 if "browser" in item.fixturenames else 1
    items.sort(key=lambda item: -weight[item.path])
