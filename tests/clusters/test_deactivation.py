import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse

from clusters.identity.tokens import create_token, use_token
from clusters.models import Event, Token


def on_the_page(admin, user, active):
    (client := Client()).force_login(admin)
    client.post(reverse("user", args=[user.pk]), {"is_active": "on"} if active else {})


def in_a_shell(admin, user, active):
    user.is_active = active
    user.save()


def in_sql(admin, user, active):
    User.objects.filter(pk=user.pk).update(is_active=active)


@pytest.mark.parametrize(
    ("deactivate", "reactivate"),
    [(on_the_page, in_sql), (in_a_shell, in_sql), (in_sql, on_the_page), (in_sql, in_a_shell)],
)
def test_sessions_and_tokens_end_for_good(client, admin, engineer, auditor, deactivate, reactivate):
    client.force_login(engineer)
    (colleague := Client()).force_login(auditor)
    secret, theirs = create_token(engineer, "ci", 7), create_token(auditor, "ci", 7)

    deactivate(admin, engineer, False)
    reactivate(admin, engineer, True)

    assert User.objects.get(pk=engineer.pk).is_active
    assert (client.get("/").status_code, use_token(secret)) == (302, None)
    assert (colleague.get("/").status_code, use_token(theirs).owner) == (200, auditor)
    revoked = Event.objects.get(text="revoked the API token “ci” of engineer")
    assert revoked.actor_name == ("admin" if deactivate is on_the_page else "Sheerplan")


def test_other_edits_end_nothing(client, admin, engineer):
    client.force_login(engineer)
    create_token(engineer, "ci", 7)
    on_the_page(admin, engineer, True)
    assert (client.get("/").status_code, Token.objects.count()) == (200, 1)
