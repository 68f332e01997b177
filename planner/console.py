"""Links to resources in the AWS console."""

from urllib.parse import quote

from planner.names import partition
from planner.plans import Item, Plan

HOSTS = {
    "aws": "console.aws.amazon.com",
    "aws-us-gov": "console.amazonaws-us-gov.com",
    "aws-cn": "console.amazonaws.cn",
    "aws-eusc": "console.amazonaws-eusc.eu",
}
_VPC, _EC2 = "vpc/home?region={region}#", "ec2/home?region={region}#"
PAGES = {
    "AutoscalingGroup": _EC2 + "AutoScalingGroupDetails:id={id}",
    "Bucket": "s3/buckets/{id}?region={region}",
    "DhcpOptions": _VPC + "DhcpOptionsDetails:DhcpOptionsId={id}",
    "EgressOnlyGateway": _VPC + "EgressOnlyInternetGateways:search={id}",
    "ElasticIp": _EC2 + "ElasticIpDetails:AllocationId={id}",
    "HostedZone": "route53/v2/hostedzones?region={region}#ListRecordSets/{id}",
    "Instance": _EC2 + "InstanceDetails:instanceId={id}",
    "InternetGateway": _VPC + "InternetGateway:internetGatewayId={id}",
    "KeyPair": _EC2 + "KeyPairs:search={id}",
    "LaunchTemplate": _EC2 + "LaunchTemplateDetails:launchTemplateId={id}",
    "LoadBalancer": _EC2 + "LoadBalancer:loadBalancerArn={id}",
    "NatGateway": _VPC + "NatGatewayDetails:natGatewayId={id}",
    "NetworkInterface": _EC2 + "NetworkInterface:networkInterfaceId={id}",
    "OidcProvider": "iam/home?region={region}#/identity_providers",
    "Role": "iam/home?region={region}#/roles/details/{id}",
    "RouteTable": _VPC + "RouteTableDetails:RouteTableId={id}",
    "SecurityGroup": _EC2 + "SecurityGroup:groupId={id}",
    "Subnet": _VPC + "SubnetDetails:subnetId={id}",
    "TargetGroup": _EC2 + "TargetGroup:targetGroupArn={id}",
    "Volume": _EC2 + "VolumeDetails:volumeId={id}",
    "Vpc": _VPC + "VpcDetails:VpcId={id}",
}


def console_url(plan: Plan, item: Item) -> str | None:
    """Its own page or, for a rule, a route or another part, its parent's. None until it exists."""
    if not (plan.account and plan.region and item.id) or item.action == "create":
        return None
    if item.kind not in PAGES:
        parent = next((one for one in plan.resources if one.address == item.parent), None)
        return console_url(plan, parent) if parent else None
    page = PAGES[item.kind].format(region=quote(plan.region), id=quote(item.id, safe=":/"))
    return f"https://{HOSTS[partition(plan.region)]}/{page}"
