"""The keys and settings in S3 from which the instances become a cluster."""

import json

from planner.boot import cni, descriptions, instance_groups, pki
from planner.boot.cluster_settings import shared
from planner.boot.context import BootContext, version_of
from planner.boot.node.codec import encode
from planner.boot.node.packing import pack
from planner.boot.node.settings import BALANCER, PKI, PKI_FILES, SHARED, DnsName, Json, Location
from planner.builders.context import BuildContext
from planner.discovery import dns
from planner.engine.resource import Ref
from planner.kinds.boot.api_dns_record import ApiDnsRecord
from planner.kinds.boot.base import INDEX
from planner.kinds.boot.keys import Pki
from planner.kinds.boot.oidc_documents import IssuerDocuments, bucket_missing
from planner.kinds.boot.settings import ClusterSettings, InstanceSettings, LoadBalancerName, as_json
from planner.kinds.elb.load_balancers import LoadBalancer
from planner.kinds.iam.oidc import issuer
from planner.kinds.route53 import DnsRecord, HostedZone
from planner.kinds.s3 import StateObjects


def build(ctx: BuildContext) -> None:
    graph, spec = ctx.graph, ctx.spec
    ((state_objects, _),) = graph.of_kind(StateObjects)
    store, ref = state_objects.store, Ref(StateObjects, state_objects.name)
    discovery = spec.service_account_issuer_discovery
    host = issuer(discovery.discovery_store, ctx.region) if discovery.discovery_store else None
    where = Location(region=ctx.region, bucket=store.bucket, prefix=store.prefix, owner=store.owner)
    boot_ctx = BootContext(
        *(ctx.manifest, where, ctx.layout.pod_range, ctx.layout.service_range, host),
        account=ctx.account,
        cilium=cilium_version(ctx),
        charts=() if ctx.state.for_kops else ctx.manifest.cluster.extra_charts,
    )

    keys = graph.add(Pki(name=PKI, files=_key_files(ctx), store=store, records=ref), spec.place)
    if host and not (ctx.state.discovery_ctx and bucket_missing(ctx.state.discovery_ctx, host)):
        documents = IssuerDocuments(name=host, keys=keys, store=store, records=ref)
        graph.add(documents, discovery.place / "discoveryStore")

    all_settings = [
        instance_groups.settings(boot_ctx, group)
        for group in ctx.manifest.groups
        if group.spec.role != "Bastion"
    ]
    packed = {settings.group: pack(settings) for settings in all_settings}
    contents = {key: data for one in packed.values() for key, data in one.objects.items()}
    more = cni.cloud_config(boot_ctx)
    instances = InstanceSettings(
        name=INDEX,
        settings=descriptions.lines(all_settings),
        objects=frozenset(contents),
        contents=contents,
        cloud_configs={group: one.cloud_config | more for group, one in packed.items()},
        cluster=ctx.cluster,
        store=store,
        records=ref,
    )
    graph.add(instances, spec.place)
    document = as_json(json.loads(encode(shared(boot_ctx, _api_dns_record(ctx)))))
    graph.add(ClusterSettings(name=SHARED, settings=document, store=store, records=ref), spec.place)

    nlb = Ref(LoadBalancer, f"api.{ctx.cluster}")
    if nlb.address in graph.wanted:
        name = LoadBalancerName(name=BALANCER, balancer=nlb, store=store, records=ref)
        graph.add(name, spec.place / "api")


def cloud_config(ctx: BuildContext, group: str) -> Json | None:
    """None for a bastion, which runs no service."""
    instances = ctx.graph.wanted[Ref(InstanceSettings, INDEX).address].resource
    assert isinstance(instances, InstanceSettings)
    return instances.cloud_configs.get(group)


def _key_files(ctx: BuildContext) -> frozenset[str]:
    """A key that exists stays wanted: backups may need it long after the cluster has stopped."""
    built = ctx.state.live.built(Pki).get(PKI)
    encryption = [pki.ENCRYPTION] if ctx.spec.encryption_config else []
    return frozenset([*PKI_FILES, *encryption, *(built.resource.files if built else ())])


def cilium_version(ctx: BuildContext) -> str:
    cilium, stored = ctx.spec.networking.cilium, ctx.state.live.get(ClusterSettings, SHARED)
    built = stored.resource.kubernetes_and_cilium if stored else None
    return cni.cilium_version(cilium.version if cilium else None, version_of(ctx.manifest), built)


def _api_dns_record(ctx: BuildContext) -> tuple[DnsName, ...]:
    zones = [used.ref for used in ctx.graph.used.values() if used.ref.kind is HostedZone]
    if ctx.spec.api_balancer or not zones:
        return ()
    host, zone = dns.api_host(ctx.manifest), HostedZone.with_id(zones[0].name)
    name = DnsRecord.name_for(host, "A", zone.name)
    place = ctx.spec.place / "masterPublicName"
    ctx.graph.add(ApiDnsRecord(name=name, hosted_zone=zone, host=host), place)
    public = not any(one.private for one in ctx.state.zones) and all(
        subnet.public and group.spec.associate_public_ip is not False
        for group in ctx.manifest.with_role("Master")
        for subnet in ctx.manifest.subnets_of(group)
    )
    return (DnsName(name=host, zone_id=zone.name, public=public),)
