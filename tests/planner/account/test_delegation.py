"""Records that resolvers would never find."""

import pytest

from planner import api
from tests.planner.account.designs import design, in_company_vpc, private_zone
from tests.planner.emulated import errors

NAME = "demo.dev.example.com"
PUBLIC_DNS = {"dns": {"type": "Public"}}
CODES = ("name-delegated", "zone-not-delegated", "zone-shadowed", "not-checked")


def public_zone(aws, name):
    reply = aws.route53.create_hosted_zone(Name=name, CallerReference=name)
    return reply["HostedZone"]["Id"].rpartition("/")[2], reply["DelegationSet"]["NameServers"]


def delegate(aws, zone_id, name, servers=("ns-1.example.net.",)):
    values = [{"Value": server} for server in servers]
    record = {"Name": name, "Type": "NS", "TTL": 300, "ResourceRecords": values}
    changes = [{"Action": "UPSERT", "ResourceRecordSet": record}]
    aws.route53.change_resource_record_sets(HostedZoneId=zone_id, ChangeBatch={"Changes": changes})


def said(plan):
    return [(f.severity, f.code) for f in plan.findings if f.code in CODES]


@pytest.mark.parametrize("name", ["dev.example.com", NAME, f"api.{NAME}"])
@pytest.mark.parametrize("endpoint", [{"loadBalancer": {"type": "Public"}}, {"dns": {}}])
def test_a_name_that_is_delegated_elsewhere_is_refused(aws, name, endpoint):
    delegate(aws, public_zone(aws, "example.com")[0], name)
    (finding,) = aws.refused(design(NAME, topology=PUBLIC_DNS, api=endpoint))
    assert (finding.code, finding.path) == ("name-delegated", "spec.dnsZone")
    assert f"delegates {name} " in finding.message


def test_a_delegation_beside_the_name_is_fine_and_a_later_one_is_a_warning(aws):
    zone_id, _ = public_zone(aws, "example.com")
    for name in ("prod.example.com", "other.dev.example.com", f"below.api.{NAME}"):
        delegate(aws, zone_id, name)
    text = design(NAME, topology=PUBLIC_DNS)
    assert said(aws.apply(text)) == []
    delegate(aws, zone_id, "dev.example.com")
    assert said(aws.plan(text)) == [("warning", "name-delegated")]


def test_the_parent_zone_should_delegate_to_the_clusters_zone(aws):
    _, servers = public_zone(aws, "dev.example.com")
    text = design(NAME, topology=PUBLIC_DNS)
    assert said(aws.plan(text)) == []
    parent, _ = public_zone(aws, "example.com")
    assert said(aws.plan(text)) == [("warning", "zone-not-delegated")]
    delegate(aws, parent, "dev.example.com")
    assert said(aws.plan(text)) == [("warning", "zone-not-delegated")]
    delegate(aws, parent, "dev.example.com", servers)
    assert said(aws.plan(text)) == []


def test_a_role_that_may_read_only_the_clusters_zone_gets_a_warning(aws, tamper):
    def only_child(operation, params, send):
        if params.get("HostedZoneId") == parent:
            raise api.AwsError("AccessDenied", "No.", "route53:ListResourceRecordSets")
        return send()

    public_zone(aws, "dev.example.com")
    parent, _ = public_zone(aws, "example.com")
    tamper(only_child)
    plan = aws.plan(design(NAME, topology=PUBLIC_DNS))
    assert (said(plan), errors(plan)) == ([("warning", "not-checked")], [])


def test_a_private_zone_of_the_vpc_hides_a_public_record(aws):
    ids = aws.company_vpc()
    public_zone(aws, "dev.example.com")
    text = in_company_vpc(ids, NAME, topology=PUBLIC_DNS)
    private_zone(aws)
    assert said(aws.plan(text)) == []
    private_zone(aws, ids["vpc"])
    assert said(aws.plan(text)) == [("warning", "zone-shadowed")]
