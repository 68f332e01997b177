"""What is typed into the wizard survives a lost connection, a reload and a second tab."""

import pytest
from playwright.sync_api import expect

from tests.browser.actions import (
    check_accessibility,
    design,
    follow,
    manifest_in,
    open_cluster,
    planned,
    press,
    see,
    step,
    submit,
    write_manifest,
)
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
    text = manifest_in(page)
    for tab, size, outcome in ((page, 5, "Draft saved"), (other, 9, "Not saved")):
        write_manifest(tab, f"# {size} nodes\n{text}")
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
    write_manifest(other, text)
    see(other, "Not saved. This draft was submitted as plan")


def test_the_yaml_editor_marks_findings_keeps_the_text_and_lets_the_keyboard_out(sign_in):
    page = sign_in("engineer", permissions=["clipboard-read", "clipboard-write"])
    design(page, "marked.k8s.local", "Smallest")
    step(page, "YAML")
    editor = page.locator("#yaml-editor")
    expect(editor.locator(".ace_tag").first).to_have_text("apiVersion")
    filler = "# \tcafé <b> 🙂  \n" * 2000
    text = filler + manifest_in(page).replace("  kubernetesVersion:", "  kubernetesVersoin:")
    line = text[: text.index("  kubernetesVersoin")].count("\n") + 1
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    editor.click()
    for key in ("ControlOrMeta+a", "ControlOrMeta+v"):
        page.keyboard.press(key)

    page.get_by_role("link", name=f"spec.kubernetesVersoin, line {line}").click()
    expect(editor.locator(".ace_gutter-active-line")).to_have_text(str(line))
    expect(editor.locator(".flagged").first).to_be_visible()
    expect(page.get_by_label("Findings on this line")).to_contain_text("kubernetesVersion")
    assert editor.locator(".ace_line").count() < 100  # only what is in view is drawn
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        check_accessibility(page)

    page.keyboard.press("[")
    assert manifest_in(page).split("\n")[line - 1] == "["
    page.keyboard.press("ControlOrMeta+z")
    expect(status(page)).to_contain_text("Draft saved")
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_bytes() == text.encode()

    editor.click()
    for key in ("Escape", "Tab"):
        page.keyboard.press(key)
    expect(page.get_by_label("Findings on this line")).to_be_focused()


def test_a_clone_marks_a_production_tag_at_its_line(page):
    design(page, "tagged.k8s.local", "Smallest")
    step(page, "YAML")
    tagged = manifest_in(page).replace("spec:\n", "spec:\n  cloudLabels:\n    env: prod\n", 1)
    write_manifest(page, tagged)
    step(page, "Review")
    submit(page, "The original")
    open_cluster(page, "tagged.k8s.local")
    follow(page, "Clone as new")
    press(page, "Draft the clone")
    see(page, "The clone has 1 setting that may be right only for tagged.k8s.local.")

    step(page, "YAML")
    page.get_by_role("listitem").filter(has_text="original's tag").get_by_role("link").click()
    expect(page.get_by_label("Findings on this line")).to_contain_text('tag "env: prod"')
    page.keyboard.insert_text("    env: staging")
    expect(page.get_by_role("region", name="Findings")).not_to_contain_text("original's tag")


def test_without_scripts_the_manifest_is_a_text_area(sign_in):
    page = sign_in("engineer", java_script_enabled=False)
    page.goto("/design/?step=yaml")
    area = page.get_by_label("Manifest", exact=True)
    area.fill(f"# No scripts\n{area.input_value()}")
    step(page, "Review")
    expect(page.locator("#whole")).to_contain_text("# No scripts")


def test_a_subnet_is_sized_and_placed_on_the_chart(page):
    design(page, "placed.k8s.local", "Private, three zones")
    step(page, "Network")
    page.get_by_label("VPC CIDR blocks").fill("10.77.0.0/16")
    track = page.get_by_role("slider", name="Place of us-east-1a")
    expect(track).to_have_attribute("aria-valuetext", "10.77.64.0/18")

    track.press("ArrowUp")
    see(page, "No /17 is free.")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(track).to_have_attribute("aria-valuetext", "10.77.80.0/20")
    row = page.locator("[data-subnet=us-east-1a]")
    expect(row).to_contain_text("/ 4,091")  # the server's answer
    expect(track).to_be_focused()

    box = track.bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.34, box["y"] + 12)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + 12)  # over another subnet
    page.mouse.up()
    expect(track).to_have_attribute("aria-valuetext", "10.77.112.0/20")
    press(page, "Double us-east-1a")
    page.get_by_label("One NAT gateway for all zones").check()
    see(page, "If us-east-1a fails")
    expect(status(page)).to_contain_text("Draft saved")

    page.reload()
    expect(track).to_have_attribute("aria-valuetext", "10.77.96.0/19")
    assert "us-east-1a=10.77.96.0/19" in page.get_by_label("Subnet CIDR blocks").input_value()


def test_an_instance_group_is_set_up_from_lists_and_duplicated(page):
    group = "nodes-us-east-1a"
    design(page, "groups.k8s.local", "Smallest")
    step(page, "Instance groups")
    press(page, f"Choose from the list for {group}")
    types = page.get_by_role("dialog")
    types.get_by_role("checkbox", name="t3.medium", exact=True).uncheck()
    types.get_by_role("searchbox").fill("m7 arm64 16 GiB")
    expect(types.locator("tbody td")).to_have_text(
        ["m7g.xlarge", "4", "16 GiB", "arm64", "$0.1632"]
    )
    types.get_by_role("checkbox").check()
    check_accessibility(page)
    types.get_by_role("searchbox").fill("x8g.large")
    expect(types.locator("tbody td")).to_have_text(["x8g.large", *["Unknown"] * 4])
    press(page, "Done")

    row = page.get_by_role("group", name=group, exact=True)
    row.locator("summary").click()
    row.get_by_label("On-Demand %").fill("25")
    row.get_by_label("Taints").fill("batch=true:NoSchedule")
    expect(row.get_by_role("button", name="us-east-1a", pressed=True)).to_be_visible()
    expect(row.locator("summary")).to_contain_text("arm64 · $0.1632/h · 75% Spot · 1 taint")
    check_accessibility(page)

    press(page, f"Duplicate {group}")
    expect(page.get_by_label(f"Name of {group}-2")).to_be_focused()
    expect(page.get_by_label(f"Taints of {group}-2")).to_have_value("batch=true:NoSchedule")
