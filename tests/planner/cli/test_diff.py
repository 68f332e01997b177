from pathlib import Path

import pytest

from tests.planner.account.designs import design


@pytest.fixture
def diff(sheerplan):
    def run(*flags, **new):
        Path("old.yaml").write_text(design())
        Path("new.yaml").write_text(design(**new))
        return sheerplan("diff", "old.yaml", "new.yaml", *flags)

    return run


def test_json_has_the_settings_and_what_follows(diff):
    result = diff("--json", sshAccess=[], nodes={"machineType": "t3.large"}).json
    assert result["settings"][-1] == {
        "document": "InstanceGroup/nodes",
        "path": "spec.machineType",
        "before": "t3.medium",
        "after": "t3.large",
    }
    assert (result["replaces_nodes"], result["opened"]) == (["nodes"], [])
    assert [path["target"] for path in result["closed"]] == ["cp", "nodes"]
    assert [risk["topic"] for risk in result["risks"]] == ["nodes"]
    assert "digest" not in result


def test_text_says_what_was_not_read(diff):
    run = diff(nodes={"maxSize": 5})
    assert run.status == 0
    assert "maxSize of nodes: 2 → 5. It updates 1 resource (Autoscaling group)." in run.out
    assert "AWS wasn't read" in run.out


def test_a_setting_that_changes_no_resource_is_still_a_change(diff):
    run = diff(snapshotController={"enabled": True})
    assert "1 changed setting, 0 changed resources." in run.out
    assert "No setting changes." in diff().out


def test_users_text_stays_text_in_markdown(diff):
    out = diff("--markdown", cloudLabels={"team": "<img src=x> [a](b) @ops"}).out
    assert r"\<img src=x\> \[a\](b) @&#8203;ops" in out


def test_an_error_or_a_missing_file_fails_it(diff, sheerplan):
    assert diff(kubernetesVersion="1.33.4").status == 1
    missing = sheerplan("diff", "none.yaml", "new.yaml")
    assert (missing.status, "none.yaml can't be read" in missing.out) == (1, True)
    assert sheerplan("diff", "-", "-").status == diff("--json", "--markdown").status == 2
