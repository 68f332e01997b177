import pytest

from planner import api
from tests.clusters.hand_written import HAND_WRITTEN, specs

GPU = "nodes-GPU"
SPOT = HAND_WRITTEN.replace("  rootVolumeSize: 500\n", '  maxPrice: "0.50"\n')


def revised(text, **changes):
    before = api.blueprint_of(text)
    return api.revise(text, before, before.model_copy(update=changes))


def test_a_node_group_alone_leaves_the_details_as_they_are():
    group = api.NodeGroup(name=GPU, machine_types=("g5.xlarge",), max_size=3, zones=("us-east-1b",))
    spec = specs(revised(HAND_WRITTEN, node_groups=(group,)).manifest)[GPU]
    assert spec == specs(HAND_WRITTEN)[GPU] | {"maxSize": 3}


def test_details_that_were_read_are_written_back_without_a_change():
    assert revised(SPOT, group_details=api.group_details_of(SPOT)).manifest == SPOT


@pytest.mark.parametrize(
    "changes",
    [
        {"group_details": {GPU: api.GroupDetails(on_demand_base=1)}},
        {"node_size": ("g5.xlarge", "g4dn.xlarge")},
    ],
)
def test_a_spot_group_that_gains_a_mixed_instances_policy_stays_on_spot(changes):
    policy = specs(revised(SPOT, **changes).manifest)[GPU]["mixedInstancesPolicy"]
    assert policy["onDemandAboveBase"] == 0


def test_details_of_a_group_that_does_not_exist_are_an_error():
    design = revised(HAND_WRITTEN, group_details={"none": api.GroupDetails(image="ami-1")})
    assert (design.manifest, [each.code for each in design.findings]) == (None, ["invalid-choice"])
