"""What the pages say when AWS denies a read, which the sandbox never does."""

import pytest

from tests.clusters import emulated
from tests.planner.account.designs import NAME, design

aws, dashboard = emulated.aws, emulated.dashboard


def list_store(dashboard, url):
    return dashboard.press("/import/?from=store", account=dashboard.account.pk, url=url)


def test_with_every_read_denied_nothing_counts_as_none(dashboard):
    dashboard.deny(lambda service, _: service != "sts")

    dashboard.press("/ownership/")

    assert "unknown unknown unknown" in dashboard.read(dashboard.account.get_absolute_url())
    ownership = dashboard.read("/ownership/")
    assert "Allow ec2:DescribeVpcs" in ownership
    assert "No resource carries" not in ownership
    assert "No VPC has been read" in dashboard.read("/addresses/")
    assert "No VPC has it" not in dashboard.read("/addresses/", q="10.0.0.0/16")
    assert "not everything could be read" in dashboard.read("/search/", q="vpc-0a1b2c3d")


def test_with_ec2_denied_counts_are_lower_bounds_and_no_cluster_seems_gone(dashboard):
    dashboard.aws.given(design())
    tags = [{"Key": "kubernetes.io/cluster/other", "Value": "shared"}]
    dashboard.aws.iam.tag_role(RoleName=f"nodes.{NAME}", Tags=tags)
    dashboard.deny(lambda service, _: service == "ec2")

    dashboard.press("/ownership/")

    assert "unknown at least" in dashboard.read(dashboard.account.get_absolute_url())
    ownership = dashboard.read("/ownership/")
    assert "The rest is not known." in ownership
    assert "seems gone" not in ownership


@pytest.mark.parametrize("denied", ["ec2", "iam", "s3", "autoscaling"])
def test_a_cluster_that_cannot_be_read_is_unknown_on_every_page(dashboard, denied):
    url = dashboard.built(design()).get_absolute_url()
    assert "In sync" in dashboard.read(url)
    dashboard.deny(lambda service, _: service == denied)

    for act in ("check_drift", "preview_destroy", "check_health"):
        dashboard.press(url, act=act)

    drift = dashboard.read(url, tab="drift")
    assert f"Allow {denied}:" in drift
    assert ("In sync" in drift, "No drift" in drift) == (False, False)
    assert NAME in dashboard.read("/", state="unknown")
    for text in (dashboard.read(url, tab="ownership"), dashboard.read("/ownership/", cluster=NAME)):
        assert "would delete is not known." in text
        assert f"Allow {denied}:" in text
        assert "Yes." not in text
    assert "No instances" not in dashboard.read(url, tab="health")
    destroy = dashboard.read(dashboard.press(url, act="plan_destroy", reason="Done"))
    assert "Changes are unknown" in destroy
    assert ("0 kept" in destroy, "Kept Nothing." in destroy) == (False, False)


def test_a_denied_state_store_names_the_permission(dashboard):
    dashboard.aws.s3.put_object(Bucket="state", Key=f"{NAME}/config", Body=design())

    dashboard.deny(lambda _, operation: operation == "get_object")
    text = dashboard.read(list_store(dashboard, "s3://state"))
    assert f"{NAME} can't be imported." in text
    assert "Allow s3:GetObject" in text

    dashboard.deny(lambda service, _: service == "s3")
    text = dashboard.read(list_store(dashboard, "s3://state"))
    assert "Check the spelling of state. If it is right: Allow s3:ListBucket" in text
    assert "No clusters here" not in text


def test_a_mistyped_bucket_can_be_corrected(dashboard):
    response = dashboard.client.get(list_store(dashboard, "s3://stat/kops"))

    assert "There is no bucket named stat. Check its spelling." in response.text
    assert "plan again" not in response.text.lower()
    again = f"/import/?from=store&account={dashboard.account.pk}&url=s3%3A%2F%2Fstat%2Fkops"
    assert again.replace("&", "&amp;") in response.text
    assert 'value="s3://stat/kops"' in dashboard.client.get(again).text


def test_only_configs_that_describe_their_cluster_are_offered(dashboard):
    files = {
        f"{NAME}/config": design(),
        "broken.k8s.local/config": "kind: Cluster\nspec: [",
        "notes.k8s.local/config": "Just a note.",
        "copy.k8s.local/config": design(),
        "group.k8s.local/config": design("group.k8s.local"),
        "group.k8s.local/instancegroup/nodes": "spec: {",
    }
    for key, text in files.items():
        dashboard.aws.s3.put_object(Bucket="state", Key=key, Body=text)

    address = list_store(dashboard, "s3://state")

    assert [row[0] for row in dashboard.client.get(address).context["rows"]] == [NAME]
    text = dashboard.read(address)
    assert text.count("can't be imported.") == 4
    assert "broken.k8s.local/config, line 2:" in text
    assert "group.k8s.local/instancegroup/nodes, line 1:" in text
