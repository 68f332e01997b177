"""What would keep resolvers from finding the cluster's names in its hosted zone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from planner.aws.errors import AwsError
from planner.aws.reader import Reader
from planner.discovery import dns, network
from planner.inventory import SeenZone
from planner.manifest.models import Manifest


@dataclass(frozen=True)
class Delegated:
    """An NS record in the cluster's zone sends resolvers elsewhere for this name and all below."""

    name: str


@dataclass(frozen=True)
class NotDelegated:
    """The account's parent zone doesn't send resolvers to the cluster's zone."""

    parent: SeenZone
    name_servers: tuple[str, ...]  # of the cluster's zone


@dataclass(frozen=True)
class Shadowed:
    """Inside the VPC, this private zone answers in place of the cluster's."""

    zone: SeenZone


Obstacle = Delegated | NotDelegated | Shadowed | AwsError


def obstacles(aws: Reader, manifest: Manifest, zones: Sequence[SeenZone]) -> tuple[Obstacle, ...]:
    """An AwsError among them is a read that failed: a role may be limited to one zone."""
    if len(zones) != 1:
        return ()
    zone, others = zones[0], [z for z in network.hosted_zones(aws) if z != zones[0]]
    hosts = [h for h in (dns.api_host(manifest), dns.bastion_host(manifest)) if h]
    below = sorted({name for host in hosts for name in _names_below(zone, host)})
    reads: list[Callable[[], Obstacle | None]] = [partial(_delegated, aws, zone, n) for n in below]
    if not zone.private:
        reads.append(partial(_not_delegated, aws, zone, others))
    if vpc_id := manifest.spec.network_id:
        reads += [
            partial(_shadowed, aws, other, vpc_id)
            for other in others
            if other.private
            and any(dns.within(host, other) for host in hosts)
            and (not zone.private or len(other.name) > len(zone.name))
        ]

    def attempt(read: Callable[[], Obstacle | None]) -> Obstacle | None:
        try:
            return read()
        except AwsError as error:
            return error

    return tuple(filter(None, aws.map(attempt, reads)))


def _delegated(aws: Reader, zone: SeenZone, name: str) -> Delegated | None:
    return Delegated(name) if _name_servers(aws, zone, name) else None


def _not_delegated(aws: Reader, zone: SeenZone, others: list[SeenZone]) -> NotDelegated | None:
    above = [z for z in others if not z.private and zone.name.endswith(f".{z.name}")]
    longest = max((len(z.name) for z in above), default=0)
    parents = [z for z in above if len(z.name) == longest]
    if len(parents) != 1:  # it is in another account, or which one resolvers use is unknown
        return None
    asked = [(zone, zone.name), *((parents[0], n) for n in _names_below(parents[0], zone.name))]
    own, stated, *between = aws.map(lambda ask: _name_servers(aws, *ask), asked)
    if any(between) or own & stated:
        return None
    return NotDelegated(parents[0], tuple(sorted(own)))


def _shadowed(aws: Reader, zone: SeenZone, vpc_id: str) -> Shadowed | None:
    links = (aws.find("route53", "get_hosted_zone", Id=zone.id) or {}).get("VPCs", [])
    return Shadowed(zone) if any(link["VPCId"] == vpc_id for link in links) else None


def _names_below(zone: SeenZone, host: str) -> Iterator[str]:
    """The host, then each of its parents that is below the zone's own name."""
    while host.endswith(f".{zone.name}"):
        yield host
        host = host.partition(".")[2]


def _name_servers(aws: Reader, zone: SeenZone, name: str) -> set[str]:
    # The name and the type are where the listing starts, not a filter.
    start = {"StartRecordName": f"{name}.", "StartRecordType": "NS", "MaxItems": "1"}
    reply = aws.page("route53", "list_resource_record_sets", HostedZoneId=zone.id, **start)
    return {
        record["Value"].lower().rstrip(".")
        for row in reply["ResourceRecordSets"]
        if (row["Name"].lower().rstrip("."), row["Type"]) == (name, "NS")
        for record in row["ResourceRecords"]
    }
