"""The fleet's table of what is open to the internet."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from clusters.changes import runs
from clusters.inventory import drift
from clusters.models import Cluster
from planner import api
from tests.clusters import emulated, examples
from tests.clusters.pages import text_of
from tests.planner.account.designs import NAME, design

aws, dashboard = emulated.aws, emulated.dashboard
URL = "/internet-access/"


def path(source, port=22, target="nodes", internet=True):
    ports = {"from_port": port, "to_port": port}
    return api.AccessPath(source=source, target=target, protocol="tcp", internet=internet, **ports)


@pytest.fixture
def table(client, engineer):
    client.force_login(engineer)
    return lambda **query: text_of(client.get(URL, query))


def check(cluster, errors=(), **found):
    drift.save_drift(Cluster.objects.get(pk=cluster.pk), examples.body(**found), errors)


def test_a_rule_that_was_added_by_hand_shows_until_it_is_removed(dashboard, aws):
    cluster = dashboard.built(design())
    assert "198.51.100.0/24 Port 22 cp, nodes" in dashboard.read(URL)
    filters = [{"Name": "tag:Name", "Values": [f"nodes.{NAME}"]}]
    group = aws.ec2.describe_security_groups(Filters=filters)["SecurityGroups"][0]["GroupId"]
    rule = {"IpProtocol": "tcp", "FromPort": 5432, "ToPort": 5432}
    rules = [rule | {"IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]
    aws.ec2.authorize_security_group_ingress(GroupId=group, IpPermissions=rules)
    dashboard.press(cluster.get_absolute_url(), act="check_drift")
    assert "0.0.0.0/0 Every address Drift Port 5432 nodes" in dashboard.read(URL)
    aws.ec2.revoke_security_group_ingress(GroupId=group, IpPermissions=rules)
    dashboard.press(cluster.get_absolute_url(), act="check_drift")
    assert "5432" not in dashboard.read(URL)


def test_only_what_the_internet_can_take_now_is_listed(cluster, table):
    missing, private = path("192.0.2.0/24"), path("10.0.0.0/8", internet=False)
    check(cluster, access=(path("203.0.113.0/24"), missing, private), opened=(missing,))
    text = table()
    assert [one in text for one in ("203.0.113.0", "192.0.2.0", "10.0.0.0")] == [True, False, False]


def test_an_applied_plan_counts_and_an_open_one_doesnt(flow, cluster, table):
    new, old = path("0.0.0.0/0"), path("203.0.113.0/24")
    check(cluster, access=(old,))
    body = examples.body(examples.OPEN_SSH, access=(new,), opened=(new,), closed=(old,))
    plan = flow.propose(body, examples.EDITED, cluster)
    assert "0.0.0.0/0" not in table()
    run = flow.start(flow.approve(plan))
    runs.end_run(run, "done", snapshot=runs._after_apply(run, body))
    assert ("0.0.0.0/0 Every address Port 22" in table(), old.source in table()) == (True, False)


def test_unknown_is_never_nothing_and_no_filter_on_ports_hides_it(cluster, table):
    assert "Unknown No drift check has read its access yet." in table(port=22, anywhere="on")
    check(cluster, access=())
    assert "found no way in" in table()
    assert "No cluster matches" in table(port=22)
    check(cluster, access=(), unread_security_groups=("sg-0a1b2c3d",))
    assert "Not read: sg-0a1b2c3d" in table(port=22)
    check(cluster, access=())
    check(cluster, [examples.error()])
    assert "A later check failed" in table(port=22)


def test_a_port_matches_ranges_and_all_traffic(cluster, table):
    everything = api.AccessPath(source="192.0.2.0/24", target="a", protocol="all", internet=True)
    ping = path("198.51.100.0/24", 8).model_copy(update={"protocol": "icmp"})
    check(cluster, access=(everything, ping, path("0.0.0.0/0", 443, "api")))
    assert ("All traffic" in (text := table(port=8)), "ICMP" in text) == (True, False)
    assert ("443" in (text := table(anywhere="on")), "All traffic" in text) == (True, False)
    assert "A port is a number from 0 to 65535." in table(port="ssh")


def test_it_loads_no_plan_and_only_the_users_clusters(cluster, table, client, outsider):
    check(cluster, access=(path("0.0.0.0/0"),))
    with CaptureQueriesContext(connection) as queries:
        assert "1 of 1 built cluster is open to every address" in table()
    assert not any("snapshot" in one["sql"] or "planbody" in one["sql"] for one in queries)
    client.force_login(outsider)
    assert "No cluster is built" in table()
