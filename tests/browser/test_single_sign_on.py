"""Outside the sandbox, under gunicorn and in Chromium, which enforces the security policy."""

import os
import secrets
import socket
import subprocess
import sys

import pytest
import requests
from playwright.sync_api import expect

from tests.clusters.provider import register, running_provider
from tests.sandbox.running import TIMEOUT

pytestmark = [pytest.mark.browser, pytest.mark.exhaustive]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The provider is on localhost and Sheerplan on 127.0.0.1, so they are different sites."""
    folder = tmp_path_factory.mktemp("site")
    with running_provider() as issuer, socket.create_server(("127.0.0.1", 0)) as listener:
        register(issuer, "1", preferred_username="admin", groups=["platform"])
        register(issuer, "2", preferred_username="auditor", groups=["everyone"])
        url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        environment = os.environ | {
            "DJANGO_SETTINGS_MODULE": "clusters.project.settings",
            "REDIS_URL": f"unix://{folder}/no-queue.sock",
            "SHEERPLAN_DATA_DIR": str(folder),
            "SHEERPLAN_SECRET_KEY": secrets.token_hex(32),
            "SHEERPLAN_URL": url,
            "SHEERPLAN_OIDC_ISSUER": issuer,
            "SHEERPLAN_OIDC_CLIENT_ID": "sheerplan",
            "SHEERPLAN_OIDC_CLIENT_SECRET": "secret",
            "SHEERPLAN_OIDC_NAME": "Example ID",
            "SHEERPLAN_OIDC_ADMIN_GROUP": "platform",
        }
        python = [sys.executable, "-m"]
        subprocess.run([*python, "clusters.cli", "migrate", "-v0"], env=environment, check=True)
        options = [f"--bind=fd://{fd}", "--threads=4", "--no-control-socket", "--timeout=0"]
        command = [*python, "gunicorn", *options, "--graceful-timeout=1", "clusters.project.wsgi"]
        with subprocess.Popen(command, env=environment, pass_fds=[fd]) as server:
            yield url
            server.terminate()


@pytest.fixture
def page(browser, site):
    with browser.new_context(base_url=site) as context:
        context.set_default_timeout(TIMEOUT * 1000)
        # The provider's page links to a style sheet on the internet.
        elsewhere = lambda url: not url.startswith((site, "http://localhost:"))  # noqa: E731
        context.route(elsewhere, lambda route: route.abort())
        yield context.new_page()


def sign_in_as(page, subject):
    page.get_by_role("button", name="Continue with Example ID").click()
    page.locator("input[name=sub]").fill(subject)
    page.keyboard.press("Enter")


def test_through_the_provider_and_back_to_the_page_that_was_asked_for(page):
    policy = page.goto("/people/").headers["content-security-policy"]
    assert "form-action 'self'" in policy.split("; ")
    sign_in_as(page, "1")
    expect(page.get_by_role("row").filter(has_text="admin")).to_contain_text("Administrator")
    page.get_by_role("button", name="Sign out").click()
    sign_in_as(page, "2")
    expect(page.get_by_role("heading", level=1)).to_have_text("You have no role in Sheerplan")


def test_a_second_click_is_not_sent_so_the_new_token_is_shown(page):
    page.goto("/tokens/")
    sign_in_as(page, "1")
    page.get_by_label("Name").fill("ci")
    ignored = page.get_by_role("button", name="Create a token").evaluate("""button => {
        const ignored = [];
        addEventListener("submit", (event) => ignored.push(event.defaultPrevented));
        button.click();
        button.click();
        return ignored;
    }""")
    assert ignored == [False, True]
    expect(page.get_by_role("main")).to_contain_text("Copy the token now")


def test_a_body_past_the_limit_gets_its_refusal_and_not_a_broken_connection(page, site):
    page.goto("/sign-in/")
    page.evaluate("""() => {
        const [form] = document.forms, files = new DataTransfer();
        const upload = Object.assign(document.createElement("input"), {type: "file", name: "a"});
        files.items.add(new File([new Uint8Array(64 * 2 ** 20)], "large.yaml"));
        upload.files = files.files;
        form.enctype = "multipart/form-data";
        form.append(upload);
        form.submit();
    }""")
    expect(page.get_by_role("main")).to_contain_text("The request is over 16 MiB")
    for body in (bytes(64 * 2**20), (bytes(2**20) for _ in range(64))):  # the second in chunks
        reply = requests.post(f"{site}/api/v1/revisions", body, timeout=TIMEOUT)
        assert (reply.status_code, "over 16 MiB" in reply.json()["detail"]) == (413, True)
