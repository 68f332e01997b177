"""Findings that need no call to AWS: each from an invalid input, and not from a valid one."""

import pytest

from planner import api
from tests.planner.account.designs import BASTION, PRIVATE, PUBLIC, design, in_company_vpc
from tests.planner.emulated import REGION, sources

ACCOUNT = "123456789012"
DNS_NAME = "demo.example.com"
SECOND_SUBNET = {"name": "b", "zone": "us-east-1a", "type": "Public", "cidr": "172.20.64.0/19"}
SPOT = {"maxPrice": "0.05"}
CONTROL_PLANE = {"role": "Master", "subnets": ["a"]}
MAIN = {"name": "main", "etcdMembers": [{"name": "a", "instanceGroup": "cp"}]}
AUTHENTICATION = "/etc/kubernetes/authentication.yaml"


def found(findings, code):
    """Each finding with this code, as "SEVERITY CODE PATH"."""
    return [f"{f.severity} {f.code} {f.path}".strip() for f in findings if f.code == code]


def balancer_in(*subnets):
    balancer = {"subnets": [{"name": name} for name in subnets]}
    return design(subnets=[*PUBLIC, SECOND_SUBNET], api={"loadBalancer": balancer})


def with_dns_cache(address):
    return design(kubeDNS={"nodeLocalDNS": {"enabled": True}}, kubelet={"clusterDNS": address})


def with_route(cidr):
    routes = [{"cidr": cidr, "target": "eigw-0a1b2c3d"}]
    return design(subnets=[PUBLIC[0] | {"additionalRoutes": routes}])


def with_cidr_blocks(count):
    return design(additionalNetworkCIDRs=[f"172.{21 + n}.0.0/16" for n in range(count - 1)])


def with_policies(count):
    arns = [f"arn:aws:iam::{ACCOUNT}:policy/p{n}" for n in range(count)]
    return design(externalPolicies={"node": arns})


def with_security_groups(count):
    """The instance group has one of its own."""
    return design(nodes={"additionalSecurityGroups": [f"sg-0{n}" for n in range(count - 1)]})


def with_label_of(length):
    """The label becomes a tag whose key has 46 more characters."""
    return design(nodes={"nodeLabels": {f"{'a' * (length - 46 - 18)}.example.com/label": "x"}})


def with_pods_in(cidr):
    ranges = {"podCIDR": "100.96.0.0/11", "serviceClusterIPRange": "100.64.0.0/13"}
    return design(nonMasqueradeCIDR=cidr, **ranges)


MANIFESTS = {
    "note api-without-balancer spec.api": (design(DNS_NAME, api={"dns": {}}), design(DNS_NAME)),
    "error balancer-subnets-share-zone spec.api.loadBalancer.subnets[1]": (
        balancer_in("a", "b"),
        balancer_in("b"),
    ),
    "warning cache-unused spec.kubelet.clusterDNS": (
        with_dns_cache("100.64.0.10"),
        with_dns_cache("169.254.20.10"),
    ),
    "warning cluster-range-overlaps-network spec.nonMasqueradeCIDR": (
        with_pods_in("172.16.0.0/12"),
        with_pods_in("172.16.0.0/14"),
    ),
    "warning control-plane-on-spot spec.maxPrice": (
        design(groups={"cp": CONTROL_PLANE | SPOT}),
        design(nodes=SPOT),
    ),
    "note default-machine-type spec.machineType": (design(nodes={"machineType": None}), design()),
    "note discovery-must-be-public spec.serviceAccountIssuerDiscovery.discoveryStore": (
        design(serviceAccountIssuerDiscovery={"discoveryStore": "s3://state/oidc"}),
        design(serviceAccountIssuerDiscovery={}),
    ),
    "error empty-entry spec.packages[1]": (
        design(packages=["nfs-common", ""]),
        design(packages=["nfs-common"]),
    ),
    "warning empty-entry spec.packages[1]": (
        design(packages=["nfs-common", None]),
        design(packages=["nfs-common"]),
    ),
    "note etcd-not-built spec.etcdClusters[1]": (
        design(etcdClusters=[MAIN, MAIN | {"name": "events"}]),
        design(etcdClusters=[MAIN]),
    ),
    "error invalid-route spec.subnets[0].additionalRoutes[0].cidr": (
        with_route("10.0.0.0/8"),
        with_route("2001:db8::/32"),
    ),
    "warning no-nodes spec": (design(groups={"nodes": None}), design(nodes={"minSize": 0})),
    "warning no-services spec.kubeProxy.enabled": (
        design(kubeProxy={"enabled": False}, networking={"calico": {}}),
        design(kubeProxy={"enabled": False}, networking={"cilium": {}}),
    ),
    "note no-ssh-key spec.sshKeyName": (
        design(subnets=PRIVATE, groups=BASTION, key=None),
        design(subnets=PRIVATE, groups=BASTION, key=None, sshKeyName="ops"),
    ),
    "warning own-authentication spec.kubeAPIServer.authenticationConfigFile": (
        design(kubeAPIServer={"authenticationConfigFile": AUTHENTICATION}),
        design(kubeAPIServer={"authenticationTokenWebhookConfigFile": AUTHENTICATION}),
    ),
    "note own-profile spec.iam.profile": (
        design(nodes={"iam": {"profile": f"arn:aws:iam::{ACCOUNT}:instance-profile/ops"}}),
        design(nodes={"iam": {}}),
    ),
    "error same-aws-name metadata.name": (
        design(groups={"cp.masters": {"role": "Node", "subnets": ["a"]}}),
        design(groups={"cp.workers": {"role": "Node", "subnets": ["a"]}}),
    ),
    "warning spot-interruption spec.instanceInterruptionBehavior": (
        design(nodes=SPOT | {"instanceInterruptionBehavior": "stop"}),
        design(nodes=SPOT | {"instanceInterruptionBehavior": "terminate"}),
    ),
    "error subnet-too-large spec.subnets[0].cidr": (
        design(subnets=[PUBLIC[0] | {"cidr": "172.20.0.0/15"}]),
        design(subnets=[PUBLIC[0] | {"cidr": "172.20.0.0/16"}]),
    ),
    "error tag-too-long spec": (with_label_of(129), with_label_of(128)),
    "warning too-many-networks spec.additionalNetworkCIDRs[4]": (
        with_cidr_blocks(6),
        with_cidr_blocks(5),
    ),
    "warning too-many-policies spec.externalPolicies.node[10]": (
        with_policies(11),
        with_policies(10),
    ),
    "warning too-many-security-groups spec.additionalSecurityGroups": (
        with_security_groups(6),
        with_security_groups(5),
    ),
    "error yaml-alias": (f"{design()}status: *first\n", f"{design()}status: [&first 1, *first]\n"),
    "error yaml-syntax": (f"{design()}status: [1\n", f"{design()}status: [1]\n"),
}


@pytest.mark.parametrize("expected", MANIFESTS)
def test_a_manifest_gets_its_finding(expected):
    faulty, good = (api.check(sources(text)) for text in MANIFESTS[expected])
    code = expected.split()[1]
    assert found(faulty.findings, code) == [expected]
    assert (found(good.findings, code), good.errors) == ([], ())


def inventory(**fields):
    return api.Inventory(account=ACCOUNT, region=REGION, **fields)


def hosted_zones(*private):
    zones = (
        api.SeenZone(id=f"Z{n}", name="example.com", private=is_private)
        for n, is_private in enumerate(private)
    )
    return inventory(hosted_zones=tuple(zones))


def vpc_with_egress(egress):
    subnets = (
        api.SeenSubnet(id="subnet-01", zone="us-east-1a", cidr="10.8.0.0/24", egress="igw-01"),
        api.SeenSubnet(id="subnet-02", zone="us-east-1a", cidr="10.8.16.0/20", egress=egress),
    )
    vpc = api.SeenVpc(
        id="vpc-01",
        cidrs=("10.8.0.0/16",),
        owner=ACCOUNT,
        internet_gateway="igw-01",
        subnets=subnets,
    )
    return inventory(vpcs=(vpc,))


IN_THAT_VPC = in_company_vpc({"vpc": "vpc-01", "outer": "subnet-01", "inner": "subnet-02"})
ACCOUNTS = {
    "error hosted-zone-ambiguous spec.dnsZone": (
        design(DNS_NAME),
        hosted_zones(False, False),
        hosted_zones(False, True),
    ),
    "warning hosted-zone-type spec.dnsZone": (
        design(DNS_NAME, dnsZone="Z0"),
        hosted_zones(True),
        hosted_zones(False),
    ),
    "warning subnet-without-egress spec.subnets[0].id": (
        IN_THAT_VPC,
        vpc_with_egress(""),
        vpc_with_egress("nat-01"),
    ),
    "error unknown-zone spec.subnets[0].zone": (
        design(),
        inventory(zones=("us-east-1b",)),
        inventory(zones=("us-east-1a", "us-east-1b")),
    ),
}


@pytest.mark.parametrize("expected", ACCOUNTS)
def test_a_manifest_gets_its_finding_in_one_account_and_not_in_another(expected):
    text, *inventories = ACCOUNTS[expected]
    faulty, good = (api.check(sources(text), scanned) for scanned in inventories)
    code = expected.split()[1]
    assert found(faulty.findings, code) == [expected]
    assert (found(good.findings, code), good.errors) == ([], ())


SHARED = {"network_id": "vpc-01", "topology": "public"}
CHOICES = {
    "choices-clash": (
        {"bastion": True, "topology": "public"},
        {"bastion": True, "topology": "private"},
    ),
    "invalid-override": ({"sets": ["spec.networkIDs=1"]}, {"sets": ["spec.sshKeyName=ops"]}),
    "missing-choice": ({"zones": []}, {}),
    "subnet-not-found": (SHARED | {"subnets": ["subnet-09"]}, SHARED | {"subnets": ["subnet-01"]}),
}


@pytest.mark.parametrize("code", CHOICES)
def test_invalid_choices_give_an_error_and_no_manifest(code):
    usual = {"name": "demo.k8s.local", "zones": ["us-east-1a"]}
    faulty, good = (
        api.new(api.Blueprint(**usual | choices), vpc_with_egress("nat-01"))
        for choices in CHOICES[code]
    )
    assert [(f.severity, f.code) for f in faulty.findings] == [("error", code)]
    assert (faulty.manifest, good.findings, bool(good.manifest)) == (None, (), True)


def test_a_clone_says_which_fields_it_leaves_out():
    (finding,) = api.clone(design(), "copy.k8s.local", None).findings
    assert (finding.severity, finding.code) == ("note", "left-behind")
    assert "configBase" in finding.message
    assert api.clone(design(configBase=None), "copy.k8s.local", None).findings == ()


def test_a_clone_keeps_the_vpc_cidr_only_if_no_other_is_free():
    text, reserved = design(configBase=None), ["10.0.0.0/8", "172.16.0.0/12"]
    moved = api.clone(text, "copy.k8s.local", None, reserved)
    kept = api.clone(text, "copy.k8s.local", None, [*reserved, "192.168.0.0/16"])
    assert [(f.severity, f.code) for f in kept.findings] == [("warning", "no-free-range")]
    assert api.check(sources(kept.manifest)).networks == ("172.20.0.0/16",)
    assert moved.findings == ()
    assert api.check(sources(moved.manifest)).networks == ("192.168.0.0/16",)


def test_an_edit_can_add_the_next_entry_of_a_list_but_no_later_one():
    def add_at(index):
        edit = api.Edit("Cluster/demo.k8s.local", f"spec.sshAccess[{index}]", "192.0.2.0/24")
        return api.edit(design(), [edit])

    with pytest.raises(api.ManifestError) as raised:
        add_at(2)
    assert found(raised.value.findings, "edit-failed") == ["error edit-failed spec.sshAccess[2]"]
    assert "192.0.2.0/24" in add_at(1)


def test_an_empty_list_entry_hides_no_error_and_moves_no_place():
    def errors(subnets):
        return {(one.code, one.path) for one in api.check(sources(design(subnets=subnets))).errors}

    assert errors([None]) == errors([]) != set()
    outside = {"name": "elsewhere", "zone": "us-east-1a", "type": "Public", "cidr": "9.0.0.0/24"}
    moved = {(code, path.replace("[0].cidr", "[1].cidr")) for code, path in errors([outside])}
    assert errors([None, outside]) == moved != errors([outside])
