"""Running the strict emulator, and working with its account."""

import hashlib
import json
import subprocess
import sys
import urllib.request
from collections import defaultdict
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from itertools import count
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.rsa import generate_private_key

from planner import api
from planner.aws.clients import Clients
from planner.aws.reader import READS, filters, tag_list, tag_map

HERE = Path(__file__).parent
REGION = "us-east-1"
IMAGE, ARM_IMAGE = "ami-0a2404000000a0002", "ami-0a2404000000b0002"
# What Auto Scaling says of a failed launch.
QUOTA = (
    "You have requested more vCPU capacity than your current vCPU limit of 5 allows for the "
    "instance bucket that the specified instance type belongs to. Launching EC2 instance failed."
)
CAPACITY = (
    "We currently do not have sufficient t3.medium capacity in the Availability Zone you requested "
    "(us-east-1a). Launching EC2 instance failed."
)
KMS = (
    "Instance became unhealthy while waiting for instance to be in InService state. Termination "
    "Reason: Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state"
)
# By emulator and by name: what the build returned, and how many RSA keys it had used.
_SNAPSHOTS = defaultdict(dict)


@contextmanager
def emulator(*flags):
    command = [sys.executable, "-P", str(HERE / "strict_aws.py"), *flags]
    env = {"MOTO_AMIS_PATH": str(HERE / "images.json"), "AWS_EC2_METADATA_DISABLED": "true"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        url = process.stdout.readline().strip()
        try:
            yield url
        finally:
            _SNAPSHOTS.pop(url, None)
            process.terminate()


@cache
def _clients(url):
    return Clients(api.Access(sandbox_url=url), REGION)


@cache
def _rsa_key(_number, public_exponent, key_size):
    return generate_private_key(public_exponent, key_size)


def sources(text):
    return [api.Source("cluster.yaml", text.encode())]


def errors(plan):
    return [(finding.code, finding.path) for finding in plan.errors]


def changed(plan):
    return {(item.action, item.address) for item in plan.changes}


def downtime(plan):
    return [risk.text for item in plan.changes for risk in item.risks if risk.topic == "downtime"]


class Account:
    def __init__(self, url):
        self.url, self.access = url, api.Access(sandbox_url=url)
        self.calls = []
        # Called as intercept(service, operation, send) in place of send(), to cause faults.
        self.intercept = None
        self._snapshot, self._keys_used = None, count()

    def __getattr__(self, service):
        return _clients(self.url).client(service)

    def reset(self):
        """Back to an empty account with the bucket "state"."""

        def build():
            urllib.request.urlopen(f"{self.url}/moto-api/reset", b"").close()
            self.s3.create_bucket(Bucket="state")
            self.ec2.describe_vpcs()  # moto creates the default VPC, with random IDs, on first use

        self._restore_or_build("empty", build)

    def given(self, text):
        """As `apply`, for a test's set-up: a cluster that was built before is restored instead.

        Afterwards `calls` is empty. A test of the build itself uses `apply`.
        """
        assert not self.intercept, "An intercept would not see a restored build."
        return self._set_up(text, lambda: self.apply(text))

    def _set_up(self, step, build):
        """A snapshot is named after all the steps that led to it, so it can't hide a write."""
        if self._snapshot is None or self._control("writes"):
            result = build()
        else:
            name = hashlib.sha256(f"{self._snapshot} {step}".encode()).hexdigest()
            result = self._restore_or_build(name, build)
        self.calls.clear()
        return result

    def _restore_or_build(self, name, build):
        snapshots = _SNAPSHOTS[self.url]
        if name not in snapshots:
            result = build()
            self._control(f"save?{name}", b"")
            snapshots[name] = result, next(self._keys_used)
        # Even after a build, so that it makes no difference which test came first.
        self._control(f"restore?{name}", b"")
        result, keys_used = snapshots[name]
        self._snapshot, self._keys_used = name, count(keys_used)
        return deepcopy(result)

    def _control(self, path, body=None):
        with urllib.request.urlopen(f"{self.url}/strict/{path}", body) as reply:
            return json.load(reply)

    def next_rsa_key(self, public_exponent, key_size):
        """Generating keys is slow, so tests share them. No account gets the same key twice."""
        return _rsa_key(next(self._keys_used), public_exponent, key_size)

    def watching(self, call):
        def watched(clients, service, operation, params):
            self.calls.append((service, operation))
            if self.intercept:
                return self.intercept(
                    service, operation, lambda: call(clients, service, operation, params)
                )
            return call(clients, service, operation, params)

        return watched

    @property
    def writes(self):
        return [call for call in self.calls if not call[1].startswith(READS)]

    def plan(self, text, **options):
        return api.plan(sources(text), self.access, **options)

    def run(self, text, **options):
        return api.apply(sources(text), self.access, **options)

    def apply(self, text, **options):
        """Must succeed, and leave nothing to do."""
        outcome = self.run(text, **options)
        problems = [*outcome.plan.errors, *(step.failure for step in outcome.steps if step.failure)]
        assert outcome.state == "done", "\n".join(problem.message for problem in problems)
        again = self.plan(text, destroy=options.get("destroy", False))
        assert not again.changes, str([(item.address, item.fields) for item in again.changes])
        return outcome.plan

    def destroy(self, text):
        return self.apply(text, destroy=True)

    def refused(self, text, **options):
        """Must stop before the first write. Returns the errors."""
        self.calls.clear()
        outcome = self.run(text, **options)
        assert (outcome.state, self.writes) == ("blocked", [])
        return outcome.plan.errors

    def named(self, what, name):
        """The one EC2 resource with this Name tag: named("subnets", "a.demo.k8s.local")."""
        reply = getattr(self.ec2, f"describe_{what}")()
        rows = next(value for value in reply.values() if isinstance(value, list))
        live = (row for row in rows if row.get("State") != "deleted")
        (row,) = (row for row in live if tag_map(row.get("Tags")).get("Name") == name)
        return row

    def group(self, name):
        reply = self.autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])
        return reply["AutoScalingGroups"][0]

    def instances(self, group=None):
        """EC2's rows of the running instances, of one autoscaling group or of the whole account."""
        wanted = {"instance-state-name": ["running"]}
        wanted |= {"tag:aws:autoscaling:groupName": [group]} if group else {}
        reply = self.ec2.describe_instances(Filters=filters(wanted))
        return [row for reservation in reply["Reservations"] for row in reservation["Instances"]]

    def fail_launches(self, message, groups=""):
        """From now on, in the autoscaling groups whose names match the regular expression."""
        fault = {"message": message, "groups": groups}
        fault["status"] = "Cancelled" if "Termination Reason" in message else "Failed"
        self._control(f"launches?{REGION}", json.dumps(fault).encode())

    def allow_launches(self):
        """Each autoscaling group launches at once what it lacks."""
        self._control(f"launches?{REGION}", b"null")

    def sources_of(self, group_id, port):
        rules = self.ec2.describe_security_group_rules(Filters=filters({"group-id": [group_id]}))
        return {
            rule.get("CidrIpv4")
            or rule.get("CidrIpv6")
            or rule.get("PrefixListId")
            or rule["ReferencedGroupInfo"]["GroupId"]
            for rule in rules["SecurityGroupRules"]
            if rule["FromPort"] == port and not rule["IsEgress"]
        }

    def tag(self, resource_id, **tags):
        self.ec2.create_tags(Resources=[resource_id], Tags=tag_list(tags))

    def company_vpc(self):
        """10.8.0.0/16 with a public subnet, and a private one behind a NAT gateway."""
        return self._set_up("company VPC", self._create_company_vpc)

    def _create_company_vpc(self):
        ec2 = self.ec2
        ids = {"vpc": ec2.create_vpc(CidrBlock="10.8.0.0/16")["Vpc"]["VpcId"]}
        ec2.modify_vpc_attribute(VpcId=ids["vpc"], EnableDnsHostnames={"Value": True})
        gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        ec2.attach_internet_gateway(InternetGatewayId=gateway, VpcId=ids["vpc"])
        target = {"GatewayId": gateway}
        for name, cidr in (("outer", "10.8.0.0/24"), ("inner", "10.8.16.0/20")):
            subnet = ec2.create_subnet(
                VpcId=ids["vpc"], CidrBlock=cidr, AvailabilityZone="us-east-1a"
            )
            ids[name] = subnet["Subnet"]["SubnetId"]
            table = ec2.create_route_table(VpcId=ids["vpc"])["RouteTable"]["RouteTableId"]
            ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **target)
            ec2.associate_route_table(RouteTableId=table, SubnetId=ids[name])
            if name == "outer":
                address = ec2.allocate_address(Domain="vpc")["AllocationId"]
                nat = ec2.create_nat_gateway(SubnetId=ids[name], AllocationId=address)
                ids["nat"] = nat["NatGateway"]["NatGatewayId"]
                target = {"NatGatewayId": ids["nat"]}
        return ids

    def everything(self):
        """What the account holds, by boto3 alone, to compare before and after."""
        ec2, found = self.ec2, {}
        for what, key in (
            ("vpcs", "VpcId"),
            ("subnets", "SubnetId"),
            ("dhcp_options", "DhcpOptionsId"),
            ("internet_gateways", "InternetGatewayId"),
            ("egress_only_internet_gateways", "EgressOnlyInternetGatewayId"),
            ("nat_gateways", "NatGatewayId"),
            ("addresses", "AllocationId"),
            ("route_tables", "RouteTableId"),
            ("security_groups", "GroupId"),
            ("security_group_rules", "SecurityGroupRuleId"),
            ("key_pairs", "KeyName"),
            ("launch_templates", "LaunchTemplateName"),
            ("volumes", "VolumeId"),
        ):
            reply = getattr(ec2, f"describe_{what}")()
            for row in next(value for value in reply.values() if isinstance(value, list)):
                if row.get("State") != "deleted" and not (what == "volumes" and row["Attachments"]):
                    found[what, row[key]] = tag_map(row.get("Tags")), row.get("Routes")
        for rows, key in (
            (
                self.autoscaling.describe_auto_scaling_groups()["AutoScalingGroups"],
                "AutoScalingGroupName",
            ),
            (self.elbv2.describe_load_balancers()["LoadBalancers"], "LoadBalancerArn"),
            (self.events.list_rules()["Rules"], "Arn"),
            ([{"Url": url} for url in self.sqs.list_queues().get("QueueUrls", ())], "Url"),
            (self.elbv2.describe_target_groups()["TargetGroups"], "TargetGroupArn"),
            (self.elb.describe_load_balancers()["LoadBalancerDescriptions"], "LoadBalancerName"),
            (self.iam.list_roles()["Roles"], "RoleName"),
            (self.iam.list_instance_profiles()["InstanceProfiles"], "InstanceProfileName"),
            (self.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"], "Arn"),
            (self.s3.list_objects_v2(Bucket="state").get("Contents", []), "Key"),
        ):
            found |= {(key, row[key]): None for row in rows}
        for zone in self.route53.list_hosted_zones()["HostedZones"]:
            rows = self.route53.list_resource_record_sets(HostedZoneId=zone["Id"])
            found |= {(row["Name"], row["Type"]): row for row in rows["ResourceRecordSets"]}
        return found
