from tests.planner.account.designs import PUBLIC
from tests.planner.operations.conftest import small

SUBNETS = [*PUBLIC, {"name": "b", "zone": "us-east-1a", "type": "Public", "cidr": "172.20.64.0/19"}]


def test_a_rolling_update_replaces_instances_in_a_subnet_that_their_group_has_left(boot):
    cluster = boot(small(subnets=SUBNETS, nodes={"subnets": ["b"]}))
    cluster.change(small(subnets=SUBNETS))
    (replacement,) = cluster.plan().changes
    assert [replacement.id] == cluster.ids("nodes")
    assert [field.name for field in replacement.fields] == ["subnet"]

    assert cluster.run().state == "done"
    cluster.change(small())
