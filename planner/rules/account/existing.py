"""Resources that the manifest names must exist, and be usable."""

from collections.abc import Iterator

from planner.build.site import Site
from planner.engine.graph import Used
from planner.engine.live import Judged
from planner.engine.resource import Resource
from planner.findings import Finding
from planner.kinds import KINDS
from planner.kinds.ec2.gateways import ElasticIp, NatGateway
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.vpc import Vpc
from planner.kinds.s3 import Bucket

REPORTED_ELSEWHERE = (Vpc, Subnet)


def check(site: Site) -> Iterator[Finding]:
    for used in site.graph.used.values():
        if used.ref.kind in KINDS and used.ref.kind not in REPORTED_ELSEWHERE:
            one = site.survey.live.get(used.ref.kind, used.ref.name)
            yield from _usable(site, used, one) if one else _missing(site, used)
    for doubt in site.survey.doubts:
        if doubt.refusal:
            yield doubt.place.warning(
                "not-checked",
                f"The {doubt.label} {doubt.value} couldn't be checked. {doubt.refusal}",
                doubt.refusal.failure.fix,
            )
        else:
            yield doubt.place.error(
                "not-found",
                f"Account {site.account} has no {doubt.label} {doubt.value} in {site.region}.",
                f"Correct it, or create the {doubt.label} first.",
            )


def _missing(site: Site, used: Used) -> Iterator[Finding]:
    label, name = used.ref.kind.label, used.ref.name
    if used.ref.kind is Bucket:
        yield used.place.error(
            "bucket-not-found",
            f"The bucket {name} doesn't exist.",
            "Create it, or remove configBase to let Sheerplan make a private one.",
        )
    elif not (site.guest_in_vpc and used.ref.kind is NatGateway):  # a guest can't see those
        yield used.place.error(
            "not-found",
            f"{label} {name} doesn't exist in account {site.account} and {site.region}.",
            "Correct it, or create it first.",
        )


def _usable(site: Site, used: Used, one: Judged[Resource]) -> Iterator[Finding]:
    live, resource = site.survey.live, one.resource
    home = getattr(resource, "vpc", None)
    if isinstance(resource, NatGateway) and resource.subnet:
        subnet = live.get(Subnet, resource.subnet.name)
        home = subnet.resource.vpc if subnet else None
    if home and home.is_id and home.name != (site.vpc and site.vpc.id):
        yield used.place.error(
            "in-another-vpc",
            f"{resource.label} {one.id} is in {home}, not in the cluster's VPC.",
            f"Name one of the cluster's VPC, or set spec.networkID to {home}.",
        )
    if isinstance(resource, ElasticIp) and resource.interface:
        wanted = (nat for nat, _ in site.graph.of_kind(NatGateway))
        built = (nat.resource for nat in live.built(NatGateway).values())
        if any(n.elastic_ip == used.ref for n in wanted) and all(
            n.elastic_ip != used.ref for n in built
        ):
            yield used.place.error(
                "address-in-use",
                f"The Elastic IP {one.id} is in use by {resource.interface}.",
                "Name a free address. To use an existing NAT gateway, set egress to its ID.",
            )
