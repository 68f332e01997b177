"""What only a browser does in the wizard."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.actions import inspect, press, step

pytestmark = pytest.mark.browser


def test_picks_fixes_and_line_links_work_and_typing_survives_a_reload(sandbox, sign_in):
    vpc = sandbox.aws("ec2").create_vpc(CidrBlock="10.77.0.0/16")["Vpc"]["VpcId"]
    page = sign_in("engineer")
    page.goto("/design/?step=network")
    press(page, "Read again")
    page.wait_for_url(re.compile(r"/design/\d+/"))
    page.get_by_role("button", name=vpc).click()
    expect(page.get_by_label("Existing VPC", exact=True)).to_have_value(vpc)
    expect(page.get_by_role("complementary", name="Preview")).to_contain_text("10.77.0.0/16")
    expect(page.get_by_label("Network ranges")).to_be_hidden()
    inspect(page)

    step(page, "Access and DNS")
    sources = page.get_by_label("SSH sources", exact=True)
    sources.fill("203.0.113.7")
    fix = page.locator("#field-ssh_access").get_by_role("button", name="Fix it")
    expect(fix).to_be_visible()
    expect(sources).to_be_focused()
    page.reload()
    expect(sources).to_have_value("203.0.113.7")
    fix.click()
    expect(sources).to_have_value("203.0.113.7/32")

    step(page, "YAML")
    editor = page.get_by_label("Manifest")
    editor.fill(editor.input_value().replace("  sshAccess:", "  sshAcces:"))
    page.get_by_role("link", name=re.compile("spec.sshAcces,")).click()
    page.wait_for_function("() => yaml.selectionStart < yaml.selectionEnd")
    selected = editor.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)")
    assert selected == "  sshAcces:"
    inspect(page)
