"""Kinds' names are in stored plans, their digests, claims.json and --json."""

from planner.kinds import KINDS
from planner.kinds.route53 import HostedZone

RELEASED = """
    Association AutoscalingGroup BalancerName Bucket ClassicBalancer ClusterSettings DhcpOptions
    DnsRecord EgressOnlyGateway ElasticIp HostedZone Instance InstanceProfile InstanceSettings
    InternetGateway IssuerDocuments KeyPair LaunchTemplate LeaderRecord Listener LoadBalancer
    Members NatGateway NetworkInterface OidcProvider Pki PolicyAttachment Records Role RolePolicy
    Route RouteTable SecurityGroup SecurityGroupRules Subnet SubnetTags TargetGroup Volume Vpc
    VpcDns VpcLink VpcRange ZoneAssociation
"""
ADDED_SINCE = """
    EndpointService EventRule LifecycleHook NetworkAcl Queue TransitGatewayAttachment VpnGateway
"""


def test_each_kind_keeps_the_name_that_it_was_released_with():
    names = sorted(kind.stored_name for kind in (*KINDS, HostedZone))
    assert names == sorted(f"{RELEASED} {ADDED_SINCE}".split())
