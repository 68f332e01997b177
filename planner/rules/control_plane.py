"""The control plane's instance groups, and the etcd member that each one runs."""

from collections import Counter
from collections.abc import Iterator

from planner.findings import Finding
from planner.manifest.identity import DNS_NAME
from planner.manifest.models import EtcdCluster, InstanceGroup, Manifest
from planner.manifest.report import group_was_dropped, listed, shown, was_dropped
from planner.rules.common import repeats, unknown_name

_MEMBER_NAME = 58  # after "etcd-", it is a label of a host name


def check(manifest: Manifest) -> Iterator[Finding]:
    masters, place = manifest.with_role("Master"), manifest.spec.place / "etcdClusters"
    if not masters and not group_was_dropped(manifest):
        yield place.error(
            "no-control-plane",
            "No instance group has the role ControlPlane (Master), so there is no control plane.",
            "Include the cluster's InstanceGroup documents, or add one with that role.",
        )
    for group in masters:
        yield from _group(manifest, group)
    etcds = manifest.spec.etcd_clusters
    for etcd in repeats(etcds, lambda etcd: etcd.name):
        message = f"Two etcd clusters are named {shown(etcd.name)}."
        yield (etcd.place / "name").error("duplicate-entry", message, "Rename or remove one.")
    if main := next((etcd for etcd in etcds if etcd.name == "main"), None):
        yield from _members(manifest, main)
        yield from _quorum(manifest, main)
    elif not was_dropped(manifest, place):
        fix = "Add one named main, with an etcdMembers entry per control-plane instance group."
        only = f", only {listed(shown(etcd.name) for etcd in etcds)}" if etcds else ""
        yield place.error("missing-field", f'No etcd cluster is named "main"{only}.', fix)
    if main and (others := [etcd for etcd in etcds if etcd.name != "main"]):
        yield others[0].place.note(
            "etcd-not-built",
            f"Sheerplan runs only the etcd cluster main, not {listed(e.name for e in others)}.",
            "Nothing to do: main stores their data too. They stay in the manifest for kops.",
        )


def _group(manifest: Manifest, group: InstanceGroup) -> Iterator[Finding]:
    spec, (low, high) = group.spec, group.spec.sizes
    if max(low, high) > 1:
        yield (spec.place / ("minSize" if low > 1 else "maxSize")).error(
            "control-plane-size",
            "A control-plane instance group has one etcd volume, so it can have only one instance.",
            "Set minSize and maxSize to 1. To scale, add instance groups and etcd members.",
        )
    elif low == 0:
        message = f"With minSize 0, {group.name} may run no instance, and its etcd member stops."
        yield (spec.place / "minSize").warning("control-plane-size", message, "Set it to 1.")
    zones = sorted({subnet.zone for subnet in manifest.subnets_of(group) if subnet.zone})
    if len(zones) > 1:
        message = f"{group.name} spans {listed(zones)}, but its etcd volume is in one zone."
        yield (spec.place / "subnets").error("control-plane-zones", message, "Keep one zone.")


def _members(manifest: Manifest, etcd: EtcdCluster) -> Iterator[Finding]:
    members, groups = etcd.etcd_members, {group.name: group for group in manifest.groups}
    masters = [group.name for group in manifest.with_role("Master")]
    for member in repeats(members, lambda member: member.name):
        message = f"Two etcd members are named {shown(member.name)}."
        yield (member.place / "name").error("duplicate-entry", message, "Rename one of them.")
    for member in repeats(members, lambda member: member.instance_group):
        message = f"{member.instance_group} already runs another etcd member."
        fix = "Give each etcd member its own control-plane instance group."
        yield (member.place / "instanceGroup").error("duplicate-entry", message, fix)
    for member in members:
        place, name = member.place / "instanceGroup", member.instance_group
        if not DNS_NAME.fullmatch(member.name.lower()) or len(member.name) > _MEMBER_NAME:
            message = f"{shown(member.name)} isn't a valid etcd member name."
            fix = f"Use up to {_MEMBER_NAME} letters, digits and hyphens."
            yield (member.place / "name").error("invalid-name", message, fix)
        if name in groups and name not in masters:
            message = f"{name} has the role {groups[name].spec.role}, so it can't run etcd."
            fix = "Use a control-plane instance group."
            yield place.error("etcd-outside-control-plane", message, fix)
        elif name not in groups and masters and not group_was_dropped(manifest):
            yield unknown_name(name, place, "control-plane instance group", masters)
    if was_dropped(manifest, etcd.place / "etcdMembers"):
        return
    if not members:
        fix = "Add a member (name and instanceGroup) for each control-plane instance group."
        yield (etcd.place / "etcdMembers").error("missing-field", "etcd has no members.", fix)
    elif all(member.instance_group in masters for member in members):
        for name in sorted(set(masters) - {member.instance_group for member in members}):
            yield (etcd.place / "etcdMembers").error(
                "control-plane-without-etcd",
                f"The control-plane instance group {name} has no etcd member.",
                f"Add a member with instanceGroup: {name}, or remove that instance group.",
            )


def _quorum(manifest: Manifest, etcd: EtcdCluster) -> Iterator[Finding]:
    place, count = etcd.place / "etcdMembers", len(etcd.etcd_members)
    if not count or was_dropped(manifest, place):
        return
    if count % 2 == 0:
        message = f"{count} etcd members tolerate no more failures than {count - 1}."
        fix = f"Use {count - 1} or {count + 1}, each in its own control-plane instance group."
        yield place.error("etcd-even-members", message, fix)
        return
    hosts = {member.instance_group for member in etcd.etcd_members}
    placed = (manifest.subnets_of(group) for group in manifest.groups if group.name in hosts)
    zones = Counter(subnets[0].zone for subnets in placed if subnets and subnets[0].zone)
    for zone, there in zones.items():
        if count > 1 and there > count // 2:
            yield place.warning(
                "etcd-in-one-zone",
                f"{there} of the {count} etcd members are in {zone}. If it fails, etcd loses "
                "quorum and the API is down.",
                "For high availability, spread the control plane over three zones.",
            )
