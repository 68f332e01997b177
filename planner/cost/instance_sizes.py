"""The size and architecture of the instance types that have a built-in price."""

from functools import cache
from typing import NamedTuple

from planner.cost.prices import built_in_prices, rate_key

# docs/cost.md names the source, and a test compares every figure with it.
VCPUS = {"medium": 1, "large": 2, "xlarge": 4, "2xlarge": 8, "4xlarge": 16, "8xlarge": 32}
GIB_PER_VCPU = {"c": 2, "g": 4, "m": 4, "r": 8, "c4": 1.875, "m3": 3.75}
BURSTABLE = {  # vCPUs and GiB
    "nano": (2, 0.5),
    "micro": (2, 1),
    "small": (2, 2),
    "medium": (2, 4),
    "large": (2, 8),
    "xlarge": (4, 16),
    "2xlarge": (8, 32),
}
IRREGULAR = {"c4.8xlarge": (36, 60), "t2.nano": (1, 0.5), "t2.micro": (1, 1), "t2.small": (1, 2)}
GRAVITON = {"c6g", "c7g", "c8g", "m6g", "m7g", "m8g", "r6g", "r7g", "r8g", "t4g"}


class InstanceType(NamedTuple):
    name: str
    vcpus: int
    memory: float  # GiB
    architecture: str
    price: float  # US dollars an hour, On-Demand
    price_region: str
    price_date: str


@cache
def instance_types() -> tuple[InstanceType, ...]:
    """By family, then by size."""
    prices, prefix = built_in_prices(), rate_key("instance", "")
    types = []
    for key, price in prices.rates.items():
        if (name := key.removeprefix(prefix)) != key:
            architecture = "arm64" if name.partition(".")[0] in GRAVITON else "x86_64"
            size = _size(name)
            types.append(InstanceType(name, *size, architecture, price, prices.region, prices.date))
    return tuple(types)


def _size(name: str) -> tuple[int, float]:
    family, _, size = name.partition(".")
    if name in IRREGULAR:
        return IRREGULAR[name]
    if family.startswith("t"):
        return BURSTABLE[size]
    return VCPUS[size], VCPUS[size] * GIB_PER_VCPU.get(family, GIB_PER_VCPU[family[0]])
