"""What a plan does to the monthly bill."""

from collections import defaultdict
from collections.abc import Iterable

from planner.cost.prices import Prices, built_in_prices, rate_key
from planner.plans import Data, Plan, Usage

HOURS_A_MONTH = 730
LABELS = {
    "instance": "{} instances",
    "spot": "{} Spot instances",
    "volume": "{} volumes",
    "nat": "NAT gateways",
    "balancer": "Network Load Balancers",
    "classic": "Classic Load Balancers",
    "address": "Public IPv4 addresses",
}
LEFT_OUT = (
    "data transfer",
    "data processed by NAT gateways and load balancers",
    "provisioned IOPS and throughput",
    "nodes above each instance group's minSize",
    "CPU credits, dedicated tenancy and image licences",
    "S3, Route 53 and CloudWatch",
    "discounts and tax",
)


class CostLine(Data):
    """One thing that AWS bills for. Amounts are US dollars a month; None is "no price"."""

    label: str
    unit: str  # of the quantities: "GB", or "" for a count
    quantity_before: float
    quantity_after: float
    before: float | None
    after: float | None
    change: float | None


class Estimate(Data):
    """US dollars a month, over the lines that have a price. None where only unpriced ones count."""

    before: float | None
    after: float | None
    change: float | None
    lines: tuple[CostLine, ...]
    unpriced: tuple[str, ...]  # labels of the lines that the totals lack
    left_out: tuple[str, ...]
    date: str
    source: str
    caveat: str = ""  # set when the prices are another region's

    @property
    def summary(self) -> str:
        """Such as "+$61.20 a month"."""
        if self.change is None:
            return "no price"
        amount = f"{'−' if self.change < 0 else '+'}${abs(self.change):,.2f} a month"
        if any(line.change is None and _changes(line) for line in self.lines):
            return f"{amount}, and changes with no price"
        return amount if self.change else "no change"


def estimate(plan: Plan, prices: Prices | None = None) -> Estimate:
    prices = prices or built_in_prices()
    before = _quantities(usage for item in plan.resources for usage in item.usage_before)
    after = _quantities(usage for item in plan.resources for usage in item.usage_after)
    used = sorted({*before, *after}, key=lambda key: (list(LABELS).index(key[0]), key[1]))
    lines = [_line(*key, before.get(key, 0), after.get(key, 0), prices) for key in used]
    elsewhere = plan.region and plan.region != prices.region
    return Estimate(
        before=_total([line.before for line in lines if line.quantity_before]),
        after=_total([line.after for line in lines if line.quantity_after]),
        change=_total([line.change for line in lines if _changes(line)]),
        lines=tuple(lines),
        unpriced=tuple(line.label for line in lines if line.change is None),
        left_out=LEFT_OUT,
        date=prices.date,
        source=prices.source,
        caveat=f"These are {prices.region} prices; {plan.region} may differ." if elsewhere else "",
    )


def _quantities(usages: Iterable[Usage]) -> dict[tuple[str, str], float]:
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for usage in usages:
        if usage.quantity:
            totals[usage.meter, usage.variant] += usage.quantity
    return totals


def _line(meter: str, variant: str, before: float, after: float, prices: Prices) -> CostLine:
    rate = prices.rates.get(rate_key(meter, variant))
    periods = 1 if meter == "volume" else HOURS_A_MONTH

    def monthly(quantity: float) -> float | None:
        return None if rate is None else round(rate * periods * quantity, 2)

    return CostLine(
        label=LABELS[meter].format(variant).strip(),
        unit="GB" if meter == "volume" else "",
        quantity_before=before,
        quantity_after=after,
        before=monthly(before),
        after=monthly(after),
        change=monthly(after - before),
    )


def _changes(line: CostLine) -> bool:
    return line.quantity_before != line.quantity_after


def _total(amounts: list[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return None if amounts and not known else round(sum(known), 2)
