"""The cluster's DNS records must be where resolvers look for them."""

from collections.abc import Iterator

from planner.builders.context import BuildContext
from planner.discovery import dns
from planner.discovery.delegation import Delegated, NotDelegated, Shadowed
from planner.findings import Finding
from planner.kinds.boot.api_dns_record import ApiDnsRecord
from planner.kinds.route53 import DnsRecord


def check(ctx: BuildContext) -> Iterator[Finding]:
    records = [record for record, _ in ctx.graph.of_kind(DnsRecord)]
    hosts = {r.host: r.address for r in records if r.record_type == "A"}
    hosts |= {record.host: record.address for record, _ in ctx.graph.of_kind(ApiDnsRecord)}
    place = ctx.spec.place / "dnsZone"
    for obstacle in ctx.state.dns_obstacles if hosts else ():
        zone = ctx.state.zones[0]
        match obstacle:
            case Delegated(name):
                for host in (host for host in hosts if f".{host}".endswith(f".{name}")):
                    written = (
                        hosts[host] in ctx.state.live.claims or ctx.state.live.built_by_other_tool
                    )
                    yield place.finding(
                        "warning" if written else "error",
                        "name-delegated",
                        f"An NS record in the hosted zone {zone.name} delegates {name} to other "
                        f"name servers, so a record for {host} in {zone.name} never resolves.",
                        f"Set dnsZone to the hosted zone of {name}, or delete that NS record.",
                    )
            case NotDelegated(parent, name_servers):
                yield place.warning(
                    "zone-not-delegated",
                    f"The hosted zone {parent.name} doesn't delegate {zone.name} to the zone "
                    f"{zone.id}, so resolvers may never find the cluster's records there.",
                    f"In {parent.name}, set the NS record of {zone.name} to "
                    f"{', '.join(name_servers)}.",
                )
            case Shadowed(other):
                for host in (host for host in hosts if dns.within(host, other)):
                    yield place.warning(
                        "zone-shadowed",
                        f"Inside {ctx.spec.network_id}, the private hosted zone {other.name} "
                        f"({other.id}) answers for {host}, so the record in {zone.id} doesn't "
                        "resolve there.",
                        f"Add a record for {host} to {other.id}, or use that zone as dnsZone.",
                    )
            case error:
                message = f"The delegation of the hosted zone {zone.name} couldn't be checked."
                yield place.warning("not-checked", f"{message} {error}", error.failure.fix)
