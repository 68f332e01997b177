from pathlib import Path

import boto3
import pytest
import requests
from moto.server import ThreadedMotoServer

from planner.boot import images


@pytest.fixture
def plain_moto(monkeypatch):
    """An emulated account that is reached as users reach theirs: through boto3's settings."""
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    yield boto3.Session().client("ec2", "us-east-1")
    requests.post(f"{url}/moto-api/reset", timeout=30)
    server.stop()


def test_a_cluster_from_new_to_destroy(sheerplan, plain_moto):
    ec2 = plain_moto

    def own_vpcs():
        owned = [{"Name": "tag:kubernetes.io/cluster/demo.k8s.local", "Values": ["owned"]}]
        return ec2.describe_vpcs(Filters=owned)["Vpcs"]

    machine = [{"Name": "architecture", "Values": ["x86_64"]}]
    stock = ec2.describe_images(Owners=["amazon"], Filters=machine)["Images"]
    image = next(one["ImageId"] for one in stock if not images.other_system(one["Name"]))
    manifest = Path("demo.yaml")
    manifest.write_text(
        sheerplan("new", "demo.k8s.local", "--zones=us-east-1a", "--image", image).out
    )

    assert (sheerplan("apply", "demo.yaml").status, own_vpcs()) == (2, [])
    built = sheerplan("apply", "demo.yaml", "--yes")
    assert (built.status, len(own_vpcs())) == (0, 1)
    assert "API: https://" in built.out

    head, _, tail = manifest.read_text().rpartition("maxSize: 1")
    manifest.write_text(f"{head}maxSize: 4{tail}")
    changes = sheerplan("plan", "demo.yaml", "--json").json["changes"]
    (change,) = (change for change in changes if change["kind"] == "AutoscalingGroup")
    assert (change["action"], change["name"]) == ("update", "nodes-us-east-1a.demo.k8s.local")
    assert [(f["name"], f["before"], f["after"]) for f in change["fields"]] == [("max_size", 1, 4)]

    assert (sheerplan("destroy", "demo.yaml", "--yes").status, own_vpcs()) == (0, [])
