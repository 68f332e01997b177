from ipaddress import IPv4Network

import pytest

from planner.blueprint import OPTIONS, PRESETS, Blueprint, NodeGroup, choice_of, new
from tests.planner.blueprint.helpers import NAME, SHARED, A, B, C, Parsed, design, made


def test_the_defaults_give_a_public_cluster_behind_a_load_balancer():
    cluster = made()
    assert cluster.spec["subnets"] == [
        {"name": A, "zone": A, "type": "Public", "cidr": "172.20.0.0/16"}
    ]
    assert cluster.spec["api"] == {"loadBalancer": {"class": "Network", "type": "Public"}}
    assert cluster.spec["topology"] == {"dns": {"type": "None"}}
    assert cluster.spec["sshAccess"] == cluster.spec["kubernetesApiAccess"] == ["0.0.0.0/0", "::/0"]
    assert list(cluster.groups) == [f"control-plane-{A}", f"nodes-{A}"]


@pytest.mark.parametrize("preset", PRESETS.values(), ids=list(PRESETS))
def test_every_preset_gives_a_valid_manifest(preset):
    blueprint = preset.blueprint(NAME, (A, B, C))
    cluster = Parsed(new(Blueprint.model_validate_json(blueprint.model_dump_json())).manifest)
    assert cluster.errors == []
    assert len({subnet["zone"] for subnet in cluster.spec["subnets"]}) == preset.zone_count


@pytest.mark.parametrize(
    ("choices", "members"),
    [
        ({"zones": (B, A)}, {"b": B}),
        ({"zones": (A,), "control_plane_zones": (A, B, C)}, {"a": A, "b": B, "c": C}),
        ({"control_plane_count": 3}, {f"etcd-{n}": f"{A}-{n}" for n in (1, 2, 3)}),
        (
            {"zones": (A, B), "control_plane_count": 3},
            {"a-1": f"{A}-1", "b-1": f"{B}-1", "a-2": f"{A}-2"},
        ),
    ],
)
def test_control_plane_nodes_take_the_zones_in_turn(choices, members):
    assert made(**choices).members == {k: f"control-plane-{v}" for k, v in members.items()}


@pytest.mark.parametrize(
    ("count", "sizes"), [(None, [1, 1, 1]), (7, [3, 2, 2]), (1, [1, 0, 0]), (0, [])]
)
def test_nodes_are_spread_over_the_zones(count, sizes):
    groups = made(zones=(A, B, C), node_count=count).groups.values()
    assert [(g["minSize"], g["maxSize"]) for g in groups if g["role"] == "Node"] == [
        (size, size) for size in sizes
    ]


def test_secondary_cidrs_become_the_nodes_subnets():
    ranges = tuple(f"10.{n}.0.0/16" for n in range(4))
    cluster = made(zones=(A, B), topology="private", bastion=True, network_cidr=ranges)
    private = [A, B, f"{A}-1", f"{B}-2", f"{A}-3"]
    assert list(cluster.subnets) == private + [f"utility-{name}" for name in private]
    assert cluster.subnets[f"{A}-3"]["cidr"] == "10.3.0.0/16"
    assert cluster.groups[f"nodes-{A}"]["subnets"] == [f"{A}-1", f"{A}-3"]
    assert cluster.groups[f"control-plane-{A}"]["subnets"] == [A]
    assert cluster.groups["bastions"]["subnets"] == private


def test_ipv6_puts_the_control_plane_and_the_bastion_in_dual_stack_subnets():
    cluster = made(ipv6=True, bastion=True, networking="calico")
    assert [(s["name"], s["ipv6CIDR"], "cidr" in s) for s in cluster.spec["subnets"]] == [
        (A, "/64#0", False),
        (f"dualstack-{A}", "/64#1", True),
        (f"utility-{A}", "/64#2", True),
    ]
    assert {name: group["subnets"] for name, group in cluster.groups.items()} == {
        f"control-plane-{A}": [f"dualstack-{A}"],
        f"nodes-{A}": [A],
        "bastions": [f"dualstack-{A}"],
    }


@pytest.mark.parametrize(
    ("choices", "api", "bastion_record"),
    [
        ({"dns_zone": "example.com"}, "dns", False),
        ({"dns": "public", "api_loadbalancer_type": "internal"}, "loadBalancer", False),
        ({"dns": "private", "topology": "private", "bastion": True}, "loadBalancer", True),
        ({"topology": "private", "bastion": True}, "loadBalancer", False),
        ({"dns": "public", "name": "shop.k8s.local"}, "loadBalancer", False),
    ],
)
def test_records_are_used_only_where_there_is_a_zone(choices, api, bastion_record):
    spec = made(**choices).spec
    assert (list(spec["api"]), "bastion" in spec["topology"]) == ([api], bastion_record)


def test_a_roles_choices_reach_only_its_instance_groups():
    groups = made(
        topology="private",
        bastion=True,
        image="ami-0c0ffee0",
        node_image="ami-0badcafe",
        node_size=("m6i.large", "m5.large"),
        control_plane_volume_size=80,
        node_tenancy="dedicated",
    ).groups
    control_plane, nodes, bastion = groups.values()
    assert [g["image"] for g in groups.values()] == ["ami-0c0ffee0", "ami-0badcafe", "ami-0c0ffee0"]
    assert nodes["mixedInstancesPolicy"] == {"instances": ["m6i.large", "m5.large"]}
    assert (nodes["tenancy"], control_plane["rootVolumeSize"]) == ("dedicated", 80)
    assert not {"tenancy", "rootVolumeSize"} & set(bastion)


def test_feature_gates_reach_every_component():
    spec = made(kubernetes_feature_gates=("One", "+Two", "-Three")).spec
    gates = [part["featureGates"] for part in spec.values() if "featureGates" in str(part)]
    assert gates == [{"One": "true", "Two": "true", "Three": "false"}] * 5


def test_karpenter_gets_one_unsized_instance_group_and_a_discovery_store():
    cluster = made(zones=(A, B), instance_manager="karpenter", discovery_store="s3://oidc/")
    assert cluster.groups["nodes"] == {
        "role": "Node",
        "machineType": "t3.medium",
        "subnets": [A, B],
        "manager": "Karpenter",
    }
    assert cluster.spec["serviceAccountIssuerDiscovery"]["discoveryStore"] == f"s3://oidc/{NAME}"


def test_cilium_with_etcd_gets_a_third_etcd_cluster():
    etcd = made(networking="cilium-etcd", etcd_storage_type="gp2").spec["etcdClusters"]
    assert [cluster["name"] for cluster in etcd] == ["main", "events", "cilium"]
    assert etcd[2]["etcdMembers"][0]["volumeType"] == "gp2"


def test_own_instance_groups_cidrs_and_egress_are_written_as_chosen():
    cluster = made(
        zones=(A, B),
        topology="private",
        egress=("external", ""),
        subnet_cidrs={A: "172.20.10.0/24"},
        node_groups=(
            NodeGroup(name="web", min_size=2, max_size=9),
            NodeGroup(name="b", zones=(B,)),
        ),
    )
    assert (cluster.subnets[A]["cidr"], cluster.subnets[A]["egress"]) == (
        "172.20.10.0/24",
        "External",
    )
    assert "egress" not in cluster.subnets[B]
    assert (cluster.groups["web"]["subnets"], cluster.groups["web"]["maxSize"]) == ([A, B], 9)
    assert cluster.groups["b"]["subnets"] == [B]


def test_new_subnets_in_a_shared_vpc_avoid_the_existing_ones():
    cluster = made(SHARED, zones=(A, B), network_id="vpc-0abc")
    assert cluster.spec["networkCIDR"] == "10.50.0.0/16"
    for subnet in cluster.subnets.values():
        assert not IPv4Network(subnet["cidr"]).overlaps(IPv4Network("10.50.0.0/22"))


def test_existing_subnets_tell_their_vpc_and_zones():
    cluster = made(
        SHARED,
        zones=(A, B),
        topology="private",
        subnets=("subnet-0b", "subnet-0a"),
        utility_subnets=("subnet-1a", "subnet-1b"),
    )
    assert cluster.spec["networkID"] == "vpc-0abc"
    assert [(s["id"], s["cidr"]) for s in cluster.spec["subnets"]] == [
        (subnet.id, subnet.cidr) for subnet in SHARED.vpcs[0].subnets
    ]


def test_without_an_inventory_ids_are_unchecked_and_no_cidr_is_guessed():
    result = design(zones=(B, A), network_id="vpc-0abc", subnets=("subnet-0b", "subnet-0a"))
    assert [finding.code for finding in result.findings] == ["unchecked-ids"]
    assert Parsed(result.manifest).subnets[B] == {
        "name": B,
        "zone": B,
        "type": "Public",
        "id": "subnet-0b",
    }


def test_stray_spaces_and_letter_case_make_no_difference():
    untidy = design(name=" Shop.Example.com ", zones=(" EU-West-1A",), topology="Private")
    assert untidy == design(topology="private")


def test_users_text_stays_text():
    labels = {"on": "1.30", "note": "a: b # c\n---\nkind: x", "id": "012345670123"}
    assert Parsed(design(cloud_labels=labels).manifest).spec["cloudLabels"] == labels


@pytest.mark.parametrize(
    ("choices", "blamed"),
    [
        ({"name": ""}, "name"),
        ({"zones": ()}, "zones"),
        ({"zones": ("eu-west-1",)}, "zones"),
        ({"zones": (A, "us-east-1a")}, "zones"),
        ({"zones": (A, A)}, "zones"),
        ({"zones": ("eu-west-1z",)}, "zones"),
        ({"control_plane_zones": (A, B, C), "control_plane_count": 1}, "control_plane_count"),
        ({"control_plane_count": 10**9}, "control_plane_count"),
        ({"node_count": -1}, "node_count"),
        ({"networking": "weave"}, "networking"),
        ({"networking": "kubenet", "topology": "private"}, "networking"),
        ({"bastion": True}, "bastion"),
        ({"bastion_image": "ami-0c0ffee0"}, "bastion_image"),
        ({"state": "gs://bucket"}, "state"),
        ({"instance_manager": "karpenter"}, "discovery_store"),
        ({"etcd_clusters": ("events",)}, "etcd_clusters"),
        ({"egress": ("nat-0abc",)}, "egress"),
        ({"network_id": "vpc-0def"}, "network_id"),
        ({"subnets": ("subnet-0def",)}, "subnets"),
        ({"subnets": ("subnet-0b",)}, "subnets"),
        ({"subnets": ("subnet-0a", "subnet-1a")}, "subnets"),
        ({"utility_subnets": ("subnet-1a",)}, "utility_subnets"),
        ({"subnet_cidrs": {"nowhere": "10.0.0.0/24"}}, "subnet_cidrs"),
        ({"node_groups": (NodeGroup(name="x"), NodeGroup(name="x"))}, "node_groups"),
        ({"node_groups": (NodeGroup(name="x", zones=(C,)),)}, "node_groups"),
        ({"ssh_public_key": "-----BEGIN OPENSSH PRIVATE KEY-----"}, "ssh_public_key"),
    ],
)
def test_a_choice_that_cannot_be_honoured_is_named(choices, blamed):
    result = design(SHARED, **choices)
    assert result.manifest is None
    assert [(f.severity, choice_of(f)) for f in result.findings] == [("error", blamed)]


def test_every_choice_but_the_overrides_can_be_asked_for():
    assert set(Blueprint.model_fields) - set(OPTIONS) == {"sets", "unsets", "group_details"}
