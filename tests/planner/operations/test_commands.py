from functools import partial
from pathlib import Path

import yaml

from planner import api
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
