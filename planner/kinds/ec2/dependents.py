"""Resources that no manifest describes but that can block a delete. They are read before one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.aws.clients import Reply
from planner.aws.reader import filters
from planner.engine.fields import NotCompared, Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.ec2.base import name_in, rows
from planner.kinds.ec2.gateways import ElasticIp, Gateways, gateways_held
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.vpc import Vpc
from planner.kinds.elb.load_balancers import LoadBalancer

FILTER_VALUES = 200  # the most that one call takes


@dataclass(frozen=True, kw_only=True)
class NetworkInterface(Resource, stored_name="NetworkInterface"):
    """One that no instance, NAT gateway or load balancer stands for: a database's, or a CNI's."""

    subnet: Ref[Subnet]
    security_groups: frozenset[Ref[SecurityGroup]]
    elastic_ip: Ref[ElasticIp] | None = None
    has_ipv6: NotCompared[bool] = False
    gateways: NotCompared[Gateways] = frozenset()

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
        for interface_id, (row, tags) in _interfaces(ctx).items():
            description = row.get("Description", "")
            of_instance = row.get("Attachment", {}).get("InstanceId")
            if of_instance or interface_id in of_gateways or description.startswith("ELB "):
                continue
            allocation = row.get("Association", {}).get("AllocationId")
            interface = cls(
                name=f"{interface_id} ({description})" if description else interface_id,
                subnet=Subnet.with_id(row["SubnetId"]),
                security_groups=security_group_refs(row.get("Groups", [])),
                elastic_ip=ElasticIp.with_id(allocation) if allocation else None,
                gateways=gateways_held(ctx, row, tags, row.get("Association", {}).get("PublicIp")),
                has_ipv6=bool(row.get("Ipv6Addresses") or row.get("Ipv6Prefixes")),
            )
            yield Found(interface, interface_id, tags, destroy_only=True, aws_name=description)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_network_interface", NetworkInterfaceId=resource_id)

    def in_use_fix(self, used: Resource) -> str:
        return "If it belongs to no instance any more, delete it, and plan again."


@dataclass(frozen=True, kw_only=True)
class VpcLink(Resource, stored_name="VpcLink"):
    """A VPC endpoint or a peering connection. Either stops its VPC from being deleted."""

    vpcs: frozenset[Ref[Vpc]]
    subnets: NotCompared[frozenset[Ref[Subnet]]] = frozenset()
    service: NotCompared[str] = ""
    interfaces: NotCompared[frozenset[str]] = frozenset()

    label = "VPC endpoint or peering"
    dependent = True
    reads = "ec2:DescribeVpcEndpoints ec2:DescribeVpcPeeringConnections"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, _ in rows(ctx, "describe_vpc_endpoints", "VpcEndpoints"):
            if not row["State"].lower().startswith("delet"):
                endpoint = cls(
                    name=row["VpcEndpointId"],
                    vpcs=frozenset([Vpc.with_id(row["VpcId"])]),
                    subnets=frozenset(map(Subnet.with_id, row.get("SubnetIds", []))),
                    service=row.get("ServiceName", ""),
                    interfaces=frozenset(row.get("NetworkInterfaceIds", [])),
                )
                yield Found(endpoint, endpoint.name, {})
        for row, _ in rows(ctx, "describe_vpc_peering_connections", "VpcPeeringConnections"):
            if row["Status"]["Code"] == "active":
                ends = (row[f"{side}VpcInfo"]["VpcId"] for side in ("Accepter", "Requester"))
                link = cls(
                    name=row["VpcPeeringConnectionId"], vpcs=frozenset(map(Vpc.with_id, ends))
                )
                yield Found(link, link.name, {})


@dataclass(frozen=True, kw_only=True)
class VpnGateway(Resource, stored_name="VpnGateway"):
    vpcs: frozenset[Ref[Vpc]]

    label = "VPN gateway"
    dependent = optional = True
    in_the_way_fix = "Detach it from the VPC, and plan again."
    reads = "ec2:DescribeVpnGateways"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_vpn_gateways", "VpnGateways"):
            links = (a for a in row.get("VpcAttachments", []) if a["State"].startswith("attach"))
            vpcs = frozenset(Vpc.with_id(link["VpcId"]) for link in links)
            gateway = cls(name=name_in(tags, row["VpnGatewayId"]), vpcs=vpcs)
            yield Found(gateway, row["VpnGatewayId"], {})


@dataclass(frozen=True, kw_only=True)
class NetworkAcl(Resource, stored_name="NetworkAcl"):
    """Any but the default one, which is deleted with its VPC. Its subnets can be deleted."""

    vpc: Ref[Vpc]

    label = "Network ACL"
    dependent = optional = True
    in_the_way_fix = "Give its subnets the VPC's default network ACL, delete it, and plan again."
    reads = "ec2:DescribeNetworkAcls"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_network_acls", "NetworkAcls"):
            if not row["IsDefault"]:
                acl = cls(name=name_in(tags, row["NetworkAclId"]), vpc=Vpc.with_id(row["VpcId"]))
                yield Found(acl, row["NetworkAclId"], {})


@dataclass(frozen=True, kw_only=True)
class TransitGatewayAttachment(Resource, stored_name="TransitGatewayAttachment"):
    vpc: Ref[Vpc]
    subnets: frozenset[Ref[Subnet]]

    label = "Transit gateway attachment"
    dependent = optional = True
    in_the_way_fix = "Delete the attachment or, if the VPC stays, change its subnets. Plan again."
    reads = "ec2:DescribeTransitGatewayVpcAttachments"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        listing = "describe_transit_gateway_vpc_attachments", "TransitGatewayVpcAttachments"
        for row, tags in rows(ctx, *listing):
            if not row["State"].startswith(("delet", "fail", "reject")):
                attachment = cls(
                    name=name_in(tags, row["TransitGatewayAttachmentId"]),
                    vpc=Vpc.with_id(row["VpcId"]),
                    subnets=frozenset(map(Subnet.with_id, row.get("SubnetIds", []))),
                )
                yield Found(attachment, row["TransitGatewayAttachmentId"], {})


@dataclass(frozen=True, kw_only=True)
class EndpointService(Resource, stored_name="EndpointService"):
    """AWS won't delete a load balancer that is offered through PrivateLink."""

    load_balancers: frozenset[Ref[LoadBalancer]]

    label = "VPC endpoint service"
    dependent = optional = True
    in_the_way_fix = "Delete the endpoint service, or give it another load balancer. Plan again."
    reads = "ec2:DescribeVpcEndpointServiceConfigurations"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        listing = "describe_vpc_endpoint_service_configurations", "ServiceConfigurations"
        for row, tags in rows(ctx, *listing):
            if not row["ServiceState"].startswith(("Delet", "Failed")):
                arns = row.get("NetworkLoadBalancerArns", [])
                service = cls(
                    name=name_in(tags, row["ServiceId"]),
                    load_balancers=frozenset(map(LoadBalancer.with_id, arns)),
                )
                yield Found(service, row["ServiceId"], {})


def security_group_refs(groups: list[dict[str, str]]) -> frozenset[Ref[SecurityGroup]]:
    return frozenset(SecurityGroup.with_id(group["GroupId"]) for group in groups)


def _interfaces(ctx: DiscoveryContext) -> dict[str, tuple[Reply, Tags]]:
    """Those in the cluster's VPC or with its Elastic IPs: a large account can't list them all."""
    vpcs = set(ctx.known_names(Vpc)) | {
        row["VpcId"]
        for operation, key in (
            ("describe_vpcs", "Vpcs"),
            ("describe_subnets", "Subnets"),
            ("describe_security_groups", "SecurityGroups"),
        )
        for row, tags in rows(ctx, operation, key)
        if ctx.is_owned(tags)
    }

    def listed(name: str, values: set[str]) -> dict[str, tuple[Reply, Tags]]:
        ordered = sorted(values)
        return {
            row["NetworkInterfaceId"]: (row, tags)
            for start in range(0, len(ordered), FILTER_VALUES)
            for row, tags in rows(
                ctx,
                "describe_network_interfaces",
                "NetworkInterfaces",
                Filters=filters({name: ordered[start : start + FILTER_VALUES]}),
            )
        }

    found = listed("vpc-id", vpcs)
    holders = {one.resource.interface for one in ElasticIp.discover(ctx) if ctx.is_owned(one.tags)}
    return found | listed("network-interface-id", holders - found.keys() - {""})
