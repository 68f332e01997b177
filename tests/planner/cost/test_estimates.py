from planner.cost import Estimate, Prices, estimate
from planner.plans import Item, Plan, Usage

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
    cost = estimate(plan_of(("nat", "", 1, 1), ("spot", "small", 1, 3)), PRICES)
    assert (cost.change, cost.summary) == (None, "no price")
    assert (cost.unpriced, cost.lines[0].after) == (("small Spot instances",), None)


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
