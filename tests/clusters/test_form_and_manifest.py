"""The form shows what the manifest says, and an edit changes only what was touched."""

import os
import re
from random import Random

import pytest

from clusters.models import Draft
from planner import api
from tests.clusters.form_page import FormPage
from tests.clusters.hand_written import (
    HAND_WRITTEN,
    NAME,
    A,
    B,
    C,
    fields_of,
    leaves,
    rows_of,
    specs,
    words,
)
from tests.clusters.test_form_properties import imported
from tests.clusters.wizard_pages import (
    CELLS,
    PRIVATE,
    PUBLIC,
    VPC,
    assert_shows_the_manifest,
    cell,
    duplicate,
    edit,
    new,
    prefixes,
    refused,
    saved,
    scan,
)

PLACEMENT = r".*:subnets\b|.*:etcdClusters|Master/"
ZONES = rf"{PLACEMENT}|Node/[^:]*:\+"
# By field: what may be typed, and the values that it may change. A + marks a whole document.
EDITS = {
    "kubernetes_version": (["1.33.5", "1.34.2", ""], ".*:kubernetesVersion"),
    "cloud_labels": (["Team=Shop\r\nenv=prod", "Team=Web", "no pair"], ".*:cloudLabels"),
    "zones": ([A, f"{A} {B}", f"{C}, {A}", f"{A},{B},{C}", "nowhere", ""], ZONES),
    "topology": (["public", "private"], ".*:subnets|Bastion/"),
    "network_id": ([VPC, ""], f".*:network(ID|CIDR)|.*:additionalNetworkCIDRs|{ZONES}"),
    "network_cidr": (
        ["10.7.0.0/16", "10.8.0.0/18", "10.7.0.0/16, 10.9.0.0/20", ""],
        ".*:(networkCIDR|additionalNetworkCIDRs|subnets)",
    ),
    "subnets": ([f"{PRIVATE[A]}, {PRIVATE[B]}", PRIVATE[A], ""], f".*:network|{ZONES}"),
    "utility_subnets": ([PUBLIC[A], ""], ".*:(network|subnets)"),
    "egress": (["External", "nat-01111111", ""], r".*:subnets\..*\.egress"),
    "networking": (["calico", "cilium"], ".*:(networking|kubeProxy)"),
    "dns": (["none", "public"], r".*:topology\.dns"),
    "api_loadbalancer_type": (["public", "internal"], r".*:api\.loadBalancer\.type"),
    "admin_access": (["192.0.2.0/24", "203.0.113.0/24 192.0.2.0/24"], ".*:kubernetesApiAccess"),
    "ssh_access": (["192.0.2.0/24", "192.0.2.7", ""], ".*:sshAccess"),
    "bastion": (["true", None], "Bastion/"),
    "control_plane_count": (["1", "3", "three", ""], r"Master/[^:]*:\+|.*:etcdClusters"),
    "control_plane_size": (["m7i.large", "m6i.large c5.large", ""], "Master/.*:(machineT|mixed)"),
    "node_volume_size": (["64", "200"], "Node/.*:rootVolumeSize"),
}
CELL_EDITS = {
    "machine_types": (["M5.large", "c6i.large, c5.large", "", ","], "(machineType|mixedInst)"),
    "min_size": (["0", "1", ""], "minSize"),
    "max_size": (["4", "9", "many"], "maxSize"),
    "zones": ([A, B], "subnets"),
    "subnets": ([A, B, "apps-a", "apps-b", "apps-a, apps-b", "nowhere", ""], "subnets"),
    "on_demand_base": (["0", "1", "-1", ""], "mixedInstancesPolicy"),
    "on_demand_above_base": (["0", "30", "101", ""], "mixedInstancesPolicy"),
    "max_price": (["0.10", "2", ""], "maxPrice"),
    "taints": (["a=b:NoSchedule", "gpu=true:NoSchedule\r\nspot:NoExecute", ""], "taints"),
    "labels": (["team=web", "team=ml\r\nssd=true", "no pair", ""], "nodeLabels"),
    "volume_size": (["64", "300", "0", ""], "rootVolumeSize"),
    "volume_type": (["gp2", "GP3", ""], "rootVolumeType"),
    "image": (["ami-0123456789abcdef0", ""], "image"),
}
# These go when the value on their line, or their document, is removed.
OWN_COMMENTS = {
    "# Jobs select these.": "Node/nodes-GPU:",
    "# see the runbook": "Node/nodes-GPU:nodeLabels",
    "# pays for them": "Node/nodes-GPU:nodeLabels.team",
}


@pytest.fixture
def browser(client, engineer, account):
    scan(account)
    client.force_login(engineer)
    return client


def assert_changed_only(allowed, before):
    old, now = leaves(before), leaves(saved())
    whole = {path.partition(":")[0] for path in old} ^ {path.partition(":")[0] for path in now}
    changed = {
        f"{document}:+" if (document := path.partition(":")[0]) in whole else path
        for path in {*old, *now}
        if old.get(path) != now.get(path)
    }
    assert [path for path in changed if not re.match(allowed, path)] == []
    gone = {each for each, path in OWN_COMMENTS.items() if not any(path in key for key in now)}
    assert set(re.findall("#.*", before)) - gone <= set(re.findall("#.*", saved()))


class Session:
    """Someone at the wizard, who takes back whatever it refuses."""

    def __init__(self, page, random):
        self.page, self.random = page, random

    def open(self, step):
        if f"step={step}" not in self.page.url:
            self.page.go(step)
        assert_shows_the_manifest(self.page)

    def enter(self, name, text, allowed):
        """True if the manifest took it."""
        before, was = saved(), self.page.values.get(name)
        print(f"{name}: {was!r} -> {text!r}")  # shown on a failure
        self.page.type(**{name: text})
        self.save()
        if taken := not refused():
            assert_changed_only(allowed, before)
        else:
            assert words(self.page.values.get(name, "").lower()) == words((text or "").lower())
            self.page.type(**{name: was})
            self.save()
            assert not refused()
            assert leaves(saved()) == leaves(before)
        assert_shows_the_manifest(self.page)
        return taken

    def save(self):
        if self.random.random() < 0.7:
            self.page.autosave()
        else:
            self.page.go(re.search(r"step=(\w+)", self.page.url)[1])

    def change_a_field(self):
        name = self.random.choice([*EDITS, "zones", "zones", "network_id", "subnets"])
        texts, allowed = EDITS[name]
        self.open(api.OPTIONS[name].step)
        text, before = self.random.choice(texts), fields_of(saved())
        if not self.enter(name, text, allowed):
            return
        now, rows = fields_of(saved()), rows_of(saved()).values()
        if text or not (name == "network_cidr" and now["network_id"]):  # that gives the VPC's own
            assert now[name] == words(text or "")
        for zone in now["zones"] - before["zones"] if rows else ():
            assert any(zone in row["zones"] and row["max_size"] != {"0"} for row in rows)

    def change_a_subnet(self):
        self.open("network")
        if lines := self.page.values["subnet_cidrs"].split():
            subnet, _, cidr = (line := self.random.choice(lines)).partition("=")
            lines[lines.index(line)] = smaller = f"{subnet}={cidr.partition('/')[0]}/25"
            assert self.enter("subnet_cidrs", "\r\n".join(lines), rf".*:subnets\.{subnet}\.cidr")
            assert smaller in fields_of(saved())["subnet_cidrs"]

    def change_a_cell(self, name=None):
        self.open("machines")
        if groups := list(prefixes(self.page)):
            group, name = self.random.choice(groups), name or self.random.choice(CELLS)
            texts, allowed = CELL_EDITS[name]
            text = self.random.choice(texts)
            if self.enter(cell(self.page, group, name), text, f"Node/{group}:{allowed}"):
                now = rows_of(saved())[group]
                if name == "on_demand_above_base" and now["max_price"] and not text:
                    return  # maxPrice alone asks for Spot, which the cell then shows as 0
                assert now[name] == words(
                    text.lower() if name.endswith(("type", "types")) else text
                )

    def add_a_group(self):
        self.open("machines")
        before, had = saved(), prefixes(self.page)
        [group] = prefixes(self.page.press("add-group")).keys() - had.keys()
        assert_changed_only(rf"Node/{group}:\+", before)
        name = self.random.choice(["Batch", *sorted(specs(before).keys() - {NAME})])
        taken = self.enter(cell(self.page, group, "name"), name, rf"Node/({group}|batch):\+")
        assert taken == (name == "Batch" and "batch" not in had)

    def duplicate_a_group(self):
        self.open("machines")
        if had := prefixes(self.page):
            before, group = saved(), self.random.choice(list(had))
            [copy] = prefixes(duplicate(self.page, group)).keys() - had.keys()
            assert_changed_only(rf"Node/{copy}:\+", before)
            expected = specs(before)[group]
            if "kops.k8s.io/instancegroup" in expected.get("nodeLabels", ()):
                expected["nodeLabels"]["kops.k8s.io/instancegroup"] = copy
            assert specs(saved())[copy] == expected

    def remove_a_group(self):
        self.open("machines")
        if len(groups := prefixes(self.page)) > 1:
            before, group = saved(), self.random.choice(list(groups))
            self.page.press("remove-group", groups[group].removesuffix("-"))
            assert_changed_only(rf"Node/{group}:\+", before)
            assert group not in specs(saved())

    def misspell_a_key_and_fix_it(self):
        before = saved()
        key = self.random.choice(["kubernetesVersion", "kubernetesApiAccess", "etcdClusters"])
        self.page.go("yaml").type(yaml=before.replace(f"{key}:", f"{key[:-1]}:")).go("review")
        [fix] = (
            each
            for each in self.page.response.context["step"].findings
            if each.finding.code == "unknown-field"
        )
        self.page.press("fix", fix.key)
        assert saved() == before


@pytest.mark.parametrize("start", ["preset", "import", "edit"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("MORE_EXAMPLES", "1"))))
def test_after_any_actions_the_form_and_the_manifest_agree(browser, flow, start, seed):
    random = Random(f"{start} {seed}")
    if start == "import":
        imported(browser, flow.account, HAND_WRITTEN.encode())
        page = FormPage(browser, Draft.objects.get().get_absolute_url()).go("network")
    else:
        page = (
            edit(browser, flow) if start == "edit" else new(browser, random.choice([*api.PRESETS]))
        )
    session = Session(page, random)
    actions = [
        *[session.change_a_field] * 8,
        *[session.change_a_cell] * 5,
        session.duplicate_a_group,
        session.change_a_subnet,
        session.add_a_group,
        session.remove_a_group,
        session.misspell_a_key_and_fix_it,
    ]
    for action in random.choices(actions, k=8):
        action()
    for step in ("basics", "network", "access", "machines"):
        session.open(step)


@pytest.mark.parametrize("seed", range(int(os.environ.get("MORE_EXAMPLES", "1"))))
def test_every_cell_of_groups_and_their_duplicates_agrees_with_the_manifest(browser, account, seed):
    imported(browser, account, HAND_WRITTEN.encode())
    page = FormPage(browser, Draft.objects.get().get_absolute_url()).go("machines")
    session = Session(page, Random(seed))
    for number, name in enumerate(session.random.sample(CELLS, len(CELLS))):
        session.change_a_cell(name)
        if number % 5 == 4:
            session.duplicate_a_group()
