"""The keys and settings in S3 from which the instances become a cluster."""

import json

from planner.boot import groups, networks, pki, wording
from planner.boot.basis import Basis
from planner.boot.node.codec import encode
from planner.boot.node.packing import pack
from planner.boot.node.settings import BALANCER, PKI, PKI_FILES, SHARED, DnsName, Json, Location
from planner.boot.shared import shared
from planner.build.site import Site
from planner.engine.resource import Ref
from planner.kinds.boot.base import INDEX
from planner.kinds.boot.issuer import IssuerDocuments, bucket_missing
from planner.kinds.boot.keys import Pki
from planner.kinds.boot.leader_record import LeaderRecord
from planner.kinds.boot.settings import BalancerName, ClusterSettings, InstanceSettings, as_json
from planner.kinds.elb.balancers import LoadBalancer
from planner.kinds.iam.oidc import issuer
from planner.kinds.route53 import DnsRecord, HostedZone
from planner.kinds.s3 import Records
from planner.survey import dns


def build(site: Site) -> None:
    graph, spec = site.graph, site.spec
    ((records, _),) = graph.of_kind(Records)
    store, ref = records.store, Ref(Records, records.name)
    discovery = spec.service_account_issuer_discovery
    host = issuer(discovery.discovery_store, site.region) if discovery.discovery_store else None
    where = Location(
        region=site.region, bucket=store.bucket, prefix=store.prefix, owner=store.owner
    )
    basis = Basis(site.manifest, where, site.layout.pod_range, site.layout.service_range, host)

    keys = graph.add(Pki(name=PKI, files=_key_files(site), store=store, records=ref), spec.place)
    if host and not (site.survey.search and bucket_missing(site.survey.search, host)):
        documents = IssuerDocuments(name=host, keys=keys, store=store, records=ref)
        graph.add(documents, discovery.place / "discoveryStore")

    everyone = [
        groups.settings(basis, group)
        for group in site.manifest.groups
        if group.spec.role != "Bastion"
    ]
    packed = {settings.group: pack(settings) for settings in everyone}
    contents = {key: data for one in packed.values() for key, data in one.objects.items()}
    more = networks.cloud_config(basis)
    instances = InstanceSettings(
        name=INDEX,
        settings=wording.lines(everyone),
        objects=frozenset(contents),
        contents=contents,
        cloud_configs={group: one.cloud_config | more for group, one in packed.items()},
        cluster=site.cluster,
        store=store,
        records=ref,
    )
    graph.add(instances, spec.place)
    document = as_json(json.loads(encode(shared(basis, _leader_record(site)))))
    graph.add(ClusterSettings(name=SHARED, settings=document, store=store, records=ref), spec.place)

    balancer = Ref(LoadBalancer, f"api.{site.cluster}")
    if balancer.address in graph.wanted:
        name = BalancerName(name=BALANCER, balancer=balancer, store=store, records=ref)
        graph.add(name, spec.place / "api")


def cloud_config(site: Site, group: str) -> Json | None:
    """None for a bastion, which runs no service."""
    instances = site.graph.wanted[Ref(InstanceSettings, INDEX).address].resource
    assert isinstance(instances, InstanceSettings)
    return instances.cloud_configs.get(group)


def _key_files(site: Site) -> frozenset[str]:
    """A key that exists stays wanted: backups may need it long after the cluster has stopped."""
    built = site.survey.live.built(Pki).get(PKI)
    encryption = [pki.ENCRYPTION] if site.spec.encryption_config else []
    return frozenset([*PKI_FILES, *encryption, *(built.resource.files if built else ())])


def _leader_record(site: Site) -> tuple[DnsName, ...]:
    zones = [used.ref for used in site.graph.used.values() if used.ref.kind is HostedZone]
    if site.spec.api_balancer or not zones:
        return ()
    host, zone = dns.api_host(site.manifest), HostedZone.with_id(zones[0].name)
    name = DnsRecord.name_for(host, "A", zone.name)
    place = site.spec.place / "masterPublicName"
    site.graph.add(LeaderRecord(name=name, hosted_zone=zone, host=host), place)
    public = not any(one.private for one in site.survey.zones) and all(
        subnet.public and group.spec.associate_public_ip is not False
        for group in site.manifest.with_role("Master")
        for subnet in site.manifest.subnets_of(group)
    )
    return (DnsName(name=host, zone_id=zone.name, public=public),)
