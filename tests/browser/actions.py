"""What users do on the pages, and the accessibility check that every page must pass."""

import json
import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

# Sending only the violations back from the browser takes much less time than the whole report.
VIOLATIONS = """async () => {
    const report = await axe.run({resultTypes: ["violations"]});
    return JSON.stringify(report.violations);
}"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    page.wait_for_load_state()


def see(page, *texts):
    for text in texts:
        expect(page.get_by_role("main")).to_contain_text(text, use_inner_text=True)


def open_cluster(page, name, tab=None):
    page.goto("/")
    url = page.locator("#clusters").get_by_role("link", name=name, exact=True).get_attribute("href")
    page.goto(f"{url}?tab={tab}" if tab else url)
    return url


def step(page, title):
    steps = page.get_by_role("navigation", name="Steps")
    steps.get_by_role("button", name=title).click()
    expect(steps.locator("[aria-current]")).to_contain_text(title)
    page.wait_for_load_state()


def design(page, name, preset, start="/design/"):
    page.goto(start)
    page.get_by_label("Cluster name").fill(name)
    page.get_by_role("radio", name=preset).check()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)


def manifest_in(page):
    return page.locator("#yaml").input_value()


def write_manifest(page, text):
    """Replaces the YAML editor's text, as a paste does."""
    page.locator("#yaml-editor").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)


def submit(page, reason, button="Submit for review"):
    page.get_by_label("Reason").fill(reason)
    press(page, button)
    return planned(page)


def planned(page):
    page.wait_for_url(re.compile("/plans/"))
    page.wait_for_load_state()
    expect(page.get_by_role("form", name="Decision")).to_be_visible()
    return page.url


def risks(page):
    return page.get_by_role("list", name="Risks")


def scale(page, group, minimum, maximum):
    expect(page.locator("#checking, #checking-health")).to_have_count(
        0
    )  # their end reloads the page
    page.get_by_label(f"Minimum of {group}").fill(str(minimum))
    page.get_by_label(f"Maximum of {group}").fill(str(maximum))
    press(page, f"Scale {group}")
    return planned(page)


def approve(page, plan):
    page.goto(plan)
    press(page, "Approve and apply")


def applied(page, revision):
    expect(page.get_by_text(f"The AWS resources match revision {revision}.")).to_be_visible()
    return page.get_by_role("link", name="Open the cluster").get_attribute("href")


def ask_to_destroy(page, cluster, reason):
    page.goto(f"{cluster}?tab=settings")
    press(page, "Destroy in AWS")
    page.get_by_role("dialog").get_by_label("Reason").fill(reason)
    press(page, "Plan the destroy")


def confirm_destroy(page, name):
    decision = page.get_by_role("form", name="Decision")
    for tick in decision.get_by_role("checkbox").all():
        tick.check()
    decision.get_by_label("to confirm").fill(name)
    press(page, "Approve and apply")
    see(page, "The cluster is destroyed.")


def check_accessibility(page):
    """The page fits its window, and axe-core finds nothing serious."""
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    page.evaluate(f"() => {{ if (!window.axe) {{ {Axe().axe_script}\n }} }}")
    faults = [
        (each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"])
        for each in json.loads(page.evaluate(VIOLATIONS))
        if each["impact"] in ("serious", "critical")
    ]
    assert not faults, (page.url, faults)
