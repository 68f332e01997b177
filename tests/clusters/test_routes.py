"""Every route and API operation, by each method and as each sort of person, against rules.py."""

import re
from contextlib import contextmanager

import pytest
from django.db import connection
from django.urls import URLResolver, get_resolver

from clusters.models import Draft, Event, Role
from clusters.web.api.operations import api
from clusters.web.forms import change_sets, cluster, plan
from tests.clusters import examples
from tests.clusters import world as worlds
from tests.clusters.rules import ANYONE, ENGINEERS, MEMBERS, OWNER, RULES
from tests.clusters.world import send

world = worlds.world

UNSAFE = ("POST", "PUT", "PATCH", "DELETE")
UNCOUNTED = {"clusters_event", "clusters_audience", "django_session"}
OURS = (examples.NAME, "111111111111", "shop-state", "shop-team", "fellow", "For the sale")


def routes(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


def requests_of(rule):
    if rule.GET is not None:
        yield "GET", {}, rule.GET
    if rule.POST is not None:
        yield "POST", rule.form, rule.POST
    for act, allowed in rule.acts.items():
        yield "POST", rule.form | {"act": act}, allowed


def refused(reply):
    sent_away = reply.headers.get("Location", "").startswith("/sign-in/?next=")
    return sent_away or reply.status_code in (401, 403, 404, 405)


@contextmanager
def tables_written():
    """The history, sessions and a token's time of use aside."""
    tables = set()

    def note(execute, sql, *rest):
        written = re.match(r'(?:INSERT|UPDATE|DELETE)[A-Z ]*"(\w+)"(?! SET "used_at")', sql)
        tables.update({written[1]} - UNCOUNTED if written else ())
        return execute(sql, *rest)

    with connection.execute_wrapper(note):
        yield tables


def leaks(reply, sent):
    text = reply.getvalue().decode(errors="replace") + str(reply.headers) + str(reply.cookies)
    return [name for name in (*OURS, "our-alias") if name in text and name not in str(sent)]


@pytest.fixture
def account(account):
    account.alias = "our-alias"  # "staging" is also a word on pages
    account.save()
    return account


def test_each_route_operation_button_and_role_has_a_rule():
    assert sorted(set(routes())) == sorted(RULES)
    for path, verbs in api.get_openapi_schema()["paths"].items():
        rule = RULES[path.replace("{id}", "<int:id>")]
        assert {verb.upper() for verb in verbs} == {method for method, *_ in requests_of(rule)}
    assert set(RULES["/clusters/<int:pk>/"].acts) == set(cluster.ACTS)
    assert set(RULES["/plans/<int:pk>/"].acts) == set(plan.ACTS)
    assert set(RULES["/change-sets/<int:pk>/"].acts) == set(change_sets.ACTS)
    assert set(Role.values) <= ANYONE


@pytest.mark.parametrize(
    "names",
    [ANYONE - MEMBERS, pytest.param(MEMBERS, marks=pytest.mark.exhaustive)],
    ids=["strangers", "members"],
)
def test_people_get_what_the_rules_say_and_a_refusal_changes_nothing(world, names):
    wrong, last = [], Event.objects.first().pk
    for route, rule in RULES.items():
        url = world.address(route)
        for method, form, allowed in requests_of(rule):
            # A second engineer shows something new only where a row has an owner.
            for name in sorted(names if allowed & ENGINEERS == OWNER else names - {"fellow"}):
                case = f"{name}: {method} {url} {form.get('act', '')}"
                with world.visit(name) as client, tables_written() as tables:
                    reply = send(client, method, f"{url}?q=shop", form)
                    if refused(reply) == (name in allowed):
                        wrong.append(f"{case} got {reply.status_code}")
                    if refused(reply):
                        done = Event.objects.filter(pk__gt=last).exclude(result="refused")
                        wrong += [f"{case} wrote {what}" for what in (*tables, *done)]
                    elif method == "GET":
                        wrong += [f"{case} wrote {table}" for table in tables]
                    if name in ("nobody", "outsider"):
                        wrong += [f"{case} saw {each}" for each in leaks(reply, form)]
    assert not wrong, "\n".join(wrong)


def test_an_outsiders_forms_cannot_name_our_account(world):
    pk = world.account.pk
    world.account.scans.update(requested_at=None)
    form = {"account": pk, "text": examples.MANIFEST, "url": "s3://state"}
    with world.visit("outsider") as client:
        for url in ("/import/", "/import/?from=store", "/design/", "/", "/addresses/"):
            reply = client.post(url, form | {"place": f"{pk}/us-east-1"}, follow=True)
            assert leaks(reply, form) == [], url
        world.cluster.refresh_from_db()
        assert Draft.objects.filter(account=pk).count() == world.account.lookups.count() == 1
        assert world.cluster.check_requested_at is None
        assert not world.account.scans.exclude(requested_at=None).exists()


def test_a_session_changes_nothing_without_the_csrf_token_and_opens_no_api(world):
    for route, rule in RULES.items():
        for method in UNSAFE:
            with world.visit("admin", csrf=True) as client, tables_written() as tables:
                client.defaults = {}
                reply = send(client, method, world.address(route), rule.form)
            if route.startswith("/api/") or rule.GET in (ANYONE, frozenset()):
                assert reply.status_code in (401, 403, 404, 405), (method, route)
            else:
                assert "The form is out of date" in reply.text, (method, route)
            assert not tables, (method, route)


def test_a_token_opens_no_page(world):
    with world.visit("admin") as client:
        client.cookies.clear()
        assert refused(client.get("/people/"))


@pytest.mark.exhaustive
def test_other_methods_do_no_more_than_get(world):
    wrong = []
    for route, rule in RULES.items():
        ruled = {method for method, *_ in requests_of(rule)}
        for method in {"GET", "HEAD", "OPTIONS", *UNSAFE} - ruled:
            for name in ("nobody", "outsider", "auditor"):
                with world.visit(name) as client, tables_written() as tables:
                    reply = send(client, method, world.address(route), {})
                if tables or not (refused(reply) or name in (rule.GET or ())):
                    wrong.append(f"{name}: {method} {route} got {reply.status_code}, {tables}")
    assert not wrong, "\n".join(wrong)
