"""What the add-ons have in AWS: it comes with them, and leaves with them."""

import json

from planner import api
from tests.planner.account.designs import NAME, design
from tests.planner.boot.rendered import ALL_ADDONS, OWN_ROLES
from tests.planner.emulated import IMAGE, changed, errors

HANDLER = design(nodeTerminationHandler={})
QUEUE = "demo-k8s-local-nth"  # kops' name


def hooks(aws, group=f"nodes.{NAME}"):
    return aws.autoscaling.describe_lifecycle_hooks(AutoScalingGroupName=group)["LifecycleHooks"]


def test_the_termination_handler_comes_and_goes_with_its_queue_rules_and_hooks(aws):
    aws.given(design())
    before = aws.everything()

    aws.apply(HANDLER)

    url = aws.sqs.get_queue_url(QueueName=QUEUE)["QueueUrl"]
    queue = aws.sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
    rules = aws.events.list_rules()["Rules"]
    assert {json.loads(rule["EventPattern"])["detail-type"][0] for rule in rules} == {
        "AWS Health Event",
        "EC2 Instance State-change Notification",
        "EC2 Instance-terminate Lifecycle Action",
        "EC2 Spot Instance Interruption Warning",
    }
    for rule in rules:
        (target,) = aws.events.list_targets_by_rule(Rule=rule["Name"])["Targets"]
        assert target["Arn"] == queue["QueueArn"]
    (hook,) = hooks(aws)
    assert hook["LifecycleTransition"] == "autoscaling:EC2_INSTANCE_TERMINATING"
    assert hooks(aws, f"cp.masters.{NAME}") == []

    plan = aws.apply(design())

    assert "Nodes are then terminated without a drain." in " ".join(r.text for r in plan.risks)
    assert (aws.everything(), hooks(aws)) == (before, [])


def test_a_destroy_takes_what_every_add_on_has(aws):
    before = aws.everything()
    aws.apply(text := design(**ALL_ADDONS | OWN_ROLES))
    roles = {role["RoleName"] for role in aws.iam.list_roles()["Roles"]}
    assert {
        f"{account}.kube-system.sa.{NAME}"  # kops' names
        for account in ("cluster-autoscaler", "aws-load-balancer-controller", "cert-manager")
    } <= roles
    aws.destroy(text)
    assert aws.everything() == before


def test_a_cluster_without_the_handler_needs_no_right_to_sqs_or_eventbridge(aws):
    aws.given(design())
    aws.plan(design(clusterAutoscaler={"enabled": True}))
    aws.destroy(design())
    assert not [
        call for call in aws.calls if call[0] in ("sqs", "events") or "lifecycle_hook" in call[1]
    ]


def test_someone_elses_queue_of_that_name_is_never_taken(aws):
    aws.given(design())
    url = aws.sqs.create_queue(QueueName=QUEUE)["QueueUrl"]
    assert QUEUE in aws.refused(HANDLER)[0].message
    aws.destroy(HANDLER)
    assert aws.sqs.list_queues()["QueueUrls"] == [url]


def test_a_rule_that_lost_its_target_is_repaired(aws):
    aws.given(HANDLER)
    name = aws.events.list_rules()["Rules"][0]["Name"]
    aws.events.remove_targets(Rule=name, Ids=["1"])
    assert changed(aws.apply(HANDLER)) == {("update", f"EventRule/{name}")}


def test_a_role_that_may_not_read_the_queue_is_told_so(aws):
    def deny(service, operation, send):
        if service == "sqs":
            raise api.AwsError("AccessDenied", "no", "sqs:GetQueueUrl")
        return send()

    aws.given(design())
    aws.intercept = deny
    assert any("sqs:GetQueueUrl" in error.fix + error.message for error in aws.refused(HANDLER))


def test_cilium_moves_by_one_minor_version(aws):
    def at(version, cilium=None):
        return design(kubernetesVersion=version, networking={"cilium": {"version": cilium}})

    def chart():
        stored = aws.s3.get_object(
            Bucket="state", Key=f"{NAME}/sheerplan/control-plane/shared.json"
        )
        (cilium,) = (one for one in json.load(stored["Body"])["addons"] if one["name"] == "cilium")
        return cilium["chart"]["version"]

    aws.given(at("1.35.0", "v1.18.3"))
    assert errors(aws.plan(at("1.35.0", "v1.20.0"))) == [
        ("cilium-skips-a-minor", "spec.networking.cilium.version")
    ]
    (behind,) = (f for f in aws.apply(at("1.35.0")).findings if f.code == "cilium-behind")
    assert (chart(), behind.edits[0].value) == ("1.18.12", "v1.19.6")
    aws.apply(at("1.36.0"))
    assert chart() == "1.19.6"


def test_an_image_is_judged_by_its_name_and_a_control_plane_by_its_size(aws):
    def found(**fields):
        return [f"{f.severity} {f.code}" for f in aws.plan(design(**fields)).findings]

    assert "error image-not-supported" in found(nodes={"image": "ami-0a2204000000a0001"})
    (instance,) = aws.ec2.run_instances(ImageId=IMAGE, MinCount=1, MaxCount=1)["Instances"]
    own = aws.ec2.create_image(Name="golden-7", InstanceId=instance["InstanceId"])["ImageId"]
    assert "warning image-not-known" in found(nodes={"image": own})
    small = {"cp": {"role": "Master", "subnets": ["a"], "machineType": "t3.micro"}}
    assert "warning control-plane-too-small" in found(groups=small)
    fine = found(nodes={"machineType": "t3.micro", "image": "ami-0a2404000000a0001"})
    assert not [one for one in fine if "image" in one or "small" in one]
