"""What people do to a built cluster in the console, and what AWS does that the emulator doesn't."""

from planner.aws.errors import AwsError
from planner.aws.reader import tag_list, tag_map
from tests.planner.account.designs import NAME, PRIVATE, design
from tests.planner.emulated import changed

NODES = f"nodes.{NAME}"
INTERNAL = {"loadBalancer": {"type": "Internal"}}


def edited(operation, edit):
    def intercept(service, called, send):
        reply = send()
        if (service, called) == operation:
            edit(reply)
        return reply

    return intercept


def test_an_nlb_that_others_have_touched(aws):
    aws.given(design(subnets=PRIVATE))
    (balancer,) = aws.elbv2.describe_load_balancers()["LoadBalancers"]
    (target,) = aws.elbv2.describe_target_groups()["TargetGroups"]
    arn = {"LoadBalancerArn": balancer["LoadBalancerArn"]}

    # A gateway load balancer of anyone's has no DNS name.
    aws.elbv2.create_load_balancer(
        Name="gw", Subnets=[balancer["AvailabilityZones"][0]["SubnetId"]]
    )
    aws.intercept = edited(
        ("elbv2", "describe_load_balancers"),
        lambda r: [b.pop("DNSName") for b in r["LoadBalancers"] if b["LoadBalancerName"] == "gw"],
    )
    plan = aws.plan(design(subnets=PRIVATE))
    assert (plan.errors, plan.changes) == ((), ())
    aws.intercept = None

    forward = [{"Type": "forward", "TargetGroupArn": target["TargetGroupArn"]}]
    aws.elbv2.create_listener(**arn, Protocol="TCP", Port=6443, DefaultActions=forward)
    internal = design(subnets=PRIVATE, api=INTERNAL)
    assert ("delete", f"Listener/api.{NAME}:6443") in changed(aws.plan(internal))

    protection = [{"Key": "deletion_protection.enabled", "Value": "true"}]
    aws.elbv2.modify_load_balancer_attributes(**arn, Attributes=protection)
    assert [finding.code for finding in aws.refused(internal)] == ["deletion-protected"]
    assert "deletion-protected" in [finding.code for finding in aws.refused(internal, destroy=True)]


def test_a_deleted_target_group_is_detached_so_that_instances_can_launch(aws):
    aws.apply(design())
    (balancer,) = aws.elbv2.describe_load_balancers()["LoadBalancers"]
    (old,) = aws.group(f"cp.masters.{NAME}")["TargetGroupARNs"]
    aws.elbv2.delete_load_balancer(LoadBalancerArn=balancer["LoadBalancerArn"])
    aws.elbv2.delete_target_group(TargetGroupArn=old)
    aws.apply(design())
    (new,) = aws.elbv2.describe_target_groups()["TargetGroups"]
    assert aws.group(f"cp.masters.{NAME}")["TargetGroupARNs"] == [new["TargetGroupArn"]]
    assert ("autoscaling", "detach_load_balancer_target_groups") in aws.writes


def test_route_tables_made_main_swapped_or_copied(aws):
    before = aws.everything()
    aws.given(design())
    table = aws.named("route_tables", NAME)

    def make_it_main(reply):
        for row in reply["RouteTables"]:
            if row["RouteTableId"] == table["RouteTableId"]:
                row["Associations"].append({"Main": True})

    aws.intercept = edited(("ec2", "describe_route_tables"), make_it_main)
    plan = aws.plan(design())
    assert (plan.errors, plan.changes) == ((), ())

    aws.intercept = None
    copy = aws.ec2.create_route_table(VpcId=table["VpcId"])["RouteTable"]["RouteTableId"]
    link = table["Associations"][0]["RouteTableAssociationId"]
    aws.ec2.replace_route_table_association(AssociationId=link, RouteTableId=copy)

    def lose_the_reply(service, operation, send):
        reply = send()
        if operation == "replace_route_table_association":  # its ID is another by now
            aws.intercept = refuse_the_old_id
            raise AwsError("InternalError", "lost", maybe_done=True)
        return reply

    def refuse_the_old_id(service, operation, send):
        if operation == "replace_route_table_association":
            raise AwsError("InvalidAssociationID.NotFound", "It does not exist.")
        return send()

    aws.intercept = lose_the_reply
    aws.apply(design())
    aws.intercept = None

    aws.ec2.create_tags(Resources=[copy], Tags=tag_list(tag_map(table["Tags"])))
    gateway = aws.named("internet_gateways", NAME)["InternetGatewayId"]
    aws.ec2.create_route(RouteTableId=copy, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    aws.destroy(design())
    assert aws.everything() == before


def test_a_security_group_that_instances_still_have_stops_the_plan(aws):
    aws.given(design())
    own = aws.named("security_groups", NODES)
    (member,) = aws.group(NODES)["Instances"]
    aws.ec2.modify_instance_attribute(InstanceId=member["InstanceId"], Groups=[own["GroupId"]])
    other = aws.ec2.create_security_group(GroupName="ops", Description="ops", VpcId=own["VpcId"])
    text = design(nodes={"securityGroupOverride": other["GroupId"]})
    (finding,) = aws.refused(text)
    assert (finding.code, NODES in finding.message) == ("still-in-use", True)
    (template,) = (item for item in aws.plan(text).changes if item.kind == "LaunchTemplate")
    assert "downtime" in [risk.topic for risk in template.risks]


def test_a_nat_gateway_is_deleted_only_once_its_replacement_has_an_elastic_ip_that_is_free(aws):
    address = aws.ec2.allocate_address(Domain="vpc")["AllocationId"]
    aws.apply(design(subnets=[PRIVATE[0] | {"egress": address}, PRIVATE[1]]))

    def quota(service, operation, send):
        if operation == "allocate_address":
            raise AwsError("AddressLimitExceeded", "Too many.")
        return send()

    aws.intercept = quota
    assert aws.run(design(subnets=PRIVATE)).state == "failed"
    assert ("ec2", "delete_nat_gateway") not in aws.writes

    aws.ec2.delete_nat_gateway(
        NatGatewayId=aws.named("nat_gateways", f"us-east-1a.{NAME}")["NatGatewayId"]
    )
    looks = []

    def still_deleting(service, operation, send):
        assert operation != "create_nat_gateway" or len(looks) > 3
        reply = send()
        if operation == "describe_nat_gateways":
            looks.append(reply)
            holder = {"State": "deleting", "NatGatewayAddresses": [{"AllocationId": address}]}
            reply["NatGateways"] += [holder] if len(looks) <= 3 else []
        return reply

    aws.intercept = still_deleting
    aws.apply(design(subnets=[PRIVATE[0] | {"egress": address}, PRIVATE[1]]))


def test_a_volume_that_aws_drops_fails_its_step(aws):
    aws.intercept = edited(
        ("ec2", "describe_volumes"), lambda r: [v.update(State="error") for v in r["Volumes"]]
    )
    (failed,) = (step for step in aws.run(design()).steps if step.failure)
    assert (failed.address, "KMS" in failed.failure.fix) == (f"Volume/a.etcd-main.{NAME}", True)
    assert ("autoscaling", "create_auto_scaling_group") not in aws.writes


def test_a_warm_pool_is_gone_before_its_group_takes_mixed_instances(aws):
    aws.apply(design(nodes={"warmPool": {"maxSize": 1}}))
    aws.calls.clear()
    aws.apply(design(nodes={"mixedInstancesPolicy": {"instances": ["m5.large", "m5.xlarge"]}}))
    calls = [operation for service, operation in aws.calls if service == "autoscaling"]
    between = calls[calls.index("delete_warm_pool") : calls.index("update_auto_scaling_group")]
    assert "describe_auto_scaling_groups" in between
