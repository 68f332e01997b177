from clusters.web.charts import architecture
from planner import api
from tests.clusters.examples import GROUP, SUBNET, body


def item(kind, name, **fields):
    return api.Item(kind=kind, name=name, label=kind, **fields)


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
