"""Design, review, apply, edit, import, destroy and audit, through the real queue and workers."""

import re

import pytest
from playwright.sync_api import expect

from clusters.sandbox.aws import where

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


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def step(page, title):
    steps = page.get_by_role("navigation", name="Steps")
    steps.get_by_role("button", name=title).click()
    expect(steps.locator("[aria-current]")).to_contain_text(title)
    page.wait_for_load_state()


def submit(page, reason, button="Submit for review"):
    page.get_by_label("Reason").fill(reason)
    press(page, button)
    return planned(page)


def planned(page):
    page.wait_for_url(re.compile("/plans/"))
    page.wait_for_load_state()
    expect(page.get_by_role("form", name="Decision")).to_be_visible()
    return page.url


def approve(page, plan):
    page.goto(plan)
    press(page, "Approve and apply")


def applied(page, revision):
    expect(page.get_by_text(f"The account now matches revision {revision}.")).to_be_visible()
    return page.get_by_role("link", name="Open the cluster").get_attribute("href")


def next_plan_is_empty(page, cluster, revision):
    page.goto(f"{cluster}edit/?step=review")
    page.get_by_label("Reason").fill("Nothing should differ")
    press(page, "Submit for review")
    expect(page.get_by_text(f"The account matches revision {revision}.")).to_be_visible()


class Account:
    """What boto3 finds of one cluster."""

    def __init__(self, sandbox, name):
        self.aws, self.name = sandbox.aws, name

    def owned(self, what, key=None, **parameter):
        ours = {"Filters": where(f"tag:kubernetes.io/cluster/{self.name}", "owned")}
        ours = {"Filter": ours["Filters"]} if what == "nat_gateways" else ours
        found = getattr(self.aws("ec2"), f"describe_{what}")(**ours, **parameter)
        return [each for each in found[key or what.title().replace("_", "")] if alive(each)]

    def groups(self):
        groups = self.aws("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
        return {
            group["AutoScalingGroupName"].partition(".")[0]: (group["MinSize"], group["MaxSize"])
            for group in groups
            if group["AutoScalingGroupName"].endswith(self.name)
        }

    def ssh_sources(self):
        return {
            source["CidrIp"]
            for group in self.owned("security_groups")
            for rule in group["IpPermissions"]
            for source in rule["IpRanges"]
            if rule.get("FromPort") == 22 and not source["CidrIp"].startswith("172.20.")
        }

    def balancers(self):
        vpcs = {vpc["VpcId"] for vpc in self.owned("vpcs")}
        found = self.aws("elbv2").describe_load_balancers()["LoadBalancers"]
        return [each for each in found if each["VpcId"] in vpcs]

    def roles(self):
        roles = self.aws("iam").list_roles()["Roles"]
        return {role["RoleName"] for role in roles if role["RoleName"].endswith(self.name)}


def alive(resource):
    return resource.get("State") != "deleted"


def design_and_build(engineer, approver, account):
    engineer.goto("/design/")
    engineer.get_by_label("Cluster name").fill(NAME)
    engineer.get_by_label("Private, three zones").check()
    preview = engineer.get_by_role("complementary", name="Preview")
    expect(engineer.get_by_role("heading", level=1)).to_have_text(NAME)
    expect(preview).to_contain_text("utility-us-east-1c")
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
    engineer.goto(f"{cluster}?tab=settings")
    press(engineer, "Destroy in AWS")
    engineer.get_by_role("dialog").get_by_label("Reason").fill("The shop has closed")
    press(engineer, "Plan the destroy")
    approver.goto(planned(engineer))
    decision = approver.get_by_role("form", name="Decision")
    for tick in decision.get_by_role("checkbox").all():
        tick.check()
    decision.get_by_label("to confirm").fill(NAME)
    press(approver, "Approve and apply")
    expect(approver.get_by_text("The cluster is destroyed.")).to_be_visible()
    for what in (
        *("vpcs", "subnets", "nat_gateways", "addresses", "internet_gateways", "route_tables"),
        *("dhcp_options", "security_groups", "launch_templates", "volumes"),
    ):
        assert account.owned(what) == [], what
    assert (account.groups(), account.roles()) == ({}, set())


def test_the_main_job_from_design_to_history(sandbox, sign_in):
    engineer, approver = sign_in("engineer"), sign_in("approver")
    shop, pasted = Account(sandbox, NAME), Account(sandbox, PASTED)

    cluster = design_and_build(engineer, approver, shop)
    edit(engineer, approver, shop, cluster)
    paste(engineer, approver, pasted)
    destroy(engineer, approver, shop, cluster)
    left = sandbox.aws("elbv2").describe_load_balancers()["LoadBalancers"]
    assert left == pasted.balancers()
    assert len(left) == 1

    auditor = sign_in("auditor")
    auditor.get_by_role("link", name="Audit", exact=True).click()
    events = auditor.locator("li.event")
    for sentence, times in {
        f"engineer submitted revision 1 of {NAME}": 2,
        f"engineer submitted revision 2 of {NAME}": 1,
        f"engineer imported {PASTED}": 1,
        f"engineer asked to destroy {NAME}": 1,
        "approver approved plan": 4,
    }.items():
        expect(events.filter(has_text=sentence)).to_have_count(times)
