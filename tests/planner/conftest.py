"""An emulated account that is as strict as AWS, in a process of its own."""

import pytest

from planner.aws import timeouts
from planner.aws.clients import Clients
from tests.planner.emulated import Account, emulator


@pytest.fixture(scope="session")
def emulator_url():
    with emulator() as url:
        yield url


@pytest.fixture
def aws(emulator_url, monkeypatch):
    """An empty account with the bucket "state". `aws.calls` has the planner's calls."""
    account = Account(emulator_url)
    account.reset()
    monkeypatch.setattr(timeouts, "FIRST_PAUSE", 0.005)
    monkeypatch.setattr(timeouts, "LOST_REPLY", 0.05)
    monkeypatch.setattr(Clients, "call", account.watching(Clients.call))
    return account
