"""Changes that would break a running cluster: to its keys, etcd members or Kubernetes version."""

from collections.abc import Iterator

from planner.aws.errors import AwsError
from planner.boot import pki
from planner.boot.context import version_of
from planner.boot.node import codec
from planner.boot.node.records import MEMBERS, Member
from planner.boot.node.settings import PKI, PKI_FILES, SHARED
from planner.boot.versions import CILIUM_VERSIONS, Version
from planner.builders.boot import cilium_version
from planner.builders.context import BuildContext
from planner.engine.ownership import Owner
from planner.engine.resource import DiscoveryContext
from planner.findings import Finding
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.boot.api_dns_record import ApiDnsRecord
from planner.kinds.boot.base import INDEX, body, listing
from planner.kinds.boot.keys import Pki
from planner.kinds.boot.oidc_documents import IssuerDocuments
from planner.kinds.boot.settings import ClusterSettings, InstanceSettings
from planner.kinds.ec2.volumes import ETCD_TAG_PREFIX, Volume
from planner.kinds.route53 import DnsRecord
from planner.manifest.models import NEW_ETCD_VOLUME
from planner.manifest.report import listed, was_dropped
from planner.names import GROUP_TAG


def check(ctx: BuildContext) -> Iterator[Finding]:
    discovery_ctx, live = ctx.state.discovery_ctx, ctx.state.live
    if live.built_by_other_tool:
        return
    keys = listing(discovery_ctx) if discovery_ctx else {}
    booted = {key.removeprefix(MEMBERS) for key in keys if key.startswith(MEMBERS)}
    groups = [one.resource for one in live.built(AutoscalingGroup).values()]
    control_plane = {
        g.tags.get(GROUP_TAG, "") for g in groups if "k8s.io/role/control-plane" in g.tags
    }
    if booted or any(g.desired and "k8s.io/role/bastion" not in g.tags for g in groups):
        yield from _keys(ctx)
    if booted or control_plane:
        yield from _members(ctx, booted, control_plane)
        yield from _version(ctx, booted)
    yield from _cilium(ctx)
    yield from _dns_record_and_bucket(ctx)


def _keys(ctx: BuildContext) -> Iterator[Finding]:
    live, store = ctx.state.live, ctx.state.store
    built, settings = live.get(Pki, PKI), live.get(InstanceSettings, INDEX)
    files = built.resource.files if built else frozenset()
    lines = settings.resource.settings if settings else frozenset()
    encrypts = any(line.endswith(PKI + pki.ENCRYPTION) for line in lines)
    needed = [*PKI_FILES, *([pki.ENCRYPTION] if encrypts else [])]
    if store and (missing := [file for file in needed if file not in files]):
        what = f"lacks {listed(missing)}" if files else "has no keys"
        yield (ctx.spec.place / "configBase").error(
            "keys-missing",
            f"{store.url}{PKI} {what}, and new keys would lock the cluster's instances out.",
            "If configBase changed, set it back or copy sheerplan/ over. Otherwise restore the "
            "objects, or destroy the cluster and build it again.",
        )
    own_file = any("ncryptionProviderConfig" in name for name in ctx.spec.kube_api_server.given)
    if encrypts and not (ctx.spec.encryption_config or own_file):
        place = ctx.spec.place / "encryptionConfig"
        yield place.error(
            "encryption-turned-off",
            "The cluster's Secrets are encrypted, and API servers without the key can't read them.",
            "Keep encryptionConfig: true.",
        ).fixed_by(place.set_to(True))


def _members(ctx: BuildContext, booted: set[str], control_plane: set[str]) -> Iterator[Finding]:
    place, members = ctx.spec.place / "etcdClusters", ctx.spec.etcd_members
    if was_dropped(ctx.manifest, place) or not members:
        return
    volumes = ctx.state.live.built(Volume)
    # Each volume's tag reads "a/a,b,c", so one that is left still knows them all.
    tags = (one.resource.tags.get(f"{ETCD_TAG_PREFIX}main", "") for one in volumes.values())
    built = booted | {name for tag in tags for name in tag.partition("/")[2].split(",") if name}
    if built and built != {member.name for member in members}:
        yield members[0].place.error(
            "etcd-members-changed",
            f"The cluster was built with the etcd members {listed(sorted(built))}, and the "
            f"manifest has {listed(sorted(member.name for member in members))}. Sheerplan can't "
            "add, remove or rename one.",
            "Keep the members as they were. To change their number, build a new cluster.",
        )
        return
    asked = ctx.manifest.cluster.new_etcd_volumes
    lost = [
        member
        for member in members
        if f"{member.name}.etcd-main.{ctx.cluster}" not in volumes
        and (member.name in booted or member.instance_group in control_plane)
    ]
    annotation = ctx.manifest.cluster.metadata.place / "annotations" / NEW_ETCD_VOLUME
    recovery = (
        "It then copies the data from the other members."
        if len(lost) * 2 < len(members)
        else "Too few members are left to copy the data from, so restore a backup afterwards."
    )
    for member in lost:
        message = f"The volume of etcd member {member.name} is gone, or has lost its tags."
        if member.name in asked:
            yield member.place.warning(
                "etcd-volume-lost", f"{message} It gets an empty one.", recovery
            )
        else:
            names = ",".join(one.name for one in lost)
            fix = f'For an empty one, add the Cluster annotation {NEW_ETCD_VOLUME}: "{names}".'
            yield member.place.error("etcd-volume-lost", message, f"{fix} {recovery}")
    if unneeded := sorted(set(asked) - {member.name for member in lost}):
        message = f"No volume of {listed(unneeded)} is missing. A later loss would go unnoticed."
        yield annotation.warning("field-without-effect", message, "Remove the annotation.")


def _versions_of(members: set[str], ctx: DiscoveryContext | None) -> list[Version | None]:
    records = ctx.aws.map(lambda name: body(ctx, MEMBERS + name), sorted(members)) if ctx else ()
    return [Version.of(codec.decode(Member, data).version) for data in records if data]


def _version(ctx: BuildContext, booted: set[str]) -> Iterator[Finding]:
    """Against what the members run or, before any has booted, against what was applied."""
    place, wanted = ctx.spec.place / "kubernetesVersion", Version.of(ctx.spec.kubernetes_version)
    stored = ctx.state.live.get(ClusterSettings, SHARED)
    applied = Version.of(stored.resource.version) if stored else None
    if not wanted or (applied and applied.minor == wanted.minor):
        return
    try:
        versions = _versions_of(booted, ctx.state.discovery_ctx)
    except (AwsError, codec.Unreadable) as error:
        message = f"An etcd member's S3 object under {MEMBERS} can't be read ({error})."
        yield place.error("not-read", message, "Try again, or keep the version as it is.")
        return
    running = sorted(filter(None, versions or [applied]))
    if running and wanted.minor < running[-1].minor:
        message = f"The cluster has Kubernetes {running[-1]}, and can't be downgraded to {wanted}."
        yield place.error("version-goes-back", message, f"Keep {running[-1]}.")
    elif running and wanted.minor > running[0].minor + 1:
        yield place.error(
            "version-skips-a-minor",
            f"The cluster has Kubernetes {running[0]}, so {wanted} would skip a minor version.",
            f"Upgrade to 1.{running[0].minor + 1} first, and run a rolling update.",
        )


def _cilium(ctx: BuildContext) -> Iterator[Finding]:
    cilium, stored = ctx.spec.networking.cilium, ctx.state.live.get(ClusterSettings, SHARED)
    if not (cilium and (wanted := Version.of(cilium_version(ctx)))):
        return
    place, version = cilium.place / "version", version_of(ctx.manifest)
    built = stored.resource.kubernetes_and_cilium if stored else None
    had = built[1] if built else wanted
    if abs(wanted.minor - had.minor) > 1:
        message = f"The cluster has Cilium {had}, which can't go to {wanted} in one step."
        yield place.error("cilium-skips-a-minor", message, "Move by one minor version at a time.")
    elif wanted.minor < version.pins.cilium:
        step = f"v{CILIUM_VERSIONS[max(wanted.minor + 1, min(CILIUM_VERSIONS))]}"
        message = f"Cilium's makers don't test its {wanted} with Kubernetes 1.{version.minor}."
        fix = f"Once it runs, set version: {step}. Cilium moves by one minor version at a time."
        finding = place.warning("cilium-behind", message, fix)
        yield finding.fixed_by(place.set_to(step)) if had.minor == wanted.minor else finding


def _dns_record_and_bucket(ctx: BuildContext) -> Iterator[Finding]:
    live = ctx.state.live
    for record, place in ctx.graph.of_kind(ApiDnsRecord):
        existing = live.get(DnsRecord, record.name)
        if existing and existing.owner is Owner.NEIGHBOUR and record.address not in live.claims:
            yield place.error(
                "name-taken",
                f"The DNS record {record.host} already exists, and this cluster doesn't own it.",
                "Choose another masterPublicName, or remove that record.",
            )
    discovery = ctx.spec.service_account_issuer_discovery
    if discovery.discovery_store and not ctx.graph.of_kind(IssuerDocuments):
        yield (discovery.place / "discoveryStore").warning(
            "bucket-not-found",
            "This bucket doesn't exist, so no OIDC documents are published and IRSA won't work.",
            "Create the bucket, and plan again.",
        )
