"""Clusters that are built from nothing, in Chromium, through the real queue and workers."""

import re

import pytest
from playwright.sync_api import expect

from clusters.sandbox.aws import tagged
from tests.browser.account import Account
from tests.browser.actions import (
    applied,
    approve,
    ask_to_destroy,
    check_accessibility,
    confirm_destroy,
    design,
    manifest_in,
    planned,
    press,
    risks,
    see,
    step,
    submit,
    write_manifest,
)

pytestmark = pytest.mark.browser

NAME, PASTED = "shop.k8s.local", "pasted.k8s.local"
KOPS_MANIFEST = """\
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  creationTimestamp: "2025-03-04T10:00:00Z"
  name: pasted.k8s.local
spec:
  api:
    loadBalancer: {class: Network, type: Public}
  channel: stable
  cloudProvider: aws
  configBase: s3://team-state/pasted.k8s.local
  etcdClusters:
  - name: main
    etcdMembers: [{instanceGroup: control-plane, name: a}]
  kubernetesApiAccess: [192.0.2.0/24]
  kubernetesVersion: 1.34.1
  networkCIDR: 10.8.0.0/16
  networking:
    calico: {}
  subnets:
  - {cidr: 10.8.0.0/20, name: us-east-1a, type: Public, zone: us-east-1a}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control-plane}
spec: {machineType: t3.medium, maxSize: 1, minSize: 1, role: Master, subnets: [us-east-1a]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: nodes}
spec: {machineType: m5.large, maxSize: 4, minSize: 1, role: Node, subnets: [us-east-1a]}
"""


@pytest.fixture(scope="module")
def sandbox(start_sandbox):
    with start_sandbox(examples=False) as sandbox:
        yield sandbox


def next_plan_is_empty(page, cluster, revision):
    page.goto(f"{cluster}edit/?step=review")
    page.get_by_label("Reason").fill("Nothing should differ")
    press(page, "Submit for review")
    expect(page.get_by_text(f"The AWS resources match revision {revision}.")).to_be_visible()


def design_and_build(engineer, approver, account):
    design(engineer, NAME, "Private, three zones")
    preview = engineer.get_by_role("complementary", name="Preview")
    expect(preview).to_contain_text("utility-us-east-1c")
    for card, times in {
        "Utility subnet": 3,
        "Private subnet": 3,
        "NAT gateway": 3,
        "control-plane-": 3,
    }.items():
        expect(preview.locator(".node", has_text=card)).to_have_count(times)
    step(engineer, "Access and DNS")
    expect(engineer.get_by_label("Bastion")).to_be_checked()
    engineer.get_by_label("API access", exact=True).fill("203.0.113.0/24")
    engineer.get_by_label("SSH access", exact=True).fill("203.0.113.0/24")
    step(engineer, "Review")
    plan = submit(engineer, "A home for the shop")
    expect(engineer.get_by_role("button", name="Approve", exact=True)).to_be_disabled()
    assert account.owned("vpcs") == []

    approve(approver, plan)
    expect(approver.get_by_role("region", name="Progress").locator(".waits")).to_be_visible()
    cluster = applied(approver, 1)
    hosts = {
        each["LoadBalancerName"].partition("-")[0]: each["DNSName"]
        for each in account.load_balancers()
    }
    see(approver, f"https://{hosts['api']}", f"ssh ubuntu@{hosts['bastion']}")
    engineer.goto(cluster)
    expect(engineer.get_by_role("button", name="Get a kubeconfig")).to_be_enabled()
    zones = sorted(subnet["AvailabilityZone"][-1] for subnet in account.owned("subnets"))
    assert zones == list("aabbcc")
    assert [gateway["State"] for gateway in account.owned("nat_gateways")] == ["available"] * 3
    assert len(account.load_balancers()) == 2
    by_zone = {f"{role}-us-east-1{zone}" for role in ("control-plane", "nodes") for zone in "abc"}
    assert set(account.group_sizes()) == {"bastions", *by_zone}
    assert account.ssh_sources() == {"203.0.113.0/24"}
    next_plan_is_empty(engineer, cluster, 1)
    return cluster


def edit(engineer, approver, account, cluster):
    engineer.goto(cluster)
    engineer.get_by_role("link", name="Edit", exact=True).click()
    step(engineer, "Instance groups")
    engineer.get_by_label("Max of nodes-us-east-1a").fill("5")
    step(engineer, "Access and DNS")
    engineer.get_by_label("SSH access", exact=True).fill("198.51.100.0/24")
    step(engineer, "Review")
    plan = submit(engineer, "More room, and the office has moved")

    changes = engineer.locator("li.change")
    scaling = changes.filter(has_text="max_size")
    expect(scaling).to_contain_text("nodes-us-east-1a")
    expect(scaling.locator(".fields")).to_have_text(re.compile(r"^\s*max_size\s*1 → 5\s*$"))
    rules = changes.filter(has_not_text="max_size")
    assert set(rules.locator(".fields dt").all_inner_texts()) == {"ingress"}
    gone, come = rules.locator("del").all_inner_texts(), rules.locator("ins").all_inner_texts()
    assert "tcp 22 from 203.0.113.0/24" in gone
    assert all("203.0.113.0/24" in rule and "443" not in rule for rule in gone)
    assert come == [rule.replace("203.0.113.0", "198.51.100.0") for rule in gone]

    approve(approver, plan)
    applied(approver, 2)
    assert account.group_sizes()["nodes-us-east-1a"] == (1, 5)
    assert account.ssh_sources() == {"198.51.100.0/24"}


def paste(engineer, approver, account):
    account.aws("s3").create_bucket(Bucket="team-state")
    engineer.goto("/import/")
    engineer.get_by_label("Manifest").fill(KOPS_MANIFEST)
    press(engineer, "Check the manifest")
    engineer.get_by_text("Fields that stay in the manifest").click()
    expect(engineer.get_by_role("cell", name="spec.channel")).to_be_visible()
    approve(approver, submit(engineer, "From our kops repository", "Import"))
    cluster = applied(approver, 1)
    assert [vpc["CidrBlock"] for vpc in account.owned("vpcs")] == ["10.8.0.0/16"]
    assert account.group_sizes() == {"control-plane": (1, 1), "nodes": (1, 4)}
    next_plan_is_empty(engineer, cluster, 1)


def destroy(engineer, approver, account, cluster):
    ask_to_destroy(engineer, cluster, "The shop has closed")
    approver.goto(planned(engineer))
    confirm_destroy(approver, NAME)
    for what in (
        *("vpcs", "subnets", "nat_gateways", "addresses", "internet_gateways", "route_tables"),
        *("dhcp_options", "security_groups", "launch_templates", "volumes"),
    ):
        assert account.owned(what) == [], what
    assert (account.group_sizes(), account.roles()) == ({}, set())


def test_a_private_ha_cluster_from_design_to_audit_log(sandbox, sign_in):
    engineer, approver = sign_in("engineer"), sign_in("approver")
    shop, pasted = Account(sandbox, NAME), Account(sandbox, PASTED)

    cluster = design_and_build(engineer, approver, shop)
    [vpc] = shop.owned("vpcs")
    edit(engineer, approver, shop, cluster)
    paste(engineer, approver, pasted)
    destroy(engineer, approver, shop, cluster)
    left = sandbox.aws("elbv2").describe_load_balancers()["LoadBalancers"]
    assert vpc["VpcId"] not in [balancer["VpcId"] for balancer in left]
    assert len(pasted.load_balancers()) == 1

    auditor = sign_in("auditor")
    auditor.get_by_role("link", name="Audit log", exact=True).click()
    auditor.get_by_label("Cluster", exact=True).fill(NAME)
    press(auditor, "Filter")
    auditor.wait_for_url(re.compile("cluster="))
    events = auditor.locator("li.event")
    for sentence, times in {
        f"engineer submitted revision 1 of {NAME}": 2,
        f"engineer submitted revision 2 of {NAME}": 1,
        f"engineer asked to destroy {NAME}": 1,
        "approver approved plan": 3,
    }.items():
        expect(events.filter(has_text=sentence)).to_have_count(times)


def test_destroy_beside_another_cluster_in_the_same_vpc(sandbox, sign_in):
    engineer, approver = sign_in("engineer"), sign_in("approver", color_scheme="dark")
    host, guest = Account(sandbox, "host.k8s.local"), Account(sandbox, "guest.k8s.local")
    design(engineer, host.name, "Smallest", "/design/?cidr=10.60.0.0/16")
    step(engineer, "Network")
    engineer.get_by_label("Subnet CIDR blocks").fill("us-east-1a=10.60.0.0/20")
    step(engineer, "Review")
    approve(approver, submit(engineer, "Owns its VPC"))
    hosts = applied(approver, 1)
    [vpc], [subnet] = host.owned("vpcs"), host.owned("subnets")
    design(engineer, guest.name, "Smallest", f"/design/?vpc={vpc['VpcId']}")
    step(engineer, "Network")  # the scan that follows an apply gives the draft its CIDR blocks
    expect(engineer.get_by_role("button", name=vpc["VpcId"])).to_be_visible()
    step(engineer, "Review")
    approve(approver, submit(engineer, "Moves in beside it"))
    guests = applied(approver, 1)

    ask_to_destroy(engineer, hosts, "Not needed any more")
    see(engineer, "This plan can't be approved", "Nothing was written.")
    expect(engineer.get_by_role("region", name="Blocking a delete")).to_contain_text(guest.name)
    expect(engineer.get_by_role("form", name="Decision")).to_have_count(0)
    check_accessibility(engineer)

    claim = {f"kubernetes.io/cluster/{guest.name}": "owned", "Name": "orders"}
    claim["kubernetes.io/created-for/pvc/name"] = "orders"
    sandbox.aws("ec2").create_volume(
        AvailabilityZone="us-east-1a", Size=50, TagSpecifications=tagged("volume", claim)
    )
    ask_to_destroy(engineer, guests, "The guest leaves first")
    approver.goto(planned(engineer))
    expect(risks(approver)).to_contain_text(re.compile("Data loss.*orders", re.DOTALL))
    expect(approver.locator("li.change", has_text="orders")).to_contain_text(
        "Created by Kubernetes"
    )
    expect(approver.get_by_role("region", name="Kept")).to_contain_text(vpc["VpcId"])
    check_accessibility(approver)
    confirm_destroy(approver, guest.name)
    expect(approver.get_by_role("region", name="Left in the account")).to_contain_text(vpc["VpcId"])
    check_accessibility(approver)
    assert guest.owned("volumes") == guest.owned("subnets") == []
    assert [each["SubnetId"] for each in host.owned("subnets")] == [subnet["SubnetId"]]
    assert len(host.group_sizes()) == 2


def test_the_wizards_suggestions_fixes_and_line_links_and_a_reload(sandbox, sign_in):
    vpc = sandbox.aws("ec2").create_vpc(CidrBlock="10.77.0.0/16")["Vpc"]["VpcId"]
    page = sign_in("engineer")
    page.goto("/design/?step=network")
    press(page, "Read again")
    page.wait_for_url(re.compile(r"/design/\d+/"))
    page.get_by_role("button", name=vpc).click()
    expect(page.get_by_label("Existing VPC", exact=True)).to_have_value(vpc)
    expect(page.get_by_role("complementary", name="Preview")).to_contain_text("10.77.0.0/16")
    expect(page.get_by_label("VPC CIDR blocks")).to_be_hidden()
    check_accessibility(page)

    step(page, "Access and DNS")
    sources = page.get_by_label("SSH access", exact=True)
    sources.fill("203.0.113.7")
    fix = page.locator("#field-ssh_access").get_by_role("button", name="Fix it")
    expect(fix).to_be_visible()
    expect(sources).to_be_focused()
    page.reload()
    expect(sources).to_have_value("203.0.113.7")
    fix.click()
    expect(sources).to_have_value("203.0.113.7/32")

    step(page, "YAML")
    write_manifest(page, manifest_in(page).replace("  sshAccess:", "  sshAcces:"))
    page.get_by_role("link", name=re.compile("spec.sshAcces,")).click()
    assert page.evaluate("ace.edit('yaml-editor').getSelectedText()") == "  sshAcces:"
    check_accessibility(page)


def test_the_wizards_fields_follow_the_manifest_as_it_is_typed(sandbox, sign_in):
    ec2 = sandbox.aws("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.78.0.0/16")["Vpc"]["VpcId"]
    subnets = [
        ec2.create_subnet(VpcId=vpc, CidrBlock=cidr, AvailabilityZone=zone)["Subnet"]["SubnetId"]
        for cidr, zone in (("10.78.0.0/24", "us-east-1a"), ("10.78.1.0/24", "us-east-1b"))
    ]
    page = sign_in("engineer")
    page.goto("/design/?step=network")
    page.get_by_role("button", name=re.compile("^Read (again|the account)")).click()
    page.wait_for_url(re.compile(r"/design/\d+/"))
    expect(page.get_by_role("button", name=vpc)).to_be_visible()
    zones = page.get_by_label("Availability zones", exact=True)
    blocks, network = page.get_by_label("Subnet CIDR blocks"), page.get_by_label("VPC CIDR blocks")
    first = network.input_value()
    network.fill("10.9.0.0/16,")
    expect(blocks).to_have_value(re.compile(r"^us-east-1a=10\.9\.64\.0/18"))
    expect(network).to_have_value("10.9.0.0/16,")  # left alone while it is typed in
    network.fill(first)
    expect(blocks).not_to_have_value(re.compile(r"=10\.9\."))

    page.get_by_role("button", name=vpc).click()
    for subnet in subnets:
        pick = page.locator("#field-subnets").get_by_role("button", name=subnet)
        pick.click()
        expect(pick).to_have_attribute("aria-pressed", "true")
    expect(zones).to_have_value("us-east-1a, us-east-1b")
    page.get_by_role("button", name="A new VPC").click()
    expect(zones).to_have_value("us-east-1a, us-east-1b, us-east-1c")
    expect(page.locator("#id_subnets")).to_have_value("")
    expect(network).to_have_value(first)

    step(page, "Instance groups")
    page.get_by_text("More settings", exact=True).click()
    page.get_by_label("Instance manager").select_option("karpenter")
    see(page, "Karpenter needs IRSA")
    step(page, "Basics")
    page.get_by_label("OIDC discovery store").fill("s3://discovery")
    step(page, "Instance groups")
    expect(page.get_by_label("Name of nodes", exact=True)).to_be_visible()
    page.get_by_label("Instance manager").select_option("cloudgroups")
    expect(page.get_by_label("Name of nodes-us-east-1c")).to_be_visible()
    types = page.get_by_label("Instance types of nodes-us-east-1a")
    types.fill("")
    expect(types).to_have_attribute("aria-invalid", "true")
    types.fill("m5.large")
    expect(types).not_to_have_attribute("aria-invalid", "true")
    check_accessibility(page)
