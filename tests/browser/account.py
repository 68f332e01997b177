"""The emulated account, as seen from outside the dashboard."""

from functools import partial

from clusters.sandbox.aws import where


class Account:
    """What boto3 finds of one cluster."""

    def __init__(self, sandbox, name, environment="development"):
        self.aws, self.name = partial(sandbox.aws, account=environment), name

    def owned(self, what, key=None, **parameter):
        ours = {"Filters": where(f"tag:kubernetes.io/cluster/{self.name}", "owned")}
        ours = {"Filter": ours["Filters"]} if what == "nat_gateways" else ours
        found = getattr(self.aws("ec2"), f"describe_{what}")(**ours, **parameter)
        return [each for each in found[key or what.title().replace("_", "")] if alive(each)]

    def group_sizes(self):
        groups = self.aws("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
        return {
            group["AutoScalingGroupName"].partition(".")[0]: (group["MinSize"], group["MaxSize"])
            for group in groups
            if group["AutoScalingGroupName"].endswith(self.name)
        }

    def ssh_sources(self):
        return {
            source["CidrIp"]
            for group in self.owned("security_groups")
            for rule in group["IpPermissions"]
            for source in rule["IpRanges"]
            if rule.get("FromPort") == 22 and not source["CidrIp"].startswith("172.20.")
        }

    def open_ssh(self, role, source):
        """As someone would in the console."""
        [group] = (g for g in self.owned("security_groups") if g["GroupName"].startswith(role))
        self.aws("ec2").authorize_security_group_ingress(
            GroupId=group["GroupId"], IpProtocol="tcp", FromPort=22, ToPort=22, CidrIp=source
        )

    def load_balancers(self):
        vpcs = {vpc["VpcId"] for vpc in self.owned("vpcs")}
        found = self.aws("elbv2").describe_load_balancers()["LoadBalancers"]
        return [each for each in found if each["VpcId"] in vpcs]

    def roles(self):
        roles = self.aws("iam").list_roles()["Roles"]
        return {role["RoleName"] for role in roles if role["RoleName"].endswith(self.name)}


def alive(resource):
    return resource.get("State") != "deleted"
