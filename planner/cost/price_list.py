"""Today's on-demand prices for what a plan uses, from AWS's Price List API."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime

from planner import names
from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.aws.reader import Reader
from planner.cost.prices import Prices, built_in_prices, rate_key
from planner.plans import Plan

API_REGION = "us-east-1"  # it answers for every commercial region, and only to their credentials
SOURCE = "AWS Price List API"
LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
}
# By meter: the service, the attributes to ask for, and the usage type without its region's code.
# "{}" stands for the variant. Spot prices aren't in the list, so the On-Demand one bounds them.
PRODUCTS = {
    "instance": ("AmazonEC2", {"instanceType": "{}", **LINUX}, "BoxUsage(:.+)?"),
    "volume": (
        "AmazonEC2",
        {"productFamily": "Storage", "volumeApiName": "{}"},
        r"EBS:VolumeUsage(\..+)?",
    ),
    "nat": ("AmazonEC2", {"productFamily": "NAT Gateway"}, "NatGateway-Hours"),
    "balancer": ("AWSELB", {"productFamily": "Load Balancer-Network"}, "LoadBalancerUsage"),
    "classic": ("AWSELB", {"productFamily": "Load Balancer"}, "LoadBalancerUsage"),
    "address": ("AmazonVPC", {"group": "VPCPublicIPv4Address"}, "PublicIPv4:InUseAddress"),
}


def fetch_prices(access: Access, plan: Plan, known: Prices | None = None) -> Prices:
    """Falls back to the built-in table if access is denied, or the list lacks the region.

    The prices in `known`, an earlier result of today, aren't asked for again.
    """
    used = {
        ("instance" if usage.meter == "spot" else usage.meter, usage.variant)
        for item in plan.resources
        for usage in (*item.usage_before, *item.usage_after)
    }
    if not (plan.region and used) or names.partition(plan.region) != "aws":
        return built_in_prices()
    today = datetime.now(UTC).date().isoformat()
    current = known and (known.region, known.date, known.source) == (plan.region, today, SOURCE)
    rates = dict(known.rates) if known and current else {}
    try:
        aws = Reader(access, API_REGION)
        for meter, variant in sorted(one for one in used if rate_key(*one) not in rates):
            service, attributes, usage_type = PRODUCTS[meter]
            filters = [
                {"Type": "TERM_MATCH", "Field": name, "Value": value.format(variant)}
                for name, value in {**attributes, "regionCode": plan.region}.items()
            ]
            reply = aws.read("pricing", "get_products", ServiceCode=service, Filters=filters)
            if rate := _rate(reply.get("PriceList", ()), usage_type):
                rates[rate_key(meter, variant)] = rate
    except AwsError:
        return built_in_prices()
    if not rates:
        return built_in_prices()
    return Prices(region=plan.region, date=today, source=SOURCE, rates=rates)


def _rate(products: Iterable[str], usage_type: str) -> float | None:
    """The products' one price. Of two that differ, neither can be trusted."""
    rates = {
        float(dimension["pricePerUnit"].get("USD", 0))
        for product in map(json.loads, products)
        if re.fullmatch(
            f"([A-Z]+[0-9]*-)?{usage_type}", product["product"]["attributes"].get("usagetype", "")
        )
        for term in product["terms"].get("OnDemand", {}).values()
        for dimension in term["priceDimensions"].values()
    } - {0}
    return rates.pop() if len(rates) == 1 else None
