"""Sheerplan runs kops."""

import json
import urllib.error
import urllib.request

import pytest

from planner import api
from planner.aws import credential_server, lease
from planner.aws.clients import Clients
from tests.planner.emulated import errors, sources
from tests.planner.kops.built import CONTROL_PLANE, NAME, NODES, edited, with_group

PREVIEW = 'case "$*" in update*--yes*) ;; update*) {};; esac'


def names(plan):
    return [item.name for item in plan.steps]


def resized(built):
    return edited(built.manifest, {}, {"maxSize": 3})


def test_an_edit_is_previewed_without_a_write_and_then_applied_rolled_and_pruned(built):
    built.replace(with_group(built.manifest, "old"))
    built.update()
    before, account = built.instance_ids(), built.aws.everything()
    manifest = edited(built.manifest, {"sshAccess": ["192.0.2.0/24"]}, {"machineType": "m5.large"})
    plan = built.preview(with_group(manifest, "batch"))
    assert (errors(plan), built.aws.everything()) == ([], account)
    assert names(plan) == [
        *("replace", "update cluster", f"rolling-update of {NODES}"),
        *("delete instancegroup old", "update cluster --prune"),
    ]
    changes = {change.address: change for change in plan.preview.changes}
    assert changes[f"LaunchTemplate/{NODES}.{NAME}"].fields == {
        "InstanceType": "t3.medium -> m5.large"
    }
    assert changes[f"AutoscalingGroup/batch.{NAME}"].action == "create"

    printed = []
    outcome = built.apply(with_group(manifest, "batch"), plan, on_output=printed.extend)
    assert (outcome.state, outcome.moved) == ("done", ())
    assert "Cluster changes have been applied to the cloud." in printed
    assert built.ssh_sources() == {"192.0.2.0/24"}
    assert (built.instance_ids() & before, built.instance_ids("old")) == (set(), set())
    assert (outcome.plan.changes, outcome.plan.setting_changes) == ((), ())


def test_an_unedited_cluster_has_no_command_to_run(built):
    plan = built.preview(built.manifest)
    assert (errors(plan), plan.steps, plan.preview.changes) == ([], (), ())


def test_the_digest_covers_the_preview_and_the_commands(built):
    plan = built.preview(resized(built))
    for part in ("changes", "commands"):
        less = plan.kops.model_copy(update={"preview": plan.preview.model_copy(update={part: ()})})
        assert plan.model_copy(update={"kops": less}).digest != plan.digest


def test_nothing_is_written_if_the_second_preview_differs(built):
    plan = built.preview(manifest := resized(built))
    built.aws.autoscaling.update_auto_scaling_group(
        AutoScalingGroupName=f"{NODES}.{NAME}", MaxSize=9
    )
    outcome = built.apply(manifest, plan)
    assert (outcome.state, outcome.steps) == ("stale", ())
    assert f"update AutoscalingGroup/{NODES}.{NAME}" in outcome.moved[0]
    assert built.stored(f"instancegroup/{NODES}")["maxSize"] == 1


@pytest.mark.parametrize("moment", ["before the run", "during its preview"])
def test_a_change_that_is_only_stored_is_not_overwritten(built, moment):
    plan = built.preview(manifest := resized(built))

    def change(*_):
        built.replace(edited(built.manifest, {}, {"taints": ["a=b:NoSchedule"]}))

    if moment == "before the run":
        change()
    outcome = built.apply(manifest, plan, on_plan=change)
    assert (outcome.state, outcome.steps) == (
        "stale" if moment == "before the run" else "failed",
        (),
    )
    assert "state store was changed" in str([*outcome.moved, *outcome.plan.errors])
    assert built.stored(f"instancegroup/{NODES}")["taints"] == ["a=b:NoSchedule"]


@pytest.mark.parametrize(
    ("behaviour", "code", "words"),
    [
        ("echo 'Error: no such zone' >&2; exit 1", "kops-failed", "Error: no such zone"),
        ("echo 'panic: nil map' >&2; exit 2", "kops-failed", "crashed (status 2). It said: panic"),
        ("echo 'No changes need to be applied'; kill -9 $$", "kops-failed", "status -9"),
        ("echo 'W1226 AccessDenied: will retry' >&2; sleep 60", "kops-failed", "AccessDenied"),
        ("yes", "kops-failed", "kops update cluster"),
        ("echo 'Will adopt resources:'; exit 0", "kops-preview-unknown", "Will adopt resources:"),
        ("exit 0", "kops-preview-unknown", "unknown"),
    ],
)
def test_a_preview_that_goes_wrong_blocks_with_kops_own_words(built, behaviour, code, words):
    program = built.program_that(f'[ "$1" = replace ] && exit\n{PREVIEW.format(behaviour)}')
    plan = built.preview(resized(built), binaries=program, preview_timeout=1.5)
    (error,) = plan.errors
    assert (error.code, plan.preview) == (code, None)
    assert words in error.message


def test_what_only_kops_refuses_blocks_the_plan(built):
    program = built.program_that('[ "$1" = replace ] && { echo "Error: bad field" >&2; exit 1; }')
    (error,) = built.preview(resized(built), binaries=program).errors
    assert error.message == "kops replace failed. It said: Error: bad field"


def test_a_location_that_is_not_allowed_starts_no_kops(built):
    program = built.program_that(f"touch {built.folder}/started")
    plan = built.preview(
        edited(built.manifest, {"channel": "file:///srv/channel"}), binaries=program
    )
    assert errors(plan) == [("location-not-allowed", "spec.channel")]
    assert not (built.folder / "started").exists()


def test_the_matching_release_is_used_and_an_older_one_refused(built):
    older, newer = (
        built.program_that(f'[ "$1" = version ] && echo {version} && exit')
        for version in ("1.36.1", "1.37.0")
    )
    manifest, rolling = resized(built), api.Operation(kind="rolling-update")
    every = (*newer, built.program, *older)
    assert built.preview(built.manifest, rolling, binaries=every).preview.version == "1.36.2"
    (error,) = built.preview(manifest, binaries=older).errors
    assert (error.code, "needs kops 1.36.2" in error.message) == ("no-fitting-kops", True)
    plan = built.preview(manifest, binaries=(*older, *newer))
    assert any("kops 1.37.0 takes over" in risk.text for risk in plan.risks)
    assert "previewed with kops 1.37.0" in built.apply(manifest, plan).moved[0]


def test_kops_gets_a_minimal_environment_and_previews_with_a_session_that_only_reads(
    built, monkeypatch
):
    monkeypatch.setenv("SHEERPLAN_SECRET_KEY", "not for kops")
    sessions, call = [], Clients.call

    def noted(clients, service, operation, params):
        sessions.extend([params] if operation == "assume_role" else [])
        return call(clients, service, operation, params)

    monkeypatch.setattr(Clients, "call", noted)
    log = built.folder / "environment"
    program = built.program_that(f'[ "$1" = update ] && tr "\\0" "\\n" </proc/$$/environ >{log}')
    built.preview(resized(built), binaries=program)
    assert {line.partition("=")[0] for line in log.read_text().splitlines()} == {
        *("HOME", "TMPDIR", "AWS_REGION", "AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED"),
        *("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN"),
    }
    assert {one["PolicyArns"][0]["arn"] for one in sessions} == {
        "arn:aws:iam::aws:policy/ReadOnlyAccess"
    }


def test_credentials_go_only_to_who_has_the_token_and_are_new_each_time(built):
    with credential_server.serving(built.settings().access, "us-east-1", read_only=False) as given:
        url, token = given.values()

        def ask(token):
            request = urllib.request.Request(url, headers={"Authorization": token})
            with urllib.request.urlopen(request) as reply:
                return json.load(reply)["AccessKeyId"]

        assert ask(token) != ask(token)
        with pytest.raises(urllib.error.HTTPError, match="403"):
            ask("a guess")


def test_a_failed_run_keeps_no_key_and_is_resumed(built):
    manifest = edited(built.manifest, {"sshAccess": ["192.0.2.0/24"]}, {"machineType": "m5.large"})
    plan, key, printed = built.preview(manifest), "MIIEvQIBADANBg" * 5, []
    failing = f'[ "$1" = rolling-update ] && {{ echo "Error: bad key {key}" >&2; exit 1; }}'
    kops = built.settings(binaries=built.program_that(failing))
    failed = built.apply(manifest, plan, kops, on_output=printed.extend)
    assert [step.state for step in failed.steps] == ["done", "done", "failed"]
    assert "Error: bad key [hidden" in failed.steps[-1].failure.message
    assert key[:14] not in failed.model_dump_json() + str(printed)
    assert built.apply(manifest, plan).state == "stale"
    resumed = built.apply(manifest, plan, resume=True)
    assert (resumed.state, resumed.plan.kops.old_instances) == ("done", ())
    assert built.ssh_sources() == {"192.0.2.0/24"}


def test_stop_ends_a_rolling_update_that_holds_the_lease(built, monkeypatch):
    built.replace(manifest := edited(built.manifest, {"kubelet.maxPods": 50}))
    built.update()
    rolling, printed, others = api.Operation(kind="rolling-update"), [], []
    plan = built.preview(manifest, rolling)
    assert names(plan) == [f"rolling-update of {name}" for name in (CONTROL_PLANE, NODES)]
    monkeypatch.setattr(lease, "MAX_WAIT", 0)

    def on_output(lines):
        if "Draining" in lines:
            others.append(built.apply(manifest, plan, rolling=rolling).state)
        printed.extend(lines)

    slow = built.program_that('[ "$1" = rolling-update ] && { echo Draining; sleep 60; }')
    options = {"on_output": on_output, "should_stop": lambda: "Draining" in printed}
    outcome = built.apply(manifest, plan, built.settings(binaries=slow), rolling=rolling, **options)
    assert (outcome.state, len(outcome.steps), others) == ("stopped", 1, ["busy"])


def test_outside_the_sandbox_an_upgrade_is_reconciled_and_nodes_are_drained(built, monkeypatch):
    for name, value in built.environment.items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)

    def steps(**fields):
        manifest = sources(edited(built.manifest, fields))
        plan = api.plan_with_kops(manifest, built.settings(), api.Access())
        return [" ".join(item.values["arguments"]) for item in plan.steps]

    assert steps(kubernetesVersion="1.35.5") == ["replace --force", "reconcile cluster --yes"]
    assert (
        steps(kubernetesVersion="1.34.4")[-1]
        == f"rolling-update cluster --yes --instance-group={NODES}"
    )


def test_a_rule_that_kops_skips_makes_no_plan_stale_and_is_pruned_again(built):
    manifest = edited(built.manifest, {"sshAccess": ["192.0.2.0/24"]})
    plan = built.preview(manifest)
    kept = tuple(change for change in plan.preview.changes if not change.pruned)
    state = plan.kops.model_copy(
        update={"preview": plan.preview.model_copy(update={"changes": kept})}
    )
    skipping = built.program_that(
        f'case "$*" in *--prune*) [ -e {built.folder}/twice ] || exit 0;; esac'
    )
    approved, kops = plan.model_copy(update={"kops": state}), built.settings(binaries=skipping)
    failed = built.apply(manifest, approved, kops)
    assert "0.0.0.0/0 still has access" in failed.steps[-1].failure.message
    (built.folder / "twice").touch()
    assert built.apply(manifest, approved, kops, resume=True).state == "done"
    assert built.ssh_sources() == {"192.0.2.0/24"}
