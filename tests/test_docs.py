"""The docs' links lead somewhere, and the files that they name exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_each_link_has_a_target(page):
    def broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    assert list(filter(broken, re.findall(r"\]\((?!https:)(.+?)\)", prose(page)))) == []


@each_page
def test_each_file_that_is_named_exists(page):
    paths = re.findall(r"`((?:planner|clusters|tests|templates|docs)/[a-z0-9_/.]*)`", prose(page))
    assert [path for path in paths if not (ROOT / path).exists()] == []
