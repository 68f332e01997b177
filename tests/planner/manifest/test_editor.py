import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.findings import Edit
from planner.manifest.editor import edit
from planner.manifest.reader import ManifestError
from tests.planner.manifest.samples import CLUSTER, MASTER, NODES, TEXT, group

AWKWARD = """\
kind: Thing  # first
metadata: {name: é}
spec:
  base: &base
    a: 1  # one
    b: &list [x, "y z", {k: v}, ]
  merged:
    <<: *base
    c: 'it''s'
  again: *base
  also: *list
  script: |
    echo 1

    echo 2
  # about empty
  empty:
  none: []
  items:
    - name: a
      more: {}

      # deep comment
    -   &third name
    -
      late: >-
        folded
        text
    - - 1
      - 2
  flat:
  - p
  - q: {r: [s,
      t]}
"""
THING = "Thing/é"


@pytest.mark.parametrize(
    ("path", "value", "old", "new"),
    [
        ("kubernetesVersion", "1.35.0", "1.34.1  #", "1.35.0  #"),
        ("kubernetesVersion", "1.30", "1.34.1  #", "'1.30'  #"),
        ("api.loadBalancer.class", None, "class: Network, ", ""),
        ("api.loadBalancer.sslPolicy", "a, b", "Public}", "Public, sslPolicy: 'a, b'}"),
        ("subnets[0].cidr", "172.20.0.0/18", "Private\n", "Private\n    cidr: 172.20.0.0/18\n"),
        ("subnets[0].name", None, "- name: a\n    zone", "- zone"),
        ("sshAccess[0]", None, "  - 198.51.100.0/24  # office\n", ""),
        ("sshAccess[2]", "pl-1", "# VPN\n", "# VPN\n  - pl-1\n"),
        ("sshAccess", ["203.0.113.0/24"], "  - 198.51.100.0/24  # office\n", ""),
        ("kubernetesApiAccess[0]", None, "[198.51.100.0/24]", "[]"),
        ("cloudLabels.a.io/b", "no", "master}\n", "master}\n  cloudLabels:\n    a.io/b: 'no'\n"),
        ("dnsZone", "a\nb\n", "master}\n", "master}\n  dnsZone: |\n    a\n    b\n"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_changes_only_its_own_text(path, value, old, new, newline):
    text, expected = (t.replace("\n", newline) for t in (TEXT, TEXT.replace(old, new)))
    assert edit(text, [Edit(CLUSTER, f"spec.{path}", value)]) == expected


def test_setting_what_is_there_changes_no_byte():
    names = (CLUSTER, MASTER, NODES)
    edits = [
        Edit(name, "", data) for name, data in zip(names, yaml.safe_load_all(TEXT), strict=True)
    ]
    text = "\ufeff" + TEXT
    assert edit(text, [*edits, Edit(NODES, "spec.image", None)]) == text


def test_documents_are_added_and_removed():
    added = edit(TEXT, [Edit("InstanceGroup/x", "", group("x", "Node", "a"))])
    assert list(yaml.safe_load_all(added))[3]["spec"]["subnets"] == ["a"]
    assert edit(added, [Edit("InstanceGroup/x", "", None)]) == TEXT
    assert edit(TEXT, [Edit(CLUSTER, "", None)]).startswith("# The demo cluster\n---\n")


def test_json_stays_json():
    documents = list(yaml.safe_load_all(TEXT))
    edits = [Edit(NODES, "spec.taints", ["a:NoSchedule"]), Edit(MASTER, "", None)]
    edits.append(Edit("InstanceGroup/x", "", {"kind": "InstanceGroup"}))
    result = json.loads(edit(json.dumps(documents, indent=2), edits))
    documents[2]["spec"]["taints"] = ["a:NoSchedule"]
    assert result == [documents[0], documents[2], {"kind": "InstanceGroup"}]


@pytest.mark.parametrize(
    "change",
    [
        Edit("InstanceGroup/missing", "spec.minSize", 1),
        Edit(CLUSTER, "spec.subnets[5].cidr", "10.0.0.0/24"),
        Edit(CLUSTER, "spec.networkCIDR.deeper", 1),
        Edit(CLUSTER, "spec..x", 1),
    ],
)
def test_an_edit_that_leads_nowhere_is_refused(change):
    with pytest.raises(ManifestError, match="can't be set"):
        edit(TEXT, [change])


def paths(value, steps=()):
    """Every path that exists, and a new one in each list and map."""
    if isinstance(value, dict | list):
        yield (*steps, "new" if isinstance(value, dict) else len(value))
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*steps, step)
            yield from paths(value[step], (*steps, step))


TEXTS = st.text("ay1.0 :#-'\"\n\t,[{*&é\u2028\x85\\", max_size=6) | st.sampled_from(
    ["null", "true", "1.30", "~", "<<", "=", "a\nb\n", " a\nb", "---", "a\n---\nb", "2026-01-01"]
)
VALUES = st.recursive(
    TEXTS | st.integers(2, 99) | st.booleans(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "name", "k", "on", "x y"]), inner, max_size=3)
    ),
    max_leaves=5,
)


def texts(value):
    """The editor leaves 1 alone when it is asked for "1": both read the same."""
    if isinstance(value, dict):
        return {key: texts(item) for key, item in value.items()}
    return [texts(item) for item in value] if isinstance(value, list) else str(value).lower()


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.data(), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_edits_change_what_they_name_and_nothing_else(data, newline, final_newline):
    text = (AWKWARD if final_newline else AWKWARD.rstrip()).replace("\n", newline)
    expected = json.loads(json.dumps(yaml.safe_load(text)))  # so that no two parts are one object
    for _ in range(4):
        *parents, last = steps = data.draw(st.sampled_from([*paths(expected["spec"], ("spec",))]))
        value = data.draw(st.none() | VALUES)
        holder = expected
        for step in parents:
            holder = holder[step]
        if isinstance(last, int):
            holder[last : last + 1] = [] if value is None else [value]
        elif value is None:
            holder.pop(last, None)
        else:
            holder[last] = value
        path = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps)[1:]
        text = edit(text, [Edit(THING, path, value)])
        assert texts(yaml.load(text, yaml.CSafeLoader)) == texts(expected)
        assert text.startswith("kind: Thing  # first")
        assert text.count("\n") == text.count(newline)
