"""The same edit for many manifests."""

import pytest

from planner import api
from tests.planner.account.designs import design
from tests.planner.emulated import sources

OFFICE, VPN = "198.51.100.0/24", "192.0.2.0/24"
GROUPS = {"kind": "InstanceGroup"}


def after(text, **edit):
    edits = api.FieldEdit(**edit).edits(api.read(sources(text)).manifest)
    before, now = (api.field_values(sources(one)) for one in (text, api.edit(text, edits or ())))
    return {key: now.get(key) for key in {*before, *now} if before.get(key) != now.get(key)}


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ({"action": "add", "field": "sshAccess", "value": VPN}, {("", "sshAccess"): (OFFICE, VPN)}),
        ({"action": "add", "field": "sshAccess", "value": OFFICE}, {}),
        (
            {"action": "add", "field": "additionalSans", "value": "no"},
            {("", "additionalSans"): ("no",)},
        ),
        ({"action": "remove", "field": "sshAccess", "value": OFFICE}, {("", "sshAccess"): None}),
        ({"action": "remove", "field": "sshAccess", "value": VPN}, {}),
        ({"action": "set", "field": "sshAccess", "value": f"[{VPN}]"}, {("", "sshAccess"): (VPN,)}),
        (
            {"action": "set", "field": "cloudLabels.a.io/b", "value": "1.10"},
            {("", "cloudLabels.a.io/b"): ("1.10",)},
        ),
        ({"action": "unset", "field": "networkCIDR"}, {("", "networkCIDR"): None}),
        ({"action": "unset", "field": "kubelet.maxPods"}, {}),
        ({"action": "set", "field": "maxSize", "value": "2", "role": "Node"} | GROUPS, {}),
        (
            {"action": "set", "field": "maxSize", "value": "3", "group": "no*"} | GROUPS,
            {("nodes", "maxSize"): ("3",)},
        ),
    ],
)
def test_an_edit_changes_only_its_field(edit, changed):
    assert after(design(), **edit) == changed


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ({"field": "sshAcess"}, "Did you mean sshAccess?"),
        ({"field": "maxSize"}, "It is a field of InstanceGroup."),
        ({"field": "subnets.cidr"}, "inside a list's entry"),
        ({"field": "networkCIDR", "action": "add"}, "isn't a list"),
        ({"field": "kubelet.maxPods", "value": "many"}, "number"),
        ({"field": "sshAccess", "value": "[a"}, ""),
        ({"field": "dnsZone", "value": " "}, "empty"),
    ],
)
def test_a_wrong_edit_is_refused_before_any_manifest_is_read(edit, said):
    with pytest.raises(api.ManifestError) as raised:
        api.FieldEdit(**{"action": "set", "value": "1"} | edit)
    assert said in f"{raised.value.findings[0].message} {raised.value.findings[0].fix}"
