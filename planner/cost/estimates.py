"""What a plan does to the monthly bill."""

from collections import defaultdict
from typing import NamedTuple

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
    "machine types other than an instance group's first",
    "CPU credits, dedicated tenancy and image licences",
    "S3, Route 53 and CloudWatch",
    "discounts and tax",
)


class CostLine(Data):
    """One thing that AWS bills for. Amounts are US dollars a month; None is "no price".

    The plain fields have every instance group at its minimum size, and those in `_max` at its
    maximum. A `_max` quantity is None if an earlier release stored that side.
    """

    label: str
    unit: str  # of the quantities: "GB", or "" for a count
    quantity_before: float
    quantity_after: float
    before: float | None
    after: float | None
    change: float | None
    quantity_before_max: float | None = None
    quantity_after_max: float | None = None
    before_max: float | None = None
    after_max: float | None = None
    change_max: float | None = None
    upper_bound: bool = False  # Spot Instances, at their On-Demand price

    @property
    def changes(self) -> bool:
        most = self.quantity_before_max, self.quantity_after_max
        at_max = None not in most and most[0] != most[1]
        return at_max or self.quantity_before != self.quantity_after

    @property
    def quantities(self) -> str:
        """Before and after, if they differ."""
        before = _span(self.quantity_before, self.quantity_before_max)
        after = _span(self.quantity_after, self.quantity_after_max)
        return f"{f'{before} → ' if self.changes else ''}{after} {self.unit}".rstrip()

    @property
    def amount(self) -> str:
        return _amounts(self.after, self.after_max)

    @property
    def difference(self) -> str:
        return _amounts(self.change, self.change_max, sign="+")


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
    # With every instance group at its maximum size. Also None where those sizes are unknown.
    before_max: float | None = None
    after_max: float | None = None
    change_max: float | None = None

    @property
    def summary(self) -> str:
        """Such as "+$61.20 a month" or "+$61.20 to +$244.80 a month"."""
        changed = [line for line in self.lines if line.changes]
        if not changed:
            half_known = self.after_max is not None and self.before_max is None
            return "no change at the minimum sizes" if half_known else "no change"
        if all(line.change is None for line in changed):
            return "no price"
        parts = [_change(self.change or 0, self.change_max)]
        if any(line.upper_bound for line in changed):
            parts.append("with Spot at its On-Demand price")
        if any(line.change is None for line in changed):
            parts.append("and changes with no price")
        return ", ".join(parts)

    @property
    def total_before(self) -> str:
        return _total_range(self.before, self.before_max)

    @property
    def total_after(self) -> str:
        """Such as "$61.20 to $244.80"."""
        return _total_range(self.after, self.after_max)

    @property
    def has_spot(self) -> bool:
        return any(line.upper_bound for line in self.lines)


class Quantity(NamedTuple):
    least: float
    most: float | None


def estimate(plan: Plan, prices: Prices | None = None) -> Estimate:
    prices = prices or built_in_prices()
    before = _quantities([usage for item in plan.resources for usage in item.usage_before])
    after = _quantities([usage for item in plan.resources for usage in item.usage_after])
    used = sorted({*before, *after}, key=lambda key: (list(LABELS).index(key[0]), key[1]))
    lines = [_line(*key, before[key], after[key], prices) for key in used]
    had = [line for line in lines if line.quantity_before or line.quantity_before_max]
    has = [line for line in lines if line.quantity_after or line.quantity_after_max]
    knew = all(line.quantity_before_max is not None for line in lines)
    knows = all(line.quantity_after_max is not None for line in lines)
    changed = [line for line in lines if line.changes]
    elsewhere = plan.region and plan.region != prices.region
    return Estimate(
        before=_total([line.before for line in had]),
        after=_total([line.after for line in has]),
        change=_total([line.change for line in changed]),
        before_max=_total([line.before_max for line in had]) if knew else None,
        after_max=_total([line.after_max for line in has]) if knows else None,
        change_max=_total([line.change_max for line in changed]) if knew and knows else None,
        lines=tuple(lines),
        unpriced=tuple(line.label for line in lines if line.change is None),
        left_out=LEFT_OUT,
        date=prices.date,
        source=prices.source,
        caveat=f"These are {prices.region} prices; {plan.region} may differ." if elsewhere else "",
    )


def _quantities(usages: list[Usage]) -> dict[tuple[str, str], Quantity]:
    known = all(u.quantity_max is not None for u in usages if u.meter in ("instance", "spot"))
    totals: dict[tuple[str, str], Quantity] = defaultdict(lambda: Quantity(0, 0 if known else None))
    for usage in usages:
        if added := usage.quantity_max or usage.quantity:
            least, most = totals[key := (usage.meter, usage.variant)]
            totals[key] = Quantity(least + usage.quantity, None if most is None else most + added)
    return totals


def _line(meter: str, variant: str, before: Quantity, after: Quantity, prices: Prices) -> CostLine:
    rate = prices.rates.get(rate_key(meter, variant))
    if bounded := meter == "spot" and rate is None:
        rate = prices.rates.get(rate_key("instance", variant))
    periods = 1 if meter == "volume" else HOURS_A_MONTH

    def monthly(quantity: float | None) -> float | None:
        return None if rate is None or quantity is None else round(rate * periods * quantity, 2)

    more = None if after.most is None or before.most is None else after.most - before.most
    return CostLine(
        label=LABELS[meter].format(variant).strip(),
        unit="GB" if meter == "volume" else "",
        quantity_before=before.least,
        quantity_after=after.least,
        before=monthly(before.least),
        after=monthly(after.least),
        change=monthly(after.least - before.least),
        quantity_before_max=before.most,
        quantity_after_max=after.most,
        before_max=monthly(before.most),
        after_max=monthly(after.most),
        change_max=monthly(more),
        upper_bound=bounded and rate is not None,
    )


def _total(amounts: list[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return None if amounts and not known else round(sum(known), 2)


def _dollars(amount: float, sign: str = "") -> str:
    return f"{'−' if amount < 0 else sign if amount else ''}${abs(amount):,.2f}"


def _span(least: float, most: float | None) -> str:
    return f"{least:,.0f}" if most in (None, least) else f"{least:,.0f}–{most:,.0f}"


def _amounts(least: float | None, most: float | None, sign: str = "") -> str:
    if least is None:
        return "no price"
    ends = [least] if most is None or most == least else [least, most]
    return " to ".join(_dollars(end, sign) for end in ends)


def _total_range(least: float | None, most: float | None) -> str:
    return f"at least {_dollars(least)}" if least and most is None else _amounts(least, most)


def _change(least: float, most: float | None) -> str:
    if most is None or most == least:
        return f"{_dollars(least, '+')} a month"
    if not least:
        return f"{_dollars(most, '+')} a month at the maximum sizes"
    if most / least > 1:
        return f"{_amounts(least, most, '+')} a month"
    return (
        f"{_dollars(least, '+')} a month at the minimum sizes, {_dollars(most, '+')} at the maximum"
    )
