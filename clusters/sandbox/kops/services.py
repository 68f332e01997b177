"""IAM, the API's load balancer and DNS records, and the node termination handler's queue."""

import json
from functools import partial
from typing import Any

from clusters.sandbox.kops.cloud import Cloud

EVENTS = {
    "ASGLifecycle": ("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action"),
    "InstanceScheduledChange": ("aws.health", "AWS Health Event"),
    "InstanceStateChange": ("aws.ec2", "EC2 Instance State-change Notification"),
    "SpotInterruption": ("aws.ec2", "EC2 Spot Instance Interruption Warning"),
}
PORTS = {"tcp": 443, "kops-controller": 3988}


def ensure_services(cloud: Cloud) -> None:
    for role, stem in (("master", "masters"), ("node", "nodes")):
        _ensure_role(cloud, role, f"{stem}.{cloud.name}")
    _ensure_oidc_provider(cloud)
    _ensure_load_balancer(cloud)
    _ensure_queue(cloud)


def _policy(statements: Any) -> str:
    return json.dumps({"Statement": statements, "Version": "2012-10-17"}, indent=2, sort_keys=True)


def _ensure_role(cloud: Cloud, role: str, name: str) -> None:
    iam = cloud.aws("iam")

    def put(policy: str, document: str) -> None:
        iam.put_role_policy(RoleName=name, PolicyName=policy, PolicyDocument=document)

    def create() -> str:
        service = {"Service": "ec2.amazonaws.com"}
        trust = _policy([{"Effect": "Allow", "Principal": service, "Action": "sts:AssumeRole"}])
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust, Tags=cloud.tags(name))
        put(name, _policy([{"Effect": "Allow", "Action": "ec2:DescribeRegions", "Resource": "*"}]))
        iam.create_instance_profile(InstanceProfileName=name)
        iam.tag_instance_profile(InstanceProfileName=name, Tags=cloud.tags(name))
        iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=name)
        return name

    exists = any(row["RoleName"] == name for row in iam.list_roles()["Roles"])
    cloud.ensure(f"IAMRole/{name}", (exists and name) or None, create, Tags=cloud.tags(name))
    policy, stated = f"additional.{name}", cloud.spec.get("additionalPolicies", {}).get(role)
    wanted, address = _policy(json.loads(stated)) if stated else "", f"IAMRolePolicy/{policy}"
    if exists and policy in iam.list_role_policies(RoleName=name)["PolicyNames"]:
        had = iam.get_role_policy(RoleName=name, PolicyName=policy)["PolicyDocument"]
        delete = partial(iam.delete_role_policy, RoleName=name, PolicyName=policy)
        cloud.modify(
            address,
            {"PolicyDocument": _policy(had["Statement"])},
            {"PolicyDocument": wanted},
            partial(put, policy, wanted) if wanted else delete,
        )
    elif wanted:
        cloud.ensure(address, None, partial(put, policy, wanted), Role=f"name:{name}")


def _ensure_oidc_provider(cloud: Cloud) -> None:
    discovery, iam = cloud.spec.get("serviceAccountIssuerDiscovery", {}), cloud.aws("iam")
    if not discovery.get("enableAWSOIDCProvider"):
        return
    bucket, _, path = discovery["discoveryStore"].removeprefix("s3://").partition("/")
    issuer = f"{bucket}.s3.{cloud.ec2.meta.region_name}.amazonaws.com/{path}"
    listed = iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
    create = partial(
        iam.create_open_id_connect_provider,
        Url=f"https://{issuer}",
        ClientIDList=["amazonaws.com"],
        Tags=cloud.tags(cloud.name),
    )
    found = next((row["Arn"] for row in listed if row["Arn"].endswith(issuer)), None)
    cloud.ensure(f"IAMOIDCProvider/{cloud.name}", found, create)


def _ensure_load_balancer(cloud: Cloud) -> None:
    elb, name = cloud.aws("elbv2"), f"api.{cloud.name}"
    stem = cloud.name.replace(".", "-")

    def create() -> str:
        subnets = (one["name"] for one in cloud.spec["subnets"] if one["type"] != "Private")
        internal = cloud.spec["api"]["loadBalancer"]["type"] == "Internal"
        (made,) = elb.create_load_balancer(
            Name=f"api-{stem}"[:32].rstrip("-"),
            Type="network",
            Scheme="internal" if internal else "internet-facing",
            Subnets=[cloud.ids[f"Subnet/{subnet}.{cloud.name}"] for subnet in subnets],
            SecurityGroups=[cloud.ids[f"SecurityGroup/api-elb.{cloud.name}"]],
            Tags=cloud.tags(name),
        )["LoadBalancers"]
        for prefix, port in PORTS.items():
            group, traffic = f"{prefix}-{stem}"[:32].rstrip("-"), {"Protocol": "TCP", "Port": port}
            (target,) = elb.create_target_group(
                Name=group, VpcId=made["VpcId"], Tags=cloud.tags(group), **traffic
            )["TargetGroups"]
            forward = [{"Type": "forward", "TargetGroupArn": target["TargetGroupArn"]}]
            arn = made["LoadBalancerArn"]
            elb.create_listener(LoadBalancerArn=arn, DefaultActions=forward, **traffic)
        _create_records(cloud, made)
        return str(made["LoadBalancerArn"])

    rows = elb.describe_load_balancers()["LoadBalancers"]
    ours = (row for row in rows if row["VpcId"] == cloud.ids[f"VPC/{cloud.name}"])
    found = next((row["LoadBalancerArn"] for row in ours), None)
    cloud.ids["api"] = cloud.ensure(f"NetworkLoadBalancer/{name}", found, create)


def _create_records(cloud: Cloud, balancer: dict[str, Any]) -> None:
    dns = cloud.aws("route53")
    zones = dns.list_hosted_zones()["HostedZones"]
    if cloud.spec["topology"]["dns"]["type"] == "None" or cloud.name.endswith(".k8s.local"):
        return
    alias = {"DNSName": balancer["DNSName"], "HostedZoneId": balancer["CanonicalHostedZoneId"]}
    alias["EvaluateTargetHealth"] = False
    placeholder = {"Type": "A", "TTL": 10, "ResourceRecords": [{"Value": "203.0.113.123"}]}
    records = [
        *({"Name": f"api.{cloud.name}.", "Type": t, "AliasTarget": alias} for t in ("A", "AAAA")),
        *(
            {"Name": f"{n}.internal.{cloud.name}.", **placeholder}
            for n in ("api", "kops-controller")
        ),
    ]
    dns.change_resource_record_sets(
        HostedZoneId=next(one["Id"] for one in zones if f"{cloud.name}.".endswith(one["Name"])),
        ChangeBatch={"Changes": [{"Action": "UPSERT", "ResourceRecordSet": r} for r in records]},
    )


def _ensure_queue(cloud: Cloud) -> None:
    sqs, events, name = cloud.aws("sqs"), cloud.aws("events"), f"{cloud.name}-nth".replace(".", "-")

    def create() -> str:
        tags = {tag["Key"]: tag["Value"] for tag in cloud.tags(name)}
        url: str = sqs.create_queue(QueueName=name, tags=tags)["QueueUrl"]
        arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]
        for event, (source, detail) in EVENTS.items():
            rule, pattern = f"{cloud.name}-{event}", {"source": [source], "detail-type": [detail]}
            events.put_rule(Name=rule, EventPattern=json.dumps(pattern), Tags=cloud.tags(rule))
            events.put_targets(Rule=rule, Targets=[{"Id": "1", "Arn": arn["QueueArn"]}])
        return url

    found = next(iter(sqs.list_queues(QueueNamePrefix=name).get("QueueUrls", ())), None)
    cloud.ensure(f"SQS/{name}", found, create)
