"""Everyday tasks on the sandbox's example clusters, in Chromium."""

import csv
import json
import re
from ipaddress import ip_network
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from clusters.sandbox.aws import where
from tests.browser.account import Account
from tests.browser.actions import (
    applied,
    approve,
    check_accessibility,
    design,
    follow,
    open_cluster,
    planned,
    press,
    risks,
    scale,
    see,
    step,
    submit,
)

pytestmark = pytest.mark.browser

SHOP, WEB, BATCH = "shop.example.com", "web.dev.example.com", "batch.k8s.local"
SEARCH, BILLING = "search.k8s.local", "billing.k8s.local"
VPN = "192.0.2.0/24"
PHONE = {"viewport": {"width": 320, "height": 700}, "color_scheme": "dark"}
TEXTS_OUTSIDE_THEIR_CARDS = """async (map) => {
    await document.fonts.ready;
    const right = (element) => element.getBoundingClientRect().right;
    return [...map.querySelectorAll("[data-box] text")]
        .filter((text) => right(text) > right(text.closest("[data-box]").querySelector("rect")))
        .map((text) => text.textContent);
}"""


@pytest.fixture(scope="module")
def shared_sandbox(start_sandbox):
    with start_sandbox(examples=True) as sandbox:
        sandbox.used = False
        yield sandbox


@pytest.fixture
def sandbox(request, shared_sandbox, start_sandbox):
    """Each test changes its own cluster. One that looks at them all gets an unused sandbox."""
    if shared_sandbox.used and request.node.get_closest_marker("unused_sandbox"):
        with start_sandbox(examples=True) as own:
            yield own
    else:
        shared_sandbox.used = True
        yield shared_sandbox


@pytest.mark.unused_sandbox
def test_the_first_ten_minutes(sign_in):
    page = sign_in("auditor", color_scheme="dark")
    expect(page.get_by_role("complementary", name="Sandbox")).to_contain_text("is emulated")
    states = {SHOP: "In sync", WEB: "Drifted", BATCH: "Awaiting review", BILLING: "kops"}
    for name, state in states.items():
        expect(page.get_by_role("row", name=name)).to_contain_text(state)
    checklist = page.get_by_role("region", name="Your first ten minutes").get_by_role("link")
    expect(checklist).to_contain_text(["Design", "Approve", "Apply", "Cause drift", "Destroy"])
    page.get_by_label("Grouping").select_option("vpc")
    expect(page.locator("tbody", has_text=WEB).locator("tr.group")).to_contain_text("vpc-")
    expect(page.locator("tbody", has_text=WEB)).to_contain_text(BATCH)

    expect(page.get_by_role("link", name="New cluster")).to_have_count(0)
    press(page, "engineer")
    expect(page.get_by_role("link", name="New cluster")).to_be_visible()
    check_accessibility(page)

    page.keyboard.press("Control+k")
    page.keyboard.type("shop.ex")
    expect(page.get_by_role("dialog").get_by_role("link").first).to_contain_text(SHOP)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(SHOP)
    see(page, "Not checked", "No instance boots in the sandbox")
    check_accessibility(page)

    page.keyboard.press("Control+k")
    page.keyboard.type("10.40.64.9\n")
    page.wait_for_url(re.compile("/addresses/"))
    see(page, "10.40.64.0/20", BATCH)
    check_accessibility(page)
    for name in ("Ownership", "Reviews", "Accounts"):
        page.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        check_accessibility(page)


def test_design_into_a_shared_vpc(sandbox, sign_in):
    ec2, name = sandbox.aws("ec2"), "reports.k8s.local"
    [vpc] = ec2.describe_vpcs(Filters=where("tag:Name", "shared-services"))["Vpcs"]
    theirs = ec2.describe_subnets(Filters=where("vpc-id", vpc["VpcId"]))["Subnets"]
    page = sign_in("engineer")
    design(page, name, "Smallest")
    step(page, "Network")
    page.get_by_role("button", name="shared-services").click()
    preview = page.get_by_role("complementary", name="Preview")
    expect(preview).to_contain_text("10.41.0.0/20")
    expect(preview.locator(".node.foreign").first).to_be_visible()
    proposal = page.get_by_label("Subnet CIDR blocks")
    expect(proposal).to_have_value(re.compile(r"^us-east-1a=10\.40\."))
    block = ip_network(proposal.input_value().partition("=")[2])
    assert not any(block.overlaps(ip_network(subnet["CidrBlock"])) for subnet in theirs)
    check_accessibility(page)

    subnets = page.get_by_role("group", name="Choose: Existing subnets")
    expect(subnets.get_by_role("button", name="shared-private-a")).to_contain_text("· private")
    expect(subnets.get_by_role("button", name="shared-public-a")).to_contain_text("· public")
    subnets.get_by_role("button", name="shared-public-a").click()
    expect(preview.locator(".node.heading.shared")).to_contain_text("10.40.0.0/23")
    step(page, "Review")
    see(page, f"kubernetes.io/cluster/{name}=shared")
    check_accessibility(page)
    plan = submit(page, "Reports, in the network team's subnet")
    expect(risks(page)).to_contain_text(f"kubernetes.io/cluster/{name}")
    expect(risks(page)).to_contain_text(re.compile(r"iam:CreateServiceLinkedRole and \d+ more"))

    approve(approver := sign_in("approver"), plan)
    applied(approver, 1)
    mark = where(f"tag:kubernetes.io/cluster/{name}", "shared")
    assert [s["CidrBlock"] for s in ec2.describe_subnets(Filters=mark)["Subnets"]] == [
        "10.40.0.0/23"
    ]
    assert Account(sandbox, name).owned("subnets") == Account(sandbox, name).owned("vpcs") == []


def test_import_from_kops(sandbox, sign_in):
    s3 = sandbox.aws("s3", "production")
    stored = s3.list_objects_v2(Bucket="example-kops-state")["Contents"]
    page = sign_in("engineer")
    follow(page, "Import")
    follow(page, "State store")
    page.get_by_label("Account", exact=True).select_option(index=1)
    page.get_by_role("textbox").fill("s3://example-kops-state")
    press(page, "List its clusters")
    see(page, "Already in the fleet", "0 unknown", "Fields that Sheerplan acts on")
    check_accessibility(page)
    page.get_by_label("tools.k8s.local").check()
    press(page, "Import the ticked clusters")
    planned(page)
    see(page, "Create tools.k8s.local", "Imported from s3://example-kops-state")
    assert s3.list_objects_v2(Bucket="example-kops-state")["Contents"] == stored

    cluster = open_cluster(page, BILLING, "drift")
    see(page, "Built by kops", "No drift")
    page.goto(f"{cluster}?tab=map")
    expect(page.get_by_role("group", name="Architecture map")).to_contain_text("10.20.0.0/16")
    check_accessibility(page)
    page.goto(f"{cluster}?tab=settings")
    see(page, "Sheerplan never deletes what kops built.")
    expect(page.get_by_role("button", name="Destroy in AWS")).to_have_count(0)
    follow(page, "Clone as new")
    press(page, "Draft the clone")
    see(page, f"new-{BILLING}", "No errors", "10.11.0.0/16")


def max_size_of_billing(sandbox):
    autoscaling, name = sandbox.aws("autoscaling", "production"), f"nodes-us-east-1a.{BILLING}"
    reply = autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])
    return reply["AutoScalingGroups"][0]["MaxSize"]


def test_an_edit_of_a_kops_cluster_is_handed_over_and_followed(sandbox, sign_in):
    engineer, approver = sign_in("engineer"), sign_in("approver", color_scheme="dark")
    open_cluster(engineer, BILLING)
    approver.goto(scale(engineer, "nodes-us-east-1a", 1, 9))
    press(approver, "Approve")
    engineer.reload()
    for page in (engineer, approver):  # the approver's page is out of date by then
        press(page, "Hand over to kops")
        see(page, "Approved, not applied yet", "Download script")
    check_accessibility(approver)
    with engineer.expect_download() as download:
        engineer.get_by_role("link", name="Download script").click()
    assert "maxSize: 9" in download.value.path().read_text()
    assert max_size_of_billing(sandbox) == 1
    press(engineer, "Run it here")
    see(engineer, "AWS has its changes, seen")
    assert max_size_of_billing(sandbox) == 9


def test_sheerplan_runs_kops_once_an_administrator_lets_it(sandbox, sign_in):
    admin, engineer, approver = map(sign_in, ("admin", "engineer", "approver"))
    cluster = open_cluster(admin, BILLING, "settings")
    press(admin, "Let Sheerplan run kops")
    see(admin, "A job previews each edit with kops")
    engineer.goto(cluster)
    plan = scale(engineer, "nodes-us-east-1a", 1, 7)
    see(engineer, "kops' preview", "MaxSize", "-> 7", "kops update cluster")
    check_accessibility(engineer)
    approve(approver, plan)
    see(approver, "is left for kops to apply")
    check_accessibility(approver)
    assert max_size_of_billing(sandbox) == 7
    engineer.reload()
    see(engineer, "AWS has its changes, seen")
    press(admin, "Hand edits over instead")
    see(admin, "Someone else runs kops")


def test_the_map_of_an_edit_that_opens_ssh(sign_in):
    page = sign_in("auditor")
    open_cluster(page, BATCH)
    plan = page.locator(".plan-list a", has_text="a contractor needs SSH").get_attribute("href")
    page.goto(f"{plan}?tab=map")
    drawing = page.get_by_role("group", name="Architecture map")
    opened = drawing.locator(".source", has_text="Opens: 0.0.0.0/0 to 22, from the internet")
    expect(opened).to_be_visible()
    assert drawing.evaluate(TEXTS_OUTSIDE_THEIR_CARDS) == []
    press(page, "Before")
    page.reload()
    expect(page.get_by_role("button", name="Before")).to_have_attribute("aria-pressed", "true")
    expect(opened).to_be_hidden()
    with page.expect_download() as download:
        press(page, "Download the map as SVG")
    texts = set(ElementTree.parse(download.value.path()).getroot().itertext())
    assert {VPN, "443", "nodes-us-east-1a"} <= texts
    assert "0.0.0.0/0" not in texts

    press(page, "After")
    drawing.press("ArrowDown")
    expect(opened).to_be_focused()
    expect(drawing.locator(".node.entry.lit")).to_contain_text(["control-plane", "nodes"])
    drawing.get_by_role("button", name="Load balancer api").press("ArrowDown")
    page.keyboard.press("Enter")
    drawer = page.get_by_role("complementary", name="Selected resource")
    expect(drawer.get_by_role("row", name="tcp 22 0.0.0.0/0")).to_contain_text("Create")
    console = drawer.get_by_role("link", name="Open in account")
    expect(console).to_have_attribute("href", re.compile("region=us-east-1#AutoScalingGroup"))
    check_accessibility(page)
    page.keyboard.press("Escape")
    expect(drawing.get_by_role("button", name="Control plane")).to_be_focused()

    opened.press("Enter")
    expect(page.get_by_role("row", name="0.0.0.0/0 Port 22")).to_contain_text("Opens")

    page.goto(f"{plan}evidence/")
    page.emulate_media(media="print")
    expect(opened).to_be_visible()


def test_review_on_a_phone(sandbox, sign_in):
    approver, engineer = sign_in("approver", **PHONE), sign_in("engineer")
    follow(approver, f"Change {BATCH}")
    see(approver, "a contractor needs SSH", "shop-dev", "Nothing is deleted.", " a month")
    expect(risks(approver).get_by_text("Opens port 22 to 0.0.0.0/0").first).to_be_in_viewport()
    expect(risks(approver)).to_contain_text("need a rolling update")
    expect(approver.get_by_role("button", name="Approve and apply")).to_be_in_viewport()
    check_accessibility(approver)
    risks(approver).get_by_text("Opens port 22").first.click()
    drawer = approver.get_by_role("complementary", name="Selected resource")
    expect(drawer.locator("ins")).to_have_text("tcp 22 from 0.0.0.0/0")
    check_accessibility(approver)
    approver.keyboard.press("Escape")
    press(approver, "Ask for changes")
    approver.get_by_label("What should change?").fill("Only the contractor's address, please")
    press(approver, "Send back")
    see(approver, "approver asked for changes.")

    engineer.goto(approver.url)
    follow(engineer, "Edit the manifest")
    see(engineer, "which this edit builds on. Only the contractor's address, please")
    step(engineer, "Access and DNS")
    engineer.get_by_label("SSH access", exact=True).fill(f"{VPN}, 198.51.100.7/32")
    step(engineer, "Review")
    approver.goto(submit(engineer, "Now only from the contractor's office"))
    see(approver, "2 of 4 changes differ", "Only the contractor's address, please")
    differs, has_a_risk = ["tcp 22 from 198.51.100.7/32"] * 2, "c5.xlarge"
    expect(approver.locator("li.change ins")).to_have_text([*differs, has_a_risk])
    follow(approver, "All changes")
    expect(approver.locator("li.change")).to_have_count(4)
    expect(approver.get_by_role("region", name="Settings")).to_contain_text("adds 198.51.100.7/32")
    derived = approver.get_by_role("region", name="Derived changes")
    expect(derived.locator("li.change").first).to_be_hidden()
    derived.locator("summary").first.click()
    derived.locator("li.change .pick").first.click()
    expect(drawer).to_contain_text("Launch template")
    approver.keyboard.press("Escape")
    press(approver, "Approve")
    see(approver, "Approved. It can be applied until")

    engineer.reload()
    press(engineer, "Apply")
    applied(engineer, 3)
    assert Account(sandbox, BATCH).ssh_sources() == {VPN, "198.51.100.7/32"}

    engineer.goto("/")
    follow(engineer, "Open to the internet")
    engineer.get_by_label("Port", exact=True).fill("22")
    ports = engineer.get_by_role("region", name="Open ports")
    expect(ports).not_to_contain_text("Port 443")
    expect(ports.get_by_role("row", name="198.51.100.7/32")).to_contain_text("Port 22")
    check_accessibility(engineer)


def test_a_failed_or_stale_apply(sandbox, sign_in):
    account, s3 = Account(sandbox, SEARCH), sandbox.aws("s3")
    bucket = "sheerplan-111122223333-us-east-1"

    def deny(key):
        denial = {"Effect": "Deny", "Principal": "*", "Action": "s3:PutObject"}
        denial["Resource"] = f"arn:aws:s3:::{bucket}/{SEARCH}/sheerplan/{key}"
        s3.put_bucket_policy(Bucket=bucket, Policy=json.dumps({"Statement": [denial]}))

    deny("pki/*")
    approver, engineer = sign_in("approver"), sign_in("engineer", color_scheme="dark")
    follow(approver, f"Create {SEARCH}")
    press(approver, "Approve and apply")
    see(approver, "The run failed after", "Could not create", "Allow s3:PutObject")
    see(approver, re.compile(r"done, 1 failed, \d+ not started"), "Nothing is rolled back.")
    check_accessibility(approver)

    deny("control-plane/balancer.json")  # one of the last steps, so the rest starts half-built
    first_run = approver.url
    press(approver, "Plan the rest")
    expect(approver).not_to_have_url(first_run)
    see(approver, "The run failed after")
    [vpc] = account.owned("vpcs")

    s3.delete_bucket_policy(Bucket=bucket)
    engineer.reload()
    engineer.locator(".inbox").get_by_role("link", name=SEARCH).click()
    see(engineer, "Could not create", "Allow s3:PutObject")
    press(engineer, "Plan the rest")
    engineer.goto(applied(engineer, 1))
    assert [each["VpcId"] for each in account.owned("vpcs")] == [vpc["VpcId"]]

    sizes = account.group_sizes()
    plan = scale(engineer, "nodes-us-east-1a", 2, 7)
    account.open_ssh("nodes", "198.51.100.9/32")
    approve(approver, plan)
    see(approver, "Nothing was written.", f"nodes.{SEARCH}", "198.51.100.9/32")
    check_accessibility(approver)
    assert account.group_sizes() == sizes
    engineer.goto(approver.url)
    press(engineer, "Plan again")
    planned(engineer)
    expect(risks(engineer).get_by_role("listitem").first).to_contain_text("Undoes drift")
    check_accessibility(engineer)


def test_revert_and_adopt_drift(sandbox, sign_in):
    account, engineer = Account(sandbox, WEB), sign_in("engineer")
    cluster = open_cluster(engineer, WEB, "drift")
    see(engineer, "Expected", "Found", "First seen")
    expect(engineer.locator("mark")).to_have_text("tcp 22 from 0.0.0.0/0")
    check_accessibility(engineer)
    assert "0.0.0.0/0" in account.ssh_sources()
    press(engineer, "Plan a revert")
    plan = planned(engineer)
    expect(engineer.locator("li.change")).to_contain_text(["Changed outside Sheerplan"])
    approve(approver := sign_in("approver"), plan)
    applied(approver, 1)
    assert "0.0.0.0/0" not in account.ssh_sources()

    groups = account.aws("autoscaling")
    nodes = {"AutoScalingGroupName": f"nodes-us-east-1a.{WEB}"}
    groups.update_auto_scaling_group(**nodes, MaxSize=8, DesiredCapacity=3)
    engineer.goto(f"{cluster}?tab=drift")
    press(engineer, "Check now")
    expect(engineer.locator("table.drift tbody th")).to_have_text(["max_size"])
    press(engineer, "Adopt the drift")
    see(engineer, "maxSize: 8")
    press(engineer, "Submit for review")
    approver.goto(planned(engineer))
    see(approver, "max_size", "→ 8")
    press(approver, "Approve and apply")
    see(approver, "The AWS resources match revision 2.")

    engineer.goto(f"{cluster}?tab=drift")
    see(engineer, "No drift")
    press(engineer, "Cause drift")
    expect(engineer.locator("mark")).to_have_text("tcp 22 from 0.0.0.0/0")


def test_scale_an_instance_group(sandbox, sign_in):
    account, engineer = Account(sandbox, SHOP, "production"), sign_in("engineer")
    group = {"AutoScalingGroupName": f"web.{SHOP}"}
    account.aws("autoscaling").set_desired_capacity(**group, DesiredCapacity=6)
    cluster = open_cluster(engineer, SHOP)
    scale(engineer, "web", 3, 60000)
    see(engineer, "has 16379 usable IP addresses, but its instance groups can grow to")
    press(engineer, "Withdraw plan")
    see(engineer, "This plan was withdrawn")

    engineer.goto(cluster)
    plan = scale(engineer, "web", 3, 4)
    expect(engineer.locator("li.change .fields")).to_have_text(
        [re.compile(r"^\s*max_size\s*9 → 4\s*$")]
    )
    expect(risks(engineer)).to_contain_text(
        re.compile("AWS terminates 2 instances.*without draining")
    )
    approve(approver := sign_in("approver"), plan)
    applied(approver, 3)
    assert account.group_sizes()["web"] == (3, 4)


def test_a_check_that_ends_loses_nothing_that_was_typed(sign_in):
    engineer = sign_in("engineer")
    open_cluster(engineer, SHOP)
    engineer.get_by_label("Maximum of web").fill("77")
    # The poll of a page that was opened during a check. A real check could end too soon.
    poll = '<span id="checking" hx-get="" hx-trigger="every 100ms"></span>'
    engineer.locator(".status-row dd").first.evaluate(
        "(place, poll) => { place.innerHTML = poll; htmx.process(place) }", poll
    )
    expect(engineer.get_by_role("link", name="Show the result")).to_be_visible()
    expect(engineer.get_by_label("Maximum of web")).to_have_value("77")


def test_a_refused_dialog_opens_again_with_its_text(sign_in):
    engineer, reason = sign_in("engineer"), "Too long. " * 500
    open_cluster(engineer, "shop.example.com", "settings")
    press(engineer, "Lift protection")
    engineer.get_by_role("dialog").get_by_label("Reason").fill(reason)
    press(engineer, "Ask to lift it")

    expect(engineer.get_by_role("dialog")).to_contain_text("Keep it to 4,000")
    expect(engineer.get_by_role("dialog").get_by_label("Reason")).to_have_value(reason)


def test_an_auditor_asks_who_opened_ssh(sign_in):
    page = sign_in("auditor")
    follow(page, "Audit log")
    page.get_by_role("searchbox", name="Search").fill(VPN)
    page.get_by_label("Cluster", exact=True).fill(SHOP)
    page.get_by_label("From", exact=True).fill("2025-03-01")
    press(page, "Filter")
    evidence = page.get_by_role("link", name="Evidence of plan")
    expect(evidence).to_have_count(1)
    check_accessibility(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert {row["cluster_name"] for row in rows} == {SHOP}

    evidence.click()
    summary = page.get_by_role("region", name="Summary")
    for fact in (
        r"Requested by\s*engineer",
        "A home for the storefront",
        f"Opens port 22 to {VPN}",
        r"Approved by\s*approver",
        r"Result\s*Applied",
    ):
        expect(summary).to_contain_text(re.compile(fact))
    check_accessibility(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    exported = download.value.path().read_text()
    request_id = page.get_by_role("table").last.locator("td:last-child div").first.inner_text()
    digest = re.search("[0-9a-f]{64}", summary.inner_text())[0]
    assert request_id.strip()
    assert request_id.strip() in exported
    assert digest in exported

    page.evaluate("document.documentElement.dataset.theme = 'dark'")
    page.emulate_media(media="print", color_scheme="dark")
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, less the margins
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(summary.locator("dt").first).to_have_css("color", "rgb(0, 0, 0)")
    assert page.locator("details.kind:not([open])").count()
    hidden_or_cut = """parts => parts.filter(
        part => !part.checkVisibility() || part.getBoundingClientRect().right > innerWidth
    ).length"""
    assert page.locator(".change, #manifest ins, .steps .copy").evaluate_all(hidden_or_cut) == 0
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 1280, "height": 720})

    follow(page, "Audit log")
    follow(page, "No approval required")
    see(page, "No event matches")
    press(page, "Verify the hash chain")
    see(page, "events are verified")


def test_add_a_service_account_role(sandbox, sign_in):
    account, engineer = Account(sandbox, SHOP, "production"), sign_in("engineer")
    account.aws("s3").create_bucket(Bucket="shop-oidc")
    cluster = open_cluster(engineer, SHOP, "irsa")
    follow(engineer, "Add a role")
    engineer.get_by_label("Namespace").fill("shop")
    engineer.get_by_label("Service account", exact=True).fill("cart")
    engineer.get_by_label("Bucket for the OIDC documents").fill("s3://shop-oidc")
    policy = '[{"Effect": "Permit", "Action": "sqs:SendMessage", "Resource": "*"}]'
    engineer.get_by_label("Inline policy").fill(policy)
    press(engineer, "Plan the role")
    see(engineer, "Inline policy: Statement 1 needs an Effect of Allow or Deny.")
    check_accessibility(engineer)

    engineer.get_by_label("Inline policy").fill(policy.replace("Permit", "Allow"))
    press(engineer, "Plan the role")
    approve(approver := sign_in("approver"), planned(engineer))
    see(approver, "The AWS resources match revision")

    engineer.goto(f"{cluster}?tab=irsa")
    role = account.aws("iam").get_role(RoleName=f"cart.shop.sa.{SHOP}")["Role"]
    see(engineer, f"eks.amazonaws.com/role-arn: {role['Arn']}")
    expect(engineer.locator(".irsa-roles .badge")).to_have_count(0)
    check_accessibility(engineer)


@pytest.mark.unused_sandbox
def test_the_ssh_sources_of_several_clusters_change_in_two_stages(sandbox, sign_in):
    engineer, approver, source = sign_in("engineer"), sign_in("approver"), "203.0.113.64/26"
    for name in (WEB, SHOP, BILLING, BATCH):
        engineer.get_by_label(f"Select {name}").check()
    press(engineer, "Change them")
    engineer.get_by_label("Add to a list").check()
    engineer.get_by_label("Field", exact=True).fill("sshAccess")
    engineer.get_by_label("Value", exact=True).fill(source)
    press(engineer, "Preview")
    see(engineer, "3 to change, 0 with no change, 1 blocked", "by engineer, is open")
    check_accessibility(engineer)
    engineer.get_by_label("Reason").fill("The VPN has a second range")
    press(engineer, "Plan and submit for review")
    see(engineer, f"sshAccess: adds {source}", "3 in 2 stages")

    approver.goto(engineer.url)
    see(approver, "Differs from the rest", "Undoes drift")
    check_accessibility(approver)
    press(approver, "Approve 3 plans")
    press(approver, "Apply in stages")
    press(approver, "Start")
    see(approver, "The next stage waits for a person.")
    expect(approver.get_by_role("row", name=SHOP)).to_contain_text("Approved")
    press(approver, "Release stage 2")

    kops = approver.get_by_role("row", name=BILLING)
    expect(kops).to_contain_text("Handed to kops")
    engineer.goto(kops.get_by_role("link").get_attribute("href"))
    press(engineer, "Run it here")
    see(approver, "3 of 3 clusters are applied.")
    for name, environment in ((WEB, "development"), (SHOP, "production"), (BILLING, "production")):
        assert source in Account(sandbox, name, environment).ssh_sources()
    assert source not in Account(sandbox, BATCH).ssh_sources()
    follow(approver, "Evidence")
    expect(approver.get_by_role("row", name="engineer approver")).to_have_count(3)
    check_accessibility(approver)
