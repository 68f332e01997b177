"""The VPC's CIDRs: which they are, and whether AWS or the shared VPC agrees."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from planner.findings import Finding, Place
from planner.inventory import SeenVpc
from planner.layout.allocation import LARGEST, SMALLEST
from planner.manifest.models import Manifest
from planner.manifest.report import entries, listed, was_dropped

DEFAULT_NETWORK = IPv4Network("172.20.0.0/16")
_CIDR_QUOTA = 5
_PRIVATE = [IPv4Network(block) for block in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]
_FORBIDDEN = [IPv4Network(b) for b in ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4")]
_NEVER_SECONDARY = IPv4Network("198.19.0.0/16")
_DEFAULT_VPC = IPv4Network("172.31.0.0/16")


def declared(manifest: Manifest) -> list[tuple[Place, IPv4Network]]:
    spec = manifest.spec
    more = entries(manifest, spec.place / "additionalNetworkCIDRs", spec.additional_network_cidrs)
    place = spec.place / "networkCIDR"
    if spec.network_cidr:
        return [(place, spec.network_cidr), *more]
    if is_shared(manifest) or was_dropped(manifest, place):
        return list(more)
    return [(place, DEFAULT_NETWORK), *more]


def is_shared(manifest: Manifest) -> bool:
    spec = manifest.spec
    return bool(spec.network_id) or was_dropped(manifest, spec.place / "networkID")


def networks_of(manifest: Manifest, vpc: SeenVpc | None) -> tuple[IPv4Network, ...]:
    """A shared VPC has all of its CIDRs, whichever the manifest lists."""
    stated = [block for _, block in declared(manifest)]
    if not (vpc and is_shared(manifest)):
        return tuple(dict.fromkeys(stated))
    actual = [IPv4Network(block) for block in vpc.cidrs]
    first = manifest.spec.network_cidr if manifest.spec.network_cidr in actual else actual[0]
    return tuple(dict.fromkeys([first, *(block for block in stated if block in actual), *actual]))


def check_networks(manifest: Manifest, vpc: SeenVpc | None) -> Iterator[Finding]:
    cidrs = declared(manifest)
    if not is_shared(manifest):
        yield from _check_own(cidrs)
    elif vpc:
        actual = [IPv4Network(block) for block in vpc.cidrs]
        yield from (_not_in_vpc(p, block, vpc) for p, block in cidrs if block not in actual)


def may_associate(primary: IPv4Network, block: IPv4Network) -> bool:
    """Does AWS allow this secondary CIDR in a VPC with that primary one?"""
    home = next((private for private in _PRIVATE if private.overlaps(primary)), None)
    refused = [_NEVER_SECONDARY, _DEFAULT_VPC, *(other for other in _PRIVATE if other != home)]
    return not any(block.overlaps(other) for other in refused)


def _not_in_vpc(place: Place, block: IPv4Network, vpc: SeenVpc) -> Finding:
    message = f"{vpc.id} has {listed(vpc.cidrs)}, but not {block}."
    if place.path == "spec.networkCIDR":
        fix = f"Set networkCIDR to {vpc.cidrs[0]}. To use only part of it, set each subnet's cidr."
        return place.error("network-not-in-vpc", message, fix).fixed_by(place.set_to(vpc.cidrs[0]))
    fix = "Remove it, or have the VPC's owner add that CIDR. Sheerplan doesn't change a shared VPC."
    return place.error("network-not-in-vpc", message, fix)


def _check_own(cidrs: list[tuple[Place, IPv4Network]]) -> Iterator[Finding]:
    for index, (place, block) in enumerate(cidrs):
        earlier = (other for _, other in cidrs[:index] if other.overlaps(block))
        if not LARGEST <= block.prefixlen <= SMALLEST:
            size = min(max(block.prefixlen, LARGEST), SMALLEST)
            example = IPv4Network((block.network_address, size), strict=False)
            message = f"AWS allows VPC CIDRs from /{LARGEST} to /{SMALLEST}, not {block}."
            yield place.error("network-size", message, f"Use a CIDR such as {example}.")
        elif reserved := next((other for other in _FORBIDDEN if other.overlaps(block)), None):
            message = f"{block} overlaps {reserved}, which AWS doesn't allow in a VPC."
            fix = f"Use a CIDR in {listed(_PRIVATE, 'or')}."
            yield place.error("network-reserved", message, fix)
        elif other := next(earlier, None):
            message = f"{block} overlaps {other}, another CIDR of this VPC."
            finding = place.error("networks-overlap", message, "Remove it, or use a free CIDR.")
            yield finding.fixed_by(place.set_to(None)) if block.subnet_of(other) else finding
        elif index and not may_associate(cidrs[0][1], block):
            yield place.error(
                "network-restricted",
                f"AWS doesn't allow {block} in a VPC whose primary CIDR is {cidrs[0][1]}.",
                "Use a CIDR in the same RFC 1918 range as the primary one, or in 100.64.0.0/10.",
            )
    if len(cidrs) > _CIDR_QUOTA:
        yield cidrs[_CIDR_QUOTA][0].warning(
            "too-many-networks",
            f"The VPC would have {len(cidrs)} CIDRs; AWS's default quota is {_CIDR_QUOTA}.",
            "Use fewer, or request a quota increase before applying.",
        )
