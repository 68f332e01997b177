"""An inventory of a whole region, whichever clusters it holds."""

from collections.abc import Callable, Iterator
from typing import Any

from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.aws.reader import Reader
from planner.discovery import network
from planner.engine import ownership
from planner.engine.ownership import MAKERS
from planner.engine.resource import DiscoveryContext, Found, Resource
from planner.findings import Finding, Place
from planner.inventory import Claim, Inventory, TaggedResource
from planner.kinds import KINDS
from planner.names import LEGACY_TAG, REGION_TAG


def identify(access: Access) -> str:
    """The ID of the account that the credentials belong to."""
    return Reader(access, access.home_region()).account()


def scan(access: Access, region: str) -> Inventory:
    aws = Reader(access, region)
    account, ctx = aws.account(), DiscoveryContext(aws)
    unread: dict[str, Finding] = {}

    def attempt(read: Callable[[], Any]) -> Any:
        try:
            return read()
        except AwsError as error:
            if error.locked_out:
                raise
            unread[error.action] = Place().warning("not-read", str(error), error.failure.fix)
            return ()

    basics = (network.availability_zones, network.vpcs, network.hosted_zones, network.prefix_lists)
    # Parts have no tags of their own, so only their parents are listed.
    kinds = [kind for kind in KINDS if not (kind.claimed or kind.dependent)]
    zones, vpcs, hosted_zones, prefix_lists, *listings = aws.map(
        attempt,
        [lambda read=read: read(aws) for read in basics]
        + [lambda kind=kind: list(kind.discover(ctx)) for kind in kinds],
    )
    return Inventory(
        account=account,
        region=region,
        zones=zones,
        vpcs=vpcs,
        hosted_zones=hosted_zones,
        prefix_lists=prefix_lists,
        tagged=tuple(
            t for listing in listings for found in listing for t in _tagged(found, region)
        ),
        unread=tuple(unread[action] for action in sorted(unread)),
    )


def _tagged(found: Found[Resource], region: str) -> Iterator[TaggedResource]:
    values, legacy = ownership.cluster_tags(found.tags), found.tags.get(LEGACY_TAG)
    if (values or legacy) and found.tags.get(REGION_TAG, region) == region:
        classified = {name: ownership.classify(found, name, region, ()) for name in values}
        yield TaggedResource(
            label=found.resource.label,
            name=found.resource.name,
            id=found.id,
            claims=tuple(
                Claim(
                    cluster=cluster,
                    ownership="owned" if values[cluster] == "owned" else "shared",
                    made_by=MAKERS.get(owner, "someone else"),
                    deleted_by_destroy=ownership.may_delete(owner),
                    reason=ownership.reason(owner, found.tags, cluster),
                )
                for cluster, owner in classified.items()
            ),
            legacy_cluster=legacy,
            conflicts=tuple(ownership.conflicts(found.tags)),
        )
