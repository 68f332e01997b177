"""The stand-in's commands."""

import argparse
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import yaml

from clusters.sandbox.kops import VERSION, KopsError
from clusters.sandbox.kops.cloud import Cloud
from clusters.sandbox.kops.groups import ensure_groups, group_name, old_instances
from clusters.sandbox.kops.network import ensure_network
from clusters.sandbox.kops.services import ensure_services
from clusters.sandbox.kops.store import Clients, Document, Folder, dump

LABEL = "kops.k8s.io/cluster"
APPLIED = "\nCluster changes have been applied to the cloud.\n\n"


def run(arguments: Sequence[str], aws: Clients) -> str:
    """Returns what kops would print."""
    parser = argparse.ArgumentParser(prog="kops", allow_abbrev=False)
    parser.add_argument("words", nargs="+")
    for name in ("name", "state", "filename", "output", "target", "out", "create-kube-config"):
        parser.add_argument(f"--{name}")
    for name in ("bastion-interval", "control-plane-interval", "node-interval", "instance-group"):
        parser.add_argument(f"--{name}")
    for name in ("yes", "force", "prune", "cloudonly", "short"):
        parser.add_argument(f"--{name}", action="store_true")
    options = parser.parse_intermixed_args([word for word in arguments if word != "--"])
    folder = Folder(aws, f"{options.state}/{options.name}")
    match options.words:
        case ["version"]:
            return f"{VERSION}\n" if options.short else f"Client version: {VERSION}\n"
        case ["get", "cluster"]:
            return dump(folder.cluster())
        case ["get", "instancegroups"]:
            groups = folder.groups().values()
            return "\n---\n\n".join(dump(_labelled(one, options.name)) for one in groups)
        case ["replace"]:
            return _replace(aws, options.state, Path(options.filename).read_text(), options.force)
        case ["update", "cluster"] if options.target:
            Path(options.out, "kubernetes.tf").write_text("# The stand-in writes no resources.\n")
            return f"\nTerraform output has been placed into {options.out}\n"
        case ["update", "cluster"]:
            return _update(folder, yes=options.yes, prune=options.prune)
        case ["rolling-update", "cluster"]:
            return _roll(folder, options.instance_group, yes=options.yes, force=options.force)
        case ["reconcile", "cluster"] if options.yes:
            steps = _update(folder, yes=True), _roll(folder, None, yes=True)
            return "".join([*steps, _update(folder, yes=True, prune=True)])
        case ["delete", "instancegroup", name] if options.yes:
            return _delete_group(folder, name)
    raise KopsError(f"the stand-in has no command {' '.join(options.words)}")


def _labelled(group: Document, cluster: str) -> Document:
    labels = group["metadata"].get("labels", {}) | {LABEL: cluster}
    return group | {"metadata": group["metadata"] | {"labels": labels}}


def _replace(aws: Clients, state: str, text: str, force: bool) -> str:
    """Document by document, so a failure leaves the earlier ones stored."""
    for document in map(yaml.safe_load, text.split("\n---\n")):
        metadata, spec = document["metadata"], document["spec"]
        cluster, key = metadata["name"], "config"
        if document["kind"] != "Cluster":
            cluster, key = metadata.get("labels", {}).get(LABEL), f"instancegroup/{cluster}"
            if not cluster:
                why = f'must specify "{LABEL}" label with cluster name to replace instanceGroup'
                raise KopsError(why)
            if spec.get("maxSize", 1) < spec.get("minSize", 0):
                why = "spec.maxSize: Forbidden: maxSize must be greater than or equal to minSize."
                raise KopsError(f"error replacing instanceGroup: {why}")
        folder = Folder(aws, f"{state}/{cluster}")
        if not ((old := folder.document(key)) or force):
            raise KopsError(f"{metadata['name']} does not exist (try adding --force flag)")
        if old and old["spec"] != spec:
            metadata["generation"] = old["metadata"].get("generation", 0) + 1
        metadata.setdefault("creationTimestamp", f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
        folder.write(key, dump(document))
    return ""


def _update(folder: Folder, *, yes: bool, prune: bool = False) -> str:
    cluster, groups = folder.cluster(), folder.groups()
    cloud = Cloud(folder.aws, cluster, writes=yes, prunes=prune)
    last = cloud.base.read("kops-version.txt") or VERSION
    if [*map(int, last.split("."))] > [*map(int, VERSION.split("."))]:
        raise KopsError("kops version older than last used to update the cluster")
    for name, group in groups.items():
        if not cloud.has_machine_type(size := group["spec"]["machineType"]):
            raise KopsError(f'{name}.spec.machineType: Invalid value: "{size}"')
    # kops reads its keys even for a preview.
    if not cloud.base.read(key := "pki/private/kubernetes-ca/keyset.yaml") and yes:
        cloud.base.write(key, "The stand-in has no keys.\n")
    defaults = {"podCIDR": "100.96.0.0/11", "serviceClusterIPRange": "100.64.0.0/13"}
    completed = cluster | {"spec": defaults | cluster["spec"]}
    cloud.ensure_file("cluster-completed.spec", "cluster-completed.spec", dump(completed))
    cloud.ensure_file("kops-version.txt", "kops-version.txt", VERSION)
    ensure_network(cloud)
    ensure_services(cloud)
    ensure_groups(cloud, groups)
    return APPLIED if yes else cloud.preview()


def _roll(folder: Folder, only: str | None, *, yes: bool, force: bool = False) -> str:
    cluster, scaling = folder.cluster()["metadata"]["name"], folder.aws("autoscaling")
    lines, needed = ["NAME\tSTATUS\tNEEDUPDATE"], False
    for name, group in folder.groups().items():
        if only not in (None, name):
            continue
        old = old_instances(folder.aws, group_name(cluster, group), every=force)
        lines.append(f"{name}\t{'NeedsUpdate' if old else 'Ready'}\t{len(old)}")
        needed |= bool(old)
        for instance in old if yes else ():
            scaling.terminate_instance_in_auto_scaling_group(
                InstanceId=instance, ShouldDecrementDesiredCapacity=False
            )
    if not (needed and yes):
        lines += [
            "",
            "Must specify --yes to rolling-update." if needed else "No rolling-update required.",
        ]
    return "\n".join([*lines, ""])


def _delete_group(folder: Folder, name: str) -> str:
    if not (group := folder.groups().get(name)):
        raise KopsError(f'error reading InstanceGroup "{name}": not found')
    built = group_name(folder.cluster()["metadata"]["name"], group)
    scaling = folder.aws("autoscaling")
    if scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[built])["AutoScalingGroups"]:
        scaling.delete_auto_scaling_group(AutoScalingGroupName=built, ForceDelete=True)
        folder.aws("ec2").delete_launch_template(LaunchTemplateName=built)
    folder.delete(f"instancegroup/{name}")
    return f'InstanceGroup "{name}" found for deletion\n\nDeleted InstanceGroup: "{name}"\n'
