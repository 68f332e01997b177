"""The dashboard in this process, on a SQLite file of its own, with an engineer signed in."""

import os
from contextlib import contextmanager
from urllib.parse import urlencode

import django
from django.core.management import call_command
from django.test import Client
from django.urls import reverse


class Browser(Client):
    def post(self, path, data=None, **options):
        """URL-encoded, as a browser sends a form without files."""
        if "content_type" not in options:
            data, options["content_type"] = urlencode(data), "application/x-www-form-urlencoded"
        return super().post(path, data, **options)


@contextmanager
def signed_in():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # they make a temporary folder
    django.setup()
    call_command("migrate", verbosity=0)
    from clusters.server.preload import preload
    from tests.clusters.conftest import make_account, make_user

    preload()  # as `serve` does
    client = Browser(SERVER_NAME="localhost")
    client.account = make_account("staging", "111111111111")
    client.user = make_user("engineer", client.account, "engineer")
    client.force_login(client.user)
    yield client


def editor(client, text, step):
    """A step of the wizard for this manifest or, without one, for a new cluster."""
    from clusters.web.wizard import drafts
    from tests.clusters.form_page import FormPage

    if text is None:
        page = FormPage(client, reverse("design-new")).type(name="bench.k8s.local")
        return page.go(step)
    draft = drafts.from_text(client.user, client.account, text, imported=False)
    return FormPage(client, f"{draft.get_absolute_url()}?step={step}")
