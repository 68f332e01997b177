"""Every page gives the same account of what a cluster has, uses, and would lose in a destroy."""

import csv
import html
import re
from urllib.parse import unquote

import pytest

from clusters.models import DestroyPreview, Event
from clusters.web.views.cluster import TABS
from planner.aws.reader import tag_list
from tests.clusters import emulated
from tests.clusters.jobs import fresh
from tests.clusters.pages import buttons_of
from tests.planner.account.designs import design
from tests.planner.account.test_kept_and_added import document, managed_policy

aws, dashboard = emulated.aws, emulated.dashboard

NAME = "demo.example.com"
NODES = f"nodes.{NAME}"
PVC = {f"kubernetes.io/cluster/{NAME}": "owned", "kubernetes.io/created-for/pvc/name": "data"}
ID = re.compile(
    r"\b[a-z]+-[0-9a-f]{8,17}\b|arn:aws:[^\s\"<…]+[\w](?=[\s\"<])|[\w.-]+\.amazonaws\.com"
)


@pytest.fixture
def site(dashboard):
    """A cluster in a shared VPC, with a hosted zone, a prefix list and a shared security group."""
    aws, ids = dashboard.aws, dashboard.aws.company_vpc()
    zone = aws.route53.create_hosted_zone(Name="example.com", CallerReference="1")["HostedZone"]
    offices = aws.ec2.create_managed_prefix_list(
        PrefixListName="offices", AddressFamily="IPv4", MaxEntries=2
    )["PrefixList"]["PrefixListId"]
    group = aws.ec2.create_security_group(GroupName="ops", Description="d", VpcId=ids["vpc"])
    dashboard.cluster = dashboard.built(
        design(
            NAME,
            networkID=ids["vpc"],
            networkCIDR="10.8.0.0/16",
            subnets=[{"name": "a", "zone": "us-east-1a", "type": "Public", "cidr": "10.8.64.0/20"}],
            sshAccess=[offices],
            nodes={"additionalSecurityGroups": [group["GroupId"]]},
        )
    )
    dashboard.url = dashboard.cluster.get_absolute_url()
    dashboard.used = {
        zone["Id"].rpartition("/")[2]: "Hosted zone example.com",
        offices: "Prefix list offices",
        group["GroupId"]: "Security group ops",
    }
    return dashboard


def create_volume(aws):
    tags = [{"ResourceType": "volume", "Tags": tag_list(PVC)}]
    reply = aws.ec2.create_volume(AvailabilityZone="us-east-1a", Size=8, TagSpecifications=tags)
    return reply["VolumeId"]


def answers_of_the_tab(site):
    page = site.client.get(site.url, {"tab": "ownership"}).context["resources"]
    return {(item.label, item.id): item.deleted_by_destroy for item in page}


def answers_of_the_page(site):
    page = site.client.get("/ownership/", {"cluster": NAME}).context["of_clusters"]
    assert not page.has_other_pages()
    return {(row.label, row.aws_id): row.deleted_by_destroy for row in page}


def test_the_plan_the_ownership_page_and_the_tab_agree(site):
    aws = site.aws
    volume = create_volume(aws)
    karpenter = {f"kubernetes.io/cluster/{NAME}": "owned", "karpenter.sh/nodepool": "default"}
    node = aws.instances(NODES)[0]
    instance = aws.ec2.run_instances(
        ImageId=node["ImageId"],
        SubnetId=node["SubnetId"],
        MinCount=1,
        MaxCount=1,
        TagSpecifications=[{"ResourceType": "instance", "Tags": tag_list(karpenter)}],
    )["Instances"][0]["InstanceId"]
    site.press("/ownership/")
    tab, page = answers_of_the_tab(site), answers_of_the_page(site)
    texts = site.read("/ownership/", cluster=NAME), site.read(site.url, tab="ownership")
    export = site.client.get("/ownership/export.csv", {"cluster": NAME}).getvalue().decode()

    plan = site.client.get(site.press(site.url, act="plan_destroy", reason="Done")).context["body"]

    deleted = {(item.label, item.id): True for item in plan.changes}
    kept = {(one.label, one.id): False for one in plan.kept}
    assert tab == page == deleted | kept
    assert {("Volume", volume), ("Instance", instance)} <= deleted.keys()
    assert site.used.keys() <= {aws_id for _, aws_id in kept}
    for text in texts:
        assert f"would delete {len(deleted)} and keep {len(kept)}." in text
        assert all(name in text for name in site.used.values())
    rows = csv.DictReader(export.splitlines())
    exported = {(row["kind"], row["id"]): row["deleted_by_destroy"] == "yes" for row in rows}
    assert tab.items() <= exported.items()
    assert all(exported[key] and key[0] == "Instance" for key in exported.keys() - tab.keys())


def test_a_preview_is_renewed_when_resources_change_and_only_then(site):
    site.press("/ownership/")
    read_at = DestroyPreview.objects.get().read_at
    site.aws.autoscaling.set_desired_capacity(AutoScalingGroupName=NODES, DesiredCapacity=2)
    site.press("/ownership/")
    site.press(site.url, act="check_drift")
    assert DestroyPreview.objects.get().read_at == read_at

    for act in ("check_drift", "preview_destroy"):
        volume = create_volume(site.aws)
        site.press(site.url, act=act)
        assert answers_of_the_tab(site)["Volume", volume]


def test_a_preview_from_before_the_last_change_is_not_shown(site):
    DestroyPreview.objects.update(read_at=site.cluster.created_at)

    assert "Yes." not in site.read(site.url, tab="ownership")
    assert "is not known yet" in site.read("/ownership/", cluster=NAME)
    assert answers_of_the_page(site) == {}


def test_what_the_manifest_names_by_id_is_kept_whatever_its_tags_say(site):
    group = next(aws_id for aws_id in site.used if aws_id.startswith("sg-"))
    site.aws.tag(group, **PVC)

    site.press("/ownership/")

    assert "No. The manifest names it by ID." in site.read("/ownership/", q=group)
    assert group not in site.read("/ownership/", show="deleted")


def test_search_finds_every_id_and_name_on_a_clusters_pages(site, outsider):
    site.press(site.url, act="check_health")
    pages = [site.client.get(site.url, {"tab": tab}).text for tab in TABS]
    addresses = set(re.findall(r'data-resource="([^"]+)"', "".join(pages)))
    for address in map(html.unescape, addresses):
        query = {"tab": "ownership", "resource": address}
        pages.append(site.client.get(site.url, query, headers={"HX-Target": "drawer"}).text)
    text = unquote("".join(pages))
    copied = re.findall(r'data-copy="([^"]+)"', text)
    names = re.findall(r'(?:class="node-name"|data-resource="[^"]+")>([^<…]{3,})<', text)
    shown = {html.unescape(one).strip() for one in (*ID.findall(text), *copied, *names)}
    instance = site.aws.instances(NODES)[0]["InstanceId"]
    assert {instance, f"https://api.{NAME}", *site.used} <= shown
    assert any(one.startswith("igw-") for one in shown)
    site.press("/ownership/")  # a neighbour's subnets come from a scan

    def found(query):
        return site.client.get("/search/", {"q": query}).context["groups"]

    assert [one for one in sorted(shown) if len(one) > 2 and not found(one)] == []
    assert "tab=health" in found(instance)["In clusters"][0].url
    site.client.force_login(outsider)
    assert not any(map(found, (instance, *site.used)))


def test_an_instance_is_terminated_with_its_group_before_a_scan_and_after(site):
    instance = site.aws.instances(NODES)[0]["InstanceId"]
    for address, form in ((site.url, {"act": "check_health"}), ("/ownership/", {})):
        site.press(address, **form)
        text = site.read("/ownership/", q=instance)
        assert text.count("Yes. It is terminated with its") == 1


def test_a_policy_that_someone_attached_is_drift_that_no_plan_removes(site):
    iam, admin = site.aws.iam, managed_policy(site.aws, "AdministratorAccess")
    iam.put_role_policy(RoleName=NODES, PolicyName="fence", PolicyDocument=document("Deny", "s3:*"))
    site.press(site.url, act="check_drift")
    assert fresh(site.cluster).sync_state == "synced"
    assert "fence of nodes" in site.read(site.url, tab="drift")

    iam.attach_role_policy(RoleName=NODES, PolicyArn=admin)
    for act in ("check_drift", "revert_drift", "check_drift"):
        site.press(site.url, act=act)
        text = site.read(site.url, tab="drift")
        assert f"Gives {NODES} all that {admin} allows." in text
        assert ("Drifted" in text, "No drift" in text) == (True, False)
    assert "revert_drift" not in buttons_of(site.client.get(site.url, {"tab": "drift"}))
    assert (Event.objects.filter(action="drift").count(), site.aws.writes) == (1, [])

    iam.detach_role_policy(RoleName=NODES, PolicyArn=admin)
    site.press(site.url, act="check_drift")
    assert fresh(site.cluster).sync_state == "synced"


def test_drift_names_the_security_group_that_a_rule_admits(site):
    group = next(aws_id for aws_id in site.used if aws_id.startswith("sg-"))
    rule = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22}
    site.aws.ec2.authorize_security_group_ingress(
        GroupId=site.aws.named("security_groups", NODES)["GroupId"],
        IpPermissions=[rule | {"UserIdGroupPairs": [{"GroupId": group}]}],
    )

    site.press(site.url, act="check_drift")

    assert f"{group} is ops." in site.read(site.url, tab="drift")
