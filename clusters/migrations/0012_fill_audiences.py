"""Settles which auditors see each stored event of no account, by replaying the audit log.

Those events name the user whom they concern only in their sentence. One that fits no sentence
below, and that an administrator or Sheerplan caused, is left to administrators.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Q

ROLE = re.compile(
    r"made (?P<user>\S+) an? (?P<role>\w+)( holder)? in \S+(, going by their groups)?"
    r"|took the (?P<lost>\w+) role in \S+ from (?P<loser>[^\s,]+)(, going by their groups)?"
)
ADMINISTRATOR = re.compile(
    r"made (?P<user>\S+) (?P<ended>no longer )?an administrator|added the administrator (?P<new>[^\s,]+)"
)
NAMES_A_USER = re.compile(
    r"(?:added the (?:person|user|administrator)|made(?= \S+ (?:no longer )?an administrator)"
    r"|[dr]eactivated|changed the email address of|set a new password for|let"
    r"|ended the single sign-on of|refused a sign-in as|revoked the API token “.*” of) ([^\s,]+)",
    re.DOTALL,
)
ABOUT_THE_ACTOR = re.compile(
    r"signed (in|out)|downloaded |changed their password|(made|created) the API token"
)
ABOUT_EVERYONE = re.compile(r"was restored from a backup|refused a sign-in as an unknown ")
# This refusal names an identity, which may have the name of a user who is somebody else.
UNCONFIRMED = re.compile(r"already has a (person|user) with the name")


class Replay:
    """Who held which role, and who was an administrator, as of the event that was read last."""

    def __init__(self, apps: Apps) -> None:
        users = apps.get_model("auth", "User").objects
        events = apps.get_model("clusters", "Event").objects
        self.events = events.filter(Q(account_id=None) | Q(action="role", result="ok")).values(
            "pk", "action", "text", "actor_id", "account_id"
        )
        self.ids = dict(users.values_list("username", "pk"))
        self.administrators = set(users.filter(is_superuser=True).values_list("pk", flat=True))
        self.roles: defaultdict[int, set[tuple[int, str]]] = defaultdict(set)
        for grant in apps.get_model("clusters", "Grant").objects.all():
            self.roles[grant.user_id].add((grant.account_id, grant.role))
        self.last: defaultdict[int, set[int]] = defaultdict(set)
        self.early: defaultdict[int, list[int]] = defaultdict(list)
        self.joined: set[tuple[int, int]] = set()
        for event in self.events.filter(action__in=["role", "person"]).order_by("-pk").iterator():
            self.follow(event, backwards=True)

    def follow(self, event: Mapping[str, Any], *, backwards: bool = False) -> int | None:
        """Returns the user whose role this changed."""
        text = str(event["text"])
        if event["action"] == "role" and (found := ROLE.fullmatch(text)):
            if user := self.ids.get(found["user"] or found["loser"]):
                held, role = self.roles[user], (event["account_id"], found["role"] or found["lost"])
                (held.add if bool(found["user"]) != backwards else held.discard)(role)
            return user
        found = ADMINISTRATOR.match(text) if event["action"] == "person" else None
        if found and (user := self.ids.get(found["user"] or found["new"])):
            is_one = bool(found["ended"]) == backwards
            (self.administrators.add if is_one else self.administrators.discard)(user)
        return None

    def audiences(self) -> Iterator[dict[str, Any]]:
        for event in self.events.order_by("pk").iterator():
            changed = self.follow(event)
            if event["account_id"] is None:
                yield from self.of_no_account(event)
            elif changed:
                yield from self.of_role(event["pk"], changed, event["account_id"])

    def of_role(self, pk: int, user: int, account: int) -> Iterator[dict[str, Any]]:
        early = [] if (user, account) in self.joined else self.early[user]
        self.joined.add((user, account))
        self.last[user].add(account)
        for each in (pk, *early):
            yield {"event_id": each, "user_id": user, "account_id": account}

    def of_no_account(self, event: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        if ABOUT_EVERYONE.match(str(event["text"])):
            yield {"event_id": event["pk"], "every_account": True}
        elif user := self.concerned(event):
            everywhere = user in self.administrators and event["action"] != "token"
            self.last[user] = {account for account, _ in self.roles[user]} or self.last[user]
            if not (self.last[user] or everywhere):
                self.early[user].append(event["pk"])
            row = {"event_id": event["pk"], "user_id": user, "every_account": everywhere}
            yield from (row | {"account_id": account} for account in self.last[user] or [None])

    def concerned(self, event: Mapping[str, Any]) -> int | None:
        text, actor = str(event["text"]), event["actor_id"]
        if found := NAMES_A_USER.match(text):
            if event["action"] == "sign_in" and self.names_an_identity(event["pk"]):
                return None
            return self.ids.get(found[1])
        own = ABOUT_THE_ACTOR.match(text) or actor not in self.administrators
        return actor if own and isinstance(actor, int) else None

    def names_an_identity(self, pk: int) -> bool:
        details = self.events.values_list("details", flat=True).get(pk=pk)
        return bool(UNCONFIRMED.search(str(details)))


def fill(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    audience = apps.get_model("clusters", "Audience")
    rows = (audience(**fields) for fields in Replay(apps).audiences())
    while batch := list(islice(rows, 2000)):
        audience.objects.bulk_create(batch)


class Migration(migrations.Migration):
    dependencies = [("clusters", "0011_audiences_and_verification")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
