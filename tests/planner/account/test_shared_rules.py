"""A security group rule that two clusters need goes with the last of them."""

from tests.planner.account.designs import NAME, PRIVATE, design, in_company_vpc

OFFICE, VPN = "198.51.100.0/24", "192.0.2.0/24"
NO_NLB = {"api": {"dns": {}}}


def test_a_rule_stays_until_the_last_cluster_stops_needing_it(aws):
    ids = aws.company_vpc()
    reply = aws.ec2.create_security_group(GroupName="ops", Description="d", VpcId=ids["vpc"])
    group = reply["GroupId"]

    def text(name, *sources):
        nodes = {"securityGroupOverride": group}
        return in_company_vpc(ids, f"{name}.k8s.local", nodes=nodes, sshAccess=[*sources], **NO_NLB)

    first, last = "blue", "green"
    aws.apply(text(first, OFFICE, VPN))
    aws.apply(text(last, OFFICE, VPN))
    plan = aws.apply(text(first, OFFICE))
    risks = [risk.text for item in plan.changes for risk in item.risks]
    assert f"The rule tcp 22 from {VPN} stays in {group} (ops), for {last}.k8s.local." in risks
    aws.destroy(text(first, OFFICE))
    assert aws.sources_of(group, 22) == {OFFICE, VPN}
    assert aws.plan(text(last, OFFICE, VPN)).changes == ()

    aws.apply(text(last, OFFICE))
    assert aws.sources_of(group, 22) == {OFFICE}
    aws.destroy(text(last, OFFICE))
    assert aws.sources_of(group, 22) == set()


def test_a_cluster_leaves_the_rules_that_another_needs_in_its_own_security_group(aws):
    def host(*sources):
        return design(subnets=PRIVATE, sshAccess=[*sources], **NO_NLB)

    aws.given(host(OFFICE))
    ids = {"vpc": aws.named("vpcs", NAME)["VpcId"]}
    for key, name in (("inner", "a"), ("outer", "utility-a")):
        ids[key] = aws.named("subnets", f"{name}.{NAME}")["SubnetId"]
    group = aws.named("security_groups", f"nodes.{NAME}")["GroupId"]
    guest = in_company_vpc(
        ids,
        "guest.k8s.local",
        networkCIDR="172.20.0.0/16",
        nodes={"securityGroupOverride": group},
        sshAccess=[OFFICE, VPN],
        **NO_NLB,
    )
    aws.apply(guest)
    assert aws.plan(host(OFFICE)).changes == ()
    aws.apply(host(VPN))
    assert aws.plan(guest).changes == ()
    aws.destroy(guest)
    assert aws.sources_of(group, 22) == {VPN}
    assert aws.plan(host(VPN)).changes == ()
