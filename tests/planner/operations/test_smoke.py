"""The smoke test's own conduct, on the emulator, where nothing boots and so it must fail."""

import base64
import io
import json

from tests.planner.account.designs import design
from tests.smoke import recording
from tests.smoke.__main__ import main

FLAGS = ["--zone=us-east-1a", "--admin-access=198.51.100.7/32", "--wait=0"]


def test_writes_nothing_unless_the_account_is_typed(emulated, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))

    assert (main(FLAGS), emulated.writes) == (1, [])
    assert "an hour" in capsys.readouterr().out


def test_destroys_what_it_built_after_a_failure(emulated, monkeypatch, capsys):
    before = emulated.everything()
    monkeypatch.setattr("sys.stdin", io.StringIO(emulated.sts.get_caller_identity()["Account"]))

    assert main(FLAGS) == 1

    assert ("autoscaling", "create_auto_scaling_group") in emulated.writes
    assert "failed at `health`.\nIt is destroyed." in capsys.readouterr().out
    assert emulated.everything() == before


def test_a_recording_repeats_the_plan_without_an_account_and_holds_no_secret(emulated, tmp_path):
    emulated.given(text := design())
    secret = base64.b64encode(b"PASSWORD=hunter2").decode()
    emulated.ec2.create_launch_template(
        LaunchTemplateName="other", LaunchTemplateData={"UserData": secret}
    )
    key = emulated.s3.get_object(Bucket="state", Key="demo.k8s.local/sheerplan/pki/ca.key")
    recorded = recording.record(text, file := tmp_path / "replies.json")
    saved = file.read_text()
    assert secret not in saved
    assert base64.b64encode(key["Body"].read()).decode()[60:120] not in saved

    emulated.reset()
    emulated.calls.clear()
    replayed = recording.replay(file)
    assert (replayed.errors, replayed.changes, emulated.calls) == ((), (), [])
    assert replayed.resources == recorded.resources

    file.write_text(json.dumps(json.loads(saved) | {"manifest": design(nodes={"maxSize": 9})}))
    assert [item.kind for item in recording.replay(file).changes] == ["AutoscalingGroup"]
