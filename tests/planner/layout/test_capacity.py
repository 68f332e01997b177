import pytest

from planner import api
from tests.planner.account.designs import PUBLIC, design
from tests.planner.emulated import sources

SMALL = [PUBLIC[0] | {"cidr": "172.20.32.0/24"}]
FORTY = {"machineType": "m5.2xlarge", "maxSize": 40}
CUSTOM = {"env": [{"name": "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG", "value": "true"}]}


def check(**spec):
    return api.check(sources(design(**spec)))


@pytest.mark.parametrize(
    ("networking", "nodes", "needed"),
    [
        ({"cilium": {}}, {}, 1 + 40 + 1),
        ({"cilium": {}}, {"rollingUpdate": {"maxSurge": "50%"}}, 1 + 40 + 20),
        ({"amazonvpc": {}}, {}, 17 + 41 * 58),
        ({"cilium": {"ipam": "eni"}}, {}, 17 + 41 * 58),
        ({"amazonvpc": {}}, {"kubelet": {"maxPods": 5}}, 17 + 41 * 5),
        ({"amazonvpc": {}}, {"machineType": "m5.8xlarge"}, 17 + 41 * 110),
        ({"amazonvpc": CUSTOM}, {}, 1 + 40 + 1),
    ],
)
def test_a_subnets_need_counts_surge_and_pods(networking, nodes, needed):
    plan = check(subnets=SMALL, networking=networking, nodes=FORTY | nodes)
    assert plan.subnets[0].needed_addresses == needed
    crowded = [f.message for f in plan.findings if f.code == "subnet-too-crowded"]
    assert [f"about {needed}" in message for message in crowded] == [True] * (needed > 251)


@pytest.mark.parametrize(("size", "codes"), [(15, []), (16, ["pod-range-too-small"])])
def test_the_pod_cidr_limits_the_number_of_nodes(size, codes):
    plan = check(podCIDR="100.96.0.0/20", nodes={"maxSize": size})
    assert (plan.nodes_allowed, [f.code for f in plan.findings]) == (16, codes)


def test_calico_takes_no_block_of_a_fixed_size_for_each_node():
    assert check(podCIDR="100.96.0.0/20", networking={"calico": {}}).nodes_allowed is None
