"""The JSON keys of the commands that need an account, from one cluster's whole life."""

from functools import partial
from unittest import mock

from planner import api
from tests.planner.operations.conftest import small
from tests.released.surface import keys, reply


def printed(aws, boot, folder):
    """`boot` is the fixture of that name. Each command is also made to fail, for its findings."""
    file = folder / "cluster.yaml"
    lines = set()

    def run(command, *flags, status=0):
        value = reply(*command.split(), str(file), *flags, status=status)
        lines.update(keys(value, f"printed {command}"))
        lines.update(f"printed kind {change['kind']}" for change in value.get("changes", ()))
        return value

    def denied(command, *flags, calls):
        def refuse(service, operation, send):
            if operation.startswith(calls):
                raise api.AwsError("AccessDenied", "No.", f"{service}:{operation}", "1")
            return send()

        with mock.patch.object(aws, "intercept", refuse):
            assert run(command, *flags, "--yes", status=1)["state"] == "failed"

    file.write_text("kind: Cluster")
    for command in ("health", "backups", "kubeconfig"):
        run(command, status=1)
    file.write_text(small())
    run("plan")
    cluster = boot(small())
    with mock.patch.object(api, "Timeouts", partial(api.Timeouts, poll=0)):
        run("kubeconfig")
        run("backup", "--yes")
        run("health")
        run("restore", "--backup", run("backups")["backups"][0]["name"], "--yes")
        denied("rolling-update", "--force", "--group=nodes", calls=("detach_", "terminate_"))
        file.write_text(small(kubernetesVersion="1.35.0"))
        run("upgrade", "--yes")
    cluster.aws.intercept = None

    file.write_text(small(kubernetesVersion="1.35.0", sshAccess=["0.0.0.0/0"]))
    denied("apply", calls="authorize_")
    vpc = aws.named("vpcs", "demo.k8s.local")["VpcId"]
    theirs = aws.ec2.create_security_group(GroupName="theirs", Description="Theirs", VpcId=vpc)
    assert run("plan --destroy", status=1)["in_the_way"]
    run("destroy", "--yes", status=1)
    aws.ec2.delete_security_group(GroupId=theirs["GroupId"])
    run("destroy", "--yes")
    return lines
