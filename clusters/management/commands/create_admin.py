import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import CommandError

from clusters.identity.users import name_is_taken
from clusters.management import base
from clusters.management.user_changes import NEW_ADMINISTRATOR, recorded

LABELS = {"username": "NAME", "email": "--email"}


class Form(UserCreationForm):  # type: ignore[type-arg]
    class Meta:
        model = User
        fields = ["username", "email"]

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if name_is_taken(name):
            raise ValidationError("That name is taken.")
        return name


class Command(base.Command):
    help = (
        "Create an administrator. The password is asked for or, without a terminal, "
        "is the first line of standard input."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME", help="to sign in with")
        parser.add_argument("--email", default="", metavar="ADDRESS")

    def handle(self, *args: Any, **options: Any) -> None:
        with recorded(NEW_ADMINISTRATOR):
            fields = {"username": options["name"], "email": options["email"], **_passwords()}
            form = Form(fields, instance=User(is_superuser=True, is_staff=True))
            if not form.is_valid():
                raise CommandError(
                    "\n".join(
                        f"{LABELS.get(field, 'The password')}: {' '.join(map(str, errors))}"
                        for field, errors in form.errors.items()
                    )
                )
            user = form.save()
        self.stdout.write(f"{user} is an administrator, and can sign in now.")


def _passwords() -> dict[str, str]:
    if sys.stdin.isatty():
        first, second = getpass("Password: "), getpass("The same again: ")
    else:
        first = second = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    if not first:
        raise CommandError("The password is empty. Type one, or send it on standard input.")
    return {"password1": first, "password2": second}
