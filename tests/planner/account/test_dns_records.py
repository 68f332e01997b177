"""DNS records that someone else created or changed are neither overwritten nor deleted."""

import pytest

from tests.planner.account.designs import design

NAME = "demo.example.com"
API, WITHOUT_NLB = f"api.{NAME}.", design(NAME, api={"dns": {}})


class Zone:
    def __init__(self, aws):
        reply = aws.route53.create_hosted_zone(Name="example.com", CallerReference="z")
        self.route53, self.id = aws.route53, reply["HostedZone"]["Id"]

    def put(self, name, **fields):
        record = {"Name": name, "Type": "A", **fields}
        batch = {"Changes": [{"Action": "UPSERT", "ResourceRecordSet": record}]}
        self.route53.change_resource_record_sets(HostedZoneId=self.id, ChangeBatch=batch)

    def point(self, *addresses):
        self.put(API, TTL=60, ResourceRecords=[{"Value": value} for value in addresses])

    def records(self):
        rows = self.route53.list_resource_record_sets(HostedZoneId=self.id)["ResourceRecordSets"]
        return {row["Name"]: row for row in rows if row["Type"] == "A"}


@pytest.fixture
def zone(aws):
    return Zone(aws)


def control_plane_address(aws):
    (instance,) = aws.group(f"cp.masters.{NAME}")["Instances"]
    reply = aws.ec2.describe_instances(InstanceIds=[instance["InstanceId"]])
    return reply["Reservations"][0]["Instances"][0]["PrivateIpAddress"]


def test_the_control_planes_record_stays_once_it_has_another_address(aws, zone):
    aws.apply(WITHOUT_NLB)
    zone.point(control_plane_address(aws))
    assert "LeaderRecord" in [item.kind for item in aws.plan(WITHOUT_NLB, destroy=True).changes]

    zone.point(control_plane_address(aws), "192.0.2.1")
    before = zone.records()
    assert [finding.code for finding in aws.refused(design(NAME))] == ["name-taken"]
    aws.apply(design(NAME, api={"dns": {}}, masterPublicName="k8s.example.com"))
    aws.destroy(WITHOUT_NLB)
    assert zone.records() == before


@pytest.mark.parametrize("repointed", [False, True])
def test_the_control_planes_record_is_checked_again_when_it_is_deleted(aws, zone, repointed):
    aws.apply(WITHOUT_NLB)
    zone.point(control_plane_address(aws))
    meanwhile = (lambda _: zone.point("192.0.2.1")) if repointed else None
    assert aws.run(WITHOUT_NLB, destroy=True, on_plan=meanwhile).state == "done"
    assert (API in zone.records()) == repointed


def test_an_alias_that_someone_else_created_is_not_adopted(aws, zone):
    aws.apply(design(NAME))
    zone.put("k8s.example.com.", AliasTarget=zone.records()[API]["AliasTarget"])
    renamed = design(NAME, masterPublicName="k8s.example.com")
    (finding,) = aws.refused(renamed)
    assert (finding.code, finding.path) == ("name-taken", "spec.masterPublicName")
    aws.destroy(renamed)
    assert [*zone.records()] == ["k8s.example.com."]


def test_without_claims_an_alias_is_adopted_with_a_warning(aws, zone):
    aws.apply(design(NAME))
    aws.s3.delete_object(Bucket="state", Key=f"{NAME}/sheerplan/claims.json")
    assert "record-adopted" in [finding.code for finding in aws.apply(design(NAME)).findings]
    assert "record-adopted" not in [finding.code for finding in aws.plan(design(NAME)).findings]


def test_an_alias_of_a_namesake_in_another_region_stays(aws, zone):
    aws.apply(design(NAME))
    alias = zone.records()[API]["AliasTarget"]
    zone.put(API, AliasTarget=alias | {"DNSName": alias["DNSName"].replace("us-east", "eu-west")})
    aws.destroy(design(NAME))
    assert API in zone.records()
