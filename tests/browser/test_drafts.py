"""What is typed into the wizard survives a lost connection, a reload and a second tab."""

import pytest
from playwright.sync_api import expect

from tests.browser.actions import design, planned, press, see, step
from tests.browser.conftest import signed_in

pytestmark = pytest.mark.browser

OFFICE = "203.0.113.0/24"


@pytest.fixture(scope="module")
def sandbox(start_sandbox):
    with start_sandbox(examples=False) as sandbox:
        yield sandbox


@pytest.fixture
def page(browser, sandbox):
    """Not `sign_in`'s, which fails at a failed request."""
    with browser.new_context(base_url=sandbox.url, reduced_motion="reduce") as context:
        errors = []
        context.on("weberror", lambda failure: errors.append(failure.error))
        page = signed_in(context, "engineer")
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert errors == []


def status(page):
    return page.locator("#saved")


def ssh_access(page):
    return page.get_by_label("SSH access", exact=True)


def lose_autosaves(route):
    if route.request.method == "POST" and not route.request.is_navigation_request():
        route.abort()
    else:
        route.continue_()


def test_offline_the_page_says_so_and_saves_once_it_is_online(page):
    design(page, "offline.k8s.local", "Smallest")
    step(page, "Access and DNS")
    page.context.set_offline(True)
    ssh_access(page).fill(OFFICE)
    expect(status(page)).to_contain_text("Not saved")
    press(page, "Next")
    expect(ssh_access(page)).to_have_value(OFFICE)

    page.context.set_offline(False)
    expect(status(page)).to_contain_text("Draft saved")
    other = page.context.new_page()
    other.goto(page.url)
    expect(ssh_access(other)).to_have_value(OFFICE)


def test_a_reload_sends_what_had_not_arrived(page):
    page.goto("/design/")
    page.route("**/*", lose_autosaves)
    page.get_by_label("Cluster name").fill("reloaded.k8s.local")
    expect(status(page)).to_contain_text("Not saved")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("reloaded.k8s.local")
    expect(status(page)).to_contain_text("Draft saved")

    step(page, "Access and DNS")
    ssh_access(page).fill(OFFICE)
    page.reload()
    expect(ssh_access(page)).to_have_value(OFFICE)


def test_two_tabs_change_one_line_and_then_one_submits(page):
    design(page, "tabs.k8s.local", "Smallest")
    step(page, "YAML")
    other = page.context.new_page()
    other.goto(page.url)
    text = page.get_by_label("Manifest", exact=True).input_value()
    for tab, size, outcome in ((page, 5, "Draft saved"), (other, 9, "Not saved")):
        tab.get_by_label("Manifest", exact=True).fill(f"# {size} nodes\n{text}")
        expect(status(tab)).to_contain_text(outcome)
    press(other, "Save this text")
    expect(status(other)).to_contain_text("Draft saved")

    step(page, "Review")
    expect(page.locator("#whole")).to_contain_text("# 9 nodes")
    page.get_by_label("Reason").fill("Two tabs")
    page.get_by_role("button", name="Submit for review").dblclick()
    plan = planned(page)
    page.go_back()
    expect(page).to_have_url(plan)
    other.get_by_label("Manifest", exact=True).fill(text)
    see(other, "Not saved. This draft was submitted as plan")
