"""An emulated account that is as strict as AWS, in a process of its own."""

from functools import cache

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from planner.aws import timeouts
from planner.aws.clients import Clients
from tests.planner.emulated import Account
from tests.planner.iam_evaluation import record_checks, write_role_may

# Creating clients, and generating and validating RSA keys, would take half of these tests' time.
CLIENTS = {}
load_key = cache(serialization.load_pem_private_key)


@pytest.fixture
def aws(emulator_url, monkeypatch):
    """An empty account with the bucket "state". `aws.calls` has the planner's calls.

    Afterwards the write role's policy must allow every one of those calls.
    """
    account, make_client = Account(emulator_url), Clients._make_client

    def shared_client(clients, session, service):
        if clients.access.role_arn or not clients.access.sandbox_url:
            return make_client(clients, session, service)
        if (key := (clients.access.sandbox_url, clients.region, service)) not in CLIENTS:
            CLIENTS[key] = make_client(clients, session, service)
        return CLIENTS[key]

    account.reset()
    monkeypatch.setattr(timeouts, "FIRST_PAUSE", 0.005)
    monkeypatch.setattr(timeouts, "LOST_REPLY", 0.05)
    for name, seconds in (("", 1), ("_START", 0.2), ("_RETRY", 0.05), ("_POLL", 0.02)):
        monkeypatch.setattr(timeouts, f"LAUNCH{name}", seconds)
    monkeypatch.setattr(timeouts, "LISTING_LAG", 0.01)
    monkeypatch.setattr(Clients, "call", account.watching(Clients.call))
    monkeypatch.setattr(Clients, "_make_client", shared_client)
    monkeypatch.setattr(rsa, "generate_private_key", account.next_rsa_key)
    monkeypatch.setattr(serialization, "load_pem_private_key", load_key)
    checks = record_checks(monkeypatch)
    yield account
    assert [check for check in sorted(checks) if not write_role_may(*check)] == []
