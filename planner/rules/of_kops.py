"""Which findings hold for a cluster that kops builds."""

from collections.abc import Iterable, Iterator

from planner.findings import Finding

# These describe what Sheerplan would build from the manifest.
ABOUT_SHEERPLAN = frozenset(
    {
        *("api-without-address", "api-without-balancer", "canal-becomes-calico"),
        *("classic-balancer", "discovery-must-be-public", "etcd-not-built", "field-not-applied"),
        *("field-without-effect", "ipv6-pods-not-supported", "no-pod-network", "no-services"),
        *("own-authentication", "own-profile", "spot-not-drained", "image-not-supported"),
        *("image-not-known", "control-plane-too-small", "cilium-behind", "cilium-skips-a-minor"),
    }
)


def that_hold(findings: Iterable[Finding]) -> Iterator[Finding]:
    return (f for f in findings if f.concern != "support" and f.code not in ABOUT_SHEERPLAN)
