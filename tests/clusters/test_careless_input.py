"""No address, form or API request ends in a traceback. The wizard's forms have their own test."""

import json
import os
from contextlib import contextmanager

from django.db import connection
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from clusters.web.views import cluster, plan
from tests.clusters import examples
from tests.clusters import world as worlds
from tests.clusters.rules import RULES

world = worlds.world

NUMBERS = [-1, 0, 1, 2**31, 2**63 - 1, 2**63, -(2**63) - 1, 10**400]
ODD = ["", " ", "a\0", "\r\n", "%", "²", "1e999", "nan", "9" * 5000, "é" * 300, "//[", "http://["]
ODD += [
    "0001-01-01",
    "9999-12-31",
    "0.0.0.0/0",
    "::/0",
    "/33",
    "s3://a.b/\0",
    "{0}{%",
    "\U0010ffff",
]
TEXTS = st.sampled_from([*ODD, *map(str, NUMBERS)]) | st.text(max_size=8)
JSON = st.recursive(
    TEXTS | st.sampled_from([*NUMBERS, None, True, 1.5, "\ud800", f"{examples.EDITED}#\0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=2,
)
QUERY = {
    "/": "q page account environment region state show sort",
    "/sign-in/": "next",
    "/sign-in/sso/callback/": "state code error",
    "/reviews/": "page",
    "/search/": "q jump",
    "/addresses/": "q need size page",
    "/ownership/": "q cluster show page",
    "/audit/": "q cluster person since until show plan before",
    "/clusters/": "q page from to resource",
    "/plans/": "q show resource page group",
    "/runs/": "was listed",
    "/api/": "limit offset after cluster_id plan_id state",
}
FIELDS = "address digest typed_name ticks accounts account url next base_revision"
CHOICES = {"tab": [*cluster.TABS, *plan.TABS], "from": ["paste", "upload", "store"]}
TARGETS = ["", "", "drawer", "progress", "palette-results"]
WIZARD = ("/design/", "/design/<int:pk>/", "/clusters/<int:pk>/edit/")


@contextmanager
def as_strict_as_postgresql():
    """SQLite stores what PostgreSQL refuses."""

    def check(execute, sql, params, *rest):
        for text in (param for param in params or () if isinstance(param, str)):
            assert b"\0" not in text.encode()
            assert not text.startswith(("{", "[")) or "\\u0000" not in text
        return execute(sql, params, *rest)

    with connection.execute_wrapper(check):
        yield


def some(names, values):
    return st.dictionaries(st.sampled_from(names), values, min_size=1, max_size=2)


@st.composite
def requests(draw, world, route):
    rule = RULES[route]
    pk = draw(st.sampled_from([None] * 12 + [0, 2**63, 10**400]))
    names = QUERY[max((start for start in QUERY if route.startswith(start)), key=len)].split()
    query = {name: draw(st.sampled_from(values)) for name, values in CHOICES.items()}
    act = draw(st.sampled_from([None, *rule.acts]))
    posting = (
        rule.acts.get(act, rule.POST) if rule.GET is None or act or draw(st.booleans()) else ()
    )
    who = draw(st.sampled_from(sorted((posting or rule.GET or {"admin"}) - {"outsider"})))
    request = {"path": world.address(route, pk), "query_params": query}
    if not posting:
        query |= draw(some(names, TEXTS))
        return who, "get", request | {"headers": {"HX-Target": draw(st.sampled_from(TARGETS))}}
    fields = [*rule.form, *rule.form, *FIELDS.split()]
    form = rule.form | {"act": act or "", "account": world.account.pk}
    if route.startswith("/api/"):
        body = json.dumps(rule.form | draw(some([*rule.form, "base_revision"], JSON)))
        body = draw(st.sampled_from([body] * 8 + [body[:-9], "[" * 100_000, b"\xff", "null", ""]))
        return who, "post", request | {"data": body, "content_type": "application/json"}
    referer = draw(st.sampled_from(["", "http://[", "/audit/"]))
    return (
        who,
        "post",
        request | {"data": form | draw(some(fields, TEXTS)), "HTTP_REFERER": referer},
    )


def test_no_request_gives_a_traceback(world):
    routes = [route for route in RULES if route not in WIZARD]
    # Routes with more to fill in come up more often.
    weighted = [r for r in routes for _ in range(1 + len(RULES[r].form) + len(RULES[r].acts))]

    @settings(
        max_examples=int(os.environ.get("TEST_EXAMPLES", 120)),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.sampled_from(weighted).flatmap(lambda route: requests(world, route)))
    def send(drawn):
        who, method, request = drawn
        with world.visit(who) as client, as_strict_as_postgresql():
            reply = getattr(client, method)(**request)
            reply.getvalue()
        assert reply.status_code < 500 or request["path"] == "/readyz"

    send()


def test_a_named_charset_brings_no_lone_surrogate(client, engineer):
    client.force_login(engineer)
    content_type = "text/plain; charset=utf-7"
    assert client.get("/audit/?q=%2B2AA-", CONTENT_TYPE=content_type).status_code == 200


def test_a_nul_in_the_address_is_named(client, db):
    reply = client.get("/audit/?q=%00")
    assert (reply.status_code, "NUL character" in reply.text) == (400, True)
