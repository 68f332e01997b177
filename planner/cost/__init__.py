"""Monthly cost, as a dated estimate."""

from planner.cost.estimates import CostLine, Estimate, estimate
from planner.cost.price_list import fetch_prices
from planner.cost.prices import Prices

__all__ = ["CostLine", "Estimate", "Prices", "estimate", "fetch_prices"]
