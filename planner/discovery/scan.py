"""An inventory of a whole region, whichever clusters it holds."""

from collections.abc import Callable, Iterator
from typing import Any

from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.aws.reader import Reader
from planner.discovery import compute, network
from planner.engine import ownership
from planner.engine.ownership import MAKERS, Owner, cluster_tags
from planner.engine.resource import DiscoveryContext, Found, Resource
from planner.findings import Finding, Place
from planner.inventory import Claim, Inventory, TaggedResource
from planner.kinds import KINDS
from planner.kinds.ec2.instances import ASG_TAG, Instance, live_instances
from planner.kinds.ec2.subnets import Subnet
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

    basics = (
        network.availability_zones,
        lambda _: network.vpcs(ctx),
        network.hosted_zones,
        network.prefix_lists,
        compute.newest_images,
    )
    # Parts have no tags of their own, so only their parents are listed.
    kinds = [kind for kind in KINDS if not (kind.claimed or kind.dependent)]
    zones, vpcs, hosted_zones, prefix_lists, images, *listings = aws.map(
        attempt,
        [lambda read=read: read(aws) for read in basics]
        + [lambda kind=kind: list(kind.discover(ctx)) for kind in kinds]
        + [lambda: list(_instances(ctx))],
    )
    found = [one for listing in listings for one in listing]
    return Inventory(
        account=account,
        region=region,
        zones=zones,
        vpcs=vpcs,
        hosted_zones=hosted_zones,
        prefix_lists=prefix_lists,
        newest_images=images,
        tagged=tuple(_tagged(found, region)),
        unread=tuple(unread[action] for action in sorted(unread)),
    )


def _instances(ctx: DiscoveryContext) -> Iterator[Found[Resource]]:
    """A plan counts an Auto Scaling group's instances as part of it, but users look for each."""
    for row, tags in live_instances(ctx):
        instance = Instance(
            name=tags.get("Name") or row["InstanceId"],
            subnet=Subnet.with_id(row.get("SubnetId", "")),
            security_groups=frozenset(),
        )
        yield Found(instance, row["InstanceId"], tags)


def _tagged(everything: list[Found[Resource]], region: str) -> Iterator[TaggedResource]:
    here = [found for found in everything if found.tags.get(REGION_TAG, region) == region]
    owners = [
        {name: ownership.classify(found, name, region, ()) for name in cluster_tags(found.tags)}
        for found in here
    ]
    refused = {name for each in owners for name, who in each.items() if who is Owner.OTHER_TOOL}
    for found, each in zip(here, owners, strict=True):
        if (legacy := found.tags.get(LEGACY_TAG)) or each:
            yield TaggedResource(
                label=found.resource.label,
                name=found.resource.name,
                id=found.id,
                claims=tuple(_claim(found, *pair, pair[0] in refused) for pair in each.items()),
                legacy_cluster=legacy,
                conflicts=tuple(ownership.conflicts(found.tags)),
                group=found.tags.get(ASG_TAG),
            )


def _claim(found: Found[Resource], cluster: str, owner: Owner, refused: bool) -> Claim:
    deleted, reason = ownership.may_delete(owner), ownership.reason(owner, found.tags, cluster)
    if deleted and (refused or found.keep_because):
        deleted, reason = False, found.keep_because or ownership.DESTROY_REFUSED
    elif deleted and (group := found.tags.get(ASG_TAG)):
        reason = f"It is terminated with its Auto Scaling group, {group}."
    return Claim(
        cluster=cluster,
        ownership="owned" if ownership.is_owned(found.tags, cluster) else "shared",
        made_by=MAKERS.get(owner, "someone else"),
        deleted_by_destroy=deleted,
        reason=reason,
    )
