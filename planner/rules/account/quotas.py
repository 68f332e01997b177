"""AWS's limits, against what the graph would send."""

import re
from collections import Counter
from collections.abc import Iterator

from planner import names
from planner.builders.context import BuildContext
from planner.builders.security_groups import HTTPS, PASSTHROUGH, SSH
from planner.engine.resource import Ref, Resource
from planner.findings import Finding, Place
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.ec2.gateways import ElasticIp, NatGateway
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.ec2.security_rules import OTHER_RULES, Rule, SecurityGroupRules
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.iam.policies import PolicyAttachment, RolePolicy

TAGS, TAG_KEY, TAG_VALUE = 50, 128, 256
RULES, GROUPS_PER_INTERFACE = 60, 5
USER_DATA, INLINE_POLICIES, ATTACHED_POLICIES = 16384, 10240, 10
VPCS = 5
ACCESS_LISTS = {SSH: "sshAccess", HTTPS: "kubernetesApiAccess", PASSTHROUGH: "kubernetesApiAccess"}


def check(ctx: BuildContext) -> Iterator[Finding]:
    for rule in (
        _tags,
        _rules,
        _templates,
        _policies,
        _addresses,
        _duplicate_addresses,
        _vpcs,
        _same_names,
    ):
        yield from rule(ctx)


def _tags(ctx: BuildContext) -> Iterator[Finding]:
    live = ctx.state.live
    kinds = {type(one.resource) for one in ctx.graph.wanted.values() if one.resource.shared}
    found = {one.resource.address: one for k in kinds for one in live.of_kind(k) if one.found.tags}
    labels = ctx.spec.place / "cloudLabels"
    # A launch template has its Auto Scaling group's tags, so one finding covers both.
    for wanted in (w for w in ctx.graph.wanted.values() if type(w.resource) is not LaunchTemplate):
        resource: Resource = wanted.resource
        tags: dict[str, str] = getattr(resource, "tags", {})
        of_group = isinstance(resource, AutoscalingGroup)
        place = wanted.place / "cloudLabels" if of_group else labels
        count = len(tags)
        if resource.shared and (one := found.get(resource.address)):
            count = len(tags.keys() | {key for key in one.found.tags if not key.startswith("aws:")})
            place = wanted.place
        if count > TAGS:
            excess = f"{resource.label} {resource.name} would have {count} tags"
            if place is labels:
                excess = "The cluster's resources would have too many tags"
            yield place.error(
                "too-many-tags",
                f"{excess}, including Sheerplan's own. AWS allows {TAGS}.",
                "Remove some cloudLabels. Each node label and taint also becomes a tag.",
            )
        for key, value in tags.items():
            if len(key) > TAG_KEY or len(value) > TAG_VALUE:
                yield (wanted.place if of_group else ctx.spec.place).error(
                    "tag-too-long",
                    f"The tag {key} is too long: AWS allows {TAG_KEY} characters in a key and "
                    f"{TAG_VALUE} in a value.",
                    "Shorten the name, label or taint that it comes from.",
                )


def _rules(ctx: BuildContext) -> Iterator[Finding]:
    inventory = ctx.state.inventory
    lists = {entry.id: entry for entry in inventory.prefix_lists} if inventory else {}

    def weight(rule: Rule, family: str) -> int:
        if isinstance(rule.peer, Ref):
            return 1
        if entry := lists.get(rule.peer):
            return entry.weight if entry.family == family else 0
        return int((":" in rule.peer) == (family == "IPv6"))

    for rules, place in ctx.graph.of_kind(SecurityGroupRules):
        theirs = ctx.state.live.get(SecurityGroupRules, rules.name + OTHER_RULES)
        ingress = rules.ingress | (theirs.resource.ingress if theirs else frozenset())
        built = ctx.state.live.built(SecurityGroupRules).get(rules.name)
        for family in ("IPv4", "IPv6"):
            total = sum(weight(rule, family) for rule in ingress)
            quota = ctx.manifest.cluster.rules_quota or RULES
            had = sum(weight(rule, family) for rule in built.resource.ingress) if built else 0
            if total > max(quota, had):
                shares: Counter[str] = Counter()
                for rule in rules.ingress:
                    if rule.protocol == "tcp" and rule.ports and isinstance(rule.peer, str):
                        field = ACCESS_LISTS.get(rule.ports[0], "nodePortAccess")
                        shares[field] += weight(rule, family)
                longest = max(sorted(shares), key=shares.__getitem__, default=None)
                yield (ctx.spec.place / longest if longest else place).error(
                    "too-many-rules",
                    f"The security group {rules.name} would need {total} {family} rules, and AWS "
                    f"allows {quota}. A prefix list counts as its MaxEntries, and each source of a "
                    "load balancer also gets an ICMP rule.",
                    "Merge sources into larger CIDRs, or lower the list's MaxEntries. If AWS has "
                    "raised the quota, set the annotation sheerplan/security-group-rules to it.",
                )


def _templates(ctx: BuildContext) -> Iterator[Finding]:
    for template, place in ctx.graph.of_kind(LaunchTemplate):
        if (size := len(template.user_data_bytes())) > USER_DATA:
            yield (place / "additionalUserData").error(
                "user-data-too-long",
                f"The launch template's user data has {size} bytes, and AWS allows {USER_DATA}.",
                "Shorten it, or fetch the script at boot."
                if template.compressed
                else "Shorten it, or set compressUserData: true.",
            )
    resources: list[tuple[LaunchTemplate | LoadBalancer, Place]]
    resources = [*ctx.graph.of_kind(LaunchTemplate), *ctx.graph.of_kind(LoadBalancer)]
    for resource, place in resources:
        if len(resource.security_groups) > GROUPS_PER_INTERFACE:
            yield (place / "additionalSecurityGroups").warning(
                "too-many-security-groups",
                f"{resource.name} would have {len(resource.security_groups)} security groups. By "
                f"default AWS allows {GROUPS_PER_INTERFACE}.",
                "Use fewer, or request a quota increase first.",
            )


def _policies(ctx: BuildContext) -> Iterator[Finding]:
    sizes: Counter[str] = Counter()
    for inline, place in ctx.graph.of_kind(RolePolicy):
        sizes[inline.role.name] += len(re.sub(r"\s", "", inline.document))
        if sizes[inline.role.name] > INLINE_POLICIES:
            yield place.error(
                "policy-too-long",
                f"The inline policies of {inline.role} would have {sizes[inline.role.name]} "
                f"characters, and AWS allows {INLINE_POLICIES}.",
                "Move statements to a managed policy, and list it in externalPolicies.",
            )
    counts: Counter[str] = Counter()
    for attached, place in ctx.graph.of_kind(PolicyAttachment):
        counts[attached.role.name] += 1
        if counts[attached.role.name] == ATTACHED_POLICIES + 1:
            yield place.warning(
                "too-many-policies",
                f"By default AWS attaches at most {ATTACHED_POLICIES} policies to {attached.role}.",
                "Merge some, or request a quota increase first.",
            )


def _addresses(ctx: BuildContext) -> Iterator[Finding]:
    live, quota = ctx.state.live, ctx.state.elastic_ip_quota
    built = live.built(ElasticIp)
    needed = [place for address, place in ctx.graph.of_kind(ElasticIp) if address.name not in built]
    left = None if quota is None else max(quota - len(live.of_kind(ElasticIp)), 0)
    if needed and left is not None and len(needed) > left:
        yield needed[0].warning(
            "address-quota",
            f"The NAT gateways need {len(needed)} Elastic IPs, and {left} of the region's {quota} "
            "are left.",
            "Release unused Elastic IPs, or raise the quota in Service Quotas before you apply.",
        )


def _duplicate_addresses(ctx: BuildContext) -> Iterator[Finding]:
    taken: dict[str, Resource] = {}
    for resource, place in [*ctx.graph.of_kind(NatGateway), *ctx.graph.of_kind(LoadBalancer)]:
        for address in resource.exclusive_keys():
            if first := taken.get(address):
                yield (place / "subnets" if isinstance(resource, LoadBalancer) else place).error(
                    "address-in-use",
                    f"The Elastic IP {address} is used twice, first by {first.name}.",
                    "Give each NAT gateway, and each load balancer subnet, its own Elastic IP.",
                )
            taken.setdefault(address, resource)


def _vpcs(ctx: BuildContext) -> Iterator[Finding]:
    """More than the default means that the quota was raised, to a number that isn't known."""
    inventory = ctx.state.inventory
    if inventory and len(inventory.vpcs) == VPCS and not (ctx.vpc or ctx.spec.network_id):
        yield (ctx.spec.place / "networkCIDR").warning(
            "vpc-quota",
            f"{ctx.region} already has {VPCS} VPCs, which is AWS's default quota.",
            "Delete one, set networkID to use one, or make sure that the quota was raised.",
        )


def _same_names(ctx: BuildContext) -> Iterator[Finding]:
    seen: dict[str, str] = {}
    for group in ctx.manifest.groups:
        name = names.asg_name(ctx.cluster, group.name, group.spec.role)
        if seen.setdefault(name, group.name) != group.name:
            yield (group.metadata.place / "name").error(
                "same-aws-name",
                f"{seen[name]} and {group.name} would both get the Auto Scaling group {name}.",
                "Rename one of the instance groups.",
            )
