"""Apply, then plan, is empty: for designs made from random choices, and for edits of them."""

from random import Random

import pytest

from planner import api
from tests.planner.account.designs import KEY

ZONES = ("us-east-1a", "us-east-1b", "us-east-1c")
# Each of these can change in a built cluster.
MOVABLE = {
    "cloud_labels": [{}, {"team": "shop"}, {"Cost Center": "012", "empty": "", "é": "a/b=c"}],
    "admin_access": [(), ("0.0.0.0/0", "::/0"), ("198.51.100.0/24", "2001:db8::/32")],
    "ssh_access": [(), ("203.0.113.7/32",), ("10.0.0.0/8", "10.1.0.0/16")],
    "ssh_public_key": ["", KEY],
    "node_size": [("t3.medium",), ("m5.large", "c5.large")],
    "node_volume_size": [None, 50],
    "node_volume_type": ["", "gp2", "standard"],
    "node_tenancy": ["", "dedicated"],
    "kubernetes_feature_gates": [(), ("-SomeGate",)],
}


def choices(random, options):
    return {name: random.choice(values) for name, values in options.items()}


@pytest.mark.parametrize(
    ("seed", "zones"),
    [
        (0, ZONES[:1]),
        pytest.param(1, ZONES[1:], marks=pytest.mark.exhaustive),
        pytest.param(2, ZONES, marks=pytest.mark.exhaustive),
    ],
)
def test_a_generated_design_and_its_edit_leave_nothing_to_do(aws, seed, zones):
    random = Random(seed)
    aws.route53.create_hosted_zone(Name="example.com", CallerReference="one")
    private = random.random() < 0.5
    fixed = {
        "name": ["demo.k8s.local", "demo.example.com", f"{'long-' * 11}name.example.com"],
        "zones": [zones],
        "topology": ["private" if private else "public"],
        "bastion": [False, private],
        "dns": ["none", "public"],
        "api_loadbalancer_type": ["", "public", "internal"],
        "networking": ["cilium", "calico", "amazonvpc", "flannel"],
        "network_cidr": [(), ("10.4.0.0/20",)],
        "control_plane_count": [3 if len(zones) == 3 else 1],
        "state": ["", "s3://state"],
    }
    text = api.new(api.Blueprint(**choices(random, fixed | MOVABLE))).manifest
    assert aws.apply(text).changes  # it fails unless the next plan is empty
    before = api.blueprint_of(text)
    aws.apply(api.revise(text, before, before.model_copy(update=choices(random, MOVABLE))).manifest)
