"""Opens the wizard in an account with a shared VPC, and compares its pages with the manifest."""

import re

from django.urls import reverse
from django.utils import timezone

from clusters.models import Draft
from clusters.web.wizard.editor import DraftEditor
from clusters.web.wizard.steps import WizardStep
from planner import api
from tests.clusters.form_page import FormPage
from tests.clusters.hand_written import (
    HAND_WRITTEN,
    NAME,
    A,
    B,
    C,
    fields_of,
    rows_of,
    words,
)

VPC = "vpc-0aaaaaaa"
PRIVATE = {A: "subnet-0aaaaaa1", B: "subnet-0aaaaaa2", C: "subnet-0aaaaaa3"}
PUBLIC = {A: "subnet-0bbbbbb1", B: "subnet-0bbbbbb2", C: "subnet-0bbbbbb3"}
CELLS = (
    *("machine_types", "min_size", "max_size", "zones", "subnets", "taints", "labels", "image"),
    *("on_demand_base", "on_demand_above_base", "max_price", "volume_size", "volume_type"),
)


def scan(account):
    subnets = [
        api.SeenSubnet(id=id_, zone=zone, cidr=f"10.40.{id_[-1]}{third}.0/24", egress=egress)
        for ids, third, egress in ((PRIVATE, 0, "nat-01111111"), (PUBLIC, 1, "igw-01111111"))
        for zone, id_ in ids.items()
    ]
    vpc = api.SeenVpc(
        id=VPC,
        cidrs=("10.40.0.0/16",),
        owner=account.aws_id,
        internet_gateway="igw-01111111",
        subnets=subnets,
    )
    seen = api.Inventory(account=account.aws_id, region="us-east-1", zones=(A, B, C), vpcs=(vpc,))
    data = seen.model_dump(mode="json")
    account.scans.create(region="us-east-1", data=data, scanned_at=timezone.now())


def new(browser, preset="private-ha"):
    return FormPage(browser, reverse("design-new")).type(name=NAME, preset=preset).go("network")


def edit(browser, flow, text=HAND_WRITTEN):
    cluster = flow.finish(flow.start(flow.approve(flow.propose(manifest=text)))).cluster
    return FormPage(browser, reverse("cluster-edit", args=[cluster.pk])).go("network")


def saved():
    return Draft.objects.get().manifest


def refused():
    """Whether Submit would say that something typed isn't in the manifest."""
    editor = DraftEditor(Draft.objects.get())
    return bool(WizardStep(editor, "review").unfinished) or editor.design.manifest is None


def prefixes(page):
    names = (key for key in page.values if re.fullmatch(r"group-\d+-name", key))
    return {page.values[key]: key.removesuffix("name") for key in names}


def cell(page, group, name):
    return prefixes(page)[group] + name


def duplicate(page, group):
    [button] = (b for b in page.buttons if b.get("aria-label") == f"Duplicate {group}")
    return page.press(button["name"], button["value"])


def assert_shows_the_manifest(page):
    fields = fields_of(saved())
    step = re.search(r"step=(\w+)", page.url)[1]
    for name in (name for name in fields if api.OPTIONS[name].step == step):
        assert (name, words(page.values.get(name, ""))) == (name, fields[name])
    if step == "machines":
        shown = {
            group: {name: words(page.values[prefix + name]) for name in CELLS}
            for group, prefix in prefixes(page).items()
        }
        for cells in shown.values():
            cells["zones"] = cells["zones"] or fields["zones"]
        assert shown == rows_of(saved())
