"""The VPC, subnets, gateways and security groups, as kops builds them."""

from functools import partial
from typing import Any

from clusters.sandbox.kops import KopsError
from clusters.sandbox.kops.cloud import Cloud
from clusters.sandbox.kops.store import Document

Rule = tuple[str, int, int, str]  # protocol, the first and the last port, and the source


def ensure_network(cloud: Cloud) -> None:
    if cloud.spec.get("networkID"):
        raise KopsError("the stand-in builds only in a VPC of its own")
    vpc = _ensure_vpc(cloud)
    public = _ensure_table(cloud, vpc, cloud.name, "public", GatewayId=_ensure_gateway(cloud, vpc))
    for subnet in sorted(cloud.spec["subnets"], key=lambda subnet: subnet["type"] == "Private"):
        table = _private_table(cloud, vpc, subnet) if subnet["type"] == "Private" else public
        _ensure_subnet(cloud, vpc, subnet, table)
    _ensure_security_groups(cloud, vpc)


def _ensure_vpc(cloud: Cloud) -> str:
    ec2, name, cidr = cloud.ec2, cloud.name, cloud.spec["networkCIDR"]

    def create() -> str:
        region = ec2.meta.region_name
        domain = "ec2.internal" if region == "us-east-1" else f"{region}.compute.internal"
        values = {"domain-name-servers": "AmazonProvidedDNS", "domain-name": domain}
        options = ec2.create_dhcp_options(
            DhcpConfigurations=[{"Key": key, "Values": [one]} for key, one in values.items()],
            **cloud.tagged("dhcp-options", name),
        )["DhcpOptions"]["DhcpOptionsId"]
        vpc: str = ec2.create_vpc(CidrBlock=cidr, **cloud.tagged("vpc", name))["Vpc"]["VpcId"]
        ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
        ec2.associate_vpc_cidr_block(VpcId=vpc, AmazonProvidedIpv6CidrBlock=True)
        ec2.associate_dhcp_options(VpcId=vpc, DhcpOptionsId=options)
        return vpc

    return cloud.ensure(f"VPC/{name}", cloud.find("vpcs", name).get("VpcId"), create, CIDR=cidr)


def _ensure_gateway(cloud: Cloud, vpc: str) -> str:
    def create() -> str:
        reply = cloud.ec2.create_internet_gateway(**cloud.tagged("internet-gateway", cloud.name))
        gateway: str = reply["InternetGateway"]["InternetGatewayId"]
        cloud.ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
        return gateway

    found = cloud.find("internet_gateways", cloud.name).get("InternetGatewayId")
    return cloud.ensure(f"InternetGateway/{cloud.name}", found, create)


def _ensure_table(cloud: Cloud, vpc: str, name: str, role: str, **target: str) -> str:
    def create() -> str:
        tags = cloud.tagged("route-table", name, **{"kubernetes.io/kops/role": role})
        table: str = cloud.ec2.create_route_table(VpcId=vpc, **tags)["RouteTable"]["RouteTableId"]
        cloud.ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **target)
        if role == "public":
            cloud.ec2.create_route(RouteTableId=table, DestinationIpv6CidrBlock="::/0", **target)
        return table

    found = cloud.find("route_tables", name).get("RouteTableId")
    return cloud.ensure(f"RouteTable/{name}", found, create)


def _private_table(cloud: Cloud, vpc: str, subnet: Document) -> str:
    zone, name = subnet["zone"], f"{subnet['zone']}.{cloud.name}"

    def create() -> str:
        address = cloud.ec2.allocate_address(Domain="vpc", **cloud.tagged("elastic-ip", name))
        gateway: str = cloud.ec2.create_nat_gateway(
            SubnetId=cloud.ids[f"Subnet/utility-{name}"],
            AllocationId=address["AllocationId"],
            **cloud.tagged("natgateway", name),
        )["NatGateway"]["NatGatewayId"]
        return gateway

    found = cloud.find("nat_gateways", name).get("NatGatewayId")
    gateway = cloud.ensure(f"NatGateway/{name}", found, create)
    return _ensure_table(cloud, vpc, f"private-{name}", f"private-{zone}", NatGatewayId=gateway)


def _ensure_subnet(cloud: Cloud, vpc: str, subnet: Document, table: str) -> None:
    name = f"{subnet['name']}.{cloud.name}"
    roles = {"Public": ["elb", "internal-elb"], "Utility": ["elb"], "Private": ["internal-elb"]}

    def create() -> str:
        more = {f"kubernetes.io/role/{role}": "1" for role in roles[subnet["type"]]}
        made: str = cloud.ec2.create_subnet(
            VpcId=vpc,
            AvailabilityZone=subnet["zone"],
            CidrBlock=subnet["cidr"],
            **cloud.tagged("subnet", name, SubnetType=subnet["type"], **more),
        )["Subnet"]["SubnetId"]
        cloud.ec2.associate_route_table(SubnetId=made, RouteTableId=table)
        return made

    found = cloud.find("subnets", name).get("SubnetId")
    cloud.ensure(f"Subnet/{name}", found, create, CIDR=subnet["cidr"])


def _ensure_security_groups(cloud: Cloud, vpc: str) -> None:
    rows = {stem: cloud.find("security_groups", f"{stem}.{cloud.name}") for stem in _STEMS}
    ids = {
        stem: cloud.ensure(
            f"SecurityGroup/{stem}.{cloud.name}",
            row.get("GroupId"),
            partial(_create_security_group, cloud, vpc, stem),
        )
        for stem, row in rows.items()
    }
    masters, nodes, balancer = (ids[stem] for stem in _STEMS)
    ssh = {("tcp", 22, 22, source) for source in cloud.spec.get("sshAccess", ())}
    api = cloud.spec.get("kubernetesApiAccess", ())
    node_ports = cloud.spec.get("nodePortAccess", ())
    wanted: dict[str, set[Rule]] = {
        "masters": {
            *ssh,
            ("-1", 0, 0, masters),
            *(("tcp", *ports, nodes) for ports in ((1, 2379), (2382, 4000), (4003, 65535))),
            ("udp", 1, 65535, nodes),
            *(("tcp", port, port, balancer) for port in (443, 3988)),
        },
        "nodes": {
            *ssh,
            *(("-1", 0, 0, source) for source in (masters, nodes)),
            *((p, 30000, 32767, source) for source in node_ports for p in ("tcp", "udp")),
        },
        "api-elb": {("-1", 0, 0, nodes), *(("tcp", 443, 443, source) for source in api)},
    }
    for stem, rules in wanted.items():
        _ensure_rules(cloud, f"{stem}.{cloud.name}", ids[stem], _rules_in(rows[stem]), rules)


_STEMS = ("masters", "nodes", "api-elb")


def _create_security_group(cloud: Cloud, vpc: str, stem: str) -> str:
    name = f"{stem}.{cloud.name}"
    asked = {"GroupName": name, "Description": f"Security group for {stem}", "VpcId": vpc}
    reply = cloud.ec2.create_security_group(**asked, **cloud.tagged("security-group", name))
    return str(reply["GroupId"])


def _rules_in(group: Document) -> set[Rule]:
    lists = {"IpRanges": "CidrIp", "Ipv6Ranges": "CidrIpv6", "UserIdGroupPairs": "GroupId"}
    return {
        (row["IpProtocol"], max(row.get("FromPort", 0), 0), max(row.get("ToPort", 0), 0), one[key])
        for row in group.get("IpPermissions", ())
        for name, key in lists.items()
        for one in row.get(name, ())
    }


def _ensure_rules(cloud: Cloud, name: str, group: str, had: set[Rule], wanted: set[Rule]) -> None:
    for rule in sorted(wanted - had):
        protocol, low, high, source = rule
        cloud.ensure(
            f"SecurityGroupRule/from-{source}-ingress-{protocol}-{low}to{high}-{name}",
            None,
            partial(cloud.ec2.authorize_security_group_ingress, **_permission(group, rule)),
            SecurityGroup=f"name:{name} id:{group}",
            CIDR=source,
            Tags=cloud.tags(name),
        )
    for rule in sorted(had - wanted):
        protocol, low, _, source = rule
        v4, v6 = ("", source) if ":" in source else (source, "")
        revoke = partial(cloud.ec2.revoke_security_group_ingress, **_permission(group, rule))
        item = f"{group}: port={low} protocol={protocol} ip={v4} ipv6={v6}"
        cloud.prune("SecurityGroupRule", item, revoke)


def _permission(group: str, rule: Rule) -> dict[str, Any]:
    protocol, low, high, source = rule
    row: dict[str, Any] = {"IpProtocol": protocol}
    row |= {} if protocol == "-1" else {"FromPort": low, "ToPort": high}
    if source.startswith("sg-"):
        row["UserIdGroupPairs"] = [{"GroupId": source}]
    elif ":" in source:
        row["Ipv6Ranges"] = [{"CidrIpv6": source}]
    else:
        row["IpRanges"] = [{"CidrIp": source}]
    return {"GroupId": group, "IpPermissions": [row]}
