import json
from functools import partial
from pathlib import Path

import yaml

from planner import api, cli
from tests.planner.account.designs import PRIVATE, design
from tests.planner.cli.conftest import sheerplan, workplace  # noqa: F401
from tests.planner.operations.conftest import small


def test_day_two_on_the_command_line(sheerplan, boot, monkeypatch):  # noqa: F811
    monkeypatch.setattr(api, "Timeouts", partial(api.Timeouts, poll=0))
    Path("c.yaml").write_text(small())
    refused = sheerplan("kubeconfig", "c.yaml")
    assert (refused.status, refused.out, "hasn't been created" in refused.err) == (1, "", True)
    cluster = boot(small())
    (old,) = cluster.ids("nodes")

    health = sheerplan("health", "c.yaml")
    assert (health.status, old in health.out, ": healthy." in health.out) == (0, True, True)
    assert yaml.safe_load(sheerplan("kubeconfig", "c.yaml").out)["kind"] == "Config"
    assert sheerplan("kubeconfig", "c.yaml", "--user=jo", "--json").json["user"] == "sheerplan:jo"
    assert "Nothing to do." in sheerplan("rolling-update", "c.yaml").out

    cluster.aws.calls.clear()
    for unconfirmed in (["rolling-update", "--force"], ["backup"]):
        assert sheerplan(*unconfirmed, "c.yaml").status == 2
    for wrong in (["kubeconfig", "--hours=25"], ["rolling-update", "--force", "--group=", "-y"]):
        assert sheerplan(*wrong, "c.yaml").status == 2
    assert cluster.aws.writes == []

    cluster.budgets[f"web-{old}"] = "web"
    held = sheerplan("rolling-update", "c.yaml", "--instance", old, "--drain-timeout=0", "--yes")
    assert (held.status, "PodDisruptionBudget shop/web" in held.out) == (1, True)
    cluster.budgets.clear()
    rolled = sheerplan("rolling-update", "c.yaml", "--yes", "--json").json
    assert (rolled["state"], [change["id"] for change in rolled["changes"]]) == ("done", [old])

    assert sheerplan("backup", "c.yaml", "--yes").status == 0
    (backup,) = sheerplan("backups", "c.yaml", "--json").json["backups"]
    assert backup["name"] in sheerplan("backups", "c.yaml").out
    assert sheerplan("restore", "c.yaml", "--backup", backup["name"], "--yes").status == 0
    assert cluster.did("restore") == [f"backups/{backup['name']}"]

    cluster.nodes.clear()
    sick = sheerplan("health", "c.yaml", "--json")
    assert (sick.status, sick.json["state"], len(sick.json["problems"])) == (1, "unhealthy", 2)


def test_outputs_and_the_detailed_exit_code(emulated, tmp_path, capsys):
    (file := tmp_path / "cluster.yaml").write_text(text := design(subnets=PRIVATE))

    def run(*words):
        return cli.main([*words, str(file)]), capsys.readouterr().out

    status, printed = run("outputs", "--json")
    assert (status, json.loads(printed)["findings"][0]["code"]) == (1, "not-built")
    assert (run("plan")[0], run("plan", "--detailed-exitcode")[0]) == (0, 3)
    emulated.given(text)
    assert run("plan", "--detailed-exitcode")[0] == 0
    (address,) = emulated.ec2.describe_addresses()["Addresses"]
    assert f"nat_addresses = {address['PublicIp']}\n" in run("outputs")[1]
    file.write_text(design(subnets=PRIVATE, sshAccess=["wrong"]))
    assert (run("plan", "--detailed-exitcode")[0], run("outputs")[0]) == (1, 0)
