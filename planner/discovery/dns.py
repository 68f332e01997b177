"""Which hosted zone a cluster uses, and which names it wants there."""

from collections.abc import Iterator, Sequence

from planner.aws.reader import Reader
from planner.inventory import SeenZone
from planner.kinds.route53 import DnsRecord
from planner.manifest.models import Manifest


def candidates(
    manifest: Manifest, zones: Sequence[SeenZone], dns_type: str | None = None
) -> list[SeenZone]:
    """The zones that fit the manifest equally well, or would if it had this DNS type."""
    stated = (manifest.spec.dns_zone or "").removeprefix("/hostedzone/").rstrip(".")
    if by_id := [zone for zone in zones if zone.id == stated]:
        return by_id
    private = (dns_type or manifest.spec.topology.dns.type) == "Private"
    fitting = [
        zone
        for zone in zones
        if zone.private == private
        and (zone.name == stated.lower() if stated else within(manifest.name, zone))
    ]
    longest = max((len(zone.name) for zone in fitting), default=0)
    return [zone for zone in fitting if len(zone.name) == longest]


def narrowed(aws: Reader, manifest: Manifest, zones: list[SeenZone]) -> list[SeenZone]:
    """Of several private zones of one name, a VPC can be associated with only one."""
    if len(zones) > 1 and zones[0].private and manifest.spec.network_id:
        for zone in zones:
            links = aws.read("route53", "get_hosted_zone", Id=zone.id).get("VPCs", [])
            if any(link["VPCId"] == manifest.spec.network_id for link in links):
                return [zone]
    return zones


def zones_of_vpc(aws: Reader, vpc_id: str) -> Iterator[SeenZone]:
    """Its private zones, whichever account owns them."""
    reply = aws.read("route53", "list_hosted_zones_by_vpc", VPCId=vpc_id, VPCRegion=aws.region)
    for row in reply["HostedZoneSummaries"]:
        yield SeenZone(id=row["HostedZoneId"], name=row["Name"].lower().rstrip("."), private=True)


def within(host: str, zone: SeenZone) -> bool:
    return f".{host}".endswith(f".{zone.name}")


def api_host(manifest: Manifest) -> str:
    return (manifest.spec.master_public_name or f"api.{manifest.name}").lower().rstrip(".")


def leader_records(manifest: Manifest, zones: Sequence[SeenZone]) -> list[str]:
    """The address of the API's record, if the control plane is to write it."""
    if manifest.spec.api_balancer or len(zones) != 1:
        return []
    return [f"LeaderRecord/{DnsRecord.name_for(api_host(manifest), 'A', zones[0].id)}"]


def bastion_host(manifest: Manifest) -> str | None:
    bastion = manifest.spec.topology.bastion
    host = bastion.bastion_public_name if bastion and manifest.with_role("Bastion") else None
    return host.lower().rstrip(".") if host else None
