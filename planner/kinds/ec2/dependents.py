"""Resources that no manifest describes but that can block a delete. They are read before one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.aws.clients import Reply
from planner.aws.reader import tag_map
from planner.engine.fields import Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.ec2.base import name_in, rows
from planner.kinds.ec2.gateways import ElasticIp, InternetGateway
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.vpc import Vpc

ASG_TAG = "aws:autoscaling:groupName"


@dataclass(frozen=True, kw_only=True)
class NetworkInterface(Resource, stored_name="NetworkInterface"):
    """One that no instance, NAT gateway or load balancer stands for: a database's, or a CNI's."""

    subnet: Ref[Subnet]
    security_groups: frozenset[Ref[SecurityGroup]]
    elastic_ip: Ref[ElasticIp] | None = None

    label = "Network interface"
    area = "subnets"
    dependent = True
    reads = "ec2:DescribeNetworkInterfaces"
    writes = "ec2:DeleteNetworkInterface"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        of_gateways = {
            address.get("NetworkInterfaceId")
            for row, _ in rows(ctx, "describe_nat_gateways", "NatGateways")
            for address in row.get("NatGatewayAddresses", [])
        }
        for row, tags in rows(ctx, "describe_network_interfaces", "NetworkInterfaces"):
            interface_id, description = row["NetworkInterfaceId"], row.get("Description", "")
            of_instance = row.get("Attachment", {}).get("InstanceId")
            if of_instance or interface_id in of_gateways or description.startswith("ELB "):
                continue
            allocation = row.get("Association", {}).get("AllocationId")
            interface = cls(
                name=f"{interface_id} ({description})" if description else interface_id,
                subnet=Subnet.with_id(row["SubnetId"]),
                security_groups=security_group_refs(row.get("Groups", [])),
                elastic_ip=ElasticIp.with_id(allocation) if allocation else None,
            )
            yield Found(interface, interface_id, tags, destroy_only=True)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_network_interface", NetworkInterfaceId=resource_id)


@dataclass(frozen=True, kw_only=True)
class Instance(Resource, stored_name="Instance"):
    """One outside any autoscaling group."""

    subnet: Ref[Subnet]
    security_groups: frozenset[Ref[SecurityGroup]]

    label = "Instance"
    area = "subnets"
    dependent = True
    depends_on = (InternetGateway, NetworkInterface)
    reads = "ec2:DescribeInstances"
    writes = "ec2:TerminateInstances"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in live_instances(ctx):
            if ASG_TAG not in tags:
                instance_id = row["InstanceId"]
                instance = cls(
                    name=instance_id if ctx.is_owned(tags) else name_in(tags, instance_id),
                    subnet=Subnet.with_id(row.get("SubnetId", "")),
                    security_groups=security_group_refs(row.get("SecurityGroups", [])),
                )
                yield Found(instance, instance_id, tags, destroy_only=True)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "terminate_instances", InstanceIds=[resource_id])


@dataclass(frozen=True, kw_only=True)
class VpcLink(Resource, stored_name="VpcLink"):
    """A VPC endpoint or a peering connection. Either stops its VPC from being deleted."""

    vpcs: frozenset[Ref[Vpc]]

    label = "VPC endpoint or peering"
    dependent = True
    reads = "ec2:DescribeVpcEndpoints ec2:DescribeVpcPeeringConnections"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        links = [
            (row["VpcEndpointId"], [row["VpcId"]])
            for row, _ in rows(ctx, "describe_vpc_endpoints", "VpcEndpoints")
            if not row["State"].lower().startswith("delet")
        ]
        for row, _ in rows(ctx, "describe_vpc_peering_connections", "VpcPeeringConnections"):
            if row["Status"]["Code"] == "active":
                ends = [row[f"{side}VpcInfo"]["VpcId"] for side in ("Accepter", "Requester")]
                links.append((row["VpcPeeringConnectionId"], ends))
        for link_id, vpcs in links:
            yield Found(cls(name=link_id, vpcs=frozenset(map(Vpc.with_id, vpcs))), link_id, {})


def live_instances(ctx: DiscoveryContext) -> Iterator[tuple[Reply, Tags]]:
    for reservation, _ in rows(ctx, "describe_instances", "Reservations"):
        for row in reservation["Instances"]:
            if row["State"]["Name"] not in ("shutting-down", "terminated"):
                yield row, tag_map(row.get("Tags"))


def security_group_refs(groups: list[dict[str, str]]) -> frozenset[Ref[SecurityGroup]]:
    return frozenset(SecurityGroup.with_id(group["GroupId"]) for group in groups)
