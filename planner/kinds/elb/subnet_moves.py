"""Moving a load balancer to other subnets."""

import time
from collections.abc import Iterator
from itertools import pairwise

from planner.aws import patience
from planner.aws.errors import AwsError
from planner.engine.resource import Hands, Ref
from planner.kinds.ec2.subnets import Subnet

Subnets = frozenset[Ref[Subnet]]
# AWS has no code of its own for "the zone's last subnet isn't quite gone".
REFUSALS = ("ValidationError", "InvalidConfigurationRequest", "InvalidSubnet")


def stages(hands: Hands, had: Subnets, wanted: Subnets) -> Iterator[Subnets]:
    """A zone must give up its subnet before it takes another. The others serve meanwhile."""
    zones = _zones(hands, had | wanted)
    goal = {zones[subnet]: subnet for subnet in wanted}
    now = goal | {zones[subnet]: subnet for subnet in had}
    path = [had]
    for zone in sorted(zone for zone in goal if now[zone] != goal[zone]):
        whole = frozenset(now.values())
        path += [whole, whole - {now[zone]}]
        now[zone] = goal[zone]
    return (after for before, after in pairwise([*path, wanted]) if before != after)


def set_subnets(hands: Hands, arn: str, mappings: list[dict[str, str]]) -> None:
    deadline = time.monotonic() + patience.SUBNET_SWAP

    def accepted() -> bool:
        try:
            hands.aws.write("elbv2", "set_subnets", LoadBalancerArn=arn, SubnetMappings=mappings)
        except AwsError as error:
            passing = error.code in REFUSALS and error.failure.cause != "capacity"
            if not passing or time.monotonic() > deadline:
                raise
            return False
        return True

    hands.aws.wait_until(accepted, "the load balancer to take its subnets")


def _zones(hands: Hands, subnets: Subnets) -> dict[Ref[Subnet], str]:
    zones: dict[str, str] = {}

    def all_listed() -> bool:
        rows = hands.aws.reader.again().read("ec2", "describe_subnets")["Subnets"]
        zones.update((row["SubnetId"], row["AvailabilityZone"]) for row in rows)
        return zones.keys() >= set(hands.id_list(subnets))

    hands.aws.wait_until(all_listed, "the new subnets to be listed")
    return {subnet: zones[hands.id(subnet)] for subnet in subnets}
