"""Makes moto behave as AWS does, and quicker, for the sandbox and for the tests' emulator.

Importing this module applies the patches, so only an emulator's own process imports it.
"""

import json
import os
from datetime import timedelta
from functools import cache
from typing import Any

from moto import backends
from moto.autoscaling.models import AutoScalingBackend
from moto.core import responses
from moto.core.utils import utcnow
from moto.ec2.models import EC2Backend
from moto.ec2.models.core import TaggedEC2Resource
from moto.ec2.models.instances import Instance
from moto.ec2.models.launch_templates import LaunchTemplate, LaunchTemplateVersion
from moto.ec2.models.nat_gateways import NatGateway
from moto.ec2.models.subnets import Subnet
from moto.ec2.responses.dhcp_options import DHCPOptions
from moto.ec2.responses.launch_templates import LaunchTemplates
from moto.ec2.utils import add_tag_specification, generic_filter, parse_user_data
from moto.iam.aws_managed_policies import aws_managed_policies_data
from moto.iam.models import AWSManagedPolicy, IAMBackend
from moto.route53 import models as route53

from clusters.sandbox import images, moto_edits, moto_launches  # noqa: F401 (for their patches)
from clusters.sandbox.patching import Method, around

NAT_PENDING = timedelta(seconds=2)  # minutes on AWS; here just long enough to watch
OWN_AMIS = "MOTO_AMIS_PATH" in os.environ  # the tests list exactly which AMIs exist


@around(EC2Backend, "_load_amis")
def start_with_ubuntu(ec2: Any, load: Method) -> None:
    if OWN_AMIS:
        load(ec2)
    else:
        images.publish(ec2, images.PUBLISHED)


@around(EC2Backend, "describe_images")
def find_any_ubuntu_build(ec2: Any, describe: Method, *args: Any, **named: Any) -> Any:
    if not OWN_AMIS:
        images.publish(ec2, (named.get("filters") or {}).get("name", ()))
    return describe(ec2, *args, **named)


@around(LaunchTemplates, "_get_int_param")
def list_every_template(response: Any, get: Method, name: str, *args: Any) -> Any:
    """moto cuts these listings off at the page size, and gives no token for the rest."""
    return 1_000_000 if name == "MaxResults" else get(response, name, *args)


@around(Instance, "add_block_device")
def allow_provisioned_iops(instance: Any, add: Method, *args: Any, volume_type: str | None) -> None:
    """moto drops the template's Iops, and then refuses the volume for the lack of them."""
    provisioned = volume_type in ("io1", "io2")
    add(instance, *args, volume_type="gp3" if provisioned else volume_type)


@around(DHCPOptions, "create_dhcp_options")
def tag_dhcp_options(response: Any, create: Method) -> Any:
    reply = create(response)
    tags = add_tag_specification(response._get_param("TagSpecifications", []))
    reply.result["DhcpOptions"].add_tags(tags)
    return reply


@around(EC2Backend, "delete_vpc")
def keep_dhcp_options(ec2: Any, delete: Method, vpc_id: str) -> Any:
    before = dict(ec2.dhcp_options_sets)
    vpc = delete(ec2, vpc_id)
    ec2.dhcp_options_sets.update(before)
    return vpc


@around(EC2Backend, "delete_subnet")
def drop_table_association(ec2: Any, delete: Method, subnet_id: str) -> Any:
    subnet = delete(ec2, subnet_id)
    for table in ec2.route_tables.values():
        table._associations = {k: v for k, v in table._associations.items() if v != subnet_id}
    return subnet


def remove_interface(ec2: Any, interface: Any) -> None:
    for address in ec2.addresses:
        if address.eni is interface:
            ec2.disassociate_address(address=address.public_ip)
    ec2.enis.pop(interface.id, None)


@around(NatGateway, "__init__")
def start_pending(gateway: Any, create: Method, *args: Any, **named: Any) -> None:
    create(gateway, *args, **named)
    gateway.state = "pending"


@around(EC2Backend, "describe_nat_gateways")
def finish_pending_and_filter_by_tag(ec2: Any, describe: Method, filters: Any, ids: Any) -> Any:
    for gateway in ec2.nat_gateways.values():
        if gateway.state == "pending" and utcnow() - gateway._created_at > NAT_PENDING:
            gateway.state = "available"
    by_tag = {name: values for name, values in (filters or {}).items() if name.startswith("tag")}
    return generic_filter(by_tag, describe(ec2, filters, ids))


@around(EC2Backend, "delete_nat_gateway")
def free_address(ec2: Any, delete: Method, nat_gateway_id: str) -> Any:
    gateway = delete(ec2, nat_gateway_id)
    remove_interface(ec2, gateway._eni)
    return gateway


@around(Instance, "terminate")
def free_interfaces(instance: Any, terminate: Method) -> Any:
    state = terminate(instance)
    remove_interface(instance.ec2_backend, instance.nics[0])
    return state


@around(AutoScalingBackend, "delete_auto_scaling_group")
def terminate_protected_instances(scaling: Any, delete: Method, group_name: str) -> None:
    if group := scaling.autoscaling_groups.get(group_name):
        for state in group.instance_states:
            state.protected_from_scale_in = False
    delete(scaling, group_name)


@around(IAMBackend, "attach_role_policy")
@around(IAMBackend, "get_policy")
def load_managed_policy(iam: Any, call: Method, policy_arn: str, *args: Any, **named: Any) -> Any:
    """Only those that are asked for: all of them would add 28 MB to each snapshot."""
    name = policy_arn.rpartition("/")[2]
    if ":iam::aws:policy/" in policy_arn and policy_arn not in iam.managed_policies:
        data = json.loads(aws_managed_policies_data).get(name)
        if data:
            policy = AWSManagedPolicy.from_data(name, iam.account_id, iam.region_name, data)
            iam.managed_policies[policy.arn] = policy
    return call(iam, policy_arn, *args, **named)


def _ipv6_cidr_blocks(subnet: Any) -> list[dict[str, Any]]:
    """moto prints a Python dict as the state."""
    return [
        {**block, "ipv6CidrBlockState": {"state": "associated"}}
        for block in subnet.ipv6_cidr_block_associations.values()
        if block["ipv6CidrBlockState"]["State"] == "associated"
    ]


def _tags(resource: Any) -> list[dict[str, str]]:
    tags = resource.ec2_backend.tags.get(resource.id, {})
    return [{"key": key, "value": value} for key, value in tags.items()]


Subnet.ipv6_cidr_block_association_set = property(_ipv6_cidr_blocks)  # type: ignore[assignment,method-assign]
_zone_id = route53.create_route53_zone_id
route53.create_route53_zone_id = lambda **named: "Z" + _zone_id(**named)[1:]  # as on AWS
# moto asserts a type that only a template's first version has.
LaunchTemplateVersion.user_data = property(  # type: ignore[assignment,method-assign]
    lambda version: parse_user_data(str(version.data.get("UserData") or "") or None)
)
# moto searches every tag of the account for each resource that it lists.
TaggedEC2Resource.get_tags = _tags  # type: ignore[assignment,method-assign]
# moto copies a template's tags once, when it is created.
LaunchTemplate.tags = property(LaunchTemplate.get_tags, lambda *_: None)  # type: ignore[assignment]
# For every call, moto lists its own package's folders and the methods of a response class.
backends.list_of_moto_modules = frozenset(backends.list_of_moto_modules()).__iter__
responses.method_names_from_class = cache(responses.method_names_from_class)  # type: ignore[attr-defined]
