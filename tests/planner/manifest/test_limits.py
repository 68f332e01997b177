"""tests/bench/limits.py has the times and the memory."""

import pytest

from planner import api
from tests.planner.emulated import sources
from tests.planner.manifest import extremes
from tests.planner.manifest.extremes import PAST, SAMPLE, assets, cluster


@pytest.mark.parametrize("limit", PAST)
def test_input_past_a_limit_is_refused(limit):
    reading = api.read(sources(PAST[limit]()))
    (refusal,) = (f for f in reading.findings if f.code == "manifest-too-large")
    assert (reading.manifest, refusal.concern) == (None, "identity")
    assert limit in refusal.message


@pytest.mark.parametrize(
    ("count", "text", "limit"),
    [
        (1_001, "", "1,000 files"),
        (3, "#" * 700_000, "bytes"),
        (3, "a: 1\n---\n" * 400, "documents"),
    ],
    ids=["files", "bytes", "documents"],
)
def test_limits_hold_for_all_files_together(count, text, limit):
    (refusal,) = api.read(sources(text) * count).findings
    assert limit in refusal.message


def test_three_hundred_instance_groups_with_labels_and_files_are_ordinary():
    files = [*assets(100_000), *assets(500_000, name="b", roles=["ControlPlane"])]
    reading = api.read(sources(cluster(300, cloudLabels=extremes.labels(30), fileAssets=files)))
    assert (len(reading.manifest.groups), reading.findings) == (302, ())


def test_errors_past_the_thousandth_are_cut_off_and_the_preview_stays():
    plan = api.check(sources(cluster(1, lambda _: {"packages": ["?"] * 1_100})))
    codes = [finding.code for finding in plan.errors]
    assert (codes.count("invalid-name"), codes.count("too-many-errors")) == (1_000, 1)
    assert plan.resources


def test_user_data_gets_a_short_boundary_that_no_part_holds():
    part = {"name": "a", "type": "text/x-shellscript", "content": "--sheerplan-part" + "x" * 99}
    plan = api.check(sources(cluster(1, lambda _: {"additionalUserData": [part]})))
    (template,) = (i for i in plan.resources if i.address.startswith("LaunchTemplate/n0."))
    boundary = template.values["user_data"].split('"')[1]
    assert len(boundary) <= 70
    assert boundary not in part["content"]


@pytest.mark.parametrize("value", ["NaN", "1e999", r'"\ud800"', r'"\u0000"', "[" * 300 + "]" * 300])
def test_a_policy_that_no_plan_could_store_is_an_error(value):
    policy = f'[{{"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {value}}}]'
    plan = api.check(sources(cluster(additionalPolicies={"node": policy})))
    assert [finding.code for finding in plan.errors] == ["invalid-policy"]
    assert "additional." not in plan.model_dump_json(include={"resources"})


def test_an_escaped_nul_is_refused_with_its_line():
    (refusal,) = api.read(sources(f'{SAMPLE}  image: "a\\0b"\n')).findings
    assert (refusal.code, refusal.line) == ("file-encoding", SAMPLE.count("\n") + 1)


def test_choices_that_multiply_past_a_limit_are_refused():
    groups = [api.NodeGroup(name=f"n{number}") for number in range(200)]
    ids = [f"sg-{number}" for number in range(900)]
    choices = api.Blueprint(
        name="a.k8s.local", zones=["us-east-1a"], node_groups=groups, node_security_groups=ids
    )
    design = api.new(choices)
    assert (design.manifest, [f.code for f in design.findings]) == (None, ["manifest-too-large"])


@pytest.mark.parametrize("comment", ["", "  # the office"])
def test_hundreds_of_entries_are_added_at_once_and_comments_stay(comment):
    text = SAMPLE.replace(
        "sshAccess:\n  - 198.51.100.0/24", f"sshAccess:\n  - 10.0.0.0/8{comment}\n  - 10.1.0.0/16"
    )
    wanted = ["10.0.0.0/8", *extremes.blocks(110)]
    edited = api.edit(text, [api.Edit("Cluster/demo.k8s.local", "spec.sshAccess", wanted)])
    assert list(api.read(sources(edited)).manifest.spec.ssh_access) == wanted
    assert f"- 10.0.0.0/8{comment}\n" in edited
