"""The load balancers of the API and the bastion, and their DNS names."""

import re
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address

from planner.findings import Finding, Place
from planner.manifest.identity import DNS_NAME
from planner.manifest.models import (
    ApiLoadBalancer,
    InstanceGroup,
    LoadBalancerSubnet,
    Manifest,
    Subnet,
)
from planner.manifest.report import (
    group_was_dropped,
    listed,
    shown,
    stated,
    subnet_was_dropped,
    was_dropped,
)
from planner.rules.common import check_id, check_region, no_effect, repeats, unknown_name

_CERTIFICATE_ARN = re.compile(r"arn:[-a-z]+:(acm|iam):[-\w]*:\w*:[-a-z]*certificate/\S+")


def check(manifest: Manifest) -> Iterator[Finding]:
    if balancer := manifest.spec.api_balancer:
        yield from _api_balancer(manifest, balancer)
        yield from _api_subnets(manifest, balancer)
    elif not was_dropped(manifest, manifest.spec.place / "api", manifest.spec.place / "topology"):
        yield from _api_without_balancer(manifest)
    yield from _bastion(manifest)
    yield from _names(manifest)


def _api_balancer(manifest: Manifest, balancer: ApiLoadBalancer) -> Iterator[Finding]:
    place = balancer.place
    if balancer.balancer_class == "Classic":
        message = "Sheerplan creates an NLB, not a Classic Load Balancer."
        finding = (place / "class").warning("classic-balancer", message, "Write class: Network.")
        yield finding.fixed_by((place / "class").set_to("Network"))
    if manifest.spec.api.dns and manifest.spec.api.load_balancer:
        yield no_effect(manifest.spec.place / "api" / "dns", "the API is behind its loadBalancer")
    if certificate := balancer.ssl_certificate:
        at = place / "sslCertificate"
        if not _CERTIFICATE_ARN.fullmatch(certificate):
            fix = "Write arn:aws:acm:REGION:ACCOUNT:certificate/ID."
            yield at.error("invalid-arn", f"{shown(certificate)} isn't a certificate ARN.", fix)
        yield from check_region(certificate, at, manifest.cluster.region)
    elif balancer.ssl_policy and not was_dropped(manifest, place / "sslCertificate"):
        yield no_effect(place / "sslPolicy", "there is no sslCertificate")
    log = balancer.access_log
    if log and re.search(r"^/|/\Z|AWSLogs", log.bucket_prefix):
        message = "AWS rejects a prefix that starts or ends with /, or contains AWSLogs."
        yield (log.place / "bucketPrefix").error("invalid-value", message, "Remove that part.")


def _api_subnets(manifest: Manifest, balancer: ApiLoadBalancer) -> Iterator[Finding]:
    if subnet_was_dropped(manifest) or was_dropped(manifest, balancer.place / "type"):
        return
    chosen = [(e, manifest.subnets[e.name]) for e in balancer.subnets if e.name in manifest.subnets]
    for entry in balancer.subnets:
        if entry.name not in manifest.subnets:
            yield unknown_name(entry.name, entry.place / "name", "subnet", manifest.subnets)
    for entry, subnet in chosen:
        yield from _api_subnet(balancer, entry, subnet)
    for entry, subnet in repeats((c for c in chosen if c[1].zone), lambda c: c[1].zone):
        message = f"An NLB can have one subnet per zone, and already has one in {subnet.zone}."
        yield entry.place.error("balancer-subnets-share-zone", message, "Keep one of them.")
    masters = manifest.with_role("Master")
    if chosen:
        placed_in = [subnet for _, subnet in chosen]
        yield from _missing_zones(manifest, "API", balancer.place / "subnets", masters, placed_in)
    elif not balancer.subnets and manifest.subnets:
        if usable := _candidates(manifest, balancer.type):
            yield from _missing_zones(manifest, "API", balancer.place, masters, usable)
        else:
            yield (balancer.place / "type").error(
                "no-public-subnet",
                "The API load balancer is public, but the cluster has no public subnet for it.",
                "Add a Utility subnet to each control-plane zone, or set type to Internal.",
            )


def _api_subnet(
    balancer: ApiLoadBalancer, entry: LoadBalancerSubnet, subnet: Subnet
) -> Iterator[Finding]:
    public = balancer.type == "Public"
    if public and not subnet.public:
        message = f"A public load balancer can't be reached in the private subnet {subnet.name}."
        yield entry.place.error("no-public-subnet", message, "Use a Utility or Public subnet.")
    place = entry.place / "allocationId"
    yield from check_id(entry.allocation_id, place, "an Elastic IP", "eipalloc")
    if entry.allocation_id and not public:
        message = "An internal load balancer can't have an Elastic IP."
        yield place.error("balancer-address", message, "Use privateIPv4Address instead.")
    if not entry.private_ipv4_address:
        return
    place = entry.place / "privateIPv4Address"
    try:
        address = IPv4Address(entry.private_ipv4_address)
    except ValueError:
        message = f"{shown(entry.private_ipv4_address)} isn't an IPv4 address."
        yield place.error("invalid-address", message, f"Use a free address in {subnet.name}.")
        return
    if public:
        message = "Only an internal load balancer can have a fixed private IP address."
        yield place.error("balancer-address", message, "Use allocationId instead, or remove it.")
    elif (block := subnet.cidr) and not int(block[0]) + 4 <= int(address) < int(block[-1]):
        message = f"{address} isn't a usable address in {subnet.name} ({block})."
        fix = "Choose an address in that CIDR. AWS reserves the first four and the last."
        yield place.error("balancer-address", message, fix)


def _candidates(manifest: Manifest, balancer_type: str) -> Sequence[Subnet]:
    """An internal load balancer falls back to public subnets if there are no others."""
    subnets, public = manifest.spec.subnets, balancer_type == "Public"
    fitting = [subnet for subnet in subnets if subnet.public == public]
    return fitting if fitting or public else subnets


def _missing_zones(
    manifest: Manifest,
    what: str,
    place: Place,
    groups: Sequence[InstanceGroup],
    placed_in: Sequence[Subnet],
) -> Iterator[Finding]:
    """A load balancer sends nothing to a zone in which it has no subnet."""
    covered = {subnet.zone for subnet in placed_in}
    zones = {subnet.zone for group in groups for subnet in manifest.subnets_of(group)}
    if (missing := zones - covered) and "" not in zones | covered:
        yield place.finding(
            "error" if missing == zones else "warning",
            "balancer-misses-zone",
            f"The {what} load balancer has no subnet in {listed(sorted(missing))}, "
            "so it can't reach the instances there.",
            "Add a subnet in each such zone: Utility for a public load balancer, or else Private.",
        )


def _api_without_balancer(manifest: Manifest) -> Iterator[Finding]:
    place = manifest.spec.place / "api"
    fix = "Add spec.api.loadBalancer, with type Public or Internal."
    subnets = [s for group in manifest.with_role("Master") for s in manifest.subnets_of(group)]
    if not manifest.cluster.uses_route53:
        message = "With no load balancer and no hosted zone, the API has no stable address."
        yield place.warning("api-without-address", message, fix)
        return
    message = "With no load balancer, the control plane writes the API's DNS record once it runs."
    if subnets and not any(subnet.public for subnet in subnets):
        message += " The API is private, so it is reachable only from inside the VPC."
    yield place.note("api-without-balancer", message, fix)


def _bastion(manifest: Manifest) -> Iterator[Finding]:
    bastion, groups = manifest.spec.topology.bastion, manifest.with_role("Bastion")
    if bastion and not groups and not group_was_dropped(manifest):
        fix = "Add an instance group with role: Bastion, or remove this."
        yield no_effect(bastion.place, "no instance group has the role Bastion", fix)
    topology = manifest.spec.place / "topology"
    if groups and not (subnet_was_dropped(manifest) or was_dropped(manifest, topology)):
        placed_in = _candidates(manifest, bastion.load_balancer.type if bastion else "Public")
        place = groups[0].spec.place / "subnets"
        yield from _missing_zones(manifest, "bastion", place, groups, placed_in)


def _names(manifest: Manifest) -> Iterator[Finding]:
    spec, bastion = manifest.spec, manifest.spec.topology.bastion
    if was_dropped(manifest, spec.place / "topology" / "dns"):
        return
    api_place, zone_place = spec.place / "masterPublicName", spec.place / "dnsZone"
    names = {api_place: spec.master_public_name}
    if bastion:
        names[bastion.place / "bastionPublicName"] = bastion.bastion_public_name
    if not manifest.cluster.uses_route53:
        yield from _names_without_zone(manifest, names | {zone_place: spec.dns_zone})
        return
    zone = _zone_name(spec.dns_zone or "")
    if zone and not DNS_NAME.fullmatch(zone):
        message = f"{shown(spec.dns_zone)} isn't a hosted zone name or ID."
        yield zone_place.error("invalid-dns-name", message, "Write example.com, or Z0123ABCD.")
        return
    default = f"api.{manifest.name}" if DNS_NAME.fullmatch(manifest.name) else None
    if not (names[api_place] or was_dropped(manifest, api_place)):
        names[api_place] = default
    for place, name in names.items():
        if name:
            fallback = zone_place if zone else manifest.cluster.metadata.place / "name"
            yield from _record_name(name, zone, place if stated(place) else fallback)
    for place, name in repeats(((p, n) for p, n in names.items() if n), lambda entry: entry[1]):
        message = f"The API already has the DNS name {name}."
        yield place.error("invalid-dns-name", message, "Use another name for the bastion.")


def _zone_name(dns_zone: str) -> str:
    """Empty if the zone is given by its ID. As in kops, that is anything without a dot."""
    is_id = "." not in dns_zone or dns_zone.startswith("/hostedzone/")
    return "" if is_id else dns_zone.lower().removesuffix(".")


def _record_name(name: str, zone: str, place: Place) -> Iterator[Finding]:
    if not DNS_NAME.fullmatch(name) or len(name) > 253 or max(map(len, name.split("."))) > 63:
        fix = "Use letters, digits and hyphens, at most 63 between dots, and no https:// or port."
        yield place.error("invalid-dns-name", f"{shown(name)} isn't a DNS name.", fix)
    elif zone and not f".{name}".endswith(f".{zone}"):
        message = f"{name} is outside the hosted zone {zone}."
        fix = f"Use a name that ends in .{zone}, or set dnsZone to this name's hosted zone."
        yield place.error("name-outside-zone", message, fix)


def _names_without_zone(manifest: Manifest, names: dict[Place, str | None]) -> Iterator[Finding]:
    gossip = manifest.name.endswith(".k8s.local")
    reason = "a name that ends in .k8s.local" if gossip else "topology.dns.type: None"
    for place, name in names.items():
        if name:
            # kops itself writes these two names into such manifests.
            usual = name in (f"api.{manifest.name}", f"bastion.{manifest.name}")
            yield place.finding(
                "note" if usual else "warning",
                "dns-not-used",
                f"{shown(name)} gets no DNS record: with {reason}, Route 53 isn't used.",
                "Connect with the load balancer's DNS name, which is shown after the apply.",
            )
