"""A mixed instances policy, in the form in which a wanted and a found one are equal."""

import json

from planner.aws.clients import Reply
from planner.engine.fields import Json
from planner.kinds.ec2.launch_templates import price


def mixed_instances(overrides: list[Reply], spread: Reply) -> Json:
    """With the defaults that AWS fills in, so that what is sent equals what is read back."""
    by_requirements = any("InstanceRequirements" in override for override in overrides)
    spot_strategy = spread.get("SpotAllocationStrategy") or "lowest-price"
    distribution = {
        "OnDemandAllocationStrategy": "lowest-price" if by_requirements else "prioritized",
        "OnDemandBaseCapacity": 0,
        "OnDemandPercentageAboveBaseCapacity": 100,
        "SpotInstancePools": 2,
        **{key: value for key, value in spread.items() if value not in (None, [])},
        "SpotAllocationStrategy": spot_strategy,
        # An empty text takes a price away; leaving it out would keep the old one.
        "SpotMaxPrice": price(spread.get("SpotMaxPrice")) or "",
    }
    if spot_strategy != "lowest-price":
        del distribution["SpotInstancePools"]
    policy = {"Overrides": [*map(_override, overrides)], "InstancesDistribution": distribution}
    return Json(json.dumps(policy, sort_keys=True))


def _override(override: Reply) -> Reply:
    """The lists of requirements are sets: AWS promises no order, and may return empty ones."""
    needs = {
        key: sorted(value) if isinstance(value, list) else value
        for key, value in override.get("InstanceRequirements", {}).items()
        if value != []
    }
    return override | ({"InstanceRequirements": needs} if needs else {})
