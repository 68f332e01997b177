import socket

import pytest

from planner import api
from planner.aws import lease
from planner.aws.clients import Clients
from planner.operations import api_endpoints
from tests.planner.account.designs import NAME, design
from tests.planner.emulated import sources
from tests.planner.operations.fake_cluster import FakeCluster

NO_WAITING = api.Timeouts(drain=0, ready=0, poll=0)
CLIENTS = {}


def small(members="a", groups=None, **more):
    """Without a load balancer, so that the API is at the members' addresses."""
    control_plane = {f"cp-{name}": {"role": "Master", "subnets": ["a"]} for name in members}
    etcd = [{"name": name, "instanceGroup": f"cp-{name}"} for name in members]
    return design(
        groups={"cp": None} | control_plane | (groups or {}),
        etcdClusters=[{"name": "main", "etcdMembers": etcd}],
        **{"api": {"dns": {}}} | more,
    )


class Running(FakeCluster):
    def run(self, kind="rolling-update", text=None, *, options=None, **fields):
        options = {"timeouts": api.Timeouts(drain=60, ready=60, poll=0)} | (options or {})
        operation = api.Operation(kind=kind, **fields)
        return api.operate(sources(text or self.text), operation, **options)

    def plan(self, kind="rolling-update", text=None, **fields):
        return api.plan_operation(sources(text or self.text), api.Operation(kind=kind, **fields))

    def health(self):
        return api.health(sources(self.text))

    def change(self, text):
        self.text = text
        assert self.aws.run(text).state == "done"


@pytest.fixture
def emulated(aws, monkeypatch):
    """The emulator through boto3's settings, as a real account is. Only loopback has names."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    monkeypatch.setattr(lease, "MAX_WAIT", 0)
    # Clients for these settings can be shared too, like those of `aws`.
    make = Clients._make_client

    def shared(clients, session, service):
        if (key := (aws.url, service)) not in CLIENTS:
            CLIENTS[key] = make(clients, session, service)
        return CLIENTS[key]

    monkeypatch.setattr(Clients, "_make_client", shared)
    resolve = socket.getaddrinfo

    def only_loopback(host, *args, **named):
        assert host == "127.0.0.1"
        return resolve(host, *args, **named)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    return aws


@pytest.fixture
def boot(emulated, monkeypatch, tmp_path):
    """Applies a manifest, and has its instances act as nodes from then on."""
    started = []

    def start(text):
        emulated.given(text)
        cluster = Running(emulated, NAME, tmp_path)
        started.append(cluster)
        cluster.text = text
        monkeypatch.setattr(api_endpoints, "API_PORT", cluster.server.server_port)

        def react(service, operation, send):
            reply = send()
            if operation.startswith(("detach_instances", "terminate_instance")):
                cluster.tick()
            elif operation == "put_object":
                cluster.answer_requests()
            return reply

        cluster.tick()
        emulated.intercept = react
        return cluster

    yield start
    for cluster in started:
        cluster.close()


def failure(outcome):
    assert outcome.state == "failed"
    return next(step.failure for step in outcome.steps if step.failure)
