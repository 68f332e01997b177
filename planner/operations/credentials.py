"""Short-lived kubeconfigs. Nothing about one is stored, and none can be revoked."""

from collections.abc import Sequence
from datetime import timedelta

from planner.aws.access import Access
from planner.manifest.reader import Source
from planner.operations import api_endpoints
from planner.operations.models import Credential, Kubeconfig
from planner.operations.target import Target
from planner.planning import Request

HOURS, MAX_HOURS = 8, 24
MAX_NAME = 64  # bytes, in X.509
ADDRESS_CHANGES = (
    "This is one control-plane instance's address. It changes when that instance is replaced."
)


def kubeconfig(
    sources: Sequence[Source],
    access: Access | None = None,
    *,
    user: str | None = None,
    hours: int = HOURS,
) -> Kubeconfig:
    """Raises AwsError or ManifestError. Without `user`, it is named after the AWS caller."""
    private, public = key_pair()
    signed = credential(sources, access, public_key=public, user=user, hours=hours)
    return Kubeconfig(signed, signed.kubeconfig(private))


def key_pair() -> tuple[str, str]:
    """Private and public, for a caller that has `credential` sign in another process."""
    from planner.operations import certificates

    return certificates.key_pair()


def credential(
    sources: Sequence[Source],
    access: Access | None = None,
    *,
    public_key: str,
    user: str | None = None,
    hours: int = HOURS,
) -> Credential:
    from planner.operations.certificates import CertificateAuthority

    if not 1 <= hours <= MAX_HOURS:
        raise ValueError(f"a kubeconfig lasts from 1 to {MAX_HOURS} hours")
    target = Target.of(Request.of(sources), access)
    user = user or target.aws.read("sts", "get_caller_identity")["Arn"].rpartition("/")[2]
    # With the prefix nobody can pass for one of Kubernetes' own users, or for one from OIDC.
    name = f"sheerplan:{user}".encode(errors="replace")[:MAX_NAME].decode(errors="ignore")
    ca, address = CertificateAuthority(target), api_endpoints.for_kubeconfig(target)
    signed = ca.sign(name, public_key, timedelta(hours=hours))
    return Credential(
        cluster=target.name,
        user=name,
        server=address.url,
        server_name=api_endpoints.SERVER_NAME if address.is_instance else None,
        authority=ca.pem,
        certificate=signed.pem,
        serial=signed.serial,
        expires=signed.expires,
        warning=ADDRESS_CHANGES if address.is_instance else "",
    )
