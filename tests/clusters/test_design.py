import pytest
import yaml
from django.urls import reverse
from django.utils import timezone

from clusters.changes import proposals
from clusters.models import Draft, Event, Plan
from clusters.web.wizard.merge import merged
from clusters.web.wizard.steps import STEPS
from planner import api
from tests.clusters.form_page import FormPage

MANIFEST = """\
# Ask the platform team before you change this.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata: {name: shop.k8s.local}
spec:
  kubernetesVersion: "1.34.1"   # pinned
  cloudLabels:
    Cost Center: "a=1, b=2"
  networkCIDR: 10.0.0.0/16
  api: {loadBalancer: {type: Public}}
  kubernetesApiAccess: [203.0.113.0/24]
  sshAccess:
  - 203.0.113.0/24  # the office
  kubelet:
    maxPods: 50
  etcdClusters:
  - name: main
    etcdMembers: [{name: a, instanceGroup: control}]
  subnets:
  - {name: main, type: Public, zone: us-east-1a, cidr: 10.0.1.0/24}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control}
spec: {role: Master, machineType: t3.medium, subnets: [main]}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: nodes
spec:
  role: Node
  machineType: t3.medium
  minSize: 1
  maxSize: 2
  taints: ["team=web:NoSchedule"]
  subnets: [main]
"""


def subnet(id_, cidr, egress):
    return api.SeenSubnet(id=id_, name=f"{id_}-name", zone="us-east-1b", cidr=cidr, egress=egress)


@pytest.fixture
def scanned(account):
    ours = api.SeenVpc(
        id="vpc-0aaaaaaa",
        cidrs=("10.40.0.0/16",),
        owner=account.aws_id,
        internet_gateway="igw-01111111",
        subnets=(
            subnet("subnet-0aaaaaa1", "10.40.0.0/18", "igw-01111111"),
            subnet("subnet-0aaaaaa2", "10.40.64.0/18", "nat-01111111"),
        ),
    )
    hidden = subnet("subnet-0bbbbbb1", "10.50.0.0/24", None)
    theirs = api.SeenVpc(
        id="vpc-0bbbbbbb", cidrs=("10.50.0.0/16",), owner="9" * 12, subnets=[hidden]
    )
    inventory = api.Inventory(
        account=account.aws_id,
        region="us-east-1",
        zones=("us-east-1a", "us-east-1b", "us-east-1d"),
        vpcs=(ours, theirs),
        hosted_zones=[{"id": "Z0123456789AB", "name": "example.com", "private": True}],
        prefix_lists=[{"id": "pl-0aaaaaaa", "name": "offices", "family": "IPv4", "weight": 4}],
    )
    data = inventory.model_dump(mode="json")
    account.scans.create(region="us-east-1", data=data, scanned_at=timezone.now())


@pytest.fixture
def wizard(client, engineer):
    client.force_login(engineer)
    return FormPage(client, reverse("design-new")).type(name=" Shop.K8s.local ")


@pytest.fixture
def editor(client, flow):
    def open_editor(text=MANIFEST):
        cluster = flow.finish(flow.start(flow.approve(flow.propose(manifest=text)))).cluster
        client.force_login(flow.engineer)
        return FormPage(client, reverse("cluster-edit", args=[cluster.pk]))

    return open_editor


def saved():
    return Draft.objects.get().manifest


def documents(text):
    return {each["metadata"]["name"]: each["spec"] for each in yaml.safe_load_all(text)}


def spec():
    return documents(saved())["shop.k8s.local"]


def test_the_preset_becomes_a_plan_and_the_draft_goes(wizard, engineer):
    wizard.go("access").type(admin_access="203.0.113.0/24,\r\n PL-0AAAAAAA  198.51.100.0/24")
    wizard.go("review").type(reason="For the sale").press("submit")
    plan = Plan.objects.get()
    made = documents(plan.revision.manifest)
    assert wizard.url == plan.get_absolute_url()
    assert (plan.requester, plan.reason, plan.cluster.name) == (
        engineer,
        "For the sale",
        "shop.k8s.local",
    )
    sources = made["shop.k8s.local"]["kubernetesApiAccess"]
    assert sources == ["203.0.113.0/24", "pl-0aaaaaaa", "198.51.100.0/24"]
    roles = sorted(each.get("role", "") for each in made.values())
    assert roles == ["", "Bastion", *["Master"] * 3, *["Node"] * 3]
    assert not Draft.objects.exists()


def test_looking_saves_nothing_and_two_first_saves_make_one_draft(wizard, client):
    assert not Draft.objects.exists()
    wizard.autosave()
    wizard.url = reverse("design-new")
    wizard.go("network")
    assert Draft.objects.get().get_absolute_url() in FormPage(client, reverse("design-new")).html


def test_nobody_is_admitted_until_asked_and_everybody_is_announced(wizard):
    wizard.go("access")
    assert "0.0.0.0/0" not in saved()
    assert "Every address may reach the API" in wizard.type(admin_access="0.0.0.0/0").autosave()
    assert not spec().get("sshAccess")
    assert "Open to every address" in wizard.go("review").text


def test_invalid_input_is_kept_and_stops_the_submit(wizard):
    wizard.type(cloud_labels="no equals sign").go("machines").type(control_plane_count="three")
    wizard.go("yaml").type(yaml="# mine\r\n" + wizard.values["yaml"])
    wizard.go("review").type(reason="Now").press("submit")
    assert "as KEY=VALUE" in wizard.text
    assert not Plan.objects.exists()
    assert wizard.values["reason"] == "Now"
    assert wizard.go("basics").values["cloud_labels"] == "no equals sign"
    assert wizard.go("machines").values["control_plane_count"] == "three"


def test_a_cluster_needs_a_name_and_a_reason(wizard):
    wizard.type(name="").go("review").press("submit")
    assert "Give the cluster a name" in wizard.text
    assert "Say why" in wizard.text
    assert not Plan.objects.exists()


def test_clashing_choices_keep_the_last_design_and_stop_the_submit(wizard):
    wizard.go("network")
    before = saved()
    assert "isn't an availability zone" in wizard.type(zones="nowhere").autosave()
    wizard.go("review").type(reason="Now").press("submit")
    assert saved() == before
    assert not Plan.objects.exists()


@pytest.mark.parametrize(
    ("typed", "tags"),
    [
        ("a=1, b=2 c=3\r\nd=4,", {"a": "1", "b": "2", "c": "3", "d": "4"}),
        (" Cost Center = Retail, West ", {"Cost Center": "Retail, West"}),
        ("a=<script>alert(1)</script>", {"a": "<script>alert(1)</script>"}),
    ],
)
def test_tags_as_people_type_them(wizard, typed, tags):
    wizard.type(cloud_labels=typed).go("review")
    assert spec()["cloudLabels"] == tags
    assert "<script>alert" not in wizard.html


def test_a_private_key_is_refused_and_not_stored(wizard):
    wizard.go("access").type(ssh_public_key="-----BEGIN OPENSSH PRIVATE KEY-----\nc2VjcmV0")
    assert "That is a private key" in wizard.autosave()
    assert "c2VjcmV0" not in str(Draft.objects.values().get())


def test_another_preset_keeps_what_it_does_not_decide(wizard):
    wizard.go("network").type(zones="us-east-1b us-east-1c", network_cidr="10.9.0.0/16")
    wizard.go("basics").type(preset="minimal").autosave()
    assert [(each["zone"], each["type"]) for each in spec()["subnets"]] == [
        ("us-east-1a", "Public")
    ]
    assert spec()["networkCIDR"] == "10.9.0.0/16"


def test_the_public_topology_drops_the_presets_bastion(wizard):
    wizard.go("network").type(topology="public").go("access")
    assert "bastion" not in wizard.values
    assert "Bastion" not in saved()


def test_groups_are_added_edited_and_removed(wizard):
    wizard.go("machines").press("remove-group", "group-1").press("add-group")
    row = {"name": "GPU", "machine_types": "G5.xlarge", "max_size": "4", "zones": "us-east-1c"}
    wizard.type(**{f"group-2-{name}": text for name, text in row.items()}).go("review")
    nodes = {name: each for name, each in documents(saved()).items() if each.get("role") == "Node"}
    assert set(nodes) == {"nodes-us-east-1a", "nodes-us-east-1c", "gpu"}
    gpu = nodes["gpu"]
    assert (gpu["machineType"], gpu["maxSize"], gpu["subnets"]) == ("g5.xlarge", 4, ["us-east-1c"])


def test_a_finding_links_to_its_field_and_its_button_fixes_it(wizard):
    wizard.go("access").type(ssh_access="203.0.113.7").go("review")
    assert 'href="?step=access#field-ssh_access"' in wizard.html
    wizard.press("fix")
    assert spec()["sshAccess"] == ["203.0.113.7/32"]
    assert wizard.go("access").values["ssh_access"] == "203.0.113.7/32"


def test_the_scan_offers_vpcs_zones_and_lists_and_new_subnets_avoid_neighbours(scanned, wizard):
    wizard.go("network")
    assert wizard.picks("network_id") == ["", "vpc-0aaaaaaa", "vpc-0bbbbbbb"]
    live = wizard.type(network_id="VPC-0AAAAAAA").autosave()
    assert "10.40.0.0/18 · public" in live
    assert "10.40.64.0/18 · private" in live
    assert "Largest free CIDR blocks in this VPC: 10.40.128.0/17" in live
    assert spec()["networkCIDR"] == "10.40.0.0/16"
    assert all(int(each["cidr"].split(".")[2]) >= 128 for each in spec()["subnets"])
    wizard.go("access")
    assert wizard.picks("dns_zone") == ["Z0123456789AB"]
    assert wizard.picks("ssh_access") == ["pl-0aaaaaaa"]


def test_picked_subnets_settle_the_zones(scanned, wizard):
    picked = {"subnets": "subnet-0aaaaaa2", "utility_subnets": "subnet-0aaaaaa1"}
    wizard.go("network").type(network_id="vpc-0aaaaaaa", **picked).autosave()
    assert {(each["id"], each["zone"]) for each in spec()["subnets"]} == {
        (id_, "us-east-1b") for id_ in picked.values()
    }


def test_a_picked_private_zone_settles_the_kind_of_dns(scanned, wizard):
    wizard.type(name="shop.example.com").go("access").type(dns_zone="z0123456789ab").autosave()
    made = documents(saved())["shop.example.com"]
    assert (made["dnsZone"], made["topology"]["dns"]["type"]) == ("Z0123456789AB", "Private")


def test_another_accounts_vpc_says_not_visible(scanned, wizard):
    live = wizard.go("network").type(network_id="vpc-0bbbbbbb").autosave()
    assert "routes not visible" in live
    assert "only its existing subnets" in live


def test_an_id_that_the_scan_lacks_is_taken_unchecked(scanned, wizard):
    live = (
        wizard.go("network").type(network_id="vpc-0ccccccc", network_cidr="10.7.0.0/16").autosave()
    )
    assert "The last scan doesn't have vpc-0ccccccc" in live
    assert spec()["networkID"] == "vpc-0ccccccc"


def test_the_scan_can_be_refreshed(wizard, account):
    wizard.go("network").press("scan")
    assert account.scans.get(region="us-east-1").requested_at
    assert "Reading staging" in wizard.text


@pytest.mark.parametrize("text", [MANIFEST, "\n" + MANIFEST.replace("\n", "\r\n", 9)])
def test_an_unedited_walk_through_every_step_changes_no_byte(editor, text):
    page = editor(text)
    for step in (*STEPS, "yaml", "review"):
        page.autosave()
        page.go(step)
    assert page.press("download").response.content == text.encode()
    assert Event.objects.filter(text__contains="draft of the manifest").count() == 1


def test_an_edit_changes_only_its_lines_and_can_be_taken_back(editor):
    page = editor().go("machines")
    page.type(**{"group-0-max_size": "5"}).autosave()
    assert saved() == MANIFEST.replace("maxSize: 2", "maxSize: 5")
    page.type(**{"group-0-max_size": "2"}).go("access")
    page.type(ssh_access="").autosave()
    assert not spec().get("sshAccess")
    page.type(ssh_access="203.0.113.0/24").autosave()
    assert saved() == MANIFEST


def test_a_new_tag_leaves_an_awkward_one_alone(editor):
    page = editor()
    page.type(cloud_labels=page.values["cloud_labels"] + "\r\nteam=web").autosave()
    assert spec()["cloudLabels"] == {"Cost Center": "a=1, b=2", "team": "web"}


def test_yaml_and_back_loses_nothing_even_through_an_old_tab(editor, client):
    page = editor().go("machines").type(**{"group-0-max_size": "5"}).go("access")
    old_tab = FormPage(client, page.url)
    page.go("yaml").type(yaml=page.values["yaml"].replace("the office", "the old office"))
    page.type(yaml=page.values["yaml"].replace("[203.0.113.0/24]", "[192.0.2.0/24]")).go("basics")
    old_tab.go("review")
    expected = MANIFEST.replace("maxSize: 2", "maxSize: 5").replace("the office", "the old office")
    assert saved() == expected.replace("[203.0.113.0/24]", "[192.0.2.0/24]")


@pytest.mark.parametrize("text", ["spec: [unclosed", "", "kind: Cluster", "- a\n- b", "a: \x01"])
def test_unreadable_yaml_is_kept_and_every_step_still_opens(editor, text):
    page = editor().go("yaml").type(yaml=text)
    for step in STEPS:
        assert page.go(step).response.status_code == 200
    page.type(reason="Now").press("submit")
    assert "can't be read" in page.text
    assert saved() == text


def race(flow, editor, theirs):
    page = editor().go("machines").type(**{"group-0-max_size": "5"}).go("review")
    cluster = Draft.objects.get().cluster
    proposals.submit(flow.engineer, flow.account, theirs, "Mine first", cluster=cluster)
    page.type(reason="Bigger").press("submit")
    assert cluster.revisions.count() == 2
    return page


def test_if_someone_saved_first_both_edits_are_shown_and_can_be_combined(flow, editor):
    theirs = MANIFEST.replace("maxPods: 50", "maxPods: 60")
    page = race(flow, editor, theirs)
    assert "maxPods: 60" in page.text.partition("Their edit")[2].partition("Your edit")[0]
    assert "maxSize: 5" in page.text.partition("Your edit")[2]
    page.press("rebase", "both").press("submit")
    assert Plan.objects.first().revision.manifest == theirs.replace("maxSize: 2", "maxSize: 5")


def test_edits_of_one_line_are_not_combined(flow, editor):
    page = race(flow, editor, MANIFEST.replace("maxSize: 2", "maxSize: 9"))
    assert "Combine both" not in page.text
    page.press("rebase", "mine").press("submit")
    assert Plan.objects.first().revision.manifest == MANIFEST.replace("maxSize: 2", "maxSize: 5")


def test_the_same_edit_twice_is_made_once():
    assert merged("a\nb\nc\n", "a\nx\nb\nc\n", "a\nx\nb\nc\nd\n") == "a\nx\nb\nc\nd\n"


def test_a_clone_is_a_new_draft_in_other_address_space(editor, client):
    cluster = editor().response.context["draft"].cluster
    address = reverse("cluster-clone", args=[cluster.pk])
    assert client.post(address, {"name": cluster.name}).context["findings"]
    client.post(address, {"name": "Next.k8s.local"})
    clone = documents(saved())["next.k8s.local"]
    assert Draft.objects.get().cluster is None
    assert clone["networkCIDR"] != "10.0.0.0/16"
    assert clone["kubelet"] == {"maxPods": 50}


def test_discarding_deletes_the_draft(wizard):
    wizard.go("network").press("discard")
    assert not Draft.objects.exists()


def test_only_engineers_design_and_drafts_are_private(editor, client, auditor, outsider):
    editor().go("network")
    draft = Draft.objects.get()
    pages = [reverse(name, args=[draft.cluster_id]) for name in ("cluster-edit", "cluster-clone")]
    for user, status in ((auditor, 403), (outsider, 404)):
        client.force_login(user)
        assert [client.post(page).status_code for page in pages] == [status] * 2
        assert client.get(draft.get_absolute_url()).status_code == 404
    client.post(reverse("design-new"), {"place": f"{draft.account_id}/us-east-1"})
    assert outsider.drafts.get().account != draft.account


def test_a_pasted_nul_is_kept_as_the_mark_that_a_browser_shows(editor):
    editor().go("yaml").type(yaml="a: \0").autosave()
    assert saved() == "a: \ufffd"  # PostgreSQL holds no NUL
