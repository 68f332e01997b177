"""Moving a load balancer to other subnets."""

import math
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from planner.aws import timeouts
from planner.aws.errors import AwsError
from planner.engine.resource import Ref, WriteContext
from planner.kinds.ec2.subnets import Subnet

Subnets = frozenset[Ref[Subnet]]
Mappings = Callable[[Subnets], list[dict[str, str]]]
# AWS has no code of its own for "the zone's last subnet isn't quite gone".
REFUSALS = ("ValidationError", "InvalidConfigurationRequest", "InvalidSubnet")


def move(ctx: WriteContext, arn: str, had: Subnets, wanted: Subnets, mappings: Mappings) -> None:
    def accepted(subnets: Subnets, until: float) -> bool:
        try:
            ctx.aws.write(
                "elbv2", "set_subnets", LoadBalancerArn=arn, SubnetMappings=mappings(subnets)
            )
        except AwsError as error:
            transient = error.code in REFUSALS and error.failure.cause != "capacity"
            if not transient or time.monotonic() >= until:
                raise
            return False
        return True

    if accepted(wanted, math.inf):  # most moves take one call, and a refused one changes nothing
        return
    for before, after in pairwise(_stages(ctx, had, wanted)):
        if before != after:
            until = time.monotonic() + (timeouts.SUBNET_SWAP if after - before else 0)
            ctx.aws.wait_until(partial(accepted, after, until), "the zone's old subnet to detach")


def _stages(ctx: WriteContext, had: Subnets, wanted: Subnets) -> list[Subnets]:
    """A zone must give up its subnet before it takes another. The others serve meanwhile."""
    zones = _zones(ctx, had | wanted)
    goal = {zones[subnet]: subnet for subnet in wanted}
    now = goal | {zones[subnet]: subnet for subnet in had}
    stages = [had]
    for zone in sorted(zone for zone in goal if now[zone] != goal[zone]):
        whole = frozenset(now.values())
        stages += [whole, whole - {now[zone]}]
        now[zone] = goal[zone]
    return [*stages, wanted]


def _zones(ctx: WriteContext, subnets: Subnets) -> dict[Ref[Subnet], str]:
    zones: dict[str, str] = {}

    def all_listed() -> bool:
        rows = ctx.aws.reader.fresh().read("ec2", "describe_subnets")["Subnets"]
        zones.update((row["SubnetId"], row["AvailabilityZone"]) for row in rows)
        return zones.keys() >= set(ctx.id_list(subnets))

    ctx.aws.wait_until(all_listed, "the new subnets to be listed")
    return {subnet: zones[ctx.id(subnet)] for subnet in subnets}
