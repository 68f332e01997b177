"""Whether a policy allows a call, by moto's evaluator and AWS's Service Authorization Reference."""

import json
import re
from contextlib import suppress
from functools import cache

from botocore.exceptions import NoCredentialsError
from moto.iam.access_control import IAMPolicy, PermissionResult

from planner import api
from planner.aws.clients import Clients

ACCOUNT = "123456789012"
PREFIXES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
S3_ACTIONS = {
    "head_bucket": "ListBucket",
    "head_object": "GetObject",
    "list_objects_v2": "ListBucket",
    "list_object_versions": "ListBucketVersions",
}
TO_EC2 = {"iam:PassedToService": "ec2.amazonaws.com"}
LAUNCH = [("ec2:RunInstances", {}), ("ec2:CreateTags", {}), ("iam:PassRole", TO_EC2)]


def _linked_role(service):
    return "iam:CreateServiceLinkedRole", {"iam:AWSServiceName": f"{service}.amazonaws.com"}


# What AWS checks besides a call's own action.
DEPENDENT = {
    "add_role_to_instance_profile": [("iam:PassRole", TO_EC2)],
    "create_auto_scaling_group": [*LAUNCH, _linked_role("autoscaling")],
    "update_auto_scaling_group": LAUNCH,
    "run_instances": LAUNCH,
    "create_load_balancer": [_linked_role("elasticloadbalancing")],
    "associate_vpc_with_hosted_zone": [("ec2:DescribeVpcs", {})],
}
TAGGING = {
    "create_role": "iam:TagRole",
    "create_instance_profile": "iam:TagInstanceProfile",
    "create_open_id_connect_provider": "iam:TagOpenIDConnectProvider",
    "create_load_balancer": "elasticloadbalancing:AddTags",
    "create_target_group": "elasticloadbalancing:AddTags",
    "create_listener": "elasticloadbalancing:AddTags",
}


def actions_in(policy):
    return {action for statement in policy["Statement"] for action in statement["Action"]}


def allows(policy, action, resource="*", context=None):
    """moto passes an unknown operator or a missing key, and lets one failed condition deny the
    whole policy. So it gets one statement at a time, and only what it can judge."""
    for statement in policy["Statement"]:
        condition = statement.get("Condition", {})
        assert statement["Effect"] == "Allow"
        assert condition.keys() <= {"StringEquals"}
        if condition.get("StringEquals", {}).keys() <= (context or {}).keys():
            text = json.dumps({"Statement": [statement]})
            evaluator = IAMPolicy(text.replace("${aws:PrincipalAccount}", ACCOUNT))
            result = evaluator.is_action_permitted(action, resource, None, context)
            if result == PermissionResult.PERMITTED:
                return True
    return False


def needs(client, service, operation, params, partition="aws"):
    """The action, the resource and the condition keys of each check that AWS makes for a call.

    Outside S3 and SSM the resource is *, which only a statement on every resource allows.
    """
    name = client.meta.method_to_api_mapping[operation]
    if service == "s3" and params["Bucket"].startswith("arn:"):
        return  # the planner refuses to send it
    if service == "s3":
        bucket = f"arn:{partition}:s3:::{params['Bucket']}"
        for key in params.get("Delete", {}).get("Objects", ()):
            action = "s3:DeleteObjectVersion" if "VersionId" in key else "s3:DeleteObject"
            yield action, f"{bucket}/{key['Key']}", {}
        if operation != "delete_objects":
            resource = f"{bucket}/{params['Key']}" if "Key" in params else bucket
            yield f"s3:{S3_ACTIONS.get(operation, name)}", resource, {}
        if operation == "get_object":  # or a missing key answers AccessDenied
            yield "s3:ListBucket", bucket, {}
    elif service == "ssm":
        path = params["Name"].lstrip("/")
        owner = "" if path.startswith("aws/") else ACCOUNT
        arn = f"arn:{partition}:ssm:{client.meta.region_name}:{owner}:parameter/{path}"
        yield f"ssm:{name}", arn, {}
    else:
        yield f"{PREFIXES.get(service, service)}:{name}", "*", {}
    yield from ((action, "*", context) for action, context in DEPENDENT.get(operation, ()))
    if params.get("TagSpecifications"):
        yield "ec2:CreateTags", "*", {}
    if params.get("Tags") and operation in TAGGING:
        yield TAGGING[operation], "*", {}


def record_checks(monkeypatch):
    """A set that fills with what IAM would be asked for the planner's calls."""
    asked, call = set(), Clients.call

    def recorded(clients, service, operation, params):
        if operation == "assume_role" or (clients.access.role_arn or "").endswith("-kops"):
            return call(clients, service, operation, params)  # by the worker, or with kops' role
        with suppress(NoCredentialsError):  # the call itself reports it, and sends nothing
            client = clients.client(service)
            for action, resource, context in needs(client, service, operation, params):
                asked.add((action, resource, json.dumps(context)))
        return call(clients, service, operation, params)

    monkeypatch.setattr(Clients, "call", recorded)
    return asked


def denied(checks, *policies):
    assert checks
    return sorted(
        (action, resource)
        for action, resource, context in checks
        if not all(allows(policy, action, resource, json.loads(context)) for policy in policies)
    )


@cache
def write_role_may(action, resource, context):
    """With the policy that names the resource's bucket. Private SSM parameters need a manifest."""
    if f":{ACCOUNT}:parameter/" in resource:
        return action == "ssm:GetParameter"
    buckets = re.findall(r":s3:::([^/]+)", resource)
    return allows(api.iam_policy(True, buckets=buckets), action, resource, json.loads(context))
