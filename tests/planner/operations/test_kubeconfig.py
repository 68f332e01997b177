import base64
import http.client
import socket
import ssl
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from planner import api
from tests.planner.account.designs import design
from tests.planner.emulated import sources
from tests.planner.operations.conftest import small


def test_lets_its_user_in_and_leaves_no_trace(boot, tmp_path):
    cluster = boot(small())
    cluster.aws.calls.clear()

    issued = api.kubeconfig(sources(cluster.text), user="system:admin", hours=2)

    config = yaml.safe_load(issued.text)
    server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    assert server["server"] == f"https://127.0.0.1:{cluster.server.server_port}"
    ca = base64.b64decode(server["certificate-authority-data"]).decode()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=ca)
    (tmp_path / "client.pem").write_bytes(b"".join(map(base64.b64decode, user.values())))
    context.load_cert_chain(tmp_path / "client.pem")
    plain = socket.create_connection(cluster.server.server_address)
    connection = http.client.HTTPConnection("127.0.0.1")
    connection.sock = context.wrap_socket(plain, server_hostname=server["tls-server-name"])
    connection.request("GET", "/readyz")
    assert connection.getresponse().read() == b"ok"
    connection.close()
    assert cluster.users == {("sheerplan:system:admin", "kubeadm:cluster-admins")}
    left = issued.credential.expires - datetime.now(UTC)
    assert timedelta(hours=1) < left <= timedelta(hours=2)
    assert cluster.aws.writes == []
    assert user["client-key-data"] not in repr(issued)
    assert "changes when" in issued.credential.warning
    assert len(api.kubeconfig(sources(cluster.text), user="é" * 99).credential.user.encode()) <= 64


def test_names_the_address_that_lasts_longest(emulated):
    def server(text):
        return api.kubeconfig(sources(text)).credential.server

    emulated.route53.create_hosted_zone(Name="example.com", CallerReference="public")
    emulated.given(design("demo.example.com"))
    (balancer,) = emulated.elbv2.describe_load_balancers()["LoadBalancers"]
    certificate = "arn:aws:acm:us-east-1:123456789012:certificate/1"
    ends_tls = {"loadBalancer": {"type": "Public", "sslCertificate": certificate}}
    no_dns = {"dns": {"type": "None"}}

    for fields, expected in (
        ({}, "api.demo.example.com"),
        ({"masterPublicName": "k8s.example.com", "api": {"dns": {}}}, "k8s.example.com"),
        ({"api": ends_tls}, "api.demo.example.com:8443"),
        ({"topology": no_dns}, balancer["DNSName"]),
        ({"topology": no_dns, "api": ends_tls}, f"{balancer['DNSName']}:8443"),
    ):
        assert server(design("demo.example.com", **fields)) == f"https://{expected}"
    with pytest.raises(api.AwsError, match="no control-plane instance has booted"):
        server(design("demo.example.com", topology=no_dns, api={"dns": {}}))
    emulated.s3.put_object(Bucket="state", Key="demo.example.com/sheerplan/pki/ca.key", Body=b"x")
    with pytest.raises(api.AwsError, match=r"pki/ca\.key is missing or damaged"):
        server(design("demo.example.com"))
