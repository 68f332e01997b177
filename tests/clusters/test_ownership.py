import csv
import re

import pytest

from planner import api
from tests.clusters import examples
from tests.clusters.pages import MARKUP, store_scan, text_of


def claim(cluster, ownership="owned", made_by="sheerplan"):
    return api.Claim(
        cluster=cluster,
        ownership=ownership,
        made_by=made_by,
        deleted_by_destroy=ownership == "owned",
        reason=f"It is tagged {ownership}.",
    )


def resource(id, *claims, name="main", **fields):
    return api.TaggedResource(label="VPC", name=name, id=id, claims=claims, **fields)


@pytest.fixture
def look(client, auditor):
    client.force_login(auditor)
    return lambda **query: text_of(client.get("/ownership/", query))


def test_each_cluster_has_its_own_answer(look, account, cluster):
    shared = resource(
        "vpc-1", claim(examples.NAME, "shared"), claim("other", made_by="another tool")
    )
    store_scan(account, tagged=(shared, resource("vpc-2", claim(examples.NAME))))

    assert "No conflicts in 2 resources" in look()
    assert "Shared No. It is tagged shared." in look(q="VPC-1")
    assert "of shop.k8s.local would delete is not known yet" in look(cluster=examples.NAME)
    assert "no built cluster named other" in look(cluster="other")
    assert "vpc-1" not in look(cluster=examples.NAME, show="deleted")


def test_conflicts_and_leftovers_are_flagged(look, flow, destroy_plan):
    flow.finish(flow.start(flow.approve(destroy_plan)))
    tagged = (
        resource("fine", claim("a")),
        resource("two", claim("a"), claim("b"), conflicts=("Two clusters own it.",)),
        resource("ours", claim(examples.NAME)),
        resource("volume", claim("old", made_by="kubernetes")),
        resource("legacy", legacy_cluster="older", conflicts=("Only a legacy tag.",)),
    )
    store_scan(flow.account, tagged=tagged)

    text = look(show="flagged")

    assert "4 of 5 resources need attention" in text
    assert "Two clusters own it." in text
    assert "Left over from shop.k8s.local, which was destroyed." in text
    assert "Left over from old, which seems gone" in text
    assert "older Legacy tag only No." in text


def test_a_global_resource_counts_once(look, account):
    for region in ("us-east-1", "eu-west-1"):
        store_scan(account, region, tagged=(resource("role", claim("a")),))

    assert "No conflicts in 1 resource," in look()


def test_what_could_not_be_read_is_named(look, account):
    assert "Not read yet: staging us-east-1." in look()

    unread = (examples.error(message="Roles are denied."),)
    store_scan(account, unread=unread, tagged=(resource("vpc-1", claim("a")),))

    assert "Roles are denied." in look()


def test_names_stay_text_in_the_page_and_the_export(client, look, account):
    tagged = (resource("a", claim("a"), name="=1+1"), resource(MARKUP, claim(MARKUP), name=MARKUP))
    store_scan(account, tagged=tagged)

    rows = csv.DictReader(client.get("/ownership/export.csv").getvalue().decode().splitlines())

    assert {row["name"] for row in rows} == {"'=1+1", MARKUP}
    for url in ("/ownership/", "/search/?q=<img"):
        assert "<img src=x" not in client.get(url).text
        assert MARKUP in text_of(client.get(url))


def test_scan_again_asks_a_job(client, look, account):
    client.post("/ownership/")

    assert account.scans.get().requested_at
    assert "Scanning" in look()


def test_a_new_scan_replaces_what_the_last_one_listed(look, account):
    for ids in (["vpc-1", "vpc-2"], ["vpc-1", "vpc-2"], ["vpc-2", "vpc-3"]):
        store_scan(account, tagged=[resource(id, claim("a")) for id in ids])

    assert re.findall(r"vpc-\d", look()) == ["vpc-2", "vpc-3"]


def test_pages_lose_no_resource_and_other_accounts_see_none(client, look, account, outsider):
    ids = [f"vpc-{number:02}" for number in range(60)]
    store_scan(account, tagged=[resource(id, claim("a")) for id in ids])

    assert re.findall(r"vpc-\d+", look() + look(page=2)) == ids
    client.force_login(outsider)
    assert "vpc-01" not in look() + text_of(client.get("/search/?q=vpc-0"))
    assert b"vpc-01" not in client.get("/ownership/export.csv").getvalue()


def test_the_export_answers_for_a_legacy_tag_as_the_page_does(client, look, account):
    store_scan(account, tagged=(resource("vpc-1", legacy_cluster="old", conflicts=("Odd.",)),))

    export = client.get("/ownership/export.csv", {"cluster": "old"}).getvalue().decode()

    [row] = csv.DictReader(export.splitlines())
    assert all(row.values())
    assert (row["cluster"], row["deleted_by_destroy"]) == ("old", "no")
    assert f"No. {row['reason']}" in look(cluster="old")
