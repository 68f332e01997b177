import pytest

from planner import api
from planner.cost import Estimate, Prices, estimate
from planner.plans import Item, Plan, Usage
from tests.planner.account.designs import design
from tests.planner.emulated import sources

PRICES = Prices(
    region="eu-west-1",
    date="2026-03-01",
    source="a test",
    rates={"instance/small": 0.1, "volume/gp3": 0.08, "nat": 0.05},
)


def plan_of(*usages, region="eu-west-1"):
    """Each argument is a meter, a variant, and the quantities before and after."""
    items = [
        Item(
            kind="Thing",
            name=str(index),
            label="thing",
            usage_before=(Usage(meter=meter, variant=variant, quantity=before),),
            usage_after=(Usage(meter=meter, variant=variant, quantity=after),),
        )
        for index, (meter, variant, before, after) in enumerate(usages)
    ]
    return Plan(region=region, resources=items)


def test_hours_and_gigabytes_add_up_to_a_month():
    plan = plan_of(
        ("nat", "", 1, 1),
        ("instance", "small", 1, 2),
        ("instance", "small", 0, 1),
        ("volume", "gp3", 100, 50),
    )
    cost = estimate(plan, PRICES)
    assert [(line.label, line.before, line.after, line.change) for line in cost.lines] == [
        ("small instances", 73, 219, 146),
        ("gp3 volumes", 8, 4, -4),
        ("NAT gateways", 36.5, 36.5, 0),
    ]
    assert (cost.before, cost.after, cost.summary) == (117.5, 259.5, "+$142.00 a month")
    assert Estimate.model_validate_json(cost.model_dump_json()) == cost


def test_a_destroy_saves_all_of_it():
    cost = estimate(plan_of(("nat", "", 2, 0)), PRICES)
    assert (cost.after, cost.summary) == (0, "−$73.00 a month")


def test_an_unknown_price_is_never_zero():
    cost = estimate(plan_of(("nat", "", 1, 1), ("spot", "huge", 1, 3)), PRICES)
    assert (cost.change, cost.summary) == (None, "no price")
    assert (cost.unpriced, cost.lines[0].after) == (("huge Spot instances",), None)


def test_a_total_says_when_it_lacks_a_line():
    cost = estimate(plan_of(("instance", "small", 1, 0), ("instance", "huge", 0, 1)), PRICES)
    assert cost.summary == "−$73.00 a month, and changes with no price"
    assert cost.after is None


def test_an_unpriced_thing_that_stays_is_no_change():
    assert estimate(plan_of(("instance", "huge", 1, 1)), PRICES).summary == "no change"


def test_the_built_in_table_says_whose_prices_it_has():
    usage = ("instance", "t3.medium", 0, 1)
    at_home, abroad = estimate(plan_of(usage, region="us-east-1")), estimate(plan_of(usage))
    assert (at_home.change, at_home.caveat) == (30.37, "")
    assert abroad.caveat == "These are us-east-1 prices; eu-west-1 may differ."
    assert "not verified with AWS" in abroad.source


def resized(before, after, meter="instance"):
    """Each side is a minimum and a maximum. One instance costs $73 a month."""
    was, now = (
        (Usage(meter=meter, variant="small", quantity=least, quantity_max=most),)
        for least, most in (before, after)
    )
    item = Item(kind="Thing", name="a", label="thing", usage_before=was, usage_after=now)
    return estimate(Plan(resources=(item,)), PRICES)


@pytest.mark.parametrize(
    ("before", "after", "summary"),
    [
        ((2, 40), (2, 80), "+$2,920.00 a month at the maximum sizes"),
        ((0, 0), (1, 3), "+$73.00 to +$219.00 a month"),
        ((0, 0), (0, 1), "+$73.00 a month at the maximum sizes"),
        ((1, 3), (0, 0), "−$73.00 to −$219.00 a month"),
        ((1, 5), (2, 5), "+$73.00 a month at the minimum sizes, $0.00 at the maximum"),
        ((1, 5), (2, 3), "+$73.00 a month at the minimum sizes, −$146.00 at the maximum"),
        ((1, 5), (1, 5), "no change"),
        ((1, None), (1, 5), "no change at the minimum sizes"),
    ],
)
def test_cost_is_a_range(before, after, summary):
    assert resized(before, after).summary == summary


def test_spot_has_its_on_demand_price_as_an_upper_bound():
    cost = resized((0, 0), (1, 2), "spot")
    assert cost.summary == "+$73.00 to +$146.00 a month, with Spot at its On-Demand price"


def test_a_groups_instances_disks_and_addresses_grow_with_its_maximum():
    old, new = (
        design(nodes={"machineType": "t3.medium", "rootVolumeSize": 10, "maxSize": most})
        for most in (40, 80)
    )
    cost = estimate(api.diff(sources(old), sources(new)))
    # 40 * (730 h * ($0.0416 + $0.005) + 10 GB * $0.08)
    assert (cost.change, cost.change_max) == (0, 1392.72)


def test_an_estimate_of_an_earlier_release_claims_no_range():
    stored = resized((1, 1), (2, 9)).model_dump()
    for part in (stored, *stored["lines"]):
        for name in [name for name in part if name.endswith(("_max", "_bound"))]:
            del part[name]
    cost = Estimate.model_validate(stored)
    assert (cost.summary, cost.total_after) == ("+$73.00 a month", "at least $146.00")
