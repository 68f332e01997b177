"""Every route, as nobody and as someone from another account. A new one is walked by itself."""

import re

import pytest
from django.apps import apps
from django.test import Client
from django.urls import URLResolver, get_resolver

from clusters.models import Draft, StoreLookup
from clusters.workflow.administration import create_token
from tests.clusters import examples

PUBLIC = {"/healthz": 200, "/sign-in/": 200, "/sign-in/demo/": 405}
# The values of parameters that aren't a row's ID.
VALUES = {"number": "1", "group": "nodes", "step": "basics"}


def routes(patterns=None, prefix="/"):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


def addresses(ids):
    for route in routes():
        named = re.sub(r"<(?:\w+:)?(?!pk>|id>)(\w+)>", lambda m: VALUES[m[1]], route)
        for url in {re.sub(r"<int:(pk|id)>", str(pk), named) for pk in ids}:
            yield url, url != named


def rows():
    models = set(apps.get_app_config("clusters").get_models()) - {apps.get_model("clusters.Event")}
    return {model: list(model.objects.order_by("pk").values()) for model in models}


def test_nobody_gets_past_the_sign_in(client, db):
    for url, _ in addresses([1]):
        if url in PUBLIC:
            assert client.get(url).status_code == PUBLIC[url]
            continue
        for reply in (client.get(url), client.post(url)):
            if reply.status_code == 302:
                assert reply.url.startswith("/sign-in/"), url
            else:
                assert (url[:5], reply.status_code in (401, 404, 405)) == ("/api/", True), url


@pytest.fixture
def things(flow, edit_plan):
    """The IDs of rows of every sort that belong to the account, or to its engineer."""
    draft = Draft.objects.create(
        owner=flow.engineer, account=flow.account, name=examples.NAME, manifest=examples.MANIFEST
    )
    lookup = StoreLookup.objects.create(owner=flow.engineer, account=flow.account, url="s3://shop.")
    create_token(flow.engineer, examples.NAME, 7)
    cluster = edit_plan.cluster
    owned = [flow.account, draft, lookup, cluster, cluster.runs.get(), flow.engineer.tokens.get()]
    return {row.pk for row in (*owned, *cluster.plans.all(), *cluster.revisions.all())}


def test_another_accounts_user_sees_and_changes_nothing(things, outsider, settings):
    settings.SANDBOX_URL = "http://127.0.0.1:9"
    own = outsider.grants.first().account
    secret = create_token(outsider, "theirs", 7)
    client = Client(headers={"Authorization": f"Bearer {secret}"})
    client.force_login(outsider)
    theirs = (f"/accounts/{own.pk}/", f"/tokens/{outsider.tokens.get().pk}/")
    before = rows()
    for url, of_a_row in addresses(things):
        if url.startswith(theirs):
            continue
        replies = [client.get(url, {"q": "shop"})] + ([client.post(url)] if of_a_row else [])
        for reply in replies:
            assert examples.NAME.encode() not in reply.getvalue(), url
            assert not of_a_row or reply.status_code in (403, 404, 405), url
    outsider.tokens.update(used_at=None)
    assert rows() == before
