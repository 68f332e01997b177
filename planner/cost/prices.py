"""A region's prices, as data."""

from planner.plans import Data


class Prices(Data):
    region: str
    date: str  # ISO 8601
    source: str
    # US dollars by `rate_key`: for a GB-month of a volume, and for an hour of anything else.
    rates: dict[str, float]


def rate_key(meter: str, variant: str) -> str:
    return f"{meter}/{variant}" if meter in ("instance", "spot", "volume") else meter
