"""Subnets' IPv6 CIDRs: written out, or as "/64#N", the Nth /64 of the VPC's CIDR."""

import re
from collections.abc import Iterator
from ipaddress import IPv6Interface, IPv6Network
from itertools import islice

from planner.findings import Finding, Place, Severity
from planner.inventory import SeenVpc
from planner.layout.subnets import describe
from planner.manifest.models import Manifest
from planner.manifest.report import shown

_SIZES = range(44, 65, 4)
# Stands in for the /56 that AWS gives a VPC, while that isn't known.
_UNKNOWN_CIDR = IPv6Network("100::/56")
_EXAMPLE = 'Write "/64#N", with N from 0 to ff, for the Nth /64 of the VPC\'s IPv6 CIDR.'


def check_ipv6(manifest: Manifest, vpc: SeenVpc | None) -> Iterator[Finding]:
    shared = vpc if manifest.spec.network_id else None
    network = IPv6Network(vpc.ipv6_cidr) if vpc and vpc.ipv6_cidr else _UNKNOWN_CIDR
    existing = shared.subnets if shared else ()
    owners = {IPv6Network(s.ipv6_cidr): describe(s) for s in existing if s.ipv6_cidr}
    for subnet in manifest.spec.subnets:
        if not subnet.ipv6_cidr:
            continue
        place = subnet.place / "ipv6CIDR"
        block = _resolve(subnet.ipv6_cidr, network, place)
        if isinstance(block, Finding):
            yield block
        elif subnet.id:
            found = next((seen for seen in existing if seen.id == subnet.id), None)
            if found and not (found.ipv6_cidr and IPv6Network(found.ipv6_cidr) == block):
                actual = found.ipv6_cidr or "no IPv6 CIDR"
                message = f"{subnet.id} has {actual}, not {subnet.ipv6_cidr}."
                fix = "Sheerplan doesn't change a shared subnet. Use its actual CIDR, or none."
                # Without one, its instances and load balancers can't get IPv6 addresses.
                severity: Severity = "warning" if found.ipv6_cidr else "error"
                yield place.finding(severity, "subnet-cidr-differs", message, fix)
        elif shared and not shared.ipv6_cidr:
            fix = "Have the VPC's owner add one, or remove ipv6CIDR."
            yield place.error("vpc-without-ipv6", f"{shared.id} has no IPv6 CIDR.", fix)
        elif shared and not block.subnet_of(network):
            message = f"{block} is outside the VPC's IPv6 CIDR {network}."
            yield place.error("subnet-outside-network", message, _EXAMPLE)
        elif owner := next((who for b, who in owners.items() if b.overlaps(block)), None):
            message = f"{subnet.ipv6_cidr} overlaps the IPv6 CIDR of {owner}."
            yield place.error("subnet-overlap", message, f"Choose a free CIDR. {_EXAMPLE}")
        else:
            owners[block] = f"the subnet {subnet.name}"
            if not manifest.spec.network_id and not block.subnet_of(network):
                message = f"AWS assigns the VPC's IPv6 CIDR, and rejects {block} if it is outside."
                yield place.warning("ipv6-range-unknown", message, _EXAMPLE)


def taken_slots(vpc: SeenVpc | None) -> set[str]:
    """The "/64#N" of the VPC's CIDR that its subnets use."""
    if not (vpc and vpc.ipv6_cidr):
        return set()
    network = IPv6Network(vpc.ipv6_cidr)
    blocks = [IPv6Network(subnet.ipv6_cidr) for subnet in vpc.subnets if subnet.ipv6_cidr]
    return {
        f"/64#{index:x}"
        for index, slot in enumerate(islice(network.subnets(new_prefix=64), 256))
        if any(slot.overlaps(block) for block in blocks)
    }


def _resolve(text: str, network: IPv6Network, place: Place) -> IPv6Network | Finding:
    if match := re.fullmatch(r"/([0-9]{1,3})#([0-9a-f]{1,8})", text):
        size, index = int(match[1]), int(match[2], 16)
        if size not in _SIZES or size < network.prefixlen or index >> (size - network.prefixlen):
            message = f"A subnet can't be {text} of the VPC's /{network.prefixlen}."
            return place.error("invalid-ipv6-cidr", message, _EXAMPLE)
        return IPv6Network((int(network.network_address) + (index << (128 - size)), size))
    try:
        interface = IPv6Interface(text)
    except ValueError:
        return place.error("invalid-ipv6-cidr", f"{shown(text)} isn't an IPv6 CIDR.", _EXAMPLE)
    block = interface.network
    if block.prefixlen not in _SIZES:
        message = f"{text} has an invalid prefix length. AWS allows /44 to /64, in steps of 4."
        return place.error("invalid-ipv6-cidr", message, "Use a /64.")
    if interface.ip != block.network_address:
        message = f"{text} has host bits set."
        finding = place.error("cidr-host-bits", message, f"Write {block}.")
        return finding.fixed_by(place.set_to(str(block)))
    return block
