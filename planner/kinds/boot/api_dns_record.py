"""The API's record in a cluster without a load balancer, which the control plane writes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from planner.aws.store import Store
from planner.engine.fields import NotCompared
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.boot.addresses import control_plane_addresses, points_at
from planner.kinds.boot.base import place_in
from planner.kinds.route53 import HostedZone, records_at
from planner.kinds.s3 import StateObjects


@dataclass(frozen=True, kw_only=True)
class ApiDnsRecord(Resource, stored_name="LeaderRecord"):
    """Named like a DnsRecord. The control plane writes it; Sheerplan only claims and deletes it."""

    hosted_zone: Ref[HostedZone]
    host: str
    # For a delete, which takes only a record of the control plane's addresses.
    addresses: NotCompared[frozenset[str]] = frozenset()
    cluster: NotCompared[str] = ""
    store: NotCompared[Store | None] = None
    records: NotCompared[Ref[StateObjects] | None] = None  # deleted later, as it has the addresses

    label = "DNS record"
    area = "dns"
    part_of = ("HostedZone",)
    claimed = True
    foundation = True  # it is deleted after the instances, which would write it again
    tool_specific = ("*",)
    reads = "route53:ListResourceRecordSets ec2:DescribeInstances s3:GetObject s3:ListBucket"
    writes = "route53:ChangeResourceRecordSets"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for name in ctx.known_names(cls):
            host, *_, zone_id = name.removesuffix(")").split()
            record, keep = cls(name=name, hosted_zone=HostedZone.with_id(zone_id), host=host), ""
            if record.address not in ctx.wanted_addresses():
                addresses = control_plane_addresses(ctx)
                record = replace(record, addresses=addresses, cluster=ctx.cluster, **place_in(ctx))
                rows = records_at(ctx, host, zone_id)
                if any(row["Type"] != "AAAA" and not points_at(row, addresses) for row in rows):
                    keep = "It doesn't point at the cluster's control plane."
            yield Found(record, name, {}, claimable=True, keep_because=keep)

    def create(self, ctx: WriteContext) -> str:
        return self.name

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        """Reads the record again, since the control plane or a user may have changed it."""
        zone_id, store = ctx.id(self.hosted_zone), self.store
        assert store
        now = DiscoveryContext(ctx.aws.reader.fresh(), self.cluster, lambda: store)
        for row in records_at(now, self.host, zone_id):
            if points_at(row, self.addresses) or points_at(row, control_plane_addresses(now)):
                ctx.aws.write(
                    "route53",
                    "change_resource_record_sets",
                    HostedZoneId=zone_id,
                    ChangeBatch={"Changes": [{"Action": "DELETE", "ResourceRecordSet": row}]},
                )

    def summary(self) -> str:
        return "A, updated by the control plane"
