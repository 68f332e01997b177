import io
import signal
from pathlib import Path

import pytest

from planner import api
from planner.cli.terminal import Terminal

GROUP = api.Item(
    kind="AutoscalingGroup",
    name="nodes.demo",
    label="autoscaling group",
    action="update",
    origin=api.Origin(document="InstanceGroup/nodes", path="spec", line=40),
    fields=(
        api.FieldChange(name="max_size", before=2, after=5),
        api.FieldChange(name="zones", before=["a", "b"], after=["b", "c"], shape="set"),
        api.FieldChange(name="tags", before={"x": "1"}, after={"x": "\x1b[2J"}, shape="map"),
        api.FieldChange(
            name="policy", before={"A": 1, "B": 2}, after={"A": 3, "B": 2}, shape="json"
        ),
    ),
    risks=(api.Risk(topic="nodes", text="2 nodes need replacing."),),
    usage_after=(
        api.Usage(meter="instance", variant="t3.medium"),
        api.Usage(meter="spot", variant="t3.large"),
    ),
)
PLAN = api.Plan(cluster="demo", account="111111111111", region="us-east-1", resources=(GROUP,))
DENIED = api.Failure(cause="permission", code="AccessDenied", message="No.", fix="Allow it.")


@pytest.fixture(autouse=True)
def manifest(workplace):
    Path("c.yaml").touch()


def test_a_plan_shows_differences_risks_and_cost(sheerplan, monkeypatch):
    monkeypatch.setattr(api, "plan", lambda *_, **__: PLAN)
    run = sheerplan("plan", "c.yaml")
    lines = [" ".join(line.split()) for line in run.out.splitlines()]
    expected = [
        "~ update autoscaling group nodes.demo",
        "max_size: 2 → 5",
        *("- a", "+ c", "- x = 1", "+ x = \\x1b[2J", '- "A": 1,', '+ "A": 3,'),
        "nodes: 2 nodes need replacing.",
        "Cost: +$91.11 a month, with Spot at its On-Demand price",
        "t3.large Spot instances 0 → 1 +$60.74",
        "Plan: 1 to update.",
    ]
    assert [line for line in lines if line in expected] == expected
    assert (run.status, "\x1b" in run.out) == (0, False)


def test_a_destroy_has_three_lists(sheerplan, monkeypatch):
    plan = PLAN.model_copy(
        update={
            "destroy": True,
            "resources": (GROUP.model_copy(update={"action": "delete"}),),
            "kept": (api.Bystander(label="VPC", name="main", reason="It is shared."),),
        }
    )
    monkeypatch.setattr(api, "plan", lambda *_, destroy: plan if destroy else PLAN)
    text = " ".join(sheerplan("plan", "c.yaml", "--destroy").out.split())
    assert "To delete - delete autoscaling group nodes.demo Kept VPC main It is shared." in text
    assert "Blocking a delete nothing" in text


@pytest.mark.parametrize("command", ["apply", "destroy"])
def test_without_yes_the_plan_is_only_shown(sheerplan, monkeypatch, command):
    monkeypatch.setattr(api, "plan", lambda *_, **__: PLAN)
    monkeypatch.setattr(api, "apply", None)
    run = sheerplan(command, "c.yaml", "--json")
    assert (run.status, len(run.json["changes"]), run.errors[0]["code"]) == (2, 1, "not-confirmed")


def applying(monkeypatch, state, *steps, plan=PLAN):
    def apply(*_, on_plan, on_step, **__):
        if on_plan:
            on_plan(PLAN)
            for step in steps:
                on_step(step)
        return api.Outcome(state=state, plan=plan, steps=steps[-1:])

    monkeypatch.setattr(api, "apply", apply)


def test_an_apply_shows_its_steps_and_then_the_endpoints(sheerplan, monkeypatch):
    waiting = api.StepEvent(address=GROUP.address, state="waiting", detail="for its instances")
    built = PLAN.model_copy(update={"endpoints": api.Endpoints(api="api.example.com")})
    applying(
        monkeypatch,
        "done",
        waiting,
        waiting,
        api.StepEvent(address=GROUP.address, state="done"),
        plan=built,
    )
    run = sheerplan("apply", "c.yaml", "--yes")
    assert [" ".join(line.split()) for line in run.out.splitlines()[-6:]] == [
        "",
        "0/1 waiting autoscaling group nodes.demo for its instances",
        "1/1 updated autoscaling group nodes.demo",
        "",
        "Done: 1 change.",
        "API: https://api.example.com",
    ]
    assert run.status == 0


def test_a_failed_step_is_a_finding_with_its_cause_and_fix(sheerplan, monkeypatch):
    applying(
        monkeypatch, "failed", api.StepEvent(address=GROUP.address, state="failed", failure=DENIED)
    )
    run = sheerplan("apply", "c.yaml", "--yes", "--json")
    (error,) = run.errors
    assert error["message"] == "Couldn't update autoscaling group nodes.demo: No."
    assert (run.status, error["fix"], error["line"]) == (1, "Allow it.", 40)
    assert "0 done, 1 failed, 0 left" in sheerplan("apply", "c.yaml", "--yes").out


@pytest.mark.parametrize("state", ["busy", "stopped", "stale", "failed"])
def test_every_unfinished_run_has_an_error(sheerplan, monkeypatch, state):
    applying(monkeypatch, state)
    run = sheerplan("destroy", "c.yaml", "-y", "--json")
    assert (run.status, run.json["state"], len(run.errors)) == (1, state, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_asks_the_run_to_stop(sheerplan, monkeypatch, number):
    def apply(*_, should_stop, **__):
        assert not should_stop()
        signal.raise_signal(number)
        return api.Outcome(state="stopped" if should_stop() else "done", plan=PLAN)

    monkeypatch.setattr(api, "apply", apply)
    handler = signal.getsignal(number)
    run = sheerplan("apply", "c.yaml", "--yes", "--json")
    assert (run.json["state"], signal.getsignal(number)) == ("stopped", handler)


class Screen(io.StringIO):
    def isatty(self):
        return True


def test_colour_is_for_terminals_that_want_it(monkeypatch):
    Terminal(coloured := Screen()).line(("red", "a\rb\u202e"))
    monkeypatch.setenv("NO_COLOR", "1")
    Terminal(plain := Screen()).line(("red", "a"))
    assert (coloured.getvalue(), plain.getvalue()) == ("\x1b[31ma\\rb\\u202e\x1b[0m\n", "a\n")
