"""Resources that the manifest names must exist, and be usable."""

from collections.abc import Iterator

from planner.build.site import Site
from planner.engine.graph import Used
from planner.engine.live import Judged
from planner.engine.resource import Resource
from planner.findings import Finding
from planner.kinds import KINDS
from planner.kinds.ec2.gateways import ElasticIp, NatGateway, gateway_states
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.vpc import Vpc
from planner.kinds.elb.balancers import LoadBalancer
from planner.kinds.elb.targets import TargetGroup
from planner.kinds.s3 import Bucket
from planner.survey.references import Doubt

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
        elif doubt.only_from is not None:
            yield from _out_of_reach(site, doubt, doubt.only_from)
        else:
            yield doubt.place.error(
                "not-found",
                f"Account {site.account} has no {doubt.label} {doubt.value} in {site.region}.",
                f"Correct it, or create the {doubt.label} first.",
            )


def _out_of_reach(site: Site, doubt: Doubt, vpcs: frozenset[str]) -> Iterator[Finding]:
    what = f"The {doubt.label} {doubt.value}"
    if site.vpc and site.vpc.id not in vpcs:
        instance = doubt.label == "instance"
        yield doubt.place.error(
            "target-out-of-reach",
            f"{what} isn't {'running in' if instance else 'attached to'} {site.vpc.id}, so AWS "
            "refuses a route to it.",
            f"Name one of {site.vpc.id}." if instance else "Attach it first, or name another.",
        )
    elif not (site.vpc or site.spec.network_id):
        yield doubt.place.warning(
            "target-out-of-reach",
            f"{what} isn't connected to the cluster's VPC, which is yet to be made. AWS refuses a "
            "route to it until it is.",
            "Apply without this route (for an egress, write External), connect it, and add it.",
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
    if isinstance(resource, TargetGroup) and resource.target_type != "instance":
        yield used.place.error(
            "target-group-type",
            f"The target group {resource.name} takes targets of the type {resource.target_type}, "
            "and Auto Scaling registers instances.",
            "Name a target group of the type instance.",
        )
    if isinstance(resource, ElasticIp) and resource.interface:
        holders = [*live.built(NatGateway).values(), *live.built(LoadBalancer).values()]
        assert site.survey.search
        leaving = "deleting" in gateway_states(site.survey.search, one.id)  # costs no call
        if not leaving and not any(one.id in holder.resource.holds() for holder in holders):
            yield used.place.error(
                "address-in-use",
                f"The Elastic IP {one.id} is in use by {resource.interface}.",
                "Name a free address. To use an existing NAT gateway, set egress to its ID.",
            )
