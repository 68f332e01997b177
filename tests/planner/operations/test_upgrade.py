from planner import api
from planner.aws.lease import Lease
from tests.planner.operations.conftest import NO_WAITING, failure, small


def at(version):
    return small("abc", kubernetesVersion=version)


def test_backs_up_applies_and_rolls_the_control_plane_first_even_across_a_stop(boot):
    cluster = boot(at("1.34.1"))
    before = dict(cluster.running)
    for version, code in (("1.36.0", "version-skips-a-minor"), ("1.33.5", "version-goes-back")):
        assert code in [error.code for error in cluster.plan("upgrade", at(version)).errors]
    unapplied = cluster.plan(text=at("1.35.0"))
    assert (unapplied.changes, unapplied.findings[0].code) == ((), "version-not-applied")

    approved = cluster.plan("upgrade", at("1.35.0"))
    kinds = [item.kind for item in approved.changes]
    assert (kinds[:2], kinds[-4:]) == (["Download", "Backup"], ["Node"] * 4)
    assert kinds.count("LaunchTemplate") == 4
    options = {"approved": approved}
    stop = {"should_stop": lambda: bool(cluster.did("terminated"))}
    assert cluster.run("upgrade", at("1.35.0"), options=options | stop).state == "stopped"
    (error,) = cluster.plan(text=at("1.35.0"), groups=("nodes",)).errors
    assert error.code == "control-plane-first"

    assert cluster.run("upgrade", at("1.35.0"), options=options).state == "done"

    verbs = [verb for verb, _ in cluster.log if verb in ("backup", "terminated")]
    assert verbs == ["backup", *["terminated"] * 4]
    assert [before[i] for i in cluster.did("terminated")] == ["cp-a", "cp-b", "cp-c", "nodes"]
    assert {node.version for node in cluster.health().nodes} == {"1.35.0"}
    assert cluster.plan("upgrade", at("1.35.0")).changes == ()


def test_keeps_its_lease_from_the_backup_to_the_last_node(boot, monkeypatch):
    cluster, holders, put = boot(small()), [], Lease._put
    monkeypatch.setattr(Lease, "_put", lambda lease, name: holders.append(name) or put(lease, name))
    outcome = cluster.run("upgrade", small(kubernetesVersion="1.35.0"))
    assert (outcome.state, holders.index("")) == ("done", len(holders) - 1)
    assert {"Backup", "LaunchTemplate", "Node"} <= {i.kind for i in outcome.plan.changes}


def test_replaces_no_node_if_a_resource_change_fails(boot):
    cluster = boot(small())
    react = cluster.aws.intercept

    def deny_new_templates(service, operation, send):
        if operation == "create_launch_template_version":
            raise api.AwsError("UnauthorizedOperation", "no", "ec2:CreateLaunchTemplateVersion")
        return react(service, operation, send)

    cluster.aws.intercept = deny_new_templates
    outcome = cluster.run("upgrade", small(kubernetesVersion="1.35.0"))

    assert "ec2:CreateLaunchTemplateVersion" in failure(outcome).fix
    assert not [step for step in outcome.steps if step.address.startswith("Node/")]
    assert cluster.did("terminated") == []


def test_changes_nothing_without_its_backup(boot):
    cluster = boot(small())
    kubelet = cluster.nodes[cluster.ids("nodes")[0]]["status"]["nodeInfo"]
    kubelet["kubeletVersion"] = "v1.31.9"
    (error,) = cluster.plan("upgrade", small(kubernetesVersion="1.35")).errors
    assert error.code == "nodes-too-old"
    kubelet["kubeletVersion"] = "v1.32.0"
    cluster.unresponsive_members.add("a")
    cluster.aws.calls.clear()

    outcome = cluster.run(
        "upgrade", small(kubernetesVersion="1.35.0"), options={"timeouts": NO_WAITING}
    )

    assert "to take a backup" in failure(outcome).message
    assert {service for service, _ in cluster.aws.writes} == {"s3"}
    assert cluster.aws.plan(cluster.text).changes == ()
    assert cluster.get("live/backup") is None


def test_changes_nothing_for_a_version_that_does_not_download(boot):
    cluster = boot(small())
    cluster.unreleased.add("1.34.99")
    cluster.aws.calls.clear()

    outcome = cluster.run("upgrade", small(kubernetesVersion="1.34.99"))

    assert failure(outcome).message == "Kubernetes 1.34.99 can't be downloaded: curl exited with 22"
    assert ({service for service, _ in cluster.aws.writes}, cluster.did("backup")) == ({"s3"}, [])
    assert cluster.aws.plan(cluster.text).changes == ()


def test_an_older_node_service_is_not_asked_to_download(boot):
    cluster = boot(small())
    cluster._record("a", service=1)
    plan = cluster.plan("upgrade", small(kubernetesVersion="1.35.0"))
    assert "download-not-tried" in [finding.code for finding in plan.findings]
    assert plan.changes[0].kind == "Backup"


def test_the_plan_names_removed_apis_and_budgets_that_block(boot):
    cluster = boot(small())
    # As "Warning: Helpful Warnings Ahead" on kubernetes.io shows the metric.
    cluster.metrics = "".join(
        f'apiserver_requested_deprecated_apis{{group="{group}",removed_release="{release}",'
        f'resource="{resource}",subresource="",version="v1beta1"}} 1\n'
        for group, release, resource in (
            ("resource.k8s.io", "1.35", "deviceclasses"),
            ("networking.k8s.io", "1.37", "servicecidrs"),
            ("", "", "endpoints"),
        )
    )

    def said():
        plan = cluster.plan("upgrade", small(kubernetesVersion="1.35.0"))
        return {finding.code: finding.message for finding in plan.findings}

    assert "budget-blocks-drain" not in said()
    cluster.budgets["web"] = "web"
    found = said()
    assert found["budget-blocks-drain"].endswith("now: shop/web.")
    assert found["removed-api-in-use"].endswith("started: resource.k8s.io/v1beta1/deviceclasses.")
