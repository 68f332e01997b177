"""etcd's volumes, and each instance group's node configuration, launch template and instances."""

import base64
import hashlib
from functools import partial
from typing import Any

from clusters.sandbox.kops.cloud import Cloud
from clusters.sandbox.kops.store import Clients, Document, dump

OF_NODES = ("containerd", "fileAssets", "hooks", "ntp", "packages", "sysctlParameters")
OF_CONTROL_PLANE = ("kubeAPIServer", "kubeControllerManager", "kubeScheduler", "masterKubelet")


def group_name(cluster: str, group: Document) -> str:
    return f"{group['metadata']['name']}.{'masters.' * _is_master(group)}{cluster}"


def _is_master(group: Document) -> bool:
    return bool(group["spec"]["role"] == "Master")


def old_instances(aws: Clients, name: str, *, every: bool) -> list[str]:
    latest = _latest_template(aws("ec2"), name).get("VersionNumber")
    reply = aws("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[name])
    members = (one for group in reply["AutoScalingGroups"] for one in group["Instances"])
    return [
        m["InstanceId"] for m in members if every or m["LaunchTemplate"]["Version"] != str(latest)
    ]


def _latest_template(ec2: Any, name: str) -> Document:
    rows = ec2.describe_launch_template_versions(Versions=["$Latest"])["LaunchTemplateVersions"]
    return next((row for row in rows if row["LaunchTemplateName"] == name), {})


def ensure_groups(cloud: Cloud, groups: dict[str, Document]) -> None:
    zones = {subnet["name"]: subnet["zone"] for subnet in cloud.spec["subnets"]}
    for etcd in cloud.spec["etcdClusters"]:
        for member in etcd["etcdMembers"]:
            zone = zones[groups[member["instanceGroup"]]["spec"]["subnets"][0]]
            _ensure_volume(cloud, etcd, member, zone)
    for group in groups.values():
        name = group_name(cloud.name, group)
        _ensure_auto_scaling_group(cloud, group, name, _ensure_template(cloud, group, name))


def _ensure_volume(cloud: Cloud, etcd: Document, member: Document, zone: str) -> None:
    name, size = f"{member['name']}.etcd-{etcd['name']}.{cloud.name}", member.get("volumeSize", 20)
    members = ",".join(sorted(one["name"] for one in etcd["etcdMembers"]))
    tags = {f"k8s.io/etcd/{etcd['name']}": f"{member['name']}/{members}", "k8s.io/role/master": "1"}
    asked = {"AvailabilityZone": zone, "Size": size, "VolumeType": "gp3", "Encrypted": True}
    create = partial(cloud.ec2.create_volume, **asked, **cloud.tagged("volume", name, **tags))
    found = cloud.find("volumes", name)
    cloud.ensure(f"EBSVolume/{name}", found.get("VolumeId"), create, SizeGB=size)
    if found:
        grow = partial(cloud.ec2.modify_volume, VolumeId=found["VolumeId"], Size=size)
        cloud.modify(f"EBSVolume/{name}", {"SizeGB": found["Size"]}, {"SizeGB": size}, grow)


def _user_data(cloud: Cloud, group: Document) -> str:
    name, spec, master = group["metadata"]["name"], group["spec"], _is_master(group)
    kubelet = cloud.spec.get("kubelet", {}) | spec.get("kubelet", {})
    kubelet |= {key: spec[key] for key in ("nodeLabels", "taints") if key in spec}
    keys = (*OF_NODES, *(OF_CONTROL_PLANE if master else ()))
    config = {key: both for key in keys if any(both := [cloud.spec.get(key), spec.get(key)])}
    config |= {"KubernetesVersion": cloud.spec["kubernetesVersion"], "KubeletConfig": kubelet}
    key = f"igconfig/{'control-plane' if master else 'node'}/{name}/nodeupconfig.yaml"
    cloud.ensure_file(f"nodeupconfig-{name}", key, text := dump(config))
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    parts = "".join(f"{part['content']}\n" for part in spec.get("additionalUserData", ()))
    return f"#!/bin/bash\nInstanceGroupName: {name}\nNodeupConfigHash: {digest}\n{parts}"


def _tags(cloud: Cloud, group: Document, name: str) -> list[dict[str, str]]:
    roles = ("control-plane", "master") if _is_master(group) else ("node",)
    more = group["spec"].get("cloudLabels", {}) | {f"k8s.io/role/{role}": "1" for role in roles}
    more["kops.k8s.io/instancegroup"] = group["metadata"]["name"]
    return sorted(cloud.tags(name, **more), key=str)


def _ensure_template(cloud: Cloud, group: Document, name: str) -> str:
    ec2, spec, master = cloud.ec2, group["spec"], _is_master(group)
    stem, tags = f"{'masters' if master else 'nodes'}.{cloud.name}", _tags(cloud, group, name)
    owner, _, image = spec["image"].partition("/")
    by_name = {"Owners": [owner], "Filters": [{"Name": "name", "Values": [image]}]}
    types = {subnet["name"]: subnet["type"] for subnet in cloud.spec["subnets"]}
    size = spec.get("rootVolumeSize", 64 if master else 128)
    disk = {"VolumeSize": size, "VolumeType": "gp3", "Iops": 3000, "Throughput": 125}
    data = {
        "ImageId": ec2.describe_images(**by_name)["Images"][0]["ImageId"] if image else owner,
        "InstanceType": spec["machineType"],
        "IamInstanceProfile": {"Name": stem},
        "BlockDeviceMappings": [
            {
                "DeviceName": "/dev/sda1",
                "Ebs": disk | {"Encrypted": True, "DeleteOnTermination": True},
            }
        ],
        "NetworkInterfaces": [
            {
                "DeviceIndex": 0,
                "AssociatePublicIpAddress": types[spec["subnets"][0]] != "Private",
                "Groups": [cloud.ids[f"SecurityGroup/{stem}"]],
            }
        ],
        "MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": 1},
        "UserData": base64.b64encode(_user_data(cloud, group).encode()).decode(),
        "TagSpecifications": [{"ResourceType": "instance", "Tags": tags}],
    }
    asked = {"LaunchTemplateName": name, "LaunchTemplateData": data}

    def create() -> str:
        own = [{"ResourceType": "launch-template", "Tags": tags}]
        reply = ec2.create_launch_template(**asked, TagSpecifications=own)
        return str(reply["LaunchTemplate"]["LaunchTemplateId"])

    def add_version() -> None:
        ec2.create_launch_template_version(**asked)
        ec2.create_tags(Resources=[found["LaunchTemplateId"]], Tags=tags)

    address, found = f"LaunchTemplate/{name}", _latest_template(ec2, name)
    if found:
        cloud.modify(address, _compared(found["LaunchTemplateData"]), _compared(data), add_version)
    shown = {"InstanceType": spec["machineType"], "Tags": tags}
    return cloud.ensure(address, found.get("LaunchTemplateId"), create, **shown)


def _compared(data: Document) -> Document:
    return {
        "ImageID": data["ImageId"],
        "InstanceType": data["InstanceType"],
        "RootVolumeSize": data["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"],
        "Tags": sorted(data["TagSpecifications"][0]["Tags"], key=str),
        "UserData": base64.b64decode(data["UserData"]).decode(),
    }


def _ensure_auto_scaling_group(cloud: Cloud, group: Document, name: str, template: str) -> None:
    scaling, spec, tags = cloud.aws("autoscaling"), group["spec"], _tags(cloud, group, name)
    subnets = ",".join(sorted(cloud.ids[f"Subnet/{one}.{cloud.name}"] for one in spec["subnets"]))
    sizes = {"MaxSize": spec["maxSize"], "MinSize": spec["minSize"]}
    asked = {"AutoScalingGroupName": name, "VPCZoneIdentifier": subnets, **sizes}
    own = {"ResourceId": name, "ResourceType": "auto-scaling-group", "PropagateAtLaunch": True}

    def create() -> str:
        targets = cloud.aws("elbv2").describe_target_groups(LoadBalancerArn=cloud.ids["api"])
        arns = [row["TargetGroupArn"] for row in targets["TargetGroups"] if _is_master(group)]
        scaling.create_auto_scaling_group(
            **asked,
            LaunchTemplate={"LaunchTemplateId": template, "Version": "$Latest"},
            Tags=[tag | own for tag in tags],
            TargetGroupARNs=arns,
        )
        scaling.put_lifecycle_hook(
            AutoScalingGroupName=name,
            LifecycleHookName=f"{group['metadata']['name']}-NTHLifecycleHook",
            LifecycleTransition="autoscaling:EC2_INSTANCE_TERMINATING",
        )
        return name

    def update() -> None:
        scaling.update_auto_scaling_group(**asked)
        scaling.create_or_update_tags(Tags=[tag | own for tag in tags])

    address = f"AutoscalingGroup/{name}"
    rows = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"]
    cloud.ensure(address, name if rows else None, create, **sizes, Tags=tags)
    for row in rows:
        present = [{"Key": tag["Key"], "Value": tag["Value"]} for tag in row["Tags"]]
        had = row | {"Subnets": ",".join(sorted(row["VPCZoneIdentifier"].split(",")))}
        had["Tags"] = [tag for tag in tags if tag in present]
        cloud.modify(address, had, sizes | {"Subnets": subnets, "Tags": tags}, update)
