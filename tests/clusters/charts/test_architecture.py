from clusters.web.charts import architecture
from planner import api
from tests.clusters.examples import GROUP, NAME, SUBNET, VPC, body, doing


def item(kind, name, **fields):
    return api.Item(kind=kind, name=name, label=kind, **fields)


def titles(cards):
    return [card.title for card in cards]


def test_utility_subnets_stand_above_private_ones_and_a_group_stands_in_each_of_its_subnets():
    wanted = [("b", "b", "Private"), ("a", "a", "Private"), ("utility-a", "a", "Utility")]
    subnets = [item("Subnet", name, area="subnet", zone=zone) for name, zone, _ in wanted]
    planned = [
        api.PlannedSubnet(name=name, zone=zone, type=kind, address=f"Subnet/{name}")
        for name, zone, kind in wanted
    ]
    group = item("Group", f"nodes.{NAME}", area="subnets", subnets=("Subnet/a", "Subnet/b"))
    role = item("Role", "r", area="iam")
    plan = api.Plan(cluster=NAME, subnets=planned, resources=(VPC, *subnets, group, role))

    drawing = architecture.draw(plan)

    a, b = drawing.zones
    assert (a.name, b.name) == ("a", "b")
    assert [box.card.title for box in a.public] == ["utility-a"]
    assert titles(a.private[0].group) == titles(b.private[0].group) == ["nodes"]
    assert drawing.frame.item == VPC
    assert [(title, titles(group)) for title, group in drawing.rail] == [("IAM", ["r"])]


def test_parts_fold_into_their_parent_which_takes_their_counts_and_edges():
    role = item("Role", "r", area="iam")
    profile = item("Profile", "p", area="part", parent=role.address)
    template = item(
        "Template", "t", area="part", parent=GROUP.address, action="update", needs=("Profile/p",)
    )
    hook = item("Hook", "h", area="part", parent=template.address, action="delete")

    cards = architecture.fold(body(role, profile, template, hook))

    group = cards[GROUP.address]
    assert cards[hook.address] is group
    assert group.part_counts == [("delete", 1), ("update", 1)]
    assert group.needs == sorted([cards[SUBNET.address].number, cards[role.address].number])


def test_a_resource_whose_place_is_gone_is_still_drawn():
    orphan = item("Route", "orphan", area="part", parent="Table/gone")
    homeless = item("Group", "homeless", area="subnets", subnets=("Subnet/gone",))

    assert titles(architecture.draw(body(orphan, homeless)).network) == ["orphan", "homeless"]


def test_a_crowded_subnet_shows_its_delete_and_folds_what_is_unchanged():
    groups = [GROUP.model_copy(update={"name": f"g{n}"}) for n in range(40)]
    groups[-1] = doing("delete", groups[-1])

    group = architecture.draw(body(*groups)).zones[0].public[0].group

    assert group.shown[0].title == "g39"
    assert len(group.shown) + len(group.folded) == 41
    assert len(group.shown) < 10
    assert group.folded_counts == []
