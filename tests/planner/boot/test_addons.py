import json
from fnmatch import fnmatchcase

import pytest

from tests.planner.boot.rendered import Rendered

CACHE = {"nodeLocalDNS": {"enabled": True}}
ALWAYS = {"aws-cloud-controller-manager", "aws-ebs-csi-driver"}


def allows(statements, action, key):
    def any_of(value):
        return value if isinstance(value, list) else [value]

    arn = f"arn:aws:s3:::state/demo.k8s.local/sheerplan/{key}"
    return any(
        any(fnmatchcase(action, pattern) for pattern in any_of(statement["Action"]))
        and any(fnmatchcase(arn, pattern) for pattern in any_of(statement["Resource"]))
        for statement in statements
    )


@pytest.mark.parametrize(
    ("provider", "addons"),
    [
        ("cilium", {"cilium"}),
        ("calico", {"calico"}),
        ("canal", {"calico"}),
        ("amazonvpc", {"aws-vpc-cni"}),
        ("flannel", {"flannel"}),
        *((name, set()) for name in ("kubenet", "cni", "weave")),
    ],
)
def test_each_provider_gets_its_chart_and_only_kubenet_gets_routes(provider, addons):
    rendered = Rendered(networking={provider: {}})
    arguments = rendered.addons["aws-cloud-controller-manager"].chart.values["args"]
    routes = provider == "kubenet"
    assert rendered.addons.keys() == ALWAYS | addons
    assert ("--configure-cloud-routes=true" in arguments) == routes
    assert rendered.settings("nodes").bridge_network == routes
    assert ("ec2:CreateRoute" in json.dumps(rendered.statements("masters"))) == routes


def test_with_vpc_addresses_no_pod_range_is_cut_and_interfaces_may_be_added():
    for networking, workers_may in (
        ({"amazonvpc": {}}, True),
        ({"cilium": {"ipam": "eni"}}, False),
    ):
        rendered = Rendered(networking=networking)
        whole = rendered.settings("cp").control_plane.cluster_configuration
        may = [
            "ec2:CreateNetworkInterface" in json.dumps(rendered.statements(role))
            for role in ("masters", "nodes")
        ]
        assert "podSubnet" not in whole["networking"]
        assert rendered.settings("nodes").max_pods_by_interfaces
        assert may == [True, workers_may]


def test_cilium_takes_over_from_a_kube_proxy_that_is_off():
    rendered = Rendered(kubeProxy={"enabled": False})
    assert rendered.shared.kube_proxy is None
    assert rendered.addons["cilium"].chart.values["kubeProxyReplacement"] is True


@pytest.mark.parametrize(
    "fields",
    [
        {"networking": {"calico": {}}},
        {"networking": {"calico": {}}, "kubeProxy": {"proxyMode": "ipvs"}},
        {"networking": {"cilium": {"enableBPFMasquerade": True}}},
    ],
    ids=["iptables", "ipvs", "cilium"],
)
def test_the_node_cache_binds_only_its_own_address_and_pods_are_sent_there(fields):
    rendered = Rendered(kubeDNS=CACHE, serviceClusterIPRange="10.96.0.0/16", **fields)
    config, daemons = rendered.addons["node-local-dns"].objects
    lines = {line.strip() for line in config["data"]["Corefile"].splitlines()}
    assert {line for line in lines if line.startswith("bind")} == {"bind 169.254.20.10"}
    assert "forward . 10.96.0.10 {" in lines
    assert daemons["spec"]["template"]["spec"]["containers"][0]["args"][1] == "169.254.20.10"
    assert rendered.settings("nodes").kubelet["clusterDNS"] == ["169.254.20.10"]
    assert ("ip_vs" in rendered.settings("nodes").modules) == ("kubeProxy" in fields)
    if cilium := rendered.addons.get("cilium"):
        assert cilium.chart.values["bpf"] == {"masquerade": True, "hostLegacyRouting": True}


def test_the_volume_controller_reaches_the_role_from_the_control_planes_own_network():
    addon = Rendered().addons["aws-ebs-csi-driver"]
    controller = addon.chart.values["controller"]
    assert controller["nodeSelector"] == {"node-role.kubernetes.io/control-plane": ""}
    assert addon.objects[0]["spec"]["template"]["spec"] == {"hostNetwork": True}
    assert addon.chart.values["storageClasses"][0]["parameters"]["encrypted"] == "true"


@pytest.mark.parametrize(
    ("action", "key", "member", "worker"),
    [
        ("GetObject", "pki/ca.key", True, False),
        ("PutObject", "pki/ca.key", False, False),
        ("GetObject", "control-plane/shared.json", True, False),
        ("PutObject", "control-plane/shared.json", False, False),
        ("GetObject", "backups/1.db", True, False),
        ("GetObject", "nodes/1.json", False, True),
        ("PutObject", "nodes/1.json", False, False),
        ("GetObject", "live/join", True, True),
        ("PutObject", "live/members/a", True, False),
        ("PutObject", "status/i-1", True, True),
        ("GetObject", "claims.json", False, False),
    ],
)
def test_each_role_reaches_only_its_own_objects(plain, action, key, member, worker):
    roles = (plain.statements(prefix) for prefix in ("masters", "nodes"))
    assert [allows(role, f"s3:{action}", key) for role in roles] == [member, worker]


@pytest.fixture(scope="module")
def plain():
    return Rendered()


def test_a_wildcard_in_config_base_stays_text():
    statements = Rendered(configBase="s3://state/*").statements("nodes")
    assert "arn:aws:s3:::state/${*}/sheerplan/status/*" in json.dumps(statements)


def test_the_largest_policy_leaves_room_for_the_users_own():
    name = f"{'a' * 46}.{'b' * 47}.example.com"
    iam = {"allowContainerRegistry": True}
    rendered = Rendered(name, api={"dns": {}}, iam=iam, networking={"amazonvpc": {}})
    assert len(json.dumps(rendered.statements("masters"), separators=(",", ":"))) < 8_000
