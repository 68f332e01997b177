"""Moving a cluster from one private hosted zone to another."""

from planner.aws.errors import AwsError
from tests.planner.account.designs import design, in_company_vpc, private_zone

NAME = "demo.example.com"
PRIVATE_DNS = {"topology": {"dns": {"type": "Private"}}}


def route53_writes(aws):
    return [
        operation.partition("_")[0] for service, operation in aws.writes if service == "route53"
    ]


def test_the_new_zone_has_the_record_before_the_vpc_leaves_the_old_one(aws, tamper):
    first, second = private_zone(aws), private_zone(aws)
    aws.apply(design(NAME, dnsZone=first, **PRIVATE_DNS))

    def refuse_records(operation, _params, send):
        if operation == "change_resource_record_sets":
            raise AwsError("InvalidChangeBatch", "Refused.")
        return send()

    tamper(refuse_records)
    assert aws.run(design(NAME, dnsZone=second, **PRIVATE_DNS)).state == "failed"
    assert len(aws.route53.get_hosted_zone(Id=first)["VPCs"]) == 2
    tamper(None)
    aws.calls.clear()
    aws.apply(design(NAME, dnsZone=second, **PRIVATE_DNS))
    assert route53_writes(aws) == ["change", "disassociate", "associate", "change"]


def test_the_vpc_joins_a_zone_of_another_name_before_it_leaves_the_old_one(aws):
    parent = private_zone(aws)
    aws.apply(design(NAME, dnsZone=parent, **PRIVATE_DNS))
    aws.route53.create_hosted_zone(
        Name=NAME,
        CallerReference="child",
        HostedZoneConfig={"PrivateZone": True},
        VPC=aws.route53.get_hosted_zone(Id=parent)["VPCs"][0],
    )
    aws.calls.clear()
    aws.apply(design(NAME, dnsZone=NAME, **PRIVATE_DNS))
    assert route53_writes(aws)[:3] == ["change", "associate", "disassociate"]


def test_another_accounts_zone_of_the_same_name_is_found_on_a_later_page(aws, tamper):
    text = in_company_vpc(aws.company_vpc(), NAME, dnsZone=private_zone(aws), **PRIVATE_DNS)
    theirs = {"HostedZoneId": "ZTHEIRS", "Name": "example.com.", "Owner": {"OwningAccount": "1"}}

    def two_pages(operation, params, send):
        if operation != "list_hosted_zones_by_vpc":
            return send()
        if "NextToken" in params:
            return {"HostedZoneSummaries": [theirs]}
        return {"HostedZoneSummaries": [], "NextToken": "2"}

    tamper(two_pages)
    (finding,) = aws.refused(text)
    assert (finding.code, "ZTHEIRS" in finding.message) == ("zone-name-taken", True)


def test_a_role_that_cannot_list_a_vpcs_zones_still_checks_those_of_the_account(aws, tamper):
    ids = aws.company_vpc()
    text = in_company_vpc(ids, NAME, dnsZone=private_zone(aws), **PRIVATE_DNS)

    def deny(operation, _params, send):
        if operation == "list_hosted_zones_by_vpc":
            raise AwsError("AccessDenied", "Denied.", "route53:ListHostedZonesByVPC")
        return send()

    tamper(deny)
    plan = aws.plan(text)
    assert (plan.errors, "not-checked" in [finding.code for finding in plan.findings]) == ((), True)
    private_zone(aws, ids["vpc"])
    assert [finding.code for finding in aws.plan(text).errors] == ["zone-name-taken"]
