"""Rules, routes and the link to the AWS console, as the drawer shows them."""

import pytest

from clusters.web.charts.map.connections import Connections
from planner import api
from tests.clusters import examples
from tests.clusters.charts.shapes import ANYONE, OFFICE, planned

SUBNET = examples.SUBNET.model_copy(update={"id": "subnet-0abc"})
LINK = "https://console.aws.amazon.com/vpc/home?region=us-east-1#SubnetDetails:subnetId=subnet-0abc"


def connections(shape, address):
    plan = planned(shape)
    (item,) = (one for one in plan.resources if one.address == f"{address}.{plan.cluster}")
    return Connections(plan, item)


def test_a_load_balancer_lists_its_rules_with_those_that_change_first():
    (group,) = connections("opens SSH", "LoadBalancer/bastion").security_groups

    assert group.title == "bastion-elb"
    assert [row for row in group.rows if row[1][1] == "tcp 22"] == [
        ("delete", ("In", "tcp 22", OFFICE)),
        ("create", ("In", "tcp 22", ANYONE)),
    ]
    assert group.rows[0][0]
    assert group.rows[-1] == ("", ("Out", "all", "::/0"))


def test_an_instance_group_lists_the_rules_of_its_launch_template():
    (group,) = connections("opens SSH", "AutoscalingGroup/nodes").security_groups

    assert ("", ("In", "tcp 22", "bastion")) in group.rows


@pytest.mark.parametrize("address", ["Subnet/c", "RouteTable/private-us-east-1c"])
def test_a_subnet_and_its_route_table_list_the_routes(address):
    shown = connections("changes its way out", address)

    assert shown.security_groups == []
    assert shown.route_table.rows == [
        ("delete", (ANYONE, "NAT gateway us-east-1c")),
        ("create", (ANYONE, "tgw-0123456789abcdef0")),
    ]


@pytest.mark.parametrize(
    ("region", "host"),
    [
        ("eu-west-1", "console.aws.amazon.com"),
        ("us-gov-west-1", "console.amazonaws-us-gov.com"),
        ("cn-north-1", "console.amazonaws.cn"),
        ("eusc-de-east-1", "console.amazonaws-eusc.eu"),
    ],
)
def test_a_link_leads_to_the_console_of_its_partition_and_region(region, host):
    expected = f"https://{host}/vpc/home?region={region}#SubnetDetails:subnetId=subnet-0abc"

    assert api.console_url(examples.body(region=region), SUBNET) == expected


def test_a_part_links_to_its_parent_and_what_is_not_known_to_exist_has_no_link():
    part = api.Item(kind="Tags", name="t", label="Tags", id="t", parent=SUBNET.address)
    plan = examples.body(SUBNET, part)

    assert api.console_url(plan, part) == LINK
    assert api.console_url(plan, examples.SUBNET) is None
    assert api.console_url(plan, examples.doing("create", SUBNET)) is None
    assert api.console_url(examples.body(account=None), SUBNET) is None


def test_a_plan_stops_linking_to_what_has_been_deleted(client, flow):
    plan = flow.propose(examples.body(examples.doing("update", SUBNET)))
    client.force_login(flow.approver)

    def drawer():
        return client.get(plan.get_absolute_url(), {"resource": SUBNET.address}).text

    assert LINK in drawer()
    type(plan.cluster).objects.update(state="destroyed")
    assert LINK not in drawer()
