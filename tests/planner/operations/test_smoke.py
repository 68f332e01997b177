"""The smoke test's own conduct, on the emulator, where nothing boots and so it must fail."""

import io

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
