"""An instance group's details and duplicates in the wizard, and the DNS and networking choices."""

import re

import pytest

from clusters.models import Draft
from tests.clusters.form_page import FormPage
from tests.clusters.hand_written import HAND_WRITTEN, A, B, specs
from tests.clusters.test_form_properties import imported
from tests.clusters.wizard_pages import cell, duplicate, new, prefixes, refused, saved

GPU, COPY = "nodes-GPU", "nodes-gpu-2"


@pytest.fixture
def browser(client, engineer, account):
    client.force_login(engineer)
    return client


def opened(browser, account, step="machines", text=HAND_WRITTEN):
    imported(browser, account, text.encode())
    return FormPage(browser, f"{Draft.objects.get().get_absolute_url()}?step={step}")


def enter(page, group, **cells):
    return page.type(**{cell(page, group, name): text for name, text in cells.items()}).autosave()


def networks(page):
    select = re.search(r'(?s)<select name="networking".*?</select>', page.html)[0]
    return re.findall(r'<option value="(.*?)"', select)


def test_a_duplicate_has_the_hidden_fields_and_goes_its_own_way(browser, account):
    page = opened(browser, account)
    enter(page, GPU, volume_size="600")
    duplicate(page, GPU)
    enter(page, GPU, volume_size="700", taints="")
    enter(page, COPY, name="training", zones=A)
    page.go("machines").press("remove-group", prefixes(page)[GPU].removesuffix("-"))
    page.go("network").type(zones=A).autosave()  # which the original wasn't in

    assert GPU not in specs(saved())
    assert specs(saved())["training"] == specs(HAND_WRITTEN)[GPU] | {
        "rootVolumeSize": 600,
        "subnets": ["apps-a"],
        "nodeLabels": {"kops.k8s.io/instancegroup": "training", "team": "ml"},
    }


def test_a_duplicate_may_take_the_name_of_a_removed_group(browser, account):
    page = opened(browser, account)
    duplicate(page, GPU).press("remove-group", prefixes(page)["web_a"].removesuffix("-"))
    enter(page, COPY, name="web_a")
    web = specs(saved())["web_a"]
    assert (web["cloudLabels"], web.get("mixedInstancesPolicy")) == ({"Budget": "research"}, None)


def test_a_second_click_on_duplicate_adds_no_second_copy(browser, account):
    page = opened(browser, account)
    for _ in range(2):
        browser.post(page.url, page.values | {"duplicate-group": "group-1 17"})
    assert [name for name in specs(saved()) if name.startswith("nodes")] == [GPU, COPY]


def test_the_volume_size_for_all_nodes_replaces_a_groups_own(browser):
    page = new(browser).go("machines")
    first, *_ = groups = list(prefixes(page))
    enter(page, first, volume_size="64")
    page.type(node_volume_size="200").autosave()
    assert {specs(saved())[name]["rootVolumeSize"] for name in groups} == {200}


def test_subnets_and_zones_follow_each_other(browser, account):
    page = opened(browser, account)
    enter(page, "web_a", subnets="apps-b")
    assert page.values[cell(page, "web_a", "zones")] == B
    enter(page, "web_a", zones=A)
    assert saved() == HAND_WRITTEN
    assert "the subnet 'apps-c'" in enter(page, "web_a", subnets="apps-c").replace('"', "'")
    assert (refused(), page.values[cell(page, "web_a", "subnets")]) == (True, "apps-c")


def test_a_wrong_detail_is_kept_and_its_group_opens(browser, account):
    page = opened(browser, account)
    enter(page, GPU, on_demand_above_base="150")
    page.go("machines")
    assert f"On-Demand % of {GPU}: Ensure this value is less" in page.text
    assert page.values[cell(page, GPU, "on_demand_above_base")] == "150"
    assert (page.html.count('<details class="fold" open>'), saved()) == (1, HAND_WRITTEN)


def test_a_finding_about_one_group_leads_to_its_row(browser, account):
    page = opened(browser, account)
    assert "?step=machines#field-group-1" in enter(page, GPU, taints="gpu:Never")


def test_a_group_shows_its_types_facts_or_that_they_are_unknown(browser, account):
    page = opened(browser, account)
    assert "2 vCPUs · 4 GiB · x86_64 · $0.085/h · 100% Spot" in page.text
    assert "Size and price of x9.large unknown" in enter(page, GPU, machine_types="x9.large")
    assert specs(saved())[GPU]["machineType"] == "x9.large"


def test_only_a_manifest_that_has_a_network_that_is_not_installed_shows_it(browser, account):
    installed = ["cilium", "cilium-eni", "calico", "amazonvpc", "flannel", "kubenet"]
    assert networks(new(browser)) == installed
    Draft.objects.all().delete()
    page = opened(
        browser, account, "network", HAND_WRITTEN.replace("calico: {mtu: 8912}", "cni: {}")
    )
    assert (page.values["networking"], {*networks(page)}) == ("cni", {*installed, "cni"})


def test_the_dns_choice_says_what_a_gossip_name_gets(browser):
    page = new(browser).go("access")
    assert "Sheerplan runs no gossip" in page.text
    page.go("basics").type(name="shop.example.com").go("access")
    assert "None (replaces gossip, .k8s.local)" in page.text
    assert "Sheerplan runs no gossip" not in page.text
