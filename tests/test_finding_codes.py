"""Every finding code is tested and documented, and none that a release had has gone."""

import ast

import pytest

from tests.finding_codes import (
    PAGE,
    ROOT,
    SEVERITIES,
    Source,
    codes_in_source,
    descriptions,
    updated,
)

RELEASES = sorted(path.parent for path in (ROOT / "tests" / "released").glob("*/surface.txt"))


def named_in(file):
    """The strings of a test that can be a code: "CODE", "CODE PATH" or "SEVERITY CODE PATH"."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            words = [word for word in node.value.split() if word not in SEVERITIES]
            if len(words) <= 2:
                yield from words[:1]


def test_each_code_is_named_by_a_test():
    named = {word for file in (ROOT / "tests").rglob("test_*.py") for word in named_in(file)}
    assert sorted(codes_in_source().keys() - named) == [], "Add a test that provokes each of these."


def test_the_docs_list_each_code_with_its_severities():
    page = PAGE.read_text()
    assert page == updated(page, codes_in_source()), "Run .venv/bin/python -m tests.finding_codes"
    assert [code for code, text in descriptions(page).items() if not text] == [], "Describe these."


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_each_code_of_a_release_is_still_there(release):
    released = set((release / "finding-codes.txt").read_text().split())
    assert released
    assert sorted(released - codes_in_source().keys()) == []


def test_codes_are_followed_through_variables_and_helpers(tmp_path):
    file = tmp_path / "rules.py"
    file.write_text(
        """
LATE = "too-late"

def _fault(place, code):
    return place.error(code, "", "")

def check(place, strict):
    log.error("Not a finding")
    yield _fault(place, LATE)
    yield place.note(LATE, "", "")
    what = "pod" if strict else "node"
    yield place.finding("error" if strict else "warning", f"{what}-lost", "", "")
"""
    )
    assert Source([file]).codes() == {
        "node-lost": ["error", "warning"],
        "pod-lost": ["error", "warning"],
        "too-late": ["error", "note"],
    }
    file.write_text("place.error(codes[0], '', '')")
    with pytest.raises(ValueError, match="literal"):
        Source([file]).codes()
