"""Records in hosted zones, and a private zone's link to the VPC. No zone is Sheerplan's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from planner import names
from planner.aws.clients import Reply
from planner.aws.errors import NOT_FOUND, AwsError
from planner.engine.fields import InPlace, NotCompared
from planner.engine.ownership import owners
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.boot.addresses import control_plane_addresses, points_at
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.vpc import Vpc
from planner.kinds.elb.load_balancers import LoadBalancer, describe_nlb, load_balancer_rows
from planner.plans import Risk

RECORDS_PER_NAME = "20"


@dataclass(frozen=True, kw_only=True)
class HostedZone(Resource, stored_name="HostedZone"):
    label = "Hosted zone"
    area = "dns"


@dataclass(frozen=True, kw_only=True)
class DnsRecord(Resource, stored_name="DnsRecord"):
    """An alias of a load balancer. A record that someone pointed elsewhere is no longer ours."""

    hosted_zone: Ref[HostedZone]
    host: str
    record_type: str
    balancer: InPlace[Ref[LoadBalancer] | str]
    as_listed: NotCompared[Any] = None  # a delete must repeat the record exactly
    # From the control plane, which maintains the record while there is no load balancer.
    takes_over: NotCompared[bool] = False

    label = "DNS record"
    area = "dns"
    part_of = ("HostedZone",)
    claimed = True
    reads = "route53:ListResourceRecordSets"
    writes = "route53:ChangeResourceRecordSets"

    @staticmethod
    def name_for(host: str, record_type: str, zone_id: str) -> str:
        return f"{host} ({record_type} in {zone_id})"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        # A zone may hold thousands of records, so only the names in question are read.
        known = [name.removesuffix(")").replace("(", "").split() for name in ctx.known_names(cls)]
        places = sorted({(host, zone_id) for host, _, _, zone_id in known})
        listings = ctx.aws.map(lambda place: records_at(ctx, *place), places)
        listed = (one for one in load_balancer_rows(ctx) if one[0]["DNSName"])
        lbs = {row["DNSName"].lower(): (row, tags) for row, tags in listed}
        stems = tuple(f"{names.elb_name(ctx.cluster, p)}-" for p in ("api", "bastion"))
        for (host, zone_id), rows in zip(places, listings, strict=True):
            for row in rows:
                alias = row.get("AliasTarget", {}).get("DNSName", "").lower()
                alias = alias.removeprefix("dualstack.").rstrip(".")
                if not alias and _of_control_plane(ctx, row, cls.name_for(host, "A", zone_id)):
                    continue
                lb, tags = lbs.get(alias, ({}, {}))
                # A cluster of the same name in another region has a load balancer of this name too.
                deleted = not lb and alias.startswith(stems) and f".{ctx.aws.region}." in alias
                ours = ctx.is_from_manifest(tags) or deleted
                # Nothing can stand beside a CNAME, so it takes the name from both types.
                for record_type in ("A", "AAAA") if row["Type"] == "CNAME" else (row["Type"],):
                    record = cls(
                        name=cls.name_for(host, record_type, zone_id),
                        hosted_zone=HostedZone.with_id(zone_id),
                        host=host,
                        record_type=record_type,
                        balancer=LoadBalancer.with_id(lb["LoadBalancerArn"]) if lb else alias,
                        as_listed=row,
                    )
                    plain_alias = ours and "SetIdentifier" not in row
                    yield Found(
                        record, record.name, tags if plain_alias else {}, claimable=plain_alias
                    )

    def create(self, ctx: WriteContext) -> str:
        self._change(ctx, "UPSERT" if self.takes_over else "CREATE", self._record(ctx))
        return self.name

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        self._change(ctx, "UPSERT", self._record(ctx))

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        self._change(ctx, "DELETE", self.as_listed)

    def unique_name(self) -> object:
        return self.name

    def summary(self) -> str:
        return f"{self.record_type}, to the load balancer {self.balancer}"

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old and not new and old.record_type == "A":
            yield Risk(topic="downtime", text=f"The name {old.host} stops resolving.")

    def _record(self, ctx: WriteContext) -> Reply:
        assert isinstance(self.balancer, Ref)
        arn = ctx.id(self.balancer)
        ctx.aws.wait_until(lambda: bool(describe_nlb(ctx, arn)), "the load balancer's DNS name")
        lb = describe_nlb(ctx, arn)
        alias = {
            "DNSName": lb["DNSName"],
            "HostedZoneId": lb["CanonicalHostedZoneId"],
            "EvaluateTargetHealth": False,
        }
        return {"Name": f"{self.host}.", "Type": self.record_type, "AliasTarget": alias}

    def _change(self, ctx: WriteContext, action: str, record: Reply) -> None:
        ctx.aws.write(
            "route53",
            "change_resource_record_sets",
            HostedZoneId=ctx.id(self.hosted_zone),
            ChangeBatch={"Changes": [{"Action": action, "ResourceRecordSet": record}]},
        )


@dataclass(frozen=True, kw_only=True)
class InternalRecord(Resource, stored_name="InternalRecord"):
    """In a cluster that kops built: a name by which nodes find the control plane."""

    hosted_zone: Ref[HostedZone]

    label = "Internal DNS record"
    area = "dns"
    part_of = ("HostedZone",)
    name_for = staticmethod(DnsRecord.name_for)


@dataclass(frozen=True, kw_only=True)
class ZoneAssociation(Resource, stored_name="ZoneAssociation"):
    hosted_zone: Ref[HostedZone]
    vpc: Ref[Vpc]
    zone_name: NotCompared[str] = ""

    label = "VPC association"
    deleted_with_parent = True
    part_of = ("HostedZone", "Vpc")
    claimed = True
    depends_on = (DnsRecord,)  # or the VPC would switch to a zone that lacks the API's name
    reads = "route53:GetHostedZone route53:ListHostedZonesByVPC"
    writes = "route53:AssociateVPCWithHostedZone route53:DisassociateVPCFromHostedZone"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        zone_ids = {name.partition(" ")[0] for name in ctx.known_names(cls)}
        vpcs = {vpc.id: vpc for vpc in Vpc.discover(ctx)} if zone_ids else {}
        for zone_id in sorted(zone_ids):
            zone = ctx.aws.find("route53", "get_hosted_zone", Id=zone_id) or {}
            links = {link["VPCId"] for link in zone.get("VPCs", [])}
            for vpc in (vpcs[vpc_id] for vpc_id in sorted(links & vpcs.keys())):
                vpc_name = vpc.resource.name if ctx.is_owned(vpc.tags) else vpc.id
                link = cls(
                    name=f"{zone_id} with {vpc_name}",
                    hosted_zone=HostedZone.with_id(zone_id),
                    vpc=Vpc.with_id(vpc.id),
                    zone_name=zone["HostedZone"]["Name"].lower().rstrip("."),
                )
                keep = "A private hosted zone must keep one VPC." if len(links) == 1 else ""
                if other := _other_cluster_in(ctx, vpc.id):
                    keep = f"The cluster {other} is in the same VPC, and may need the zone."
                tags = vpc.tags if ctx.is_owned(vpc.tags) else {}
                yield Found(link, link.name, tags, claimable=True, keep_because=keep)

    def create(self, ctx: WriteContext) -> str:
        ctx.aws.write("route53", "associate_vpc_with_hosted_zone", **self._link(ctx))
        return self.name

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("route53", "disassociate_vpc_from_hosted_zone", **self._link(ctx))

    def exclusive_keys(self) -> list[str]:
        """A VPC can't have two zones of one name."""
        return [f"private zone {self.zone_name} of {self.vpc}"]

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old and not new:
            text = f"The names in the zone {old.hosted_zone} stop resolving in the VPC {old.vpc}."
            yield Risk(topic="downtime", text=text)

    def _link(self, ctx: WriteContext) -> dict[str, Any]:
        vpc = {"VPCId": ctx.id(self.vpc), "VPCRegion": ctx.aws.region}
        return {"HostedZoneId": ctx.id(self.hosted_zone), "VPC": vpc}


def records_at(ctx: DiscoveryContext, host: str, zone_id: str) -> list[Reply]:
    try:
        # The name is where the listing starts, not a filter.
        reply = ctx.aws.page(
            "route53",
            "list_resource_record_sets",
            HostedZoneId=zone_id,
            StartRecordName=f"{host}.",
            MaxItems=RECORDS_PER_NAME,
        )
    except AwsError as error:
        if error.matches(NOT_FOUND):
            return []
        raise
    return [
        row
        for row in reply["ResourceRecordSets"]
        if row["Name"].lower().rstrip(".") == host and row["Type"] in ("A", "AAAA", "CNAME")
    ]


def _of_control_plane(ctx: DiscoveryContext, row: Reply, name: str) -> bool:
    """Then it is an ApiDnsRecord. Its addresses matter only to a plan that would remove it."""
    address = f"LeaderRecord/{name}"
    if row["Type"] != "A" or address not in ctx.known_addresses():
        return False
    return address in ctx.wanted_addresses() or points_at(row, control_plane_addresses(ctx))


def _other_cluster_in(ctx: DiscoveryContext, vpc_id: str) -> str:
    groups = (g for g in SecurityGroup.discover(ctx) if g.resource.vpc.name == vpc_id)
    others = {owner for group in groups for owner in owners(group.tags)} - {ctx.cluster}
    return min(others, default="")
