"""The addresses that the control plane may have written to the API's DNS record."""

from contextlib import suppress

from planner.aws.clients import Reply
from planner.aws.reader import filters
from planner.boot.node import codec
from planner.boot.node.records import MEMBERS, Member
from planner.engine.resource import DiscoveryContext
from planner.kinds.boot.base import body, listing
from planner.names import cluster_tag


def control_plane_addresses(ctx: DiscoveryContext) -> frozenset[str]:
    """Those of its instances, and those that etcd's members last reported, which outlive them."""
    ours = {f"tag:{cluster_tag(ctx.cluster)}": ["owned"], "tag:k8s.io/role/control-plane": ["1"]}
    reply = ctx.aws.read("ec2", "describe_instances", Filters=filters(ours))
    addresses = {
        row.get(key)
        for reservation in reply["Reservations"]
        for row in reservation["Instances"]
        for key in ("PrivateIpAddress", "PublicIpAddress")
    }
    keys = [key for key in listing(ctx) if key.startswith(MEMBERS)]
    for data in filter(None, ctx.aws.map(lambda key: body(ctx, key), keys)):
        with suppress(codec.Unreadable):  # with fewer addresses, less is deleted
            member = codec.decode(Member, data)
            addresses |= {member.address, member.public_address}
    return frozenset(filter(None, addresses))


def points_at(record: Reply, addresses: frozenset[str]) -> bool:
    """Whether it is a plain A record, with no address but these."""
    values = {entry["Value"] for entry in record.get("ResourceRecords", [])}
    plain = record["Type"] == "A" and not {"AliasTarget", "SetIdentifier"} & record.keys()
    return plain and values <= addresses
