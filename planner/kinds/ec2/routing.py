"""Route tables, their routes, and which subnet uses which."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from planner.aws.clients import Reply
from planner.engine.fields import InPlace
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.ec2.base import Ec2Resource, name_if_ours, name_in, rows
from planner.kinds.ec2.gateways import EgressOnlyGateway, InternetGateway, NatGateway
from planner.kinds.ec2.subnets import Subnet
from planner.kinds.ec2.vpc import Vpc
from planner.plans import Risk

# By the prefix of a target's ID: the parameter that takes it, and its kind if it is one.
TARGETS: dict[str, tuple[str, type[Resource] | None]] = {
    "igw": ("GatewayId", InternetGateway),
    "eigw": ("EgressOnlyInternetGatewayId", EgressOnlyGateway),
    "nat": ("NatGatewayId", NatGateway),
    "tgw": ("TransitGatewayId", None),
    "pcx": ("VpcPeeringConnectionId", None),
    "i": ("InstanceId", None),
    "eni": ("NetworkInterfaceId", None),
    "vgw": ("GatewayId", None),
    "vpce": ("VpcEndpointId", None),
}


@dataclass(frozen=True, kw_only=True)
class RouteTable(Ec2Resource, stored_name="RouteTable"):
    vpc: Ref[Vpc]

    label = "Route table"
    reads = "ec2:DescribeRouteTables"
    writes = "ec2:CreateRouteTable ec2:DeleteRouteTable"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_route_tables", "RouteTables"):
            keep = "It is the main route table, deleted only with its VPC." if is_main(row) else ""
            if not keep or ctx.is_owned(tags):  # one of ours may have been made the main one
                table_id = row["RouteTableId"]
                table = cls(name=name_in(tags, table_id), vpc=Vpc.with_id(row["VpcId"]), tags=tags)
                yield Found(table, table_id, tags, keep_because=keep)

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "ec2",
            "create_route_table",
            VpcId=ctx.id(self.vpc),
            TagSpecifications=self.tagged_as("route-table"),
        )
        return str(reply["RouteTable"]["RouteTableId"])

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "delete_route_table", RouteTableId=resource_id)


@dataclass(frozen=True, kw_only=True)
class Route(Resource, stored_name="Route"):
    table: Ref[RouteTable]
    destination: str
    target: InPlace[Ref[Resource] | str]

    label = "Route"
    deleted_with_parent = True
    part_of = ("RouteTable",)
    claimed = True
    reads = "ec2:DescribeRouteTables"
    writes = "ec2:CreateRoute ec2:ReplaceRoute ec2:DeleteRoute"

    @classmethod
    def of(cls, table: Ref[RouteTable], destination: str, target: Ref[Resource] | str) -> Self:
        name = f"{destination} in {table.name}"
        return cls(name=name, table=table, destination=destination, target=target)

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in rows(ctx, "describe_route_tables", "RouteTables"):
            table_id = row["RouteTableId"]
            for entry in row.get("Routes", []):
                destination, target_id = destination_of(entry), target_of(entry)
                if destination and target_id and entry.get("Origin") != "EnableVgwRoutePropagation":
                    kind = TARGETS.get(target_id.partition("-")[0], ("", None))[1]
                    route = cls(
                        name=f"{destination} in {name_if_ours(ctx, tags, table_id)}",
                        table=RouteTable.with_id(table_id),
                        destination=destination,
                        target=kind.with_id(target_id) if kind else target_id,
                    )
                    ours = ctx.is_owned(tags)
                    if ours or not is_main(row) or kind is NatGateway:
                        yield Found(route, f"{destination} in {table_id}", tags, claimable=ours)

    def create(self, ctx: WriteContext) -> str:
        ctx.aws.write("ec2", "create_route", **self._where(ctx), **self._target(ctx))
        return f"{self.destination} in {ctx.id(self.table)}"

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        ctx.aws.write("ec2", "replace_route", **self._where(ctx), **self._target(ctx))

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        # AWS won't delete a gateway endpoint's or VPC Lattice's route. It goes with the table.
        of_endpoint = self.destination.startswith("pl-") and str(self.target).startswith("vpce-")
        if not (of_endpoint or self.target == "VpcLattice"):
            ctx.aws.write("ec2", "delete_route", **self._where(ctx))

    def summary(self) -> str:
        return f"{self.destination} to {self.target}"

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old and new and old.target != new.target:
            text = f"Open connections over the route to {new.name} are cut when its target changes."
            yield Risk(topic="downtime", text=text)

    def risks_if_added(self) -> Iterator[Risk]:
        if isinstance(self.target, Ref) and self.target.kind is InternetGateway:
            text = f"Connects the subnets of {self.table} to {self.destination} on the internet."
            yield Risk(topic="access", text=text)

    def _where(self, ctx: WriteContext) -> dict[str, Any]:
        key = "DestinationIpv6CidrBlock" if ":" in self.destination else "DestinationCidrBlock"
        key = "DestinationPrefixListId" if self.destination.startswith("pl-") else key
        return {"RouteTableId": ctx.id(self.table), key: self.destination}

    def _target(self, ctx: WriteContext) -> dict[str, Any]:
        target_id = self.target if isinstance(self.target, str) else ctx.id(self.target)
        return {TARGETS[target_id.partition("-")[0]][0]: target_id}


@dataclass(frozen=True, kw_only=True)
class RouteTableAssociation(Resource, stored_name="Association"):
    subnet: Ref[Subnet]
    table: InPlace[Ref[RouteTable]]

    label = "Route table association"
    deleted_with_parent = True
    part_of = ("Subnet",)
    claimed = True
    reads = "ec2:DescribeRouteTables ec2:DescribeSubnets"
    writes = "ec2:AssociateRouteTable ec2:ReplaceRouteTableAssociation ec2:DisassociateRouteTable"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        tables = rows(ctx, "describe_route_tables", "RouteTables")
        subnets = {row["SubnetId"]: tags for row, tags in rows(ctx, "describe_subnets", "Subnets")}
        for row, table_tags in tables:
            for link in row.get("Associations", []):
                state = link.get("AssociationState", {}).get("State", "associated")
                if link.get("SubnetId") in subnets and state.startswith("associat"):
                    tags = subnets[link["SubnetId"]]
                    association = cls(
                        name=f"table of {name_if_ours(ctx, tags, link['SubnetId'])}",
                        subnet=Subnet.with_id(link["SubnetId"]),
                        table=RouteTable.with_id(row["RouteTableId"]),
                    )
                    link_id = link["RouteTableAssociationId"]
                    yield Found(
                        association,
                        link_id,
                        tags,
                        claimable=ctx.is_owned(tags),
                        # With egress: External, the subnet keeps a route table of the user's.
                        destroy_only=not ctx.is_owned(table_tags),
                    )

    def create(self, ctx: WriteContext) -> str:
        reply = ctx.aws.write(
            "ec2",
            "associate_route_table",
            SubnetId=ctx.id(self.subnet),
            RouteTableId=ctx.id(self.table),
        )
        return str(reply["AssociationId"])

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        ctx.aws.write(
            "ec2",
            "replace_route_table_association",
            AssociationId=resource_id,
            RouteTableId=ctx.id(self.table),
        )

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("ec2", "disassociate_route_table", AssociationId=resource_id)

    def summary(self) -> str:
        return f"uses {self.table}"


def is_main(table: Reply) -> bool:
    return any(link.get("Main") for link in table.get("Associations", []))


def destination_of(route: Reply) -> str:
    keys = ("DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId")
    return next((route[key] for key in keys if route.get(key)), "")


def target_of(route: Reply) -> str:
    """Empty for the VPC's own, local routes."""
    keys = [parameter for parameter, _ in TARGETS.values()] + ["CoreNetworkArn", "LocalGatewayId"]
    return next((route[key] for key in keys if route.get(key) not in (None, "", "local")), "")
