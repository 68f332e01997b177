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
