"""The API's record in a cluster without a load balancer, which the control plane writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.route53 import RECORDS_PER_NAME, HostedZone


@dataclass(frozen=True, kw_only=True)
class ApiDnsRecord(Resource, stored_name="LeaderRecord"):
    """Named like a DnsRecord. The control plane writes it; Sheerplan only claims and deletes it."""

    hosted_zone: Ref[HostedZone]
    host: str

    label = "DNS record"
    area = "dns"
    part_of = ("HostedZone",)
    claimed = True
    foundation = True  # it is deleted after the instances, which would write it again
    tool_specific = ("*",)
    reads = "route53:ListResourceRecordSets"
    writes = "route53:ChangeResourceRecordSets"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for name in ctx.known_names(cls):
            host, *_, zone_id = name.removesuffix(")").split()
            record = cls(name=name, hosted_zone=HostedZone.with_id(zone_id), host=host)
            yield Found(record, name, {}, claimable=True)

    def create(self, ctx: WriteContext) -> str:
        return self.name

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        zone = {"HostedZoneId": ctx.id(self.hosted_zone)}
        start = {"StartRecordName": f"{self.host}.", "MaxItems": RECORDS_PER_NAME}
        if not ctx.aws.describe("route53", "get_hosted_zone", Id=zone["HostedZoneId"]):
            return
        reply = ctx.aws.reader.page("route53", "list_resource_record_sets", **zone, **start)
        for row in reply["ResourceRecordSets"]:
            named = (row["Name"].lower().rstrip("."), row["Type"]) == (self.host, "A")
            if named and not {"AliasTarget", "SetIdentifier"} & row.keys():
                batch = {"Changes": [{"Action": "DELETE", "ResourceRecordSet": row}]}
                ctx.aws.write("route53", "change_resource_record_sets", **zone, ChangeBatch=batch)

    def summary(self) -> str:
        return "A, updated by the control plane"
