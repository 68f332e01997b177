import pytest

from planner.aws.clients import Clients


@pytest.fixture
def tamper(aws, monkeypatch):
    """tamper(hook): each call becomes hook(operation, params, send). Unlike `aws.intercept`, it
    sees the parameters."""
    call = Clients.call

    def install(hook):
        def tampered(clients, service, operation, params):
            return hook(operation, params, lambda: call(clients, service, operation, params))

        monkeypatch.setattr(Clients, "call", tampered if hook else call)

    return install


@pytest.fixture(autouse=True)
def shared_clients(monkeypatch):
    """Making clients anew for each plan would take a third of these tests' time."""
    make = Clients._make_client

    def shared(clients, session, service):
        if clients.access.role_arn or not clients.access.sandbox_url:
            return make(clients, session, service)
        if (key := (clients.access.sandbox_url, clients.region, service)) not in CLIENTS:
            CLIENTS[key] = make(clients, session, service)
        return CLIENTS[key]

    monkeypatch.setattr(Clients, "_make_client", shared)


CLIENTS = {}
