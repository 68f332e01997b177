"""Retake the README's screenshots from a fresh sandbox: `python -m tests.browser.screenshots`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

from clusters.sandbox import BUILT
from tests.browser.actions import design, follow, open_cluster
from tests.browser.conftest import NO_CHROMIUM, chromium, signed_in
from tests.sandbox.running import TIMEOUT, Sandbox, eventually

IMAGES = Path(__file__).parents[2] / "docs" / "images"
WIDTH = 1440


def save(page, name, height):
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.mouse.move(0, 0)
    page.wait_for_load_state("networkidle")
    page.screenshot(path=IMAGES / f"{name}.png", animations="disabled")


def take(browser, url):
    def page_of(name, **options):
        return signed_in(browser.new_context(base_url=url, **options), name)

    approver = page_of("approver")
    save(approver, "fleet", 1000)
    follow(approver, "Change batch.k8s.local")
    save(approver, "plan", 1000)

    dark = page_of("engineer", color_scheme="dark")
    open_cluster(dark, "shop.example.com", "map")
    save(dark, "map", 1340)

    engineer = page_of("engineer")
    design(engineer, "payments.k8s.local", "Private, three zones")
    expect(engineer.get_by_role("group", name="Architecture map")).to_contain_text("us-east-1c")
    save(engineer, "wizard", 1000)


def main():
    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright, TemporaryDirectory() as scratch:
        path, folder = chromium(playwright) or sys.exit(NO_CHROMIUM), Path(scratch, "data")
        with Sandbox(folder) as sandbox:
            eventually((folder / BUILT).exists, 3 * TIMEOUT)
            take(playwright.chromium.launch(executable_path=path), sandbox.url)


if __name__ == "__main__":
    main()
