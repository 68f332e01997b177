"""The example fleet, built as users would build it: submitted, approved, and run by the queue.

Each part is skipped if it is there already, so a start that was cut short can be finished.
"""

import hashlib
import time
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from clusters.changes import applying, git, previews, proposals, review, schedules
from clusters.changes.change_sets import opening
from clusters.changes.change_sets.edits import FleetEdit
from clusters.inventory import scans
from clusters.models import Account, ChangeSet, Cluster, Plan
from clusters.sandbox import seed_resources
from clusters.sandbox.aws import REGION, client, where
from clusters.sandbox.drift import cause_drift
from clusters.sandbox.kops import examples as kops
from planner import api

ZONES = tuple(REGION + letter for letter in "abc")
VPN = "192.0.2.0/24"
REPOSITORY = "https://git.example.com/shop/clusters"
POLL = 0.2  # seconds


class Team:
    """The demo users, at work in one account."""

    def __init__(self, environment: str) -> None:
        self.account = Account.objects.filter(environment=environment).earliest("pk")
        self.engineer = User.objects.get(username="engineer")
        self.approver = User.objects.get(username="approver")
        self.aws = partial(client, settings.SANDBOX_URL, account=self.account.aws_id)

    def design(self, preset: str, name: str, **choices: Any) -> str:
        usual = {"admin_access": (VPN,), "cloud_labels": {"team": name.partition(".")[0]}}
        blueprint = api.PRESETS[preset].blueprint(name, ZONES).model_copy(update=usual | choices)
        inventory = api.scan(self.account.access(), REGION) if blueprint.network_id else None
        design = api.new(blueprint, inventory)
        if design.manifest is None:
            raise api.ManifestError(*design.findings)
        return design.manifest

    def submit(self, preset: str, name: str, reason: str, **choices: Any) -> Cluster:
        if cluster := self.account.clusters.filter(name=name).first():
            return cluster
        manifest = self.design(preset, name, **choices)
        return proposals.submit(self.engineer, self.account, manifest, reason).cluster

    def approve(self, cluster: Cluster) -> None:
        plan = wait_for_plan(cluster, Plan.State.PLANNING)
        if plan.state == Plan.State.PROPOSED:
            review.approve_and_apply(self.approver, plan, plan.digest)
        elif plan.state == Plan.State.FAILED:
            applying.resume(self.engineer, plan)


def wait_for_plan(cluster: Cluster, *busy: str) -> Plan:
    """The cluster's first plan, once the workers are done with all of its plans."""
    plans = Plan.objects.filter(cluster=cluster)
    while plans.filter(state__in=busy).exists():
        time.sleep(POLL)
    return plans.earliest("pk")


def wait_until_built(cluster: Cluster) -> Cluster:
    plan = wait_for_plan(cluster, Plan.State.PLANNING, Plan.State.APPLYING)
    if not plan.cluster.built:
        raise RuntimeError(f"{cluster} was not built: its {plan} is {plan.state}.")
    return plan.cluster


def build() -> None:
    production, development = Team("production"), Team("development")
    shop = _shop(production)
    web = _web(development)
    _from_kops(production)
    # Planned any sooner, it would also create the account's bucket, and so go stale.
    batch = _batch(development, wait_until_built(web).vpc_id)
    if not wait_until_built(web).drift_count:
        cause_drift(web.pk)
    wait_until_built(shop)
    _edit_to_review(development, wait_until_built(batch))
    search = development.submit("private-small", "search.k8s.local", "Try the new search index")
    for team in (production, development):
        scans.request_scan(team.engineer, team.account, REGION)
    for cluster in (batch, search):
        wait_for_plan(cluster, Plan.State.PLANNING)
    _fleet_changes(development, production)


def _shop(team: Team) -> Cluster:
    seed_resources.hosted_zone(team.aws("route53"), "example.com")
    shop = team.submit(
        "private-ha",
        "shop.example.com",
        "A home for the storefront, in three zones",
        dns="public",
        network_cidr=("10.10.0.0/16",),
        admin_access=(seed_resources.office_prefix_list(team.aws("ec2")), VPN),
        ssh_access=(VPN,),
        node_groups=(
            api.NodeGroup(name="web", machine_types=("m5.large",), min_size=3, max_size=9),
        ),
    )
    team.approve(shop)
    return shop


def _web(team: Team) -> Cluster:
    ec2 = team.aws("ec2")
    vpc = seed_resources.shared_vpc(ec2)
    seed_resources.office_prefix_list(ec2)
    seed_resources.hosted_zone(team.aws("route53"), "dev.example.com")
    seed_resources.hosted_zone(team.aws("route53"), "internal.example.com", vpc)
    subnets = ec2.describe_subnets(Filters=where("vpc-id", vpc))["Subnets"]
    by_name = {tag["Value"]: s["SubnetId"] for s in subnets for tag in s.get("Tags", ())}
    web = team.submit(
        "private-small",
        "web.dev.example.com",
        "Previews of the storefront, in the network team's subnets",
        dns="public",
        network_id=vpc,
        subnets=(by_name["shared-private-a"],),
        utility_subnets=(by_name["shared-public-a"],),
    )
    team.approve(web)
    return web


def _batch(team: Team, vpc: str) -> Cluster:
    batch = team.submit(
        "minimal",
        "batch.k8s.local",
        "Nightly reports, beside the previews",
        network_id=vpc,
        subnet_cidrs={ZONES[0]: "10.40.64.0/20"},
    )
    team.approve(batch)
    return batch


def _from_kops(team: Team) -> None:
    name = "billing.k8s.local"
    if not team.account.clusters.filter(name=name).exists():
        manifest = kops.store(team.aws, kops.documents(name, kops.STORE, "10.20"))
        kops.build(team.aws, kops.STORE, name)
        proposals.import_cluster(team.engineer, team.account, manifest, f"From {kops.STORE}")
    # kops has this one in its store but hasn't built it: something to try the import on.
    kops.store(team.aws, kops.documents("tools.k8s.local", kops.STORE))


def _edit_to_review(team: Team, batch: Cluster) -> None:
    if batch.applied and batch.head == batch.applied:
        group = f"InstanceGroup/nodes-{ZONES[0]}"
        edits = [
            api.Edit(f"Cluster/{batch.name}", "spec.sshAccess", [VPN, "0.0.0.0/0"]),
            api.Edit(group, "spec.machineType", "c5.xlarge"),
            api.Edit(group, "spec.maxSize", 6),
        ]
        manifest = api.edit(batch.applied.manifest, edits)
        reason = "Year-end reports need more CPU, and a contractor needs SSH"
        proposals.submit(team.engineer, team.account, manifest, reason, cluster=batch)


def _fleet_changes(development: Team, production: Team) -> None:
    """Last, so that all else can be tried meanwhile."""
    docs = development.submit(
        "minimal", "docs.k8s.local", "The manuals", network_cidr=("10.50.0.0/16",)
    )
    status = production.submit(
        "minimal", "status.k8s.local", "A status page", network_cidr=("10.51.0.0/16",)
    )
    blog = development.submit(
        "minimal", "blog.k8s.local", "The company's blog", network_cidr=("10.52.0.0/16",)
    )
    if (plan := wait_for_plan(status, Plan.State.PLANNING)).state == Plan.State.PROPOSED:
        admin, why = User.objects.get(username="admin"), "The status page's host is down"
        review.emergency_apply(admin, plan, why, plan.digest)
    for team, cluster in ((development, docs), (production, status), (development, blog)):
        team.approve(cluster)
    docs, status, blog = map(wait_until_built, (docs, status, blog))
    if not ChangeSet.objects.exists():
        field = api.FieldEdit(action="add", field="sshAccess", value="198.51.100.128/25")
        choices = [opening.Choice(docs, 1, 1), opening.Choice(status, 1, 2)]
        edit, reason = FleetEdit(kind="field", field=field), "The VPN gets a second range"
        opening.open_set(development.engineer, edit, choices, reason, "example")
    _from_git(development, blog)
    for cluster in (docs, status):
        wait_for_plan(cluster, Plan.State.PLANNING)


def _from_git(team: Team, blog: Cluster) -> None:
    """A merged commit that is to be applied in two days, and a pull request after it."""
    if blog.git_path or not blog.applied:
        return
    engineer, grow = team.engineer, api.Edit(f"InstanceGroup/nodes-{ZONES[0]}", "spec.maxSize", 4)
    merged = api.edit(blog.applied.manifest, [grow])
    reason, commit = "Room for the launch", _commit(merged, 41)
    plan = proposals.submit(engineer, team.account, merged, reason, cluster=blog, git=commit)
    wait_for_plan(blog, Plan.State.PLANNING)
    later = timezone.now().replace(minute=0, second=0, microsecond=0) + timedelta(days=2)
    schedules.schedule(engineer, plan, later)
    switch = api.Edit(f"Cluster/{blog.name}", "spec.metricsServer.enabled", True)
    asked = api.edit(merged, [switch])
    previews.request_preview(
        engineer, team.account, asked, "Install metrics-server", _commit(asked, 42)
    )
    git.manage(engineer, blog, "clusters/blog.yaml", "")


def _commit(manifest: str, pull_request: int) -> dict[str, str]:
    commit = hashlib.sha256(manifest.encode()).hexdigest()[:40]
    return {
        "commit": commit,
        "commit_url": f"{REPOSITORY}/commit/{commit}",
        "pull_request": f"{REPOSITORY}/pull/{pull_request}",
    }
