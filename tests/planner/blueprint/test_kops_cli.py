import shlex
import subprocess

from planner.blueprint import kops_commands
from tests.planner.blueprint.helpers import HAND_MADE, NAME

CLUSTER = [f"--name={NAME}", "--state=s3://example-state"]
WITHOUT_DATABASES = HAND_MADE.rpartition("---\n")[0]


def commands(manifest, previous):
    lines = (
        shlex.split(line, comments=True) for line in kops_commands(manifest, previous).splitlines()
    )
    return [words for words in lines if words]


def test_an_edit_is_stored_previewed_applied_and_rolled_out():
    assert commands(HAND_MADE, None) == [
        ["kops", "replace", "--force", f"--filename={NAME}.yaml", CLUSTER[1]],
        ["kops", "update", "cluster", *CLUSTER],
        ["kops", "update", "cluster", *CLUSTER, "--yes"],
        ["kops", "rolling-update", "cluster", *CLUSTER, "--yes"],
        ["kops", "update", "cluster", *CLUSTER, "--yes", "--prune"],
    ]


def test_a_removed_instance_group_is_deleted():
    delete = ["kops", "delete", "instancegroup", *CLUSTER, "--yes", "--", "databases"]
    assert delete in commands(WITHOUT_DATABASES, HAND_MADE)


def test_an_upgrade_is_reconciled():
    upgraded = HAND_MADE.replace("1.33.2", "1.34.1")
    assert ["kops", "reconcile", "cluster", *CLUSTER, "--yes"] in commands(upgraded, HAND_MADE)


def test_users_text_stays_one_word():
    previous = HAND_MADE.replace("name: databases", 'name: "it\'s $(odd); x"')
    assert "it's $(odd); x" in [words[-1] for words in commands(WITHOUT_DATABASES, previous)]


def test_a_control_character_is_never_pasted_into_a_terminal():
    manifest = HAND_MADE.replace(
        "s3://example-state/shop.example.com", '"s3://a\\x15b/shop.example.com"'
    )
    commands = kops_commands(manifest, None)
    assert commands.replace("\n", "").isprintable()
    script = 'kops() { printf "%s\\n" "$@"; }\n' + commands
    words = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout
    assert b"\n--state=s3://a\x15b\n" in words
