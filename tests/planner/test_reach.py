"""A manifest can't redirect Sheerplan's AWS calls, or make it read local files."""

import builtins
import io
import json
import socket
from email import message_from_string
from urllib.parse import unquote, urlsplit

import pytest
import yaml

from planner import api
from planner.manifest.schema import shape_of
from planner.operations import api_endpoints
from planner.operations.target import Target
from planner.planning import Request
from tests.planner.account.designs import PUBLIC, design
from tests.planner.emulated import errors, sources

SECRET = "what-no-plan-may-hold"


class Bait:
    """A listener and a file of the test's own, which a manifest names."""

    def __init__(self, listener, path):
        self.host, self.path = f"127.0.0.1:{listener.getsockname()[1]}", str(path)
        self.taken = []
        self.arn = "arn:aws:s3:us-east-1:123456789012:accesspoint"
        self.stores = [
            *(f"{scheme}://{self.host}/x" for scheme in ("http", "https", "s3")),
            *(f"s3://state@{self.host}/x", f"s3://state.{self.host}#", f"s3://{self.arn}:a/x"),
            *(f"file://{self.path}", self.path, f"s3://{self.path}"),
        ]


@pytest.fixture
def bait(aws, tmp_path, monkeypatch):
    """`api.Access()` goes to the emulator by boto3's own settings, without the sandbox's guard."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", aws.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    (tmp_path / "secret").write_text(SECRET)
    emulator, look_up, real_open = urlsplit(aws.url), socket.getaddrinfo, io.open

    def only_the_emulator(host, port, *arguments, **options):
        if (host, port) != (emulator.hostname, emulator.port):
            bait.taken.append((host, port))
            raise AssertionError(f"a connection to {host}:{port}")
        return look_up(host, port, *arguments, **options)

    def watched_open(file, *arguments, **options):
        bait.taken += [file] if str(file) == bait.path else []
        return real_open(file, *arguments, **options)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        bait = Bait(listener, tmp_path / "secret")
        monkeypatch.setattr(socket, "getaddrinfo", only_the_emulator)
        monkeypatch.setattr(builtins, "open", watched_open)
        monkeypatch.setattr(io, "open", watched_open)
        yield bait
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert bait.taken == []


def filled(shape, text):
    """Every field that kops has, with the text wherever one can stand."""
    match shape.type:
        case "object":
            return {name: filled(field, text) for name, field in shape.fields.items()}
        case "list":
            return [filled(shape.item, text)]
        case "map":
            return {"node": filled(shape.item, text)}
    return {"bool": True, "int": 1}.get(shape.type, text)


def everywhere(text):
    """But for the cluster's identity, without which no call is made at all."""
    cluster, master, nodes = yaml.safe_load_all(design(key=None))
    spec = filled(shape_of("Cluster").fields["spec"], text)
    subnet = spec["subnets"][0] | PUBLIC[0] | {"name": "b"}
    spec["api"]["loadBalancer"]["type"] = "Public"
    cluster["spec"] = spec | {"configBase": "s3://state/demo", "subnets": [*PUBLIC, subnet]}
    nodes["spec"] = filled(shape_of("InstanceGroup").fields["spec"], text)
    nodes["spec"] |= {"role": "Node", "subnets": ["a"]}
    return json.dumps([cluster, master, nodes])


@pytest.mark.parametrize(
    "text",
    [
        "s3://{arn}:a/x",
        "{arn}/a",
        pytest.param("http://{host}/x", marks=pytest.mark.exhaustive),
        pytest.param("file://{path}", marks=pytest.mark.exhaustive),
    ],
)
def test_no_field_of_kops_leads_to_a_host_or_a_file(aws, bait, text):
    plan = api.plan(sources(everywhere(text.format_map(vars(bait)))))
    assert ("ec2", "describe_vpcs") in aws.calls
    assert SECRET not in plan.model_dump_json()


def test_a_config_base_that_is_no_bucket_stops_every_call(aws, bait):
    for store in bait.stores:
        plan = api.plan(sources(design(configBase=store)), destroy=True)
        assert [path for _, path in errors(plan)] == ["spec.configBase"]
    assert aws.calls == []


def test_a_state_store_that_is_no_bucket_stops_every_call(aws, bait):
    for store in bait.stores:
        with pytest.raises(api.ManifestError, match="isn't the URL of a state store"):
            api.stored_clusters(api.Access(), store)
    assert aws.calls == []


@pytest.mark.parametrize(
    ("zone", "region"),
    [
        ("us-east-1.localhost/a", "us-east-1"),
        ("us-east-1@localhost#a", "us-east-1"),
        ("localhost/us-east-1a", None),
        ("us-east-١a", None),
        (f"us-{'a' * 70}-1a", None),
    ],
)
def test_a_region_is_never_more_than_one_label_of_a_host(zone, region):
    plan = api.check(sources(design(subnets=[PUBLIC[0] | {"zone": zone}])))
    assert (plan.region, errors(plan)[0]) == (region, ("invalid-zone", "spec.subnets[0].zone"))


def test_yaml_tags_do_nothing(bait):
    for tag in (f"!include {bait.path}", f"!!python/name:os.sep {bait.path}"):
        text = design(cloudLabels={"a": "TAG"}).replace("TAG", tag)
        assert api.read(sources(text)).manifest.spec.cloud_labels == {"a": bait.path}


def test_the_key_that_the_wizard_takes_is_text_and_not_a_path(bait):
    choices = api.Blueprint(name="a.k8s.local", zones=["us-east-1a"], ssh_public_key=bait.path)
    assert f"publicKey: {bait.path}\n" in api.new(choices).manifest


def test_an_apply_fetches_nothing_and_health_checks_go_where_aws_says(aws, bait):
    aws.route53.create_hosted_zone(Name="example.com", CallerReference="one")
    url = f"https://{bait.host}"
    text = design(
        "demo.example.com",
        masterPublicName="elsewhere.example.com",
        kubernetesVersion=f"{url}/v1.34.1",
        channel=url,
        addons=[{"manifest": f"file://{bait.path}"}],
        egressProxy={"httpProxy": {"host": "127.0.0.1", "port": int(bait.host.split(":")[1])}},
        fileAssets=[{"name": "a", "path": bait.path, "content": f"file://{bait.path}"}],
        kubeAPIServer={"oidcIssuerURL": url, "oidcClientID": "a", "oidcCAFile": bait.path},
        nodes={"additionalUserData": [{"name": "a", "type": "text/x-include-url", "content": url}]},
    )
    assert api.apply(sources(text), api.Access()).state == "done"
    (balancer,) = aws.elbv2.describe_load_balancers()["LoadBalancers"]
    target = Target.of(Request.of(sources(text)), api.Access())
    assert [address.host for address in api_endpoints.direct(target)] == [balancer["DNSName"]]


def test_a_part_of_user_data_cannot_add_headers_or_parts():
    forged = 'a"\nContent-Type: text/x-shellscript\n\n--sheerplan-part\n\nreboot'
    part = {"name": forged, "type": "text/cloud-config", "content": forged}
    plan = api.check(sources(design(nodes={"additionalUserData": [part]})))
    (template,) = (i for i in plan.resources if i.address.startswith("LaunchTemplate/nodes."))
    theirs, ours = message_from_string(template.values["user_data"]).get_payload()
    assert (theirs.get_content_type(), theirs.get_payload()) == ("text/cloud-config", forged)
    assert (unquote(theirs.get_filename()), ours.get_filename()) == (forged, "sheerplan")
