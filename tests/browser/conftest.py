"""One real sandbox, with its queue and workers, and Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from clusters.sandbox import BUILT
from tests.sandbox.running import PATIENCE, Sandbox

NO_CHROMIUM = (
    "The browser tests need Chromium: install it with your package manager or with "
    "`.venv/bin/playwright install chromium`, or name its executable in TEST_CHROMIUM."
)
ON_PATH = ("chromium", "chromium-browser", "google-chrome")
# Plotly's map styles, which Sheerplan doesn't use.
HARMLESS = "Applying inline style violates"


@pytest.fixture(scope="package")
def browser():
    """Playwright runs an event loop, beside which Django's tests refuse to use the database."""
    with sync_playwright() as playwright:
        named = os.environ.get("TEST_CHROMIUM")
        places = (
            [named] if named else [*map(shutil.which, ON_PATH), playwright.chromium.executable_path]
        )
        path = next((place for place in places if place and Path(place).exists()), None)
        if not path:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_CHROMIUM)
        expect.set_options(timeout=PATIENCE * 1000 / 3)
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="package")
def sandbox(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sandbox")
    (folder / BUILT).touch()  # an empty fleet; the sandbox's own tests cover the examples
    with Sandbox(folder) as sandbox:
        yield sandbox
    assert "Traceback" not in sandbox.log.read_text(), sandbox.log.read_text()


@pytest.fixture
def sign_in(browser, sandbox):
    """Gives a page of that person's own browser. A script's error fails the test."""
    contexts, errors = [], []

    def note(message):
        if message.type == "error" and HARMLESS not in message.text:
            errors.append((message.text, message.location["url"]))

    def page_of(name):
        contexts.append(browser.new_context(base_url=sandbox.url))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.on("console", note)
        page.goto("/")
        page.get_by_role("button", name=name).click()
        page.wait_for_url("/")
        return page

    yield page_of
    for context in contexts:
        context.close()
    assert errors == []
