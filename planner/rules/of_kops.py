"""Which findings hold for a cluster that kops builds."""

from collections.abc import Iterable, Iterator

from planner.findings import Finding
from planner.manifest import helm_charts
from planner.manifest.models import NAT_GATEWAY_ZONE, Manifest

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


def ignored_annotations(manifest: Manifest) -> Iterator[Finding]:
    cluster = manifest.cluster
    annotations = cluster.metadata.place / "annotations"
    if cluster.nat_gateway_subnet:
        yield (annotations / NAT_GATEWAY_ZONE).warning(
            "field-without-effect",
            f"{NAT_GATEWAY_ZONE} has no effect: kops creates a NAT gateway in each zone.",
            "Set egress of the other zones' private subnets to the ID of one NAT gateway.",
        )
    if cluster.extra_charts:
        yield (annotations / helm_charts.ANNOTATION).warning(
            "field-without-effect",
            f"{helm_charts.ANNOTATION} has no effect: kops installs no Helm charts.",
            "Install the charts with Helm, and remove the annotation.",
        )
