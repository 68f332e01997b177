"""Which auditors see the events of users, their tokens and their sign-ins."""

import random
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse

from clusters.audit.log import record
from clusters.identity import accounts, sign_in_events, single_sign_on, tokens, users
from clusters.models import Audience, Event
from tests.clusters import examples
from tests.clusters.conftest import make_account, make_user
from tests.clusters.test_audit import download

fill = import_module("clusters.migrations.0012_fill_audiences").fill


@pytest.fixture
def other(db):
    return make_account("elsewhere", "222222222222")


@pytest.fixture(params=["as written", "as migrated"])
def seen_by(request):
    """All that a user gets from the page, its search, the exports and the API."""

    def seen_by(user):
        (client := Client()).force_login(user)
        token = {"Authorization": f"Bearer {tokens.create_token(user, 'reader', 7)}"}
        if request.param == "as migrated":
            Audience.objects.all().delete()
            fill(apps, None)
        pages = [client.get(reverse("audit"), query).text for query in ({}, {"q": "e"})]
        exports = [download(client, route) for route in ("audit-csv", "audit-json")]
        return [*pages, *exports, client.get("/api/v1/events", headers=token).text]

    return seen_by


def add(admin, name, *roles):
    users.save_user(admin, user := User(username=name), roles)
    return user


def use_sheerplan(admin, user, token):
    Client().force_login(user)
    sign_in_events.refused(user)
    users.change_password(user, "a long and new password")
    tokens.create_token(user, token, 7)
    tokens.revoke_token(admin, user.tokens.get())


def test_another_accounts_users_and_tokens_are_hidden(admin, auditor, other, seen_by):
    theirs = add(admin, "stranger", (other, "engineer"))
    use_sheerplan(admin, theirs, "their-pipeline")
    token = {"Authorization": f"Bearer {tokens.create_token(theirs, 'their-pipeline', 7)}"}
    submission = {"account": "staging", "manifest": examples.MANIFEST, "reason": "A slip"}
    tried = Client().post("/api/v1/revisions", submission, "application/json", headers=token)
    assert tried.status_code == 404
    theirs.is_active, theirs.email = False, "new@example.com"
    users.save_user(admin, theirs, [])
    record(admin, "person", "did something new to stranger")
    admin.grants.create(account=other, role="engineer")
    tokens.create_token(admin, "their-pipeline", 7)

    for text in seen_by(auditor):
        assert [name for name in ("stranger", "their-pipeline", "elsewhere") if name in text] == []
    for text in seen_by(make_user("their-auditor", other, "auditor")):
        assert "deactivated stranger" in text
        assert "their-pipeline" in text


def test_a_leavers_history_stays_and_their_next_accounts_is_hidden(
    admin, account, auditor, other, seen_by
):
    mover = add(admin, "mover", (account, "engineer"))
    use_sheerplan(admin, mover, "first-pipeline")
    users.save_user(admin, mover, [])
    users.save_user(admin, mover, [], password="set after they left")
    users.save_user(admin, mover, [(other, "engineer")])
    use_sheerplan(admin, mover, "second-pipeline")
    users.save_user(admin, mover, [])
    tokens.create_token(mover, "third-pipeline", 7)

    for text in seen_by(auditor):
        kept = ("added the user mover", "first-pipeline", "set a new password for mover")
        assert [words for words in kept if words not in text] == []
        assert [name for name in ("second-pipeline", "third-pipeline") if name in text] == []
    assert not any("first-pipeline" in t for t in seen_by(make_user("next", other, "auditor")))


def test_disconnecting_an_account_hides_nothing(admin, account, auditor, seen_by):
    use_sheerplan(admin, add(admin, "colleague", (account, "engineer")), "our-pipeline")
    accounts.disconnect_account(admin, account)

    for text in seen_by(auditor):
        assert "made colleague an engineer in staging" in text
        assert "our-pipeline" in text


def test_what_bears_on_every_account_shows_to_every_auditor(admin, auditor, engineer, seen_by):
    Client().force_login(admin)
    sign_in_events.refused(None)
    users.save_user(admin, User(username="second-admin", is_superuser=True), [])

    for text in seen_by(auditor):
        assert "made second-admin an administrator" in text
        assert "refused a sign-in as an unknown user" in text
    assert not any("second-admin" in text for text in seen_by(engineer))


def test_an_identity_is_not_taken_for_the_user_of_its_name(auditor, engineer, seen_by):
    claims = single_sign_on.Claims("https://id.example.com", "7", "engineer", "", [])
    with pytest.raises(single_sign_on.NotAdmitted):
        single_sign_on.admit(claims)

    assert not any("refused a sign-in" in text for text in seen_by(auditor))


@pytest.mark.parametrize("seed", range(3))
def test_a_token_shows_where_its_owner_had_a_role_and_the_migration_agrees(
    admin, account, other, seed
):
    chance, both = random.Random(seed), (account, other)
    auditors = {each: add(admin, f"auditor-{each}", (each, "auditor")) for each in both}
    held = {add(admin, f"user-{number}"): set() for number in range(3)}
    expected = {}
    for number in range(40):
        user = chance.choice(list(held))
        if chance.random() < 0.4:
            held[user] = set(chance.sample(both, chance.randint(0, 2)))
            user.is_superuser = chance.random() < 0.2
            users.save_user(admin, user, [(each, "engineer") for each in held[user]])
        else:
            sign_in_events.refused(user)
            tokens.create_token(user, f"token {number}", 7)
            if held[user]:
                expected[Event.objects.first()] = held[user]

    def visible():
        return {each: set(Event.objects.visible_to(user)) for each, user in auditors.items()}

    written = visible()
    assert expected
    assert {event: {a for a in both if event in written[a]} for event in expected} == expected
    Audience.objects.all().delete()
    fill(apps, None)
    assert visible() == written
