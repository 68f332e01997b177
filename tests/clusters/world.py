"""A row of every sort in one account, and a browser for each sort of person."""

import re
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from django.contrib.auth.models import User
from django.db import transaction
from django.test import Client

from clusters.identity.tokens import create_token
from clusters.models import ChangeSet, Draft, Identity, ReservedCidr, Role
from clusters.web.auth.single_sign_on import Provider
from tests.clusters import examples
from tests.clusters.conftest import make_user
from tests.clusters.rules import RULES, SIGNED_IN


class World(SimpleNamespace):
    def address(self, route, pk=None):
        row = RULES[route].row
        pk = pk if pk is not None else row and getattr(self, row).pk
        return re.sub(r"<int:(pk|id)>", str(pk), route).replace("<int:number>", "1")

    @contextmanager
    def visit(self, name, csrf=False):
        """As that person, by session and by token. Whatever they change is undone."""
        self.client.cookies.clear()
        self.client.cookies.load(self.cookies.get(name, {}))
        self.client.defaults = self.tokens.get(name, {})
        self.client.handler.enforce_csrf_checks = csrf
        with transaction.atomic():
            yield self.client
            transaction.set_rollback(True)


@pytest.fixture
def world(flow, edit_plan, admin, outsider, settings, monkeypatch):
    monkeypatch.setattr(Provider, "openid_config", property(Mock(side_effect=OSError)))
    settings.SANDBOX_URL = settings.OIDC_ISSUER = "http://127.0.0.1:9"
    account, engineer, cluster = flow.account, flow.engineer, edit_plan.cluster
    make_user("fellow", account, Role.ENGINEER)
    make_user("auditor", account, Role.AUDITOR)
    make_user("emergency", account, Role.EMERGENCY)
    change_set = ChangeSet.objects.create(
        title="Move", edit={"kind": "image"}, reason="For the sale", key="1"
    )
    change_set.members.create(cluster=cluster, plan=edit_plan, stage=1)
    holder = make_user("kubeconfig", account, Role.KUBECONFIG)
    cookies, tokens = {}, {}
    for user in User.objects.filter(username__in=SIGNED_IN):
        (client := Client()).force_login(user)
        cookies[user.username] = {"sessionid": client.cookies["sessionid"].value}
        secret = create_token(user, f"{user}'s pipeline", 7)
        tokens[user.username] = {"HTTP_AUTHORIZATION": f"Bearer {secret}"}
    owned = {"account": account, "owner": engineer}
    return World(
        client=Client(),
        cookies=cookies,
        tokens=tokens,
        account=account,
        cluster=cluster,
        plan=edit_plan,
        change_set=change_set,
        preview=account.previews.create(name=examples.NAME, manifest=examples.MANIFEST),
        run=cluster.runs.get(),
        person=engineer,
        token=engineer.tokens.get(),
        draft=Draft.objects.create(**owned, name=examples.NAME, manifest=examples.MANIFEST),
        lookup=account.lookups.create(owner=engineer, url="s3://shop-state"),
        kubeconfig=cluster.kubeconfigs.create(owner=holder),
        identity=Identity.objects.create(issuer="https://example.com", subject="1", name="fellow"),
        group_role=account.group_roles.create(group="shop-team", role=Role.AUDITOR),
        reserved_cidr=ReservedCidr.objects.create(cidr="192.168.7.0/24", name="Office"),
    )


def send(client, method, url, form):
    if url.startswith("/api/") and method == "POST":
        return client.post(url, form, "application/json")
    return client.post(url, form) if method == "POST" else client.generic(method, url)
