from django.urls import reverse

from clusters.identity.tokens import create_token, use_token
from clusters.models import Event, Token


def test_a_token_is_shown_once_and_stored_nowhere(client, engineer):
    client.force_login(engineer)
    page = client.post(reverse("tokens"), {"name": "ci", "days": "30"})
    secret = page.context["secret"]
    assert secret in page.text
    assert use_token(secret).owner == engineer
    assert secret not in client.get(reverse("tokens")).text
    assert secret not in str([*Token.objects.values(), *Event.objects.values()])


def test_only_its_owner_or_an_administrator_revokes_it(client, engineer, approver, admin):
    secret = create_token(engineer, "ci", 7)
    revoke = reverse("token-revoke", args=[Token.objects.get().pk])
    client.force_login(approver)
    assert client.post(revoke).status_code == 404
    client.force_login(admin)
    client.post(revoke)
    assert use_token(secret) is None
