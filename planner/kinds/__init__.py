"""Every kind that is looked for in an account."""

from planner.engine.resource import Resource
from planner.kinds.autoscaling import AutoscalingGroup
from planner.kinds.boot.api_dns_record import ApiDnsRecord
from planner.kinds.boot.keys import Pki
from planner.kinds.boot.oidc_documents import IssuerDocuments
from planner.kinds.boot.settings import ClusterSettings, InstanceSettings, LoadBalancerName
from planner.kinds.ec2.dependents import (
    EndpointService,
    NetworkAcl,
    NetworkInterface,
    TransitGatewayAttachment,
    VpcLink,
    VpnGateway,
)
from planner.kinds.ec2.gateways import EgressOnlyGateway, ElasticIp, InternetGateway, NatGateway
from planner.kinds.ec2.instances import Instance
from planner.kinds.ec2.key_pairs import KeyPair
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.ec2.routing import Route, RouteTable, RouteTableAssociation
from planner.kinds.ec2.security_groups import SecurityGroup
from planner.kinds.ec2.security_rules import SecurityGroupRules
from planner.kinds.ec2.subnets import Subnet, SubnetTags
from planner.kinds.ec2.volumes import Volume
from planner.kinds.ec2.vpc import DhcpOptions, Vpc, VpcCidrBlock, VpcDns
from planner.kinds.elb.load_balancers import ClassicLoadBalancer, LoadBalancer
from planner.kinds.elb.target_groups import Listener, TargetGroup
from planner.kinds.group_instances import GroupInstances
from planner.kinds.iam.oidc import OidcProvider
from planner.kinds.iam.policies import PolicyAttachment, RolePolicy
from planner.kinds.iam.roles import InstanceProfile, Role
from planner.kinds.route53 import DnsRecord, ZoneAssociation
from planner.kinds.s3 import Bucket, StateObjects
from planner.kinds.termination_handler import EventRule, LifecycleHook, Queue

KINDS: tuple[type[Resource], ...] = (
    Bucket,
    StateObjects,
    Pki,
    InstanceSettings,
    ClusterSettings,
    IssuerDocuments,
    DhcpOptions,
    Vpc,
    VpcDns,
    VpcCidrBlock,
    InternetGateway,
    EgressOnlyGateway,
    Subnet,
    SubnetTags,
    ElasticIp,
    NatGateway,
    RouteTable,
    Route,
    RouteTableAssociation,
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
    ClassicLoadBalancer,
    TargetGroup,
    Listener,
    ZoneAssociation,
    DnsRecord,
    ApiDnsRecord,
    LoadBalancerName,
    LaunchTemplate,
    AutoscalingGroup,
    Queue,
    EventRule,
    LifecycleHook,
    NetworkInterface,
    Instance,
    GroupInstances,
    VpcLink,
    VpnGateway,
    NetworkAcl,
    TransitGatewayAttachment,
    EndpointService,
)
