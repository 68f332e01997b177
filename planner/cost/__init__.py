"""Monthly cost, as a dated estimate."""

from planner.cost.estimates import CostLine, Estimate, estimate
from planner.cost.instance_sizes import InstanceType, instance_types
from planner.cost.price_list import fetch_prices
from planner.cost.prices import Prices

__all__ = [
    "CostLine",
    "Estimate",
    "InstanceType",
    "Prices",
    "estimate",
    "fetch_prices",
    "instance_types",
]
