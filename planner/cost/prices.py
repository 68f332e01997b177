"""A region's prices, and the built-in ones for accounts that deny the Price List API."""

from planner.plans import Data

# docs/cost.md names the sources.
SOURCE = "Sheerplan's built-in prices, from third-party sources and not verified with AWS"

# US dollars an hour for Linux on demand in us-east-1. None: the family has no such size.
SIZES = ("medium", "large", "xlarge", "2xlarge", "4xlarge", "8xlarge")
FAMILIES = {
    "c4": (None, 0.1, 0.199, 0.398, 0.796, 1.591),
    "c5": (None, 0.085, 0.17, 0.34, 0.68, None),
    "c5a": (None, 0.077, 0.154, 0.308, 0.616, 1.232),
    "c6a": (None, 0.0765, 0.153, 0.306, 0.612, 1.224),
    "c6g": (0.034, 0.068, 0.136, 0.272, 0.544, 1.088),
    "c6i": (None, 0.085, 0.17, 0.34, 0.68, 1.36),
    "c7a": (0.05132, 0.10264, 0.20528, 0.41056, 0.82112, 1.64224),
    "c7g": (0.0363, 0.0725, 0.145, 0.29, 0.58, 1.16),
    "c7i": (None, 0.08925, 0.1785, 0.357, 0.714, 1.428),
    "c8g": (0.03988, 0.07976, 0.15952, 0.31904, 0.63808, 1.27616),
    "g4dn": (None, None, 0.526, 0.752, 1.204, 2.176),
    "g5": (None, None, 1.006, 1.212, 1.624, 2.448),
    "m3": (0.067, 0.133, 0.266, 0.532, None, None),
    "m4": (None, 0.1, 0.2, 0.4, 0.8, None),
    "m5": (None, 0.096, 0.192, 0.384, 0.768, 1.536),
    "m5a": (None, 0.086, 0.172, 0.344, 0.688, 1.376),
    "m6a": (None, 0.0864, 0.1728, 0.3456, 0.6912, 1.3824),
    "m6g": (0.0385, 0.077, 0.154, 0.308, 0.616, 1.232),
    "m6i": (None, 0.096, 0.192, 0.384, 0.768, 1.536),
    "m7a": (0.05796, 0.11592, 0.23184, 0.46368, 0.92736, 1.85472),
    "m7g": (0.0408, 0.0816, 0.1632, 0.3264, 0.6528, 1.3056),
    "m7i": (None, 0.1008, 0.2016, 0.4032, 0.8064, 1.6128),
    "m8g": (0.04488, 0.08976, 0.17952, 0.35904, 0.71808, 1.43616),
    "r5": (None, 0.126, 0.252, 0.504, 1.008, 2.016),
    "r5a": (None, 0.113, 0.226, 0.452, 0.904, 1.808),
    "r6a": (None, 0.1134, 0.2268, 0.4536, 0.9072, 1.8144),
    "r6g": (0.0504, 0.1008, 0.2016, 0.4032, 0.8064, 1.6128),
    "r6i": (None, 0.126, 0.252, 0.504, 1.008, 2.016),
    "r7g": (0.0536, 0.1071, 0.2142, 0.4284, 0.8568, 1.7136),
    "r7i": (None, 0.1323, 0.2646, 0.5292, 1.0584, 2.1168),
    "r8g": (0.05891, 0.11782, 0.23564, 0.47128, 0.94256, 1.88512),
}
BURSTABLE_SIZES = ("nano", "micro", "small", "medium", "large", "xlarge", "2xlarge")
BURSTABLE_FAMILIES = {
    "t2": (0.0058, 0.0116, 0.023, 0.0464, 0.0928, 0.1856, 0.3712),
    "t3": (0.0052, 0.0104, 0.0208, 0.0416, 0.0832, 0.1664, 0.3328),
    "t3a": (0.0047, 0.0094, 0.0188, 0.0376, 0.0752, 0.1504, 0.3008),
    "t4g": (0.0042, 0.0084, 0.0168, 0.0336, 0.0672, 0.1344, 0.2688),
}
HOURLY = {"nat": 0.045, "balancer": 0.0225, "classic": 0.025, "address": 0.005}
GB_MONTH = {"gp3": 0.08, "gp2": 0.10, "io1": 0.125, "io2": 0.125}


class Prices(Data):
    region: str
    date: str  # ISO 8601
    source: str
    # US dollars by `rate_key`: for a GB-month of a volume, and for an hour of anything else.
    rates: dict[str, float]


def rate_key(meter: str, variant: str) -> str:
    return f"{meter}/{variant}" if meter in ("instance", "spot", "volume") else meter


def built_in_prices() -> Prices:
    instances = {
        rate_key("instance", f"{family}.{size}"): rate
        for sizes, families in ((SIZES, FAMILIES), (BURSTABLE_SIZES, BURSTABLE_FAMILIES))
        for family, rates in families.items()
        for size, rate in zip(sizes, rates, strict=True)
        if rate
    }
    volumes = {rate_key("volume", name): rate for name, rate in GB_MONTH.items()}
    return Prices(
        region="us-east-1", date="2026-01-19", source=SOURCE, rates=instances | volumes | HOURLY
    )
