"""Clusters of many shapes, planned without AWS."""

from functools import cache

from planner import api
from tests.planner.account.designs import BASTION, PRIVATE, PUBLIC, design, in_company_vpc

OFFICE, ANYONE = "198.51.100.0/24", "0.0.0.0/0"


def subnets(kind, zones, block, prefix=""):
    return [
        {
            "name": prefix + zone,
            "zone": f"us-east-1{zone}",
            "type": kind,
            "cidr": f"172.20.{block + 8 * number}.0/21",
        }
        for number, zone in enumerate(zones)
    ]


def three_zones(groups=None, **spec):
    masters = {f"cp-{zone}": {"role": "Master", "subnets": [zone]} for zone in "abc"}
    members = [{"name": zone, "instanceGroup": f"cp-{zone}"} for zone in "abc"]
    usual = {
        "subnets": [*subnets("Private", "abc", 64), *subnets("Utility", "abc", 0, "utility-")],
        "etcdClusters": [{"name": "main", "etcdMembers": members}],
        "nodes": {"subnets": ["a", "b", "c"]},
        "kubernetesApiAccess": [ANYONE],
    }
    bastion = {"bastions": {"role": "Bastion", "subnets": ["a", "b", "c"]}}
    return design(groups={"cp": None, **masters, **bastion, **(groups or {})}, **usual | spec)


def many(count, *places):
    return {f"team-{n}": {"role": "Node", "subnets": places[n % len(places)]} for n in range(count)}


def private(**spec):
    return design(subnets=PRIVATE, **spec)


ONE_NAT = [
    *(one | {"egress": "nat-0123456789abcdef0"} for one in subnets("Private", "ab", 64)),
    subnets("Private", "abc", 64)[2] | {"egress": "tgw-0123456789abcdef0"},
    *subnets("Utility", "abc", 0, "utility-"),
]
TWO_TIERS = [
    *subnets("Private", "abc", 64),
    *subnets("Private", "ac", 128, "data-"),
    *subnets("Utility", "abc", 0, "utility-"),
    *subnets("Public", "b", 32, "edge-"),
]
UNEVEN = {
    "data": {"role": "Node", "subnets": ["data-a", "data-c"]},
    "edge": {"role": "Node", "subnets": ["edge-b"]},
    "ends": {"role": "Node", "subnets": ["a", "c"]},
}
IPV6 = [
    PRIVATE[0] | {"type": "DualStack", "ipv6CIDR": "/64#1"},
    PRIVATE[1] | {"ipv6CIDR": "/64#2"},
]
IDS = {"vpc": "vpc-0123abcd", "inner": "subnet-0123abcd", "outer": "subnet-4567abcd"}
PUBLIC_ZONES = {"subnets": subnets("Public", "abc", 0), "nodePortAccess": ["10.0.0.0/8", OFFICE]}
# The manifest before, if it is an edit, and the one after.
SHAPES = {
    "public": (design(kubernetesApiAccess=[ANYONE]),),
    "no load balancer": (design(api={"dns": {}}, kubernetesApiAccess=[ANYONE, "10.0.0.0/8"]),),
    "private": (three_zones(),),
    "internal": (private(api={"loadBalancer": {"type": "Internal"}}),),
    "shared VPC": (in_company_vpc(IDS),),
    "others' gateways": (three_zones(subnets=ONE_NAT),),
    "two tiers": (three_zones(UNEVEN, subnets=TWO_TIERS),),
    "IPv6": (design(subnets=IPV6, nonMasqueradeCIDR="::/0", networking={"calico": {}}),),
    "six zones": (design(subnets=subnets("Public", "abcdef", 0)),),
    "30 groups": (three_zones(many(30, ["a"], ["b"], ["c"])),),
    "30 public groups": (
        three_zones({"bastions": None, **many(30, ["a"], ["a", "b", "c"])}, **PUBLIC_ZONES),
    ),
    "opens SSH": (three_zones(), three_zones(sshAccess=[ANYONE])),
    "moves to public": (
        private(),
        private(nodes={"subnets": ["utility-a"]}, sshAccess=[OFFICE, "10.0.0.0/8"]),
    ),
    "adds a bastion": (private(), private(groups=BASTION)),
    "changes its way out": (three_zones(), three_zones(subnets=ONE_NAT)),
    "changes everything": (
        design(subnets=IPV6, nonMasqueradeCIDR="::/0", networking={"calico": {}}),
        three_zones(subnets=ONE_NAT),
    ),
    "drops a subnet": (three_zones(subnets=TWO_TIERS), three_zones()),
    "drops a group": (design(groups=many(1, ["a"])), design(subnets=PUBLIC)),
}


@cache
def planned(name):
    sources = [[api.Source("cluster.yaml", text.encode())] for text in SHAPES[name]]
    return api.diff(*sources) if len(sources) == 2 else api.check(*sources)
