"""Every kind that is looked for in an account."""

from planner.engine.resource import Resource
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.boot.issuer import IssuerDocuments
from planner.kinds.boot.keys import Pki
from planner.kinds.boot.leader_record import LeaderRecord
from planner.kinds.boot.settings import BalancerName, ClusterSettings, InstanceSettings
from planner.kinds.ec2.gateways import EgressOnlyGateway, ElasticIp, InternetGateway, NatGateway
from planner.kinds.ec2.key_pairs import KeyPair
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.ec2.occupants import Instance, NetworkInterface, VpcLink
from planner.kinds.ec2.routing import Association, Route, RouteTable
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.security_rules import SecurityGroupRules
from planner.kinds.ec2.subnets import Subnet, SubnetTags
from planner.kinds.ec2.volumes import Volume
from planner.kinds.ec2.vpc import DhcpOptions, Vpc, VpcDns, VpcRange
from planner.kinds.elb.balancers import ClassicBalancer, LoadBalancer
from planner.kinds.elb.targets import Listener, TargetGroup
from planner.kinds.iam.oidc import OidcProvider
from planner.kinds.iam.policies import PolicyAttachment, RolePolicy
from planner.kinds.iam.roles import InstanceProfile, Role
from planner.kinds.members import Members
from planner.kinds.route53 import DnsRecord, ZoneAssociation
from planner.kinds.s3 import Bucket, Records

KINDS: tuple[type[Resource], ...] = (
    Bucket,
    Records,
    Pki,
    InstanceSettings,
    ClusterSettings,
    IssuerDocuments,
    DhcpOptions,
    Vpc,
    VpcDns,
    VpcRange,
    InternetGateway,
    EgressOnlyGateway,
    Subnet,
    SubnetTags,
    ElasticIp,
    NatGateway,
    RouteTable,
    Route,
    Association,
    SecurityGroup,
    SecurityGroupRules,
    OidcProvider,
    Role,
    RolePolicy,
    PolicyAttachment,
    InstanceProfile,
    KeyPair,
    Volume,
    LoadBalancer,
    ClassicBalancer,
    TargetGroup,
    Listener,
    ZoneAssociation,
    DnsRecord,
    LeaderRecord,
    BalancerName,
    LaunchTemplate,
    AutoscalingGroup,
    NetworkInterface,
    Instance,
    Members,
    VpcLink,
)
