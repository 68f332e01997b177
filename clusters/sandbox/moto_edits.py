"""Makes moto accept, and keep, the edits of a built cluster that AWS accepts."""

from typing import Any

from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.models import AutoScalingBackend, FakeAutoScalingGroup, InstanceState
from moto.autoscaling.responses import AutoScalingResponse
from moto.core.responses import EmptyResult
from moto.ec2.responses.subnets import Subnets
from moto.elbv2.exceptions import ELBClientError
from moto.elbv2.models import AvailabilityZone, ELBv2Backend
from moto.elbv2.ssl_policies import SSL_POLICIES
from moto.iam.responses import IamResponse

from clusters.sandbox.patching import Method, around

# Security policies that moto lacks. They get another's ciphers, which nothing here looks at.
MORE_SSL_POLICIES = (
    *("2015-05", "FS-2018-06", "FS-1-1-2019-08", "FS-1-2-2019-08", "FS-1-2-Res-2019-08"),
    *("TLS13-1-2-FIPS-2023-04", "TLS13-1-2-Res-FIPS-2023-04", "TLS13-1-3-FIPS-2023-04"),
)


@around(ELBv2Backend, "set_subnets")
def allow_one_zone(elb: Any, set_: Method, arn: str, subnets: list[str], mappings: Any) -> Any:
    """Only an Application Load Balancer needs two."""
    ids = [*subnets, *(mapping["SubnetId"] for mapping in mappings)]
    balancer = elb.load_balancers.get(arn)
    if len(ids) != 1 or balancer is None or balancer.type != "network":
        return set_(elb, arn, subnets, mappings)
    balancer.subnets = [elb.ec2_backend.get_subnet(ids[0])]
    return [AvailabilityZone(balancer.subnets[0])]


@around(ELBv2Backend, "modify_listener")
def allow_tls(
    elb: Any,
    modify: Method,
    arn: str,
    port: str | None,
    protocol: str | None,
    ssl_policy: str | None,
    certificates: list[dict[str, str]] | None,
    actions: Any,
) -> Any:
    """moto knows no TLS here, and leaves the certificate on a listener that becomes TCP."""
    (listener,) = elb.describe_listeners(None, [arn])
    protocol = protocol or listener.protocol
    if protocol not in ("TCP", "TLS"):
        return modify(elb, arn, port, protocol, ssl_policy, certificates, actions)
    secure = protocol == "TLS"
    certificate = certificates[0]["CertificateArn"] if certificates else listener.certificate
    if secure and not (certificate and elb._certificate_exists(certificate)):
        raise ELBClientError("CertificateNotFound", f"Certificate '{certificate}' not found")
    modify(elb, arn, port, "TCP", ssl_policy, None, actions)
    listener.protocol = protocol
    listener.certificate = certificate if secure else None
    listener.certificates = [certificate] if secure else []
    listener.ssl_policy = listener.ssl_policy if secure else None
    return listener


@around(AutoScalingResponse, "update_auto_scaling_group")
def keep_capacity_rebalance(response: Any, write: Method) -> Any:
    """moto takes it only when the group is created."""
    reply, given = write(response), response._get_params()
    group = response.autoscaling_backend.autoscaling_groups[given["AutoScalingGroupName"]]
    group.capacity_rebalance = given.get("CapacityRebalance", group.capacity_rebalance)
    return reply


@around(FakeAutoScalingGroup, "update")
def keep_desired_within_limits(group: Any, update: Method, **named: Any) -> None:
    """moto compares the new limits with the number of instances, which may be lower."""
    update(group, **named)
    if not group.min_size <= group.desired_capacity <= group.max_size:
        group.set_desired_capacity(min(max(group.desired_capacity, group.min_size), group.max_size))


@around(FakeAutoScalingGroup, "set_desired_capacity")
def launch_all_mixed_instances(group: Any, resize: Method, capacity: int | None) -> None:
    """moto rounds the on-demand and the spot share down, and so may launch an instance too few."""
    policy = group.mixed_instances_policy
    overrides = (policy or {}).get("LaunchTemplate", {}).get("Overrides", [])
    if not any("WeightedCapacity" in override for override in overrides):
        group.mixed_instances_policy = None
    try:
        resize(group, capacity)
    finally:
        group.mixed_instances_policy = policy


def _set_audience(response: Any, wanted: bool) -> EmptyResult:
    arn, audience = map(response._get_param, ("OpenIDConnectProviderArn", "ClientID"))
    provider = response.backend.get_open_id_connect_provider(arn)
    others = [one for one in provider.client_id_list if one != audience]
    provider.client_id_list = [*others, audience] if wanted else others
    return EmptyResult()


IamResponse.add_client_id_to_open_id_connect_provider = lambda self: _set_audience(self, True)  # type: ignore[attr-defined]
IamResponse.remove_client_id_from_open_id_connect_provider = lambda self: _set_audience(self, False)  # type: ignore[attr-defined]
for name in MORE_SSL_POLICIES:
    SSL_POLICIES.setdefault(f"ELBSecurityPolicy-{name}", SSL_POLICIES["ELBSecurityPolicy-2016-08"])


@around(Subnets, "modify_subnet_attribute")
def keep_host_name_type(response: Any, write: Method) -> Any:
    """Or kops would want to set it in every update."""
    if chosen := response._get_param("PrivateDnsHostnameTypeOnLaunch"):
        subnet = response.ec2_backend.get_subnet(response._get_param("SubnetId"))
        subnet.private_dns_name_options_on_launch["HostnameType"] = chosen
    return write(response)


@around(AutoScalingBackend, "describe_warm_pool")
def refuse_unknown_group(scaling: Any, describe: Method, group_name: str) -> Any:
    if group_name not in scaling.autoscaling_groups:
        raise ValidationError(f"AutoScalingGroup name not found - {group_name}")
    return describe(scaling, group_name)


def _launched_from(state: Any) -> Any:
    """moto gives each instance the template's default version, and kops would see none as old."""
    tags = {tag["key"]: tag["value"] for tag in state.instance.get_tags()}
    template = _TEMPLATE_OF_INSTANCE.__get__(state)
    version = tags.get("aws:ec2launchtemplate:version")
    return template | {"Version": version} if template and version else template


_TEMPLATE_OF_INSTANCE = vars(InstanceState)["launch_template"]
InstanceState.launch_template = property(_launched_from)  # type: ignore[method-assign, assignment]
