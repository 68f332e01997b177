"""The findings that the dashboard adds to a plan."""

from tests.clusters import examples
from tests.clusters.examples import EDITED, MANIFEST


def found(plan):
    return [f"{f.severity} {f.code} {f.path}".strip() for f in plan.body.findings]


def test_a_cidr_block_belongs_to_the_first_open_plan_in_its_vpc(flow):
    def propose(name, vpc_id):
        body = examples.body(examples.doing("create", examples.SUBNET), vpc_id=vpc_id)
        return flow.propose(body, MANIFEST.replace("shop.", f"{name}."))

    assert found(propose("shop", "vpc-01")) == []
    assert found(propose("blog", "vpc-01")) == [
        "error block-claimed-by-open-plan spec.subnets[0].cidr"
    ]
    assert found(propose("wiki", "vpc-02")) == []


def test_a_revision_that_matches_a_manual_change_says_that_it_accepts_drift(flow, cluster):
    assert found(flow.propose(examples.body(examples.SCALE), EDITED, cluster)) == []
    resized = examples.GROUP.model_copy(update={"values": {"min_size": 2, "max_size": 7}})
    matching = MANIFEST.replace("maxSize: 2", "maxSize: 7")
    assert found(flow.propose(examples.body(resized), matching, cluster)) == [
        "warning accepts-drift"
    ]
