"""Drift on demand: a manual change, as made in the AWS console during an incident."""

from itertools import chain, count

from django.conf import settings

from clusters.inventory import drift
from clusters.models import Cluster
from clusters.sandbox.aws import client, where


def cause_drift(pk: int) -> None:
    """A job. Opens SSH on the nodes' security group to everyone or, if it is open, another port."""
    cluster = Cluster.objects.get(pk=pk)
    ec2 = client(settings.SANDBOX_URL, "ec2", cluster.account.aws_id, cluster.region)
    owned = where(f"tag:kubernetes.io/cluster/{cluster.name}", "owned")
    groups = ec2.describe_security_groups(Filters=owned)["SecurityGroups"]
    for group in sorted(groups, key=lambda each: not each["GroupName"].startswith("nodes."))[:1]:
        everyone = [
            rule.get("FromPort")
            for rule in group["IpPermissions"]
            if any(source["CidrIp"] == "0.0.0.0/0" for source in rule["IpRanges"])
        ]
        port = next(port for port in chain([22], count(8080)) if port not in everyone)
        rule = {"IpProtocol": "tcp", "FromPort": port, "ToPort": port}
        ec2.authorize_security_group_ingress(
            GroupId=group["GroupId"],
            IpPermissions=[{**rule, "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}],
        )
    drift.queue_check(cluster)
