"""Design, review, apply, edit, import, destroy and audit, through the real queue and workers."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.account import Account
from tests.browser.actions import (
    applied,
    approve,
    ask_to_destroy,
    confirm_destroy,
    design,
    planned,
    press,
    see,
    step,
    submit,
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
    engineer.get_by_label("API sources", exact=True).fill("203.0.113.0/24")
    engineer.get_by_label("SSH sources", exact=True).fill("203.0.113.0/24")
    step(engineer, "Review")
    plan = submit(engineer, "A home for the shop")
    expect(engineer.get_by_role("button", name="Approve", exact=True)).to_be_disabled()
    assert account.owned("vpcs") == []

    approve(approver, plan)
    expect(approver.get_by_role("region", name="Progress").locator(".waits")).to_be_visible()
    cluster = applied(approver, 1)
    hosts = {
        each["LoadBalancerName"].partition("-")[0]: each["DNSName"] for each in account.balancers()
    }
    see(approver, f"https://{hosts['api']}", f"ssh ubuntu@{hosts['bastion']}")
    engineer.goto(cluster)
    expect(engineer.get_by_role("button", name="Get a kubeconfig")).to_be_enabled()
    zones = sorted(subnet["AvailabilityZone"][-1] for subnet in account.owned("subnets"))
    assert zones == list("aabbcc")
    assert [gateway["State"] for gateway in account.owned("nat_gateways")] == ["available"] * 3
    assert len(account.balancers()) == 2
    by_zone = {f"{role}-us-east-1{zone}" for role in ("control-plane", "nodes") for zone in "abc"}
    assert set(account.groups()) == {"bastions", *by_zone}
    assert account.ssh_sources() == {"203.0.113.0/24"}
    next_plan_is_empty(engineer, cluster, 1)
    return cluster


def edit(engineer, approver, account, cluster):
    engineer.goto(cluster)
    engineer.get_by_role("link", name="Edit", exact=True).click()
    step(engineer, "Machines")
    engineer.get_by_label("Max of nodes-us-east-1a").fill("5")
    step(engineer, "Access and DNS")
    engineer.get_by_label("SSH sources", exact=True).fill("198.51.100.0/24")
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
    assert account.groups()["nodes-us-east-1a"] == (1, 5)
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
    assert account.groups() == {"control-plane": (1, 1), "nodes": (1, 4)}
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
    assert (account.groups(), account.roles()) == ({}, set())


def test_job_02_new_private_ha_cluster_from_design_to_history(sandbox, sign_in):
    engineer, approver = sign_in("engineer"), sign_in("approver")
    shop, pasted = Account(sandbox, NAME), Account(sandbox, PASTED)

    cluster = design_and_build(engineer, approver, shop)
    [vpc] = shop.owned("vpcs")
    edit(engineer, approver, shop, cluster)
    paste(engineer, approver, pasted)
    destroy(engineer, approver, shop, cluster)
    left = sandbox.aws("elbv2").describe_load_balancers()["LoadBalancers"]
    assert vpc["VpcId"] not in [balancer["VpcId"] for balancer in left]
    assert len(pasted.balancers()) == 1

    auditor = sign_in("auditor")
    auditor.get_by_role("link", name="Audit", exact=True).click()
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
