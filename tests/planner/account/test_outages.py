"""Edits that AWS accepts, and that the approver must know to cause downtime."""

import pytest

from tests.planner.account.designs import NAME, PUBLIC, design
from tests.planner.emulated import downtime

TWO_ZONES = [*PUBLIC, {"name": "b", "zone": "us-east-1b", "type": "Public"}]
TYPES = {"instances": ["m5.large", "m5.xlarge"]}


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ({"maxInstanceLifetime": "48h"}, "once it is 48 hours old"),
        ({"mixedInstancesPolicy": TYPES | {"onDemandAboveBase": 50}}, "share of Spot"),
        ({"maxPrice": "0.1"}, "are Spot Instances"),
        ({"subnets": ["a", "b"]}, "over us-east-1a and us-east-1b"),
        ({"subnets": ["a", "b"], "suspendProcesses": ["AZRebalance"]}, None),
        ({"mixedInstancesPolicy": TYPES}, None),
        ({"capacityRebalance": True}, None),
        ({"maxSize": 5, "machineType": "m5.large"}, None),
    ],
)
def test_an_edit_that_makes_aws_terminate_nodes_is_downtime(aws, nodes, words):
    aws.given(design(subnets=TWO_ZONES))
    risks = downtime(aws.plan(design(subnets=TWO_ZONES, nodes=nodes)))
    assert [words in text for text in risks] == ([True] if words else [])


def test_a_longer_lifetime_and_an_empty_group_terminate_nothing(aws):
    def text(lifetime, **idle):
        empty = {"role": "Node", "subnets": ["a"], "minSize": 0, "maxSize": 1} | idle
        return design(nodes={"maxInstanceLifetime": lifetime}, groups={"idle": empty})

    aws.given(text("48h"))
    assert downtime(aws.plan(text("72h", maxInstanceLifetime="24h"))) == []
    assert len(downtime(aws.plan(text("24h")))) == 1


@pytest.mark.parametrize(
    ("networking", "to"),
    [
        ({"calico": {}}, "calico (IPIP)"),
        ({"cilium": {"ipam": "eni"}}, "cilium (ENI addresses, native routing)"),
        ({"kubenet": {}}, "kubenet"),
        ({"cni": {}}, "one that you install"),
        ({"cilium": {"debug": True}}, None),
    ],
)
def test_another_pod_network_is_downtime(aws, networking, to):
    aws.given(design())
    plan = aws.plan(design(networking=networking))
    warnings = [f for f in plan.findings if f.code == "pod-network-changed"]
    assert [f"from cilium (vxlan) to {to}." in f.message for f in warnings] == [True] * bool(to)
    assert all(finding.message in downtime(plan) for finding in warnings)


def control_plane(*groups, **settings):
    members = [{"name": m, "instanceGroup": g} for m, g in zip("abc", groups, strict=True)]
    return design(
        groups={"cp": None} | {g: {"role": "Master", "subnets": ["a"], **settings} for g in groups},
        etcdClusters=[{"name": "main", "etcdMembers": members}],
    )


@pytest.mark.parametrize(
    ("text", "lost"),
    [
        (control_plane("x", "b", "c"), False),
        (control_plane("x", "y", "c"), True),
        (control_plane("x", "y", "z"), True),
        (control_plane("a", "b", "c", maxInstanceLifetime="24h"), True),
    ],
    ids=["one", "two", "three", "lifetime"],
)
def test_terminating_most_control_plane_instances_is_the_loss_of_the_api(aws, text, lost):
    aws.given(control_plane("a", "b", "c"))
    plan = aws.plan(text)
    assert ("etcd-quorum-lost" in [finding.code for finding in plan.findings]) == lost
    assert any(f"API of {NAME} is down" in risk for risk in downtime(plan)) == lost


def test_renaming_the_only_control_plane_group_takes_the_api_down(aws):
    aws.given(design())
    renamed = design(
        groups={"cp": None, "main": {"role": "Master", "subnets": ["a"]}},
        etcdClusters=[{"name": "main", "etcdMembers": [{"name": "a", "instanceGroup": "main"}]}],
    )
    assert any("loses its quorum" in risk for risk in downtime(aws.plan(renamed)))
    assert not any("quorum" in risk for risk in downtime(aws.plan(design(), destroy=True)))


def test_a_policy_that_leaves_a_role_in_use_is_named(aws):
    statement = '[{"Effect": "Allow", "Action": ["sqs:SendMessage"], "Resource": "*"}]'
    aws.given(design(additionalPolicies={"node": statement}))

    def losses(text):
        return [r.text for item in aws.plan(text).changes for r in item.risks if r.topic == "iam"]

    (text,) = losses(design())
    assert f"loses what additional.nodes.{NAME} allows" in text
    assert losses(design(groups={"nodes": None})) == []
