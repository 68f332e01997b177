"""What one field of the wizard does to the others, and to the instance groups."""

import re

import pytest

from clusters.models import Cluster, Draft
from tests.clusters.form_page import FormPage
from tests.clusters.hand_written import (
    HAND_WRITTEN,
    NAME,
    A,
    B,
    C,
    fields_of,
    rows_of,
    specs,
)
from tests.clusters.wizard_pages import (
    PRIVATE,
    PUBLIC,
    VPC,
    assert_shows_the_manifest,
    cell,
    edit,
    new,
    prefixes,
    refused,
    saved,
    scan,
)


@pytest.fixture
def browser(client, engineer, account):
    scan(account)
    client.force_login(engineer)
    return client


PICKS = {"subnets": f"{PRIVATE[A]}, {PRIVATE[B]}", "utility_subnets": f"{PUBLIC[A]}, {PUBLIC[B]}"}


def test_resizing_one_group_leaves_the_others_as_they_are(browser, flow):
    page = edit(browser, flow).go("machines")
    page.type(**{cell(page, "web_a", "max_size"): "9"}).autosave()
    assert saved() == HAND_WRITTEN.replace("maxSize: 6", "maxSize: 9")
    page.type(**{cell(page, "nodes-GPU", "min_size"): "0"}).autosave()
    assert saved() == HAND_WRITTEN.replace("maxSize: 6", "maxSize: 9").replace("Size: 1", "Size: 0")


@pytest.mark.parametrize("name", ["bastions", "Control", "nodes-gpu", "web_a"])
def test_a_new_group_overwrites_no_other(browser, flow, name):
    page = edit(browser, flow).go("machines").press("add-group")
    before = saved()
    page.type(**{cell(page, "nodes-1", "name"): name}).go("review")
    assert (saved(), refused()) == (before, True)
    assert '#field-node_groups">Instance groups</a>' in page.html


def test_a_new_bastion_overwrites_no_group_of_nodes(browser, flow):
    text = HAND_WRITTEN.replace("role: Bastion", "role: Node")
    edit(browser, flow, text).go("access").type(bastion="true").autosave()
    assert saved().startswith(text)
    assert specs(saved())["bastions-1"]["role"] == "Bastion"


def test_one_of_two_namesakes_is_not_edited_in_place_of_the_other(browser, flow):
    text = HAND_WRITTEN.replace("nodes-GPU", "bastions")
    page = edit(browser, flow, text).go("machines")
    live = page.type(**{cell(page, "bastions", "max_size"): "9"}).autosave()
    assert "Rename or remove one in the YAML" in live
    assert saved() == text


def test_a_group_with_fields_of_its_own_is_not_renamed(browser, flow):
    page = edit(browser, flow).go("machines")
    live = page.type(**{cell(page, "nodes-GPU", "name"): "gpu"}).autosave()
    assert "Keep the name nodes-GPU" in live
    assert saved() == HAND_WRITTEN


@pytest.mark.parametrize(
    ("step", "name", "error"),
    [
        ("machines", "group-1-machine_types", "Enter an instance type"),
        ("machines", "control_plane_size", "Enter an instance type"),
        ("machines", "control_plane_count", "Enter the number"),
        ("network", "network_cidr", "Enter a CIDR block"),
        ("basics", "kubernetes_version", "Enter a Kubernetes version"),
    ],
)
def test_an_emptied_field_is_an_error(browser, flow, step, name, error):
    page = edit(browser, flow).go(step).type(**{name: " "}).go(step)
    assert (page.values[name], saved(), refused()) == ("", HAND_WRITTEN, True)
    assert error in page.text


def test_a_setting_for_nodes_waits_for_a_group_of_them(browser):
    page = new(browser, "minimal").go("machines").press("remove-group")
    assert "no instance group of nodes" in page.type(node_volume_size="64").autosave()
    assert refused()
    page.press("add-group")
    assert (specs(saved())["nodes-1"]["rootVolumeSize"], refused()) == (64, False)


@pytest.mark.parametrize("start", ["preset", "edit"])
def test_a_new_vpc_undoes_the_picks(browser, flow, start):
    page = new(browser) if start == "preset" else edit(browser, flow)
    before = saved()
    page.type(network_id=VPC).autosave()
    page.type(**PICKS, egress="nat-01111111").autosave()
    assert fields_of(saved())["zones"] == {A, B}
    assert_shows_the_manifest(page)
    page.type(network_id="").autosave()
    assert saved() == before
    assert_shows_the_manifest(page)


def test_a_built_cluster_is_not_offered_its_own_vpc_as_new_or_as_shared(browser, flow):
    page = edit(browser, flow)
    assert VPC in page.html
    Cluster.objects.update(vpc_id=VPC)

    page = page.go("network")

    picks = page.html.partition('id="field-network_id"')[2].partition('id="field-network_cidr"')[0]
    assert "Its own VPC" in picks
    assert "A new VPC" not in picks
    assert picks.count(VPC) == 1


def test_a_block_typed_for_a_new_vpc_gives_way_to_an_existing_one_and_comes_back(browser):
    page = new(browser).type(network_cidr="10.9.0.0/16")
    page.autosave()
    page.type(network_id=VPC).autosave()
    assert page.values["network_cidr"] == specs(saved())[NAME]["networkCIDR"] == "10.40.0.0/16"
    page.type(network_id="").autosave()
    assert page.values["network_cidr"] == specs(saved())[NAME]["networkCIDR"] == "10.9.0.0/16"


def test_correcting_an_unscanned_vpcs_id_keeps_its_subnets(browser):
    typed = {"network_cidr": "10.9.0.0/16", "zones": A, "subnets": "subnet-0ccccccc"}
    page = new(browser).type(network_id="vpc-0ccccccc", **typed)
    page.autosave()
    page.type(network_id="vpc-0cccccc1").go("network")
    assert typed.items() <= page.values.items()


def test_a_cluster_that_leaves_a_vpc_keeps_none_of_its_ids(browser, flow):
    text = HAND_WRITTEN.replace("  kubelet:", f"  networkID: {VPC}\n  kubelet:")
    text = text.replace("cidr: 10.0.64.0/20", "egress: nat-01111111")
    second = f"  - {{name: data, type: Private, zone: {A}, id: {PUBLIC[A]}}}\n---"
    text = text.replace("cidr: 10.0.32.0/20", f"id: {PRIVATE[A]}").replace("---", second, 1)
    edit(browser, flow, text).type(network_id="").autosave()
    assert re.findall("(?:vpc|subnet|nat)-0", saved()) == []


def test_a_typed_block_stays_while_the_other_subnets_follow(browser):
    page = new(browser).type(network_cidr="10.8.0.0/16")
    page.autosave()
    lines = re.sub(f"utility-{C}=.*", f"utility-{C}=10.8.1.0/24", page.values["subnet_cidrs"])
    page.type(subnet_cidrs=lines).autosave()
    page.type(network_cidr="10.8.0.0/17").autosave()
    assert f"utility-{C}=10.8.1.0/24" in page.values["subnet_cidrs"]
    assert "/18" not in saved()
    page.type(zones=f"{A} {B}").autosave()
    assert not refused()
    assert_shows_the_manifest(page)


@pytest.mark.parametrize("start", ["preset", "edit"])
def test_a_zone_that_is_added_after_a_size_was_changed_gets_nodes(browser, flow, start):
    page = new(browser, "private-small") if start == "preset" else edit(browser, flow)
    page.go("machines").type(**{"group-0-max_size": "7"}).go("network")
    before = rows_of(saved())
    page.type(zones=f"{A} {B} {C}").go("machines")
    rows = rows_of(saved())
    assert before.items() <= rows.items()
    assert rows[f"nodes-{C}"]["min_size"] != {"0"}
    assert "taints" not in specs(saved())[f"nodes-{C}"]
    assert_shows_the_manifest(page)


def test_a_second_tab_changes_only_its_own_cells_and_a_second_click_nothing(browser):
    page = new(browser).go("machines")
    other = FormPage(browser, page.url)
    for button in ({"remove-group": "group-0"}, {"add-group": "1"}) * 2:
        browser.post(page.url, page.values | {"group-1-max_size": "5"} | button)
    other.type(**{"group-2-max_size": "7"}).autosave()
    sizes = {name: row["max_size"] for name, row in rows_of(saved()).items()}
    assert sizes == {f"nodes-{B}": {"5"}, f"nodes-{C}": {"7"}, "nodes-1": {"1"}}


def test_a_draft_that_stored_the_whole_table_still_opens(browser, flow):
    page = edit(browser, flow)
    row = {"machine_types": "c6i.large", "min_size": "2", "max_size": "9", "zones": A}
    draft = Draft.objects.get()
    draft.form["typed"] = {"node_groups": [{"name": "web_a", **row}, {"name": "batch", **row}]}
    draft.form["applied"] = draft.form["typed"]
    draft.save()
    page.go("machines")
    assert list(prefixes(page)) == ["web_a", "batch"]
    assert specs(saved())["web_a"] == specs(HAND_WRITTEN)["web_a"] | {"maxSize": 9}
    assert_shows_the_manifest(page)


def test_a_finding_names_its_field_and_no_flag(browser, flow):
    page = edit(browser, flow).type(subnet_cidrs="nowhere=10.0.9.0/24").go("review")
    assert '#field-subnet_cidrs">Subnet CIDR blocks</a>' in page.html
    assert "--subnet-cidrs" not in page.text
