import pytest

from clusters.web.charts import changes, diffs
from planner import api
from tests.clusters.examples import CREATES, GROUP, OPEN_SSH, SCALE, SUBNET, body, doing


def changed(shape, before, after):
    field = api.FieldChange(name="f", shape=shape, before=before, after=after)
    lines = (line for hunk in diffs.field_diff(field) for line in hunk.lines)
    return [(line.side, line.text.strip()) for line in lines if line.side != "same"]


@pytest.mark.parametrize(
    ("shape", "before", "after", "expected"),
    [
        ("set", ["a", "b"], ["c", "b"], [("removed", "a"), ("added", "c")]),
        ("set", None, ["a"], [("added", "a")]),
        (
            "map",
            {"k": "1", "x": ""},
            {"x": "", "k": "2"},
            [("removed", "k = 1"), ("added", "k = 2")],
        ),
        ("json", '{"b":1,"a":1}', {"a": 1, "b": 2}, [("removed", '"b": 1'), ("added", '"b": 2')]),
        ("text", "one\ntwo", "one\n2", [("removed", "two"), ("added", "2")]),
    ],
)
def test_only_what_differs_is_marked(shape, before, after, expected):
    assert changed(shape, before, after) == expected


def test_far_away_lines_fold_but_are_kept():
    before = "\n".join(f"line {n}" for n in range(1, 31))

    hunks = diffs.text_diff(before, before.replace("line 15", "fifteen"))

    assert [(s.folded, len(s.lines)) for s in hunks] == [(True, 11), (False, 8), (True, 12)]
    assert hunks[-1].lines[-1].number == 30


def test_drift_expects_what_the_revert_would_set():
    field = api.FieldChange(name="f", shape="set", before=["ours", "theirs"], after=["ours"])

    expected, found = diffs.side_by_side(field)

    assert expected == [("ours", False)]
    assert found == [("theirs", True), ("ours", False)]


def test_deletes_come_first():
    mixed = [*CREATES, SCALE, doing("delete", SUBNET), doing("replace", GROUP)]

    assert [(s.action, s.count) for s in changes.sections(mixed)] == [
        ("delete", 1),
        ("replace", 1),
        ("update", 1),
        ("create", 3),
    ]


def test_a_change_names_its_cause():
    origin = api.Origin(document="InstanceGroup/nodes", path="spec", line=41)
    asked = SCALE.model_copy(update={"origin": origin})
    moved = asked.model_copy(update={"fields": (api.FieldChange(name="f", drift=True),)})
    both = asked.model_copy(update={"fields": asked.fields + moved.fields})

    assert changes.cause(asked, False) == changes.Cause("Manifest line 41", False, 41)
    assert changes.cause(moved, False) == changes.Cause("Changed outside Sheerplan", True)
    assert changes.cause(both, False) == changes.Cause("Manifest line 41", True, 41)
    assert changes.cause(doing("delete", GROUP), False).words == "No longer in the manifest"


def test_a_second_round_has_what_is_new_different_or_gone():
    smaller = doing("update", GROUP, fields=(api.FieldChange(name="max_size", before=2, after=3),))
    same = doing("delete", SUBNET)

    assert changes.since(body(SCALE, OPEN_SSH, same), body(smaller, same)) == (
        [smaller],
        [OPEN_SSH],
    )


def test_each_edit_among_repeated_lines_is_one_line_out_and_one_in():
    def groups(size):
        return "".join(f"name: g{n}\nminSize: 1\nmaxSize: {size}\n---\n" for n in range(900))

    lines = [line for hunk in diffs.text_diff(groups(2), groups(3)) for line in hunk.lines]
    changed = [(line.side, line.text) for line in lines if line.side != "same"]
    assert changed == [("removed", "maxSize: 2"), ("added", "maxSize: 3")] * 900
