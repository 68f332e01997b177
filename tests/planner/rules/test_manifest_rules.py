import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planner.manifest.editor import edit
from planner.manifest.schema import paths_by_name
from tests.planner.manifest.samples import KEY, TEXT, changed, document, findings, group, problems

ALLOW = {"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": "*"}
ARN = "arn:aws:iam::123456789012:policy/audit"
BALANCER = "api.loadBalancer"
ACCOUNTS = "iam.serviceAccountExternalPermissions"
ISSUER = {"discoveryStore": "s3://example-oidc/demo", "enableAWSOIDCProvider": True}
MIXED = "mixedInstancesPolicy"
OTHER_ZONE = {"name": "b", "zone": "us-east-1b", "type": "Private", "egress": "External"}


def only(text):
    (problem,) = problems(text)
    assert problem.line
    return f"{problem.severity} {problem.code}"


def with_masters(*names):
    members = {
        f"etcdClusters[0].etcdMembers[{i}]": {"name": name, "instanceGroup": name}
        for i, name in enumerate(names, 1)
    }
    return changed(members, more=[group(name, "Master", "a") for name in names])


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("cloudProvider", "gce", "error cloud-not-supported"),
        ("kubernetesVersion", None, "error missing-field"),
        ("kubernetesVersion", "latest", "error invalid-version"),
        ("kubernetesVersion", "1.34", "warning version-without-patch"),
        ("kubernetesVersion", "2.0.0", "error version-not-supported"),
        ("kubernetesVersion", "1.37.0", "warning version-not-known"),
        ("kubernetesVersion", "1.34.99", "warning version-not-known"),
        ("configBase", "gs://state", "error not-an-s3-address"),
        ("configBase", "s3://My_State/demo", "error invalid-bucket"),
        ("networking", {"cilium": {}, "flannel": {}}, "error several-providers"),
        ("nonMasqueradeCIDR", "fd00::/8", "error invalid-cidr"),
        ("serviceClusterIPRange", "fd00::/108", "error mixed-ip-versions"),
        ("networkID", "production", "error invalid-id"),
        ("subnets[1].ipv6CIDR", "2001:db8::/64", "warning ipv6-range-unknown"),
        (
            "subnets[1].additionalRoutes",
            [{"cidr": "10.0.0.0/8", "target": f"tgw-{i}"} for i in "12"],
            "error duplicate-route",
        ),
        ("subnets[2]", OTHER_ZONE | {"zone": "eu-west-1a"}, "error several-regions"),
        ("subnets[2]", OTHER_ZONE | {"zone": "us-east-1"}, "error invalid-zone"),
        (
            "subnets[2]",
            OTHER_ZONE | {"name": "utility-a", "zone": "us-east-1a", "type": "Utility"},
            "error duplicate-subnet",
        ),
        (
            "subnets[2]",
            {"name": "b", "zone": "us-east-1a", "type": "Private", "egress": "tgw-1"},
            "error egress-differs-in-zone",
        ),
        ("subnets[0].id", "subnet-1", "error network-id-missing"),
        ("subnets[0].egress", "igw-1", "error invalid-egress"),
        ("subnets[1].egress", "tgw-1", "warning field-without-effect"),
        ("subnets[0].publicIP", "eipalloc-1", "error invalid-address"),
        ("subnets[0].type", "DualStack", "error missing-field"),
        (
            "subnets[0].additionalRoutes",
            [{"cidr": "10.0.0.0/8", "target": "vpn"}],
            "error invalid-id",
        ),
        (
            "subnets[0].additionalRoutes",
            [{"cidr": "0.0.0.0/0", "target": "tgw-1"}],
            "error duplicate-route",
        ),
        (
            "subnets[0].additionalRoutes",
            [{"cidr": "172.20.1.0/24", "target": "pcx-1"}],
            "error route-inside-network",
        ),
        (f"{BALANCER}.class", "Classic", "warning classic-balancer"),
        (f"{BALANCER}.sslPolicy", "ELBSecurityPolicy-2016-08", "warning field-without-effect"),
        (
            f"{BALANCER}.sslCertificate",
            "arn:aws:acm:eu-west-1:1:certificate/a",
            "error arn-of-other-region",
        ),
        (f"{BALANCER}.accessLog.bucket", "s3://logs", "error invalid-bucket"),
        (f"{BALANCER}.subnets", [{"name": "nowhere"}], "error unknown-subnet"),
        (f"{BALANCER}.subnets", [{"name": "a"}], "error no-public-subnet"),
        (
            f"{BALANCER}.subnets",
            [{"name": "utility-a", "privateIPv4Address": "172.20.0.9"}],
            "error balancer-address",
        ),
        ("topology.bastion", {}, "warning field-without-effect"),
        ("dnsZone", "example.org", "error name-outside-zone"),
        ("dnsZone", "ample.com", "error name-outside-zone"),
        ("masterPublicName", "https://api.example.com", "error invalid-dns-name"),
        ("kubernetesApiAccess", [], "warning nobody-admitted"),
        ("nodePortAccess", ["::/0"], "warning open-to-everyone"),
        ("kubeAPIServer.serviceNodePortRange", "32767-30000", "error invalid-port-range"),
        ("etcdClusters", None, "error missing-field"),
        ("etcdClusters[0].etcdMembers[0].instanceGroup", "gone", "error unknown-group"),
        (
            "etcdClusters[0].etcdMembers[0].instanceGroup",
            "nodes",
            "error etcd-outside-control-plane",
        ),
        ("etcdClusters[0].etcdMembers[0].volumeIops", 20_000, "error volume-speed"),
        ("additionalPolicies.node", "[{", "error invalid-policy"),
        ("additionalPolicies.node", json.dumps({"Statement": [ALLOW]}), "error invalid-policy"),
        (
            "additionalPolicies.node",
            json.dumps([ALLOW | {"Effect": "allow"}]),
            "error invalid-policy",
        ),
        (
            "additionalPolicies.node",
            json.dumps([ALLOW | {"Resource": "bucket"}]),
            "error invalid-policy",
        ),
        ("additionalPolicies.nodes", json.dumps([ALLOW]), "error invalid-choice"),
        ("externalPolicies.bastion", [ARN], "warning field-without-effect"),
        ("externalPolicies.node", ["audit"], "error invalid-arn"),
        ("serviceAccountIssuerDiscovery.enableAWSOIDCProvider", True, "error missing-field"),
        (
            ACCOUNTS,
            [{"name": "a", "namespace": "b", "aws": {"policyARNs": [ARN]}}],
            "warning no-oidc-provider",
        ),
        ("cloudLabels.team", "R&D", "error invalid-tag"),
        ("cloudLabels.team", "a" * 257, "error invalid-tag"),
        ("cloudLabels", {"team": "a", "Team": "b"}, "error invalid-tag"),
        ("cloudLabels.aws:team", "a", "error reserved-tag"),
        ("cloudLabels.sheerplan/managed", "false", "error reserved-tag"),
        ("cloudLabels.kubernetes.io/cluster/demo.example.com", "shared", "error reserved-tag"),
        ("cloudLabels.kubernetes.io/cluster/other", "owned", "error reserved-tag"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_in_the_cluster_gives_one_finding(path, value, expected):
    assert only(changed({path: value})) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"minSize": 4}, "error max-below-min"),
        ({"minSize": -1}, "error out-of-range"),
        ({"subnets": ["b"]}, "error unknown-subnet"),
        ({"subnets": ["a", "utility-a"]}, "error mixed-subnet-types"),
        ({"subnets": ["utility-a"], "associatePublicIp": False}, "warning no-way-out"),
        ({"machineType": "medium"}, "error invalid-machine-type"),
        ({"machineType": "m5.large", "cpuCredits": "standard"}, "warning field-without-effect"),
        ({"additionalSecurityGroups": ["sg-exampleid"]}, "warning network-id-missing"),
        ({"iam.profile": "nodes"}, "error invalid-arn"),
        ({"instanceMetadata.httpTokens": "optional"}, "warning metadata-loosened"),
        ({"instanceMetadata.httpPutResponseHopLimit": 65}, "error out-of-range"),
        (
            {"additionalUserData": [{"name": "a", "type": "sh", "content": "b"}]},
            "error invalid-choice",
        ),
        ({"externalLoadBalancers": [{}]}, "error invalid-value"),
        ({"rootVolumeSize": 70_000}, "error volume-size"),
        ({"rootVolumeType": "st1"}, "error invalid-choice"),
        ({"rootVolumeType": "gp2", "rootVolumeIops": 3_000}, "warning field-without-effect"),
        ({"rootVolumeIops": 100}, "warning volume-speed"),
        ({"rootVolumeThroughput": 751}, "error volume-speed"),
        (
            {"rootVolumeEncryption": False, "rootVolumeEncryptionKey": "alias/a"},
            "error key-without-encryption",
        ),
        ({"volumes": [{"device": "/dev/nvme1n1", "size": 20}]}, "error invalid-device"),
        ({"volumes": [{"device": "/dev/xvdd", "size": 20}] * 2}, "error duplicate-entry"),
        ({"maxPrice": "0,05"}, "error invalid-value"),
        ({"capacityRebalance": True}, "warning field-without-effect"),
        ({"maxPrice": "0.1", "warmPool": {}}, "error warm-pool"),
        ({"warmPool": {"minSize": 3, "maxSize": 2}}, "error out-of-range"),
        ({f"{MIXED}.onDemandAboveBase": 101}, "error out-of-range"),
        (
            {MIXED: {"spotAllocationStrategy": "capacity-optimized", "spotInstancePools": 2}},
            "error invalid-value",
        ),
        (
            {f"{MIXED}.instanceRequirements.memory": {"min": "2Gi", "max": "2G"}},
            "error max-below-min",
        ),
        ({f"{MIXED}.instanceRequirements.memory.min": "2GB"}, "error invalid-value"),
        ({"maxInstanceLifetime": "7d"}, "error invalid-value"),
        ({"maxInstanceLifetime": "23h59m"}, "error out-of-range"),
        ({"suspendProcesses": ["Rebalance"]}, "error invalid-choice"),
        ({"taints": ["a=b"]}, "error invalid-taint"),
        ({"nodeLabels.team": "two words"}, "error invalid-label"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_in_an_instance_group_gives_one_finding(fields, expected):
    assert only(changed({"nodeTerminationHandler": {}}, fields)) == expected


def test_a_rich_manifest_that_would_work_has_no_error():
    cluster = {
        "kubernetesVersion": "v1.36.0",
        "networkID": "vpc-1",
        "dnsZone": "Example.com.",
        "subnets[0].egress": "NAT-1",
        "subnets[0].additionalRoutes": [{"cidr": "10.0.0.0/8", "target": "pcx-1"}],
        "subnets[2]": OTHER_ZONE | {"zone": "us-east-1-bos-1a"},
        "sshAccess": ["pl-1", "2001:DB8::/32"],
        "cloudLabels": {"Owner": "Zoë Doe", "foo/bar": "fib+baz", "empty": ""},
        "additionalPolicies.control-plane": json.dumps([ALLOW]),
        "serviceAccountIssuerDiscovery": ISSUER,
        ACCOUNTS: [{"name": "*", "namespace": "team-*", "aws": {"policyARNs": [ARN]}}],
        "warmPool": {"minSize": 1},
        "nodeTerminationHandler": {},
    }
    nodes = {
        MIXED: {"instances": ["m5.large"], "onDemandAboveBase": 0, "spotInstancePools": 3},
        "warmPool.maxSize": 0,
        "maxInstanceLifetime": "23h60m",
        "taints": ["example.com/gpu=a:NoSchedule", "bare"],
        "volumes": [{"device": "/dev/xvdd", "size": 20, "type": "io1", "iops": 1_000}],
    }
    more = [group("bastions", "Bastion", "a"), document("SSHCredential", "admin", publicKey=KEY)]
    assert problems(changed(cluster, nodes, more=more)) == []


def test_an_old_version_stops_only_sheerplan_and_a_lost_zero_is_named():
    (problem,) = problems(TEXT.replace("1.34.1", "1.3"))
    assert problem.concern == "support"
    assert "1.30" in problem.message


def test_a_zone_without_a_utility_subnet_is_offered_one():
    text = changed({"subnets[1]": None}, more=[group("bastions", "Bastion", "a")])
    found = {problem.code: problem for problem in problems(text)}
    assert found.keys() == {"no-utility-subnet", "no-public-subnet", "balancer-misses-zone"}
    assert problems(edit(text, found["no-utility-subnet"].edits)) == []


def test_in_an_ipv6_cluster_only_nodes_can_do_without_ipv4():
    six = {"nonMasqueradeCIDR": "::/0", "subnets[0].ipv6CIDR": "/64#0"}
    found = problems(changed(six | {"subnets[1].ipv6CIDR": "/64#1"}))
    pods, problem = sorted(found, key=lambda finding: finding.code)
    assert pods.code == "ipv6-pods-not-supported"
    assert (problem.code, problem.document) == ("subnet-without-ipv4", "InstanceGroup/master")
    codes = {problem.code for problem in problems(changed(six | {"subnets[0].type": "DualStack"}))}
    assert codes == {"subnet-without-ipv6", pods.code}


def test_an_internal_load_balancer_needs_a_private_subnet_beside_its_instances():
    cluster = {f"{BALANCER}.type": "Internal", "subnets[0].type": "Public"}
    assert problems(changed(cluster)) == []
    assert only(changed(cluster | {"subnets[2]": OTHER_ZONE})) == "error balancer-misses-zone"


def test_a_cluster_without_route_53_is_told_what_that_means():
    no_dns = {"topology.dns.type": "None"}
    assert only(changed(no_dns | {"api": {"dns": {}}})) == "warning api-without-address"
    assert only(changed(no_dns | {"dnsZone": "example.org"})) == "warning dns-not-used"


def test_the_control_plane_has_one_instance_for_each_of_an_odd_number_of_members():
    assert only(with_masters("b")) == "error etcd-even-members"
    assert only(with_masters("b", "c")) == "warning etcd-in-one-zone"
    assert only(changed(more=[group("b", "Master", "a")])) == "error control-plane-without-etcd"
    assert only(changed(master={"maxSize": 3})) == "error control-plane-size"
    two_zones = changed({"subnets[2]": OTHER_ZONE}, master={"subnets": ["a", "b"]})
    assert "control-plane-zones" in [problem.code for problem in problems(two_zones)]
    assert only(TEXT.split("---")[0]) == "error no-control-plane"


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ([KEY[:-8]], "invalid-ssh-key"),
        ([KEY.replace("ssh-ed25519", "ssh-rsa")], "invalid-ssh-key"),
        (["ecdsa-sha2-nistp256 AAAA"], "invalid-ssh-key"),
        (["-----BEGIN OPENSSH PRIVATE KEY-----\nsecret\n"], "private-key"),
        ([KEY, KEY[:-1] + "B"], "several-ssh-keys"),
    ],
)
def test_only_one_complete_public_key_is_accepted(keys, code):
    (problem,) = problems(
        changed(more=[document("SSHCredential", "admin", publicKey=k) for k in keys])
    )
    assert (problem.severity, problem.code) == ("error", code)
    assert "secret" not in problem.message


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        ("sheerplan/legacy-cluster-tag: 'off'", "error invalid-value"),
        ("sheerplan/security-group-rules: many", "error invalid-value"),
        ("sheerplan/security-group-rules: 120, sheerplan/x: y", "warning unknown-annotation"),
        ("sheerplan/legacy-tag: 'false'", "warning unknown-annotation"),
    ],
)
def test_sheerplans_annotation_is_checked(annotation, expected):
    text = TEXT.replace("metadata:", f"metadata:\n  annotations: {{{annotation}}}", 1)
    assert only(text) == expected


def settings_of(kind):
    """Any few fields near the top of a spec, with values of any sort."""
    homes = (path for found in paths_by_name(kind).values() for path, _ in found)
    paths = sorted(p[5:].replace("[]", "[0]") for p in homes if p.startswith("spec."))
    near = [path for path in paths if path.count(".") < 3 and not path.startswith(("kube", "m"))]
    values = ["", "x", "-1", 0, 10**12, True, [], {}, ["x"], [{}], "::/0", "0.0.0.0/32", "/64#0"]
    return st.dictionaries(st.sampled_from(near), st.sampled_from(values), max_size=1)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(settings_of("Cluster"), settings_of("InstanceGroup"))
def test_any_value_gets_findings_with_a_line_and_a_fix(cluster, nodes):
    found = findings(changed(cluster, nodes))
    assert all(finding.line and finding.fix and finding.file for finding in found)
