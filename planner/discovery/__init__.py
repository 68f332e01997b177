"""All that a plan reads from the account, read in parallel and kept as one value."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from planner.aws.errors import DENIED, AwsError
from planner.aws.launches import Launches
from planner.aws.reader import Reader
from planner.aws.store import ClaimsFile, Store
from planner.discovery import compute, delegation, dns, launches, network, references
from planner.discovery.kops import KopsFacts, internal_records, read_kops
from planner.engine.live import LiveState
from planner.engine.resource import DiscoveryContext, Found, Resource, referenced_kinds
from planner.inventory import Inventory, SeenZone
from planner.kinds import KINDS, termination_handler
from planner.kinds.ec2.launch_templates import LaunchTemplate
from planner.kinds.ec2.vpc import dns_settings
from planner.kinds.iam.oidc import issuer
from planner.kinds.route53 import DnsRecord
from planner.manifest.models import Manifest

READS = f"{network.READS} {compute.READS} {references.READS} {launches.READS}"
_ON_DEMAND = [kind for kind in KINDS if kind.on_demand]


class UnreadableError(Exception):
    def __init__(self, errors: Iterable[AwsError]) -> None:
        self.errors = list({(error.code, error.action): error for error in errors}.values())


@dataclass(frozen=True)
class AccountState:
    """With no arguments, what `check` knows: nothing."""

    inventory: Inventory | None = None
    live: LiveState = field(default_factory=LiveState)
    discovery_ctx: DiscoveryContext | None = None  # set once the account itself was read
    found: tuple[Found[Resource], ...] = ()
    denied: Mapping[str, AwsError] = field(default_factory=dict)  # optional kinds, by label
    store: Store | None = None
    claims_file: ClaimsFile | None = None
    zones: tuple[SeenZone, ...] = ()  # the hosted zones that fit; one, if all is well
    images: Mapping[str, compute.Image | None] = field(default_factory=dict)
    machine_types: Mapping[str, compute.MachineType] = field(default_factory=dict)
    looked_up: tuple[references.Reference, ...] = ()
    dns_obstacles: tuple[delegation.Obstacle, ...] = ()
    short_groups: Mapping[str, Launches] = field(default_factory=dict)  # that lack instances
    elastic_ip_quota: int | None = None
    vpc_dns: tuple[bool, bool] = (True, True)  # of a shared VPC: resolution, host names
    for_kops: bool = False  # kops applies the manifest
    kops: KopsFacts | None = None  # read with the account, except for a destroy


def from_inventory(manifest: Manifest, inventory: Inventory | None) -> AccountState:
    if inventory is None or inventory.region != manifest.cluster.region:
        return AccountState()
    zones = (
        dns.candidates(manifest, inventory.hosted_zones) if manifest.cluster.uses_route53 else []
    )
    return AccountState(inventory=inventory, zones=tuple(zones))


def store_of(aws: Reader, manifest: Manifest) -> Store:
    base = manifest.spec.config_base
    return Store.of(base, manifest.name, "" if base else aws.account(), aws.region)


def read_account(
    aws: Reader,
    manifest: Manifest,
    destroy: bool,
    pinned: Mapping[str, str],
    planned_with: Sequence[Manifest] = (),
) -> AccountState:
    """Raises UnreadableError with every read that failed: none may pass for "absent"."""
    spec = manifest.spec

    def zones() -> list[SeenZone]:
        if not manifest.cluster.uses_route53:
            return []
        return dns.narrowed(aws, manifest, dns.candidates(manifest, network.hosted_zones(aws)))

    def known_addresses() -> frozenset[str]:
        record = store_of(aws, manifest).read_claims(aws)
        return frozenset([*_addresses_in(manifest, zones()), *(record.claims if record else ())])

    ctx = DiscoveryContext(
        aws,
        manifest.name,
        lambda: store_of(aws, manifest),
        known_addresses,
        wanted_addresses=lambda: frozenset(
            () if destroy else dns.leader_records(manifest, zones())
        ),
        named_ids=manifest.values,
        planned_with=[cache(partial(store_of, aws, other)) for other in planned_with],
    )

    def built_images() -> dict[str, str]:
        templates = (found for found in LaunchTemplate.discover(ctx) if ctx.is_owned(found.tags))
        return {found.resource.name: found.resource.image for found in templates}

    def shared_vpc_dns() -> tuple[bool, bool]:
        mine = [
            v for v in network.vpcs(ctx) if v.id == spec.network_id and v.owner == aws.account()
        ]
        return dns_settings(ctx, mine[0].id) if mine else (True, True)

    uses_lists = bool(references.prefix_lists_in(manifest))
    basics: dict[str, Callable[[], Any]] = {
        "account": aws.account,
        "zones": lambda: network.availability_zones(aws),
        "vpcs": lambda: network.vpcs(ctx),
        "hosted_zones": lambda: network.hosted_zones(aws) if manifest.cluster.uses_route53 else (),
        "prefix_lists": lambda: network.prefix_lists(aws) if uses_lists else (),
    }
    facts: dict[str, Callable[[], Any]] = {
        "store": lambda: store_of(aws, manifest),
        "claims_file": lambda: store_of(aws, manifest).read_claims(aws),
        "zones": lambda: tuple(zones()),
    }
    if not destroy:
        facts |= {
            "machine_types": lambda: compute.machine_types(aws, manifest),
            "images": lambda: compute.images(aws, manifest, pinned, cache(built_images)),
            "looked_up": lambda: tuple(references.look_up(aws, manifest)),
            "dns_obstacles": lambda: delegation.obstacles(aws, manifest, zones()),
            "elastic_ip_quota": lambda: references.elastic_ip_quota(aws),
            "short_groups": lambda: launches.short_groups(ctx),
            "vpc_dns": shared_vpc_dns,
        }
    kinds = [kind for kind in KINDS if not (kind.dependent or kind.on_demand)]
    basic_values, fact_values, listings = _gather(
        aws, [*basics.values()], [*facts.values()], _discoveries(ctx, kinds)
    )
    inventory = Inventory(region=aws.region, **dict(zip(basics, basic_values, strict=True)))
    state = AccountState(
        inventory=inventory, discovery_ctx=ctx, **dict(zip(facts, fact_values, strict=True))
    )
    state = _with_found(state, ctx, listings)
    if state.live.built_by_kops:
        return _with_kops(state, ctx, manifest, destroy)
    if not (named := [kind for kind in _ON_DEMAND if ctx.known_names(kind)]):
        return state
    return _with_found(state, ctx, *_gather(aws, _discoveries(ctx, named)))


def _with_kops(
    state: AccountState, ctx: DiscoveryContext, manifest: Manifest, destroy: bool
) -> AccountState:
    # kops installs the termination handler unless the manifest turns it off.
    known = ctx.known_addresses() | set(termination_handler.addresses(manifest))
    ctx = replace(ctx, known_addresses=lambda: known)
    reads: list[Callable[[], Any]] = [
        lambda: with_dependents(replace(state, discovery_ctx=ctx), _ON_DEMAND),
        lambda: list(internal_records(ctx, state.zones)),
        lambda: None if destroy else read_kops(ctx, manifest),
    ]
    ((more, records, facts),) = _gather(ctx.aws, reads)
    return _with_found(replace(more, for_kops=True, kops=facts), ctx, [records])


def dependents_of(used: Iterable[type[Resource]]) -> list[type[Resource]]:
    """The kinds that are read only when a plan takes away one of these."""
    used = set(used)
    return [kind for kind in KINDS if kind.dependent and referenced_kinds(kind) & used]


def with_dependents(state: AccountState, kinds: Iterable[type[Resource]]) -> AccountState:
    ctx, denied = state.discovery_ctx, dict(state.denied)
    assert ctx

    def discover(kind: type[Resource]) -> list[Found[Resource]]:
        try:
            return list(kind.discover(ctx))
        except AwsError as error:
            if not (kind.optional and error.matches(DENIED)):
                raise
            denied[kind.label] = error
            return []

    (listings,) = _gather(ctx.aws, [partial(discover, kind) for kind in kinds])
    return _with_found(replace(state, denied=denied), ctx, listings)


def _with_found(
    state: AccountState, ctx: DiscoveryContext, listings: list[list[Found[Resource]]]
) -> AccountState:
    found = state.found + tuple(one for listing in listings for one in listing)
    ours = state.claims_file and state.claims_file.cluster == ctx.cluster
    claims = state.claims_file.claims if state.claims_file and ours else frozenset()
    live = LiveState(found, ctx.cluster, ctx.aws.region, claims, ctx.named_ids)
    return replace(state, found=found, live=live)


def _discoveries(ctx: DiscoveryContext, kinds: Iterable[type[Resource]]) -> list[Callable[[], Any]]:
    return [lambda kind=kind: list(kind.discover(ctx)) for kind in kinds]  # type: ignore[misc]


def _gather(aws: Reader, *batches: list[Callable[[], Any]]) -> list[list[Any]]:
    def attempt(read: Callable[[], Any]) -> Any:
        try:
            return read()
        except AwsError as error:
            return error

    results = aws.map(attempt, [read for batch in batches for read in batch])
    if errors := [result for result in results if isinstance(result, AwsError)]:
        raise UnreadableError(errors)
    values = iter(results)
    return [[next(values) for _ in batch] for batch in batches]


def _addresses_in(manifest: Manifest, zones: list[SeenZone]) -> Iterable[str]:
    if manifest.spec.network_id:
        yield f"Vpc/{manifest.spec.network_id}"
    if manifest.spec.has_termination_queue:
        yield from termination_handler.addresses(manifest)
    discovery = manifest.spec.service_account_issuer_discovery.discovery_store
    if discovery and manifest.cluster.region:
        yield f"OidcProvider/{issuer(discovery, manifest.cluster.region)}"
    for zone in zones if len(zones) == 1 else ():
        for host in filter(None, (dns.api_host(manifest), dns.bastion_host(manifest))):
            yield f"DnsRecord/{DnsRecord.name_for(host, 'A', zone.id)}"
        if zone.private:
            yield f"ZoneAssociation/{zone.id}"
