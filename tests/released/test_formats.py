"""Each release's plan, S3 objects and public surface."""

import json
import re
from datetime import UTC, datetime
from email.utils import format_datetime
from pathlib import Path
from unittest import mock

import pytest

from clusters.models.events import HASHED_FIELDS
from planner import api, inventory, plans
from planner.aws import store
from planner.aws.lease import Lease
from planner.boot.node import codec, settings
from tests.planner.conftest import aws  # noqa: F401
from tests.planner.operations.conftest import boot, emulated  # noqa: F401
from tests.released.printed import printed
from tests.released.stored import RELEASES
from tests.released.surface import surface

STABILITY = (Path(__file__).parents[2] / "docs" / "stability.md").read_text()
CHECKED_APART = ("required ", "printed ", "served ")

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda each: each.folder.name)


def lacking(stored, loaded, path=""):
    """The paths at which `loaded` doesn't have what `stored` has. It may have more keys."""
    if isinstance(stored, dict) and isinstance(loaded, dict):
        pairs = [(value, loaded.get(key, ...), f"{path}.{key}") for key, value in stored.items()]
    elif isinstance(stored, list) and isinstance(loaded, list) and len(stored) == len(loaded):
        pairs = [(*pair, path) for pair in zip(stored, loaded, strict=True)]
    else:
        return [] if stored == loaded else [path]
    return [found for pair in pairs for found in lacking(*pair)]


@each_release
def test_a_plan_opens_whole_with_its_digest(release):
    plan = api.Plan.model_validate_json(release.read("plan.json"))
    assert ["applied", plan.digest] in release.facts["plans"].values()
    assert lacking(json.loads(release.read("plan.json")), plan.model_dump(mode="json")) == []


@each_release
def test_what_instances_read_opens_whole(release):
    kinds = {"shared.json": settings.Shared, "balancer.json": settings.Balancer}
    objects = json.loads(release.read("objects.json"))
    theirs = [key for key in objects if "/control-plane/" in key or "/nodes/" in key]
    assert len(theirs) >= 4
    for key in theirs:
        value = codec.decode(kinds.get(Path(key).name, settings.Settings), objects[key].encode())
        assert lacking(json.loads(objects[key]), json.loads(codec.encode(value))) == [], key


@each_release
def test_the_claims_and_the_lease_open(release):
    objects = json.loads(release.read("objects.json"))
    place = store.Store("state", "shop.k8s.local/sheerplan/")
    now = datetime.now(UTC)
    about = {"ETag": "1", "LastModified": now}
    about["ResponseMetadata"] = {"HTTPHeaders": {"date": format_datetime(now)}}
    reader = mock.Mock()
    reader.fresh().find = reader.find = lambda *_, Key, **__: {"Body": objects[Key], **about}
    claims = json.loads(objects[place.prefix + store.CLAIMS])["claims"]
    assert claims
    assert place.read_claims(reader) == store.ClaimsFile(
        "shop.k8s.local", "us-east-1", frozenset(claims)
    )
    assert Lease(reader, place).read().holder == ""
    assert all(json.loads(body)["format"] == 1 for body in objects.values())


@pytest.fixture(scope="module")
def today():
    return set(surface())


@each_release
def test_the_released_surface_is_still_there(release, today):
    released = set(release.read("surface.txt").splitlines())
    gone = [line for line in released - today if not line.startswith(CHECKED_APART)]
    assert sorted(gone) == []


def test_commands_print_every_released_key(emulated, boot, tmp_path):  # noqa: F811
    released = {line for release in RELEASES for line in release.lines("printed ")}
    assert released
    assert sorted(released - printed(emulated, boot, tmp_path)) == []


@each_release
def test_nothing_that_was_released_needs_a_new_argument(release, today):
    released = set(release.read("surface.txt").splitlines())
    new = [line for line in today - released if line.startswith("required ")]
    assert [line for line in new if f"api {line[9:].partition('(')[0]}" in released] == []


@each_release
def test_the_docs_list_what_was_released(release):
    surface = release.read("surface.txt")
    names = re.findall(r"^(?:command \S+|api) (\w[\w-]*)$", surface, re.MULTILINE)
    routes = re.findall(r"^route (?!/api/)(.*)", surface, re.MULTILINE)
    listed = re.findall(r"`(.*?)`", re.sub(r"(?<=/)(ID|N)\b", "*", STABILITY))
    assert {"plan", "rqworker", "Access", "/runs/*/"} < {*names, *routes} <= set(listed)


def test_the_docs_give_each_format_its_version():
    formats = {
        "plan": plans.FORMAT,
        "scan": inventory.FORMAT,
        "event": max(HASHED_FIELDS),
        "claims and lease": store.FORMAT,
        "instances' settings and records": codec.FORMAT,
    }
    for name, version in formats.items():
        assert f"| {name} | {version} |" in STABILITY
