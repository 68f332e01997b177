"""Chromium, and real sandboxes. Each test file has its own, so the files run in parallel."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from clusters.sandbox import BUILT
from tests.sandbox.running import TIMEOUT, Sandbox, eventually

NO_CHROMIUM = (
    "The browser tests need Chromium: install it with your package manager or with "
    "`.venv/bin/playwright install chromium`, or name its executable in TEST_CHROMIUM."
)
# The headless shell comes first: it has no window, tabs or toolbar to pay for.
ON_PATH = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def chromium(playwright):
    named = os.environ.get("TEST_CHROMIUM")
    places = (
        [named] if named else [*map(shutil.which, ON_PATH), playwright.chromium.executable_path]
    )
    return next((place for place in places if place and Path(place).exists()), None)


def signed_in(context, name):
    context.set_default_timeout(TIMEOUT * 1000)
    page = context.new_page()
    page.goto("/")
    page.get_by_role("button", name=name).click()
    page.wait_for_url("/")
    return page


@pytest.fixture(scope="package")
def browser():
    """Playwright runs an event loop, beside which Django's tests refuse to use the database."""
    with sync_playwright() as playwright:
        if not (path := chromium(playwright)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_CHROMIUM)
        expect.set_options(timeout=TIMEOUT * 1000)
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture(scope="package")
def start_sandbox(browser, tmp_path_factory):
    @contextmanager
    def start(*, examples):
        folder = tmp_path_factory.mktemp("sandbox")
        if not examples:
            (folder / BUILT).touch()
        with Sandbox(folder) as sandbox:
            eventually((folder / BUILT).exists, 3 * TIMEOUT)
            yield sandbox
        assert "Traceback" not in sandbox.log.read_text(), sandbox.log.read_text()

    return start


@pytest.fixture
def sign_in(browser, sandbox):
    """A page of that user's own browser. A script's error or foreign request fails it."""
    contexts, errors = [], []

    def note(message):
        if message.type == "error":
            errors.append((message.text, message.location["url"]))

    def note_origin(request):
        if not request.url.startswith((sandbox.url, "data:", "blob:")):
            errors.append(request.url)

    def page_of(name, **options):
        options["reduced_motion"] = "reduce"  # drawing spinners would keep a core busy
        contexts.append(context := browser.new_context(base_url=sandbox.url, **options))
        context.on("weberror", lambda failure: errors.append(failure.error))
        context.on("console", note)
        context.on("request", note_origin)
        return signed_in(context, name)

    yield page_of
    for context in contexts:
        context.close()
    assert errors == []
