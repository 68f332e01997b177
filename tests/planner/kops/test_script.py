"""The script of a hand-over, run in a shell."""

import pytest

from planner import api
from tests.planner.emulated import sources
from tests.planner.kops.built import CONTROL_PLANE, EVERYTHING, NAME, NODES, edited, with_group


def script_for(built, manifest, **options):
    plan = built.plan(manifest)
    return api.kops_script(sources(manifest), plan, plan.kops, "plan 1", **options)


def test_it_applies_rolls_deletes_and_prunes_and_can_be_run_again(built):
    built.replace(with_group(built.manifest, "old"))
    built.update()
    before = built.instance_ids()
    odd = f"$(touch {built.folder}/ran) `id`\nEND\n---\n'\""
    part = [{"name": "a.sh", "type": "text/x-shellscript", "content": odd}]
    manifest = edited(built.manifest, {"sshAccess": ["192.0.2.0/24"]}, {"additionalUserData": part})
    script = script_for(built, manifest)
    done = built.run_script(script)
    assert done.returncode == 0, done.stderr
    assert built.ssh_sources() == {"192.0.2.0/24"}
    assert built.stored(f"instancegroup/{NODES}")["additionalUserData"] == part
    assert not (built.folder / "ran").exists()
    assert (built.instance_ids("old"), built.instance_ids() & before) == (set(), set())
    after = built.plan(manifest)
    assert (after.changes, after.setting_changes, after.kops.old_instances) == ((), (), ())
    again = built.run_script(script)
    assert again.returncode == 0, again.stderr


def test_it_refuses_to_overwrite_a_change_made_with_kops(built):
    script = script_for(built, edited(built.manifest, {}, {"maxSize": 3}))
    newer = {"kubernetesVersion": "1.35.5", "additionalPolicies.node": EVERYTHING}
    built.replace(edited(built.manifest, newer))
    done = built.run_script(script)
    assert done.returncode == 1
    assert "+  kubernetesVersion: 1.35.5" in done.stderr
    assert "Nothing was written" in done.stderr
    assert built.stored()["kubernetesVersion"] == "1.35.5"
    assert built.stored(f"instancegroup/{NODES}")["maxSize"] == 1


def test_what_kops_would_refuse_leaves_the_store_as_it_is(built):
    manifest = edited(built.manifest, {"sshAccess": ["192.0.2.0/24"]}, {"machineType": "m5.larg"})
    done = built.run_script(script_for(built, manifest))
    assert done.returncode == 1
    assert "m5.larg" in done.stderr
    assert built.stored()["sshAccess"] == ["0.0.0.0/0"]


@pytest.fixture
def recorded(built):
    """Runs a script with a kops and a Terraform that only note what would write."""
    log = built.folder / "log"
    (kops,) = built.program_that(
        f'case "$*" in *--yes*|*--target*) echo "kops $*" >>{log}; exit;; update*) exit;; esac'
    )
    (terraform,) = built.program_that(f'echo "terraform $*" >>{log}; exit')

    def run(script):
        done = built.run_script(script, KOPS=kops, TERRAFORM=terraform, TF_DIR="tf")
        assert done.returncode == 0, done.stderr
        return log.read_text().replace(f" --name={NAME} --state=s3://state", "").splitlines()

    return run


def test_an_upgrade_is_reconciled(built, recorded):
    lines = recorded(script_for(built, edited(built.manifest, {"kubernetesVersion": "1.35.5"})))
    assert lines == [
        "kops reconcile cluster --yes",
        "kops update cluster --yes --create-kube-config=false --prune",
    ]


def test_with_terraform_an_upgrade_takes_the_control_plane_first(built, recorded):
    manifest = edited(built.manifest, {"kubernetesVersion": "1.35.5"})
    lines = recorded(script_for(built, manifest, terraform=True))
    assert [line.partition(" --cloudonly")[0] for line in lines] == [
        "kops update cluster --target=terraform --out=tf --create-kube-config=false",
        "terraform -chdir=tf apply -target=aws_autoscaling_group."
        "control-plane-us-east-1a-masters-small-k8s-local",
        f"kops rolling-update cluster --yes --instance-group={CONTROL_PLANE}",
        "terraform -chdir=tf apply",
        f"kops rolling-update cluster --yes --instance-group={NODES}",
    ]
    assert built.stored()["kubernetesVersion"] == "1.35.5"
