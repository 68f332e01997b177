"""Where a cluster's API answers."""

from dataclasses import dataclass
from ipaddress import ip_address

from planner import names
from planner.aws.errors import AwsError
from planner.boot.node.settings import API_PORT
from planner.builders.security_groups import PASSTHROUGH
from planner.discovery.dns import api_host
from planner.operations.target import Target

SERVER_NAME = "kubernetes"  # in every API server's certificate, wherever it is reached


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    is_instance: bool = False

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"https://{host}" + ("" if self.port == 443 else f":{self.port}")


def for_kubeconfig(target: Target) -> Address:
    """The address that is least likely to change."""
    if target.manifest.cluster.uses_route53:
        return Address(api_host(target.manifest), _port(target))
    for address in direct(target):
        return address
    nlb = target.manifest.spec.api_balancer
    what = "its load balancer doesn't exist" if nlb else "no control-plane instance has booted"
    raise AwsError(
        "NoAddress",
        f"{target.name} has no API address yet: {what}.",
        fix="Apply the manifest." if nlb else "Try again once one has booted.",
    )


def direct(target: Target) -> list[Address]:
    """Without the cluster's DNS zone, which may be private or not delegated."""
    if target.manifest.spec.api_balancer:
        name = names.elb_name(target.name, "api")
        reply = target.aws.find("elbv2", "describe_load_balancers", Names=[name]) or {}
        return [Address(row["DNSName"], _port(target)) for row in reply.get("LoadBalancers", [])]
    members = [member for member in target.members().values() if member]
    hosts = [*(member.public_address for member in members), *(m.address for m in members)]
    return [Address(host, API_PORT, True) for host in hosts if host and _is_ip(host)]


def _port(target: Target) -> int:
    """An NLB with a certificate terminates TLS on 443, where no client certificate gets through."""
    nlb = target.manifest.spec.api_balancer
    return PASSTHROUGH if nlb and nlb.ssl_certificate else API_PORT


def _is_ip(text: str) -> bool:
    try:
        return bool(ip_address(text))
    except ValueError:
        return False
