"""Markup, a formula, a header and chat mentions in every text that people give."""

import csv
import io
import json
import re
from html.parser import HTMLParser

import pytest

from clusters import jobs
from clusters.changes import proposals
from clusters.models import Account, ChangeSet, Cluster, Draft, Event, Identity, Plan
from clusters.web.views import cluster, plan
from planner import api
from tests.clusters import examples, test_notifications
from tests.clusters import world as worlds
from tests.clusters.pages import store_scan
from tests.clusters.rules import ACCOUNT_FORM, PERSON_FORM, RULES

world, webhook = worlds.world, test_notifications.webhook

PLACES = ["reason", "comment", "objection", "token", "group", "claim", "draft", "manifest", "label"]
PLACES += ["risk", "vpc", "owner", "query", "store", "set", "preview", "freeze"]


def nasty(place):
    return f"=x-{place}\"' evil=1><evil> <!here> @all [a](b)\r\nBcc: x"


class Page(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag != "evil"
        for name, _ in attributes:
            assert name != "evil"
            assert not name.startswith("on")

    def handle_comment(self, text):
        assert text != "here"


@pytest.fixture
def littered(world, flow, client, admin):
    def post(user, url, form):
        client.force_login(user)
        assert client.post(url, form).status_code in (200, 302)

    account, engineer = world.account, flow.engineer
    label = f"  cloudLabels:\n    team: {json.dumps(nasty('label'))}\n  networkCIDR"
    manifest = f"# {nasty('manifest')[:-8]}\n" + examples.EDITED.replace("  networkCIDR", label)
    body = {"account": account.alias, "manifest": manifest, "reason": nasty("reason")}
    engineer.username = "@channel"  # a name that the form allows
    engineer.save()
    client.post("/api/v1/revisions", body, "application/json", **world.tokens["engineer"])
    change = api.FieldChange(name="tags", before=None, after={"team": nasty("label")})
    risk = api.Risk(topic="access", text=nasty("risk"))
    item = examples.doing("update", examples.GROUP, fields=(change,), risks=(risk,))
    subnet = examples.doing("update", examples.SUBNET, summary=nasty("label"))
    world.plan = flow.planned(Plan.objects.first(), examples.body(item, subnet))
    page = world.plan.get_absolute_url()
    post(engineer, page, {"act": "comment", "text": nasty("comment"), "address": item.address})
    post(flow.approver, page, {"act": "ask_for_changes", "text": nasty("objection")})
    other = proposals.submit(engineer, account, manifest.replace("shop.", "b."), nasty("reason"))
    flow.finish(flow.start(flow.approve(flow.planned(other, examples.body(*examples.CREATES)))))
    ChangeSet.objects.update(title=nasty("set"), reason=nasty("set"))
    account.previews.update(reason=nasty("preview"), manifest=manifest, undoes=nasty("preview"))
    freeze = {"starts": "2020-01-01T00:00Z", "ends": "2120-01-01T00:00Z", "reason": nasty("freeze")}
    Account.objects.update(guardrails_data={"freezes": [freeze]})
    post(engineer, "/tokens/", {"name": nasty("token"), "days": 7})
    group = {"group": nasty("group"), "role": "auditor", "accounts": account.pk}
    post(admin, "/people/groups/", group)
    Identity.objects.update(subject=nasty("claim"), groups=[nasty("claim")])
    Draft.objects.update(name=nasty("draft"), reason=nasty("draft"), manifest=manifest)
    account.lookups.update(url=f"s3://state/{nasty('store')}")
    claim = api.Claim(
        cluster=nasty("owner"),
        ownership="owned",
        made_by="another tool",
        deleted_by_destroy=False,
        reason=nasty("owner"),
    )
    tagged = api.TaggedResource(label="VPC", name=nasty("vpc"), id="vpc-1", claims=(claim,))
    subnet = {"id": "subnet-1", "name": nasty("vpc"), "zone": "us-east-1a", "cidr": "10.0.0.0/24"}
    vpc = {"id": "vpc-1", "name": nasty("vpc"), "cidrs": ["10.0.0.0/16"], "owner": account.aws_id}
    store_scan(account, tagged=[tagged], vpcs=[vpc | {"subnets": [subnet]}])
    return world


def addresses(world):
    queries = {
        "/clusters/<int:pk>/": [{"tab": tab} for tab in cluster.TABS],
        "/plans/<int:pk>/": [{"tab": tab, "resource": examples.GROUP.address} for tab in plan.TABS],
        "/design/<int:pk>/": [{"step": step} for step in ("basics", "review", "yaml")],
        "/compare/": [{"cluster": list(Cluster.objects.values_list("pk", flat=True)), "all": 1}],
        "/change-sets/new/": [
            {"all": 1, "action": "set", "field": field, "value": nasty("query")}
            for field in ("cloudLabels.a", nasty("query"))
        ],
        "/search/": [{"q": "evil"}, {"q": nasty("query")}],
        **{route: [{}, {"q": nasty("query")}] for route in ("/", "/audit/", "/ownership/")},
    }
    for route, rule in RULES.items():
        if rule.GET and not route.startswith(("/readyz", "/sign-")):
            who = next(name for name in ("admin", "engineer", "kubeconfig") if name in rule.GET)
            for query in queries.get(route, [{}]):
                yield who, world.address(route), query


def test_in_pages_and_exports(littered):
    seen = set()
    for who, url, query in addresses(littered):
        with littered.visit(who) as client:
            reply = client.get(url, query, follow=True)
            text, kind = (
                reply.getvalue().decode(errors="replace"),
                reply["Content-Type"].partition(";")[0],
            )
        assert (reply.status_code, "evil" in str(reply.headers)) == (200, False), url
        if kind == "text/html":
            Page().feed(text)
            seen.update(re.findall(r"=x-([a-z]+)", text))
        elif kind == "text/csv":
            header, *rows = csv.reader(io.StringIO(text, newline=""))
            assert {len(row) for row in rows} == {len(header)}, url
            assert "evil" in text or "'@channel" in text
            assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
        elif kind == "application/zip":
            assert "attachment" in reply["Content-Disposition"]
        elif kind == "application/json":
            json.loads(text)
        else:
            assert kind in ("application/yaml", "text/plain")
            assert "\nBcc" not in text
        assert url == "/healthz" or reply["X-Content-Type-Options"] == "nosniff"
    assert seen == set(PLACES)


def test_in_email_and_webhooks(littered, webhook, mailoutbox):
    jobs.send_notice(Event.objects.filter(action="plan", plan_id=littered.plan.pk).get().pk)
    [mail], [posted] = mailoutbox, webhook.bodies
    assert (mail.message().get_content_type(), mail.recipients()) == (
        "text/plain",
        ["ops@example.com"],
    )
    assert f"@channel: {' '.join(nasty('reason').split())}\n" in mail.body
    assert "=x-reason" in posted["text"]
    assert not re.search(r"^Bcc|<|>|@\w|\]\(", posted["text"], re.MULTILINE)


def test_names_take_no_markup_at_all(client, admin):
    client.force_login(admin)
    for url, form, names in [
        ("/accounts/new/", ACCOUNT_FORM, ["alias", "regions", "read_role", "notice_emails"]),
        ("/people/new/", PERSON_FORM, ["username", "email"]),
    ]:
        page = client.post(url, form | dict.fromkeys(names, nasty("name")))
        assert set(page.context["form"].errors) == set(names)
        Page().feed(page.text)
