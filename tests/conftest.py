"""Whatever the environment holds, tests and their child processes reach only loopback."""

import os

import pytest
from xdist.scheduler import LoadFileScheduling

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
SLOW_FIXTURES = {"emulator_url", "browser", "start_sandbox", "run_emulator"}


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="no emulator, sandbox or browser")


@pytest.fixture(scope="session")
def emulator_url():
    from tests.planner.emulated import emulator

    with emulator() as url:
        yield url


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("fast"):
        slow = {item for item in items if SLOW_FIXTURES.intersection(item.fixturenames)}
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]


class ByFile(LoadFileScheduling):
    """The browser tests go to one worker, so that they share a sandbox."""

    def _split_scope(self, nodeid):
        return "browser" if nodeid.startswith("tests/browser/") else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return ByFile(config, log) if config.getvalue("dist") == "loadfile" else None
