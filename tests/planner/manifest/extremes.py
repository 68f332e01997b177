"""Manifests just past each limit, and costly ones that stay within them all."""

import json

from tests.planner.account.designs import design

SAMPLE = design(key=None)


def cluster(groups=0, group=lambda number: {}, **fields):
    """The sample with these fields, and so many more groups of nodes. JSON is quick to write."""
    text = design(key=None, **{name: f"<{name}>" for name in fields})
    for name, value in fields.items():
        text = text.replace(f"<{name}>", json.dumps(value))
    return text + "".join(
        "---\napiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\n"
        f"metadata: {{name: n{number}}}\n"
        f"spec: {json.dumps({'role': 'Node', 'machineType': 't3.small'} | group(number))}\n"
        for number in range(groups)
    )


def subnets(count, **more):
    names = ["a", *(f"s{n}" for n in range(1, count))]
    return [{"name": name, "zone": "us-east-1a", "type": "Public", **more} for name in names]


def labels(count):
    return {f"label-{n}": "x" for n in range(count)}


def blocks(count, first=11):
    return [f"{first}.{n // 256}.{n % 256}.0/24" for n in range(count)]


def assets(size, **more):
    return [{"name": "a", "content": "a" * size, **more}]


def override(number):
    return {"securityGroupOverride": f"sg-{number}"}


def routed(number):
    routes = [{"cidr": block, "target": "tgw-1"} for block in blocks(2_000, 11 + number)]
    return subnets(number + 1, additionalRoutes=routes)[-1]


def members(count):
    each = [{"name": f"m{n}", "instanceGroup": "cp"} for n in range(count)]
    return [{"name": "main", "etcdMembers": each}]


# By the words with which the refusal names the limit.
PAST = {
    "2,000,000 bytes": lambda: "#" * 2_000_001,
    "40 levels": lambda: "[" * 100_000,
    "2,000 entries": lambda: "a: [" + "1," * 2_001 + "]",
    "1,000 documents": lambda: "kind: X\n---\n" * 1_001,
    "100,000 values": lambda: ("---\n[" + "1," * 1_999 + "]\n") * 400,
    "aliases expanded": lambda: (
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
    ),
    "values, with aliases": lambda: f"a: &a {'x' * 100_000}\nb: [{'*a,' * 200}]",
    "000 values, with": lambda: f"%TAG ! {'x' * 1_000_000}\n---\n[{'!a 1,' * 2_000}]",
    "20 %TAG": lambda: "".join(f"%TAG !a{n}! x\n" for n in range(100_000)) + "---\na: 1",
    "a field's path": lambda: f"? {'x' * 1_001}\n: a",
    "characters in a name": lambda: design("a" * 4_097, configBase=None),
    "characters in spec.dnsZone": lambda: cluster(dnsZone="a" * 1_900_000),
    "200 entries in subnets": lambda: cluster(subnets=subnets(201)),
    "49 entries": lambda: cluster(additionalNetworkCIDRs=blocks(50)),
    "50 entries in etcdMembers": lambda: cluster(etcdClusters=members(51)),
    "100 securityGroupOverride": lambda: cluster(101, override),
    "inherited from the Cluster": lambda: cluster(40, fileAssets=assets(1_500_000)),
    "30,000 pairs": lambda: cluster(30, nodePortAccess=blocks(1_000)),
    "1,000 findings": lambda: cluster(
        kubelet={f"someUnknownFieldName{n}": 1 for n in range(1_001)}
    ),
}

COSTLY = {
    "995 groups": lambda: cluster(995),
    "995 groups, each in 200 subnets": lambda: cluster(995, subnets=subnets(200)),
    "995 groups with 240 labels": lambda: cluster(995, cloudLabels=labels(240)),
    "995 groups with a file of 45 kB": lambda: cluster(995, fileAssets=assets(45_000)),
    "995 groups, each with a problem": lambda: cluster(995, lambda _: {"minSize": "9" * 1_000}),
    "200 subnets that don't fit in 50 ranges": lambda: cluster(
        subnets=subnets(200),
        networkCIDR="172.20.0.0/28",
        additionalNetworkCIDRs=[f"172.20.{n + 1}.0/26" for n in range(49)],
    ),
    "18,000 routes": lambda: cluster(subnets=[routed(number) for number in range(9)]),
    "290 sources in each of 100 security groups": lambda: cluster(
        100, override, nodePortAccess=blocks(290)
    ),
    "28 sources for 995 groups in 200 subnets": lambda: cluster(
        995, subnets=subnets(200), nodePortAccess=blocks(28)
    ),
    "90,000 bad taints": lambda: cluster(45, lambda _: {"taints": ["="] * 2_000}),
    "a number of 1.9 million digits": lambda: cluster(
        additionalPolicies={"node": f"[{'1' * 1_900_000}]"}
    ),
}
