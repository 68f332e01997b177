import json
from pathlib import Path

import pytest

from planner import api
from tests.planner.blueprint.helpers import NAME, SHARED, A, B, C, Parsed
from tests.planner.blueprint.test_revise import KEY


@pytest.fixture
def new(sheerplan):
    return lambda *flags: sheerplan("new", NAME, "--zones", A, *flags)


def test_the_manifest_goes_to_standard_output_and_passes_check(sheerplan, new):
    made = new()
    Path("cluster.yaml").write_text(made.out)
    assert (made.status, sheerplan("check", "cluster.yaml").status) == (0, 0)
    assert "0.0.0.0/0" in made.err  # the open default is never silent
    assert new("--json").json["manifest"] == made.out
    assert json.loads(new("--dry-run", "-o", "json").out) == Parsed(made.out).documents


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (f"--zones {B},{C}", f"--zones={B} --zones {C}"),
        ("--topology private --bastion", "--bastion=true --topology=private"),
        ("--bastion=false --cloud aws --target direct -oyaml --dry-run -y", ""),
        (
            "--master-count 3 --master-size m5.large",
            "--control-plane-count=3 --control-plane-size m5.large",
        ),
        ("--kubernetes-feature-gates -One,+Two", "--kubernetes-feature-gates=-One,Two"),
        (
            "--override spec.channel=a,spec.dnsZone=b.com",
            "--set spec.channel=a --set spec.dnsZone=b.com",
        ),
    ],
)
def test_each_form_of_a_flag_means_the_same(new, one, other):
    assert new(*one.split()).out == new(*other.split()).out != ""


def test_a_boolean_flag_does_not_swallow_the_name(sheerplan):
    made = sheerplan("new", "--zones", A, "--topology", "private", "--bastion", NAME)
    assert "bastions" in Parsed(made.out).groups


def test_kops_environment_variables_are_defaults_for_flags(sheerplan, monkeypatch):
    monkeypatch.setenv("KOPS_CLUSTER_NAME", NAME)
    monkeypatch.setenv("KOPS_STATE_STORE", "s3://example-state/")
    assert (
        Parsed(sheerplan("new", "--zones", A).out).spec["configBase"]
        == f"s3://example-state/{NAME}"
    )
    flagged = sheerplan("new", "--name", "b.k8s.local", "--zones", A, "--state", "s3://other")
    assert Parsed(flagged.out).spec["configBase"] == "s3://other/b.k8s.local"


def test_quotes_protect_a_labels_value(new):
    made = new("--cloud-labels", 'Team=Web Shop, path="a=b",empty=', "--cloud-labels", "x/y=1")
    labels = {"Team": "Web Shop", "path": "a=b", "empty": "", "x/y": "1"}
    assert Parsed(made.out).spec["cloudLabels"] == labels


def test_an_empty_access_list_admits_nobody(new):
    spec = Parsed(new("--admin-access", "10.0.0.0/8", "--ssh-access", "").out).spec
    assert (spec["kubernetesApiAccess"], spec["sshAccess"]) == (["10.0.0.0/8"], [])


def test_a_key_file_becomes_a_credential(new):
    Path("key.pub").write_bytes(f"\ufeff{KEY}\r\n".encode())
    credential = Parsed(new("--ssh-public-key", "key.pub").out).documents[-1]
    assert (credential["kind"], credential["spec"]) == ("SSHCredential", {"publicKey": KEY})


@pytest.mark.parametrize(
    "flags",
    [
        "--yes",
        "--cloud gce",
        "--target terraform",
        "--out out",
        "--name other.k8s.local",
        "--ssh-public-key missing.pub",
        "--topology flat",
    ],
)
def test_a_flag_that_cannot_be_honoured_is_an_error(new, flags):
    made = new(*flags.split(), "--json")
    assert (made.status, made.json["manifest"]) == (1, None)
    assert [error["path"] for error in made.errors] == [flags.split()[0]]


def test_an_invalid_value_is_an_error_beside_the_manifest(new):
    made = new("--admin-access", "10.0.0.300/8", "--json")
    assert (made.status, made.errors[0]["path"]) == (1, "spec.kubernetesApiAccess[0]")
    assert "10.0.0.300/8" in made.json["manifest"]


@pytest.mark.parametrize(
    "flags", ["--zone x", "--node-count many", "--bastion=perhaps", "--cloud-labels a"]
)
def test_wrong_usage_has_its_own_status(new, flags):
    made = new(*flags.split())
    assert (made.status, made.out) == (2, "")


def test_the_account_is_read_only_for_an_existing_network(new, monkeypatch):
    regions = []
    monkeypatch.setattr(api, "scan", lambda access, region: regions.append(region) or SHARED)
    assert (new().status, regions) == (0, [])
    assert Parsed(new("--vpc", "vpc-0abc").out).spec["networkCIDR"] == "10.50.0.0/16"
    assert regions == ["eu-west-1"]


def test_an_account_that_cannot_be_read_is_a_finding(new, monkeypatch):
    def refuse(access, region):
        raise api.AwsError("UnauthorizedOperation", "not allowed", "ec2:DescribeVpcs")

    monkeypatch.setattr(api, "scan", refuse)
    made = new("--subnets", "subnet-0a", "--json")
    assert (made.status, "ec2:DescribeVpcs" in made.errors[0]["fix"]) == (1, True)


def test_the_help_has_every_flag(sheerplan):
    text = sheerplan("new", "--help").out
    assert all(flag in text for option in api.OPTIONS.values() for flag in option.flags.split())
