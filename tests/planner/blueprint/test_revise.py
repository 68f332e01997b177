import difflib
import random

import pytest

from planner.blueprint import Blueprint, NodeGroup, blueprint_of, choice_of, new, revise
from planner.findings import Place
from planner.manifest.reader import ManifestError
from tests.planner.blueprint.helpers import HAND_MADE, NAME, SHARED, A, B, C, made, revised

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA example"


def changed_lines(before, after):
    lines = difflib.ndiff(before.splitlines(), after.splitlines())
    return [f"{line[0]} {line[1:].strip()}" for line in lines if line[0] in "+-"]


def test_a_manifest_shows_its_choices():
    choices = blueprint_of(HAND_MADE)
    assert (choices.zones, choices.topology, choices.networking) == ((A, B), "private", "calico")
    assert choices.cloud_labels == {
        "team": "shop",
        "cost-centre": "012345670123",
        "release": "1.30",
    }
    assert (choices.state, choices.control_plane_size) == ("s3://example-state", ("m6i.large",))
    assert choices.node_groups == (
        NodeGroup(name="web", machine_types=("c6i.large",), min_size=2, max_size=6),
        NodeGroup(name="databases", machine_types=("r6i.large",), zones=(A,)),
    )


def test_text_without_a_cluster_has_no_choices():
    with pytest.raises(ManifestError, match="no Cluster"):
        blueprint_of("# nothing yet\n")


@pytest.mark.parametrize("text", [HAND_MADE, "\ufeff" + HAND_MADE.replace("\n", "\r\n")])
def test_an_unedited_save_changes_no_byte(text):
    assert revised(text).text == text
    assert revised(text, api_loadbalancer_type="").text == text  # the same, said another way


@pytest.mark.parametrize(
    ("changes", "lines"),
    [
        (
            {"kubernetes_version": "1.34.1"},
            [
                "- kubernetesVersion: 1.33.2   # next: 1.34",
                "+ kubernetesVersion: 1.34.1   # next: 1.34",
            ],
        ),
        ({"admin_access": ("203.0.113.7/32",)}, ["- - 198.51.100.0/24  # office"]),
        ({"ssh_access": ()}, ["- sshAccess: [198.51.100.0/24]", "+ sshAccess: []"]),
        (
            {"control_plane_size": ("m7i.large",)},
            ["- machineType: m6i.large", "+ machineType: m7i.large"],
        ),
        ({"node_volume_size": 200}, ["+ rootVolumeSize: 200"] * 2),
    ],
)
def test_a_change_touches_only_its_own_lines(changes, lines):
    assert changed_lines(HAND_MADE, revised(HAND_MADE, **changes).text) == lines


def test_instance_groups_are_resized_added_and_removed_by_row():
    web, _ = blueprint_of(HAND_MADE).node_groups
    rows = (web.model_copy(update={"max_size": 9}), NodeGroup(name="batch", zones=(B,)))
    cluster = revised(HAND_MADE, node_groups=rows)
    assert list(cluster.groups) == [f"master-{A}", "web", "batch"]
    assert (cluster.groups["web"]["maxSize"], cluster.groups["batch"]["subnets"]) == (9, ["apps-b"])
    assert "# one in each zone" in cluster.text


def test_a_new_zone_moves_no_subnet_and_no_control_plane_node():
    cluster = revised(HAND_MADE, zones=(A, B, C))
    assert cluster.errors == []
    removed = [line for line in changed_lines(HAND_MADE, cluster.text) if line[0] == "-"]
    assert removed == ["- subnets: [apps-a, apps-b]"]
    assert cluster.groups["web"]["subnets"] == ["apps-a", "apps-b", C]
    assert "cidr" in cluster.subnets[f"utility-{C}"]


def test_a_zone_takes_its_subnets_along_when_it_leaves():
    cluster = revised(HAND_MADE, zones=(A,))
    assert list(cluster.subnets) == ["apps-a", "data-a", "edge-a"]
    assert (cluster.groups["web"]["subnets"], cluster.errors) == (["apps-a"], [])
    assert "# databases" in cluster.text


def test_more_control_plane_nodes_copy_the_first():
    cluster = revised(HAND_MADE, control_plane_count=3)
    assert cluster.errors == []
    assert next(iter(cluster.members.items())) == ("a", f"master-{A}")
    name = f"control-plane-{B}-1"
    assert cluster.groups[name]["subnets"] == ["apps-b"]
    assert cluster.groups[name]["nodeLabels"] == {
        "kops.k8s.io/instancegroup": name,
        "audited": "true",
    }
    assert [m["volumeSize"] for m in cluster.spec["etcdClusters"][0]["etcdMembers"]] == [40] * 3


@pytest.mark.parametrize(
    ("there", "back"),
    [
        ({"bastion": True}, {"bastion": False}),
        ({"ssh_public_key": KEY}, {"ssh_public_key": ""}),
        ({"kubernetes_feature_gates": ("One",)}, {"kubernetes_feature_gates": ()}),
        ({"control_plane_count": 3}, {"control_plane_count": 1}),
        ({"egress": ("External",)}, {"egress": ()}),
        ({"zones": (A, B, C)}, {"zones": (A, B)}),
        ({"name": "other.example.com"}, {"name": NAME}),
    ],
)
def test_undoing_a_change_restores_the_text(there, back):
    changed = revised(HAND_MADE, **there)
    assert changed.text != HAND_MADE
    assert changed.errors == []
    assert revised(changed.text, **back).text == HAND_MADE


def test_losing_its_record_leaves_an_internal_bastion_internal():
    sets = ("spec.topology.bastion.loadBalancer.type=Internal",)
    text = made(topology="private", bastion=True, dns="public", sets=sets).text
    assert revised(text, dns="none").spec["topology"]["bastion"] == {
        "loadBalancer": {"type": "Internal"}
    }


def test_cidrs_that_only_the_account_knows_are_not_guessed():
    text = HAND_MADE.replace(", cidr: 10.20.64.0/19", "")
    cluster = revised(text, zones=(A, B, C))
    assert not any("cidr" in cluster.subnets[name] for name in ("apps-b", C))


@pytest.mark.parametrize(
    "changes",
    [
        {"zones": (A, B, C)},
        {"zones": (B, C)},
        {"topology": "private"},
        {"ipv6": True, "topology": "private", "networking": "calico"},
        {"network_cidr": ("10.7.0.0/16",)},
        {"network_id": "vpc-0abc"},
        {"subnets": ("subnet-1a", "subnet-1b")},
        {"node_count": 5, "node_size": ("m6i.large", "m5.large")},
    ],
)
def test_an_unbuilt_cluster_becomes_what_new_would_have_made(changes):
    start = {"zones": (A, B), "topology": "public"}
    cluster = revised(made(**start).text, SHARED, unbuilt=True, **changes)
    fresh = made(SHARED, **start | changes)
    assert (cluster.spec, cluster.groups) == (fresh.spec, fresh.groups)


def test_any_chain_of_changes_keeps_the_manifest_valid_and_shows_what_was_chosen():
    dice = random.Random(7)
    options = {
        "zones": [(A,), (A, B), (B, C), (A, B, C)],
        "topology": ["public", "private"],
        "dns": ["none", "public", "private"],
        "control_plane_count": [1, 3, 5],
        "bastion": [True, False],
        "networking": ["calico", "cilium", "cilium-etcd", "amazonvpc"],
        "node_count": [1, 4],
        "network_cidr": [("10.1.0.0/16",), ("10.2.0.0/16", "10.3.0.0/16")],
    }
    text = new(Blueprint(name=NAME, zones=(A,), topology="private")).manifest
    for _ in range(40):
        name = dice.choice(list(options))
        value = dice.choice(options[name])
        if name == "bastion" and not blueprint_of(text).private:
            continue
        cluster = revised(text, unbuilt=True, **{name: value})
        shown = getattr(blueprint_of(text := cluster.text), name)
        assert cluster.errors == [], (name, value)
        assert (tuple(sorted(shown)) if name == "zones" else shown) == value


def test_an_invalid_choice_leaves_no_manifest():
    before = blueprint_of(HAND_MADE)
    result = revise(HAND_MADE, before, before.model_copy(update={"zones": ()}))
    assert (result.manifest, choice_of(result.findings[0])) == (None, "zones")


@pytest.mark.parametrize(
    ("document", "path", "choice"),
    [
        (f"Cluster/{NAME}", "spec.sshAccess[0]", "ssh_access"),
        (f"Cluster/{NAME}", "spec.subnets[2].cidr", "subnet_cidrs"),
        (f"Cluster/{NAME}", "spec.topology.bastion.bastionPublicName", "bastion"),
        (f"Cluster/{NAME}", "spec.kubelet.maxPods", None),
        (f"InstanceGroup/master-{A}", "spec.machineType", "control_plane_size"),
        ("InstanceGroup/web", "spec.maxSize", "node_groups"),
    ],
)
def test_a_finding_leads_to_its_choice(document, path, choice):
    finding = Place(document=document, path=path).error("x", "Wrong.", "Fix it.")
    assert choice_of(finding, HAND_MADE) == choice


def test_only_cidrs_that_nobody_chose_are_laid_out_anew():
    shared = made(SHARED, network_id="vpc-0abc").text
    fresh = made(SHARED, network_id="vpc-0abc", zones=(A, B, C))
    assert revised(shared, SHARED, unbuilt=True, zones=(A, B, C)).subnets == fresh.subnets
    chosen = made(subnet_cidrs={A: "172.20.9.0/24"}).text
    assert revised(chosen, unbuilt=True, zones=(A, B)).subnets[A]["cidr"] == "172.20.9.0/24"


@pytest.mark.parametrize("role", ["ControlPlane", "control-plane", "control_plane"])
def test_choices_know_the_control_plane_by_each_spelling_that_the_reader_takes(role):
    text = HAND_MADE.replace("role: Master", f"role: {role}")
    assert blueprint_of(text) == blueprint_of(HAND_MADE)
