"""Instance groups: size, subnets, and what their instances start with."""

import re
from collections.abc import Iterator

from planner.boot import images
from planner.findings import Finding
from planner.manifest.group_spec import GroupSpec
from planner.manifest.models import InstanceGroup, Manifest
from planner.manifest.report import (
    entries,
    group_was_dropped,
    listed,
    shown,
    subnet_was_dropped,
    was_dropped,
)
from planner.rules.common import (
    check_arn,
    check_range,
    check_region,
    no_effect,
    repeats,
    unknown_name,
)

_MAX_SIZE = 2**31 - 1
_USER_DATA_TYPES = (
    "text/x-shellscript",
    "text/cloud-config",
    "text/cloud-config-archive",
    "text/cloud-boothook",
    "text/part-handler",
    "text/upstart-job",
    "text/x-include-url",
    "text/x-include-once-url",
)


def check(manifest: Manifest) -> Iterator[Finding]:
    if manifest.groups and not manifest.with_role("Node") and not group_was_dropped(manifest):
        message = "No instance group has the role Node, so ordinary pods have nowhere to run."
        yield manifest.spec.place.warning("no-nodes", message, "Add one with role: Node.")
    for group in manifest.groups:
        yield from other_system(group, group.spec.image or "")
        yield from _sizes(manifest, group.spec)
        yield from _subnets(manifest, group)
        yield from _instance_types(manifest, group.spec)
        yield from _metadata(group.spec)
        yield from _user_data(group.spec)
        yield from _external_balancers(manifest, group.spec)
    yield from _public_addresses(manifest)


def _sizes(manifest: Manifest, spec: GroupSpec) -> Iterator[Finding]:
    low, high = spec.sizes
    for name, size in (("minSize", spec.min_size), ("maxSize", spec.max_size)):
        if size is not None and not 0 <= size <= _MAX_SIZE:
            fix = "Use 0 or more."
            yield (spec.place / name).error("out-of-range", f"{name} is {size}.", fix)
    if low > high >= 0 and not was_dropped(manifest, spec.place / "minSize"):
        default = " by default" if spec.min_size is None else ""
        message = f"maxSize is {high}, below minSize, which is {low}{default}."
        fix = f"Raise maxSize to {low} or more, or lower minSize."
        yield (spec.place / "maxSize").error("max-below-min", message, fix)


def _subnets(manifest: Manifest, group: InstanceGroup) -> Iterator[Finding]:
    place = group.spec.place / "subnets"
    if subnet_was_dropped(manifest) or not manifest.subnets:
        return
    if not group.spec.subnets and not was_dropped(manifest, place):
        fix = f"List one or more of {listed(manifest.subnets, most=8)}."
        if group.spec.role == "Bastion":
            fix = f"{fix} Or add a Utility subnet, which is a bastion's default."
        yield place.error("missing-field", f"{group.name} has no subnet.", fix)
    located = list(entries(manifest, place, group.spec.subnets))
    for at, name in located:
        if name not in manifest.subnets:
            yield unknown_name(name, at, "subnet", manifest.subnets)
    for at, name in repeats(located, lambda entry: entry[1]):
        finding = at.error("duplicate-entry", f"{name} is listed twice.", "Remove one.")
        yield finding.fixed_by(at.set_to(None))
    subnets = manifest.subnets_of(group)
    if len({subnet.public for subnet in subnets}) > 1:
        yield place.error(
            "mixed-subnet-types",
            f"{group.name} mixes public subnets ({listed(s.name for s in subnets if s.public)}) "
            "with private ones, but its launch template gives all instances a public IP or none.",
            "Use separate instance groups for public and private subnets.",
        )


def _public_addresses(manifest: Manifest) -> Iterator[Finding]:
    for group in manifest.groups:
        place, wanted = group.spec.place / "associatePublicIp", group.spec.associate_public_ip
        subnets = manifest.subnets_of(group)
        if wanted and subnets and not any(subnet.public for subnet in subnets):
            message = "associatePublicIp has no effect in a private subnet."
            yield place.note("field-without-effect", message, "Remove it.")
        needs_public_ip = any(subnet.public and subnet.egress != "External" for subnet in subnets)
        if wanted is False and needs_public_ip and group.spec.role != "Bastion":
            message = (
                f"In a public subnet without a public IP, {group.name} has no internet access."
            )
            fix = "Remove associatePublicIp, or move the instance group to Private subnets."
            yield place.warning("no-way-out", message, fix)


def _instance_types(manifest: Manifest, spec: GroupSpec) -> Iterator[Finding]:
    place, mixed = spec.place / "machineType", spec.mixed_instances_policy
    named = [(place, name.strip()) for name in spec.machine_type.split(",") if name.strip()]
    if mixed:
        named += entries(manifest, mixed.place / "instances", mixed.instances)
    for at, name in named:
        if not re.fullmatch(r"[a-z][-a-z0-9]*\.[-a-z0-9]+", name):
            fix = "Write one instance type, such as t3.medium."
            yield at.error("invalid-machine-type", f"{shown(name)} isn't an instance type.", fix)
    if not (named or (mixed and mixed.instance_requirements) or was_dropped(manifest, place)):
        message = f"Without machineType, the instance group uses {spec.machine_types[0]}."
        yield place.note("default-machine-type", message, "Set it to choose another.")
    if spec.cpu_credits and not any(re.match(r"t\d", name) for name in spec.machine_types):
        yield no_effect(spec.place / "cpuCredits", "only burstable (T) instance types have them")


def _metadata(spec: GroupSpec) -> Iterator[Finding]:
    metadata = spec.instance_metadata
    place = metadata.place / "httpPutResponseHopLimit"
    yield from check_range(metadata.http_put_response_hop_limit, place, 1, 64)
    if 1 < metadata.http_put_response_hop_limit <= 64:
        message = "With a hop limit above 1, every pod can use the instance's IAM role."
        fix = "Set it to 1, and use IRSA to give pods their own IAM roles."
        yield place.note("metadata-loosened", message, fix)
    if metadata.http_tokens == "optional":
        message = "This allows IMDSv1, so an SSRF attack could read the instance's credentials."
        fix = "Set httpTokens to required, unless software on the instance still needs IMDSv1."
        yield (metadata.place / "httpTokens").warning("metadata-loosened", message, fix)


def _user_data(spec: GroupSpec) -> Iterator[Finding]:
    if spec.compress_user_data and spec.role == "Bastion" and not spec.additional_user_data:
        message = "compressUserData has no effect: this bastion has no additionalUserData."
        yield (spec.place / "compressUserData").note("field-without-effect", message, "Remove it.")
    for part in spec.additional_user_data:
        if part.type not in _USER_DATA_TYPES:
            message = f"{shown(part.type)} isn't a user data type that kops supports."
            fix = f"Use {listed(_USER_DATA_TYPES, 'or')}."
            yield (part.place / "type").error("invalid-choice", message, fix)
        if not part.name.isprintable() or re.search(r'["\\/]', part.name):
            message = f"{shown(part.name)} isn't a valid file name."
            fix = "Remove quotes, slashes and line breaks."
            yield (part.place / "name").error("invalid-name", message, fix)
    for part in repeats(spec.additional_user_data, lambda part: part.name):
        name = shown(part.name)
        message = f"Two user data parts are named {name}, so one would overwrite the other."
        yield (part.place / "name").warning("duplicate-entry", message, "Rename one of them.")


def _external_balancers(manifest: Manifest, spec: GroupSpec) -> Iterator[Finding]:
    for entry in spec.external_load_balancers:
        name, arn = entry.load_balancer_name, entry.target_group_arn
        if bool(name) == bool(arn) and not was_dropped(manifest, entry.place):
            message = "An entry needs either loadBalancerName or targetGroupArn."
            yield entry.place.error("invalid-value", message, "Set exactly one in each entry.")
        if name and not re.fullmatch(r"[-A-Za-z0-9]{1,32}", name):
            message = f"{shown(name)} isn't a valid Classic Load Balancer name."
            fix = "Correct the name. For an NLB or ALB, use targetGroupArn."
            yield (entry.place / "loadBalancerName").error("invalid-name", message, fix)
        place = entry.place / "targetGroupArn"
        yield from check_arn(arn, place, "elasticloadbalancing", "targetgroup")
        yield from check_region(arn, place, manifest.cluster.region)


def other_system(group: InstanceGroup, name: str) -> list[Finding]:
    """A bastion runs nothing of Sheerplan's, so any image will do for it."""
    place, system = group.spec.place / "image", images.other_system(name)
    if not system or group.spec.role == "Bastion":
        return []
    message = f"The image {shown(name)} is {system}, and nodes boot only on {images.SUPPORTED}."
    fix = f"Remove image to get {images.SUPPORTED}."
    return [
        place.error("image-not-supported", message, fix)
        .about("support")
        .fixed_by(place.set_to(None))
    ]
