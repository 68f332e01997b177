import re
from pathlib import Path
from typing import get_args, get_origin

import pytest

from planner.manifest.binding import fields_of, required_type
from planner.manifest.models import ClusterSpec, CredentialSpec, GroupSpec, Part
from planner.manifest.schema import shape_of

PAGE = Path(__file__).parents[3] / "docs" / "fields.md"
SPECS = {"Cluster": ClusterSpec, "InstanceGroup": GroupSpec, "SSHCredential": CredentialSpec}


def applied(model, shape, path):
    """Each field of a model, with its Python type and its type in kops' schema."""
    for name, info in fields_of(model).items():
        type_, inner, suffix = required_type(info.annotation), shape.fields[name], ""
        while get_origin(type_) in (tuple, dict):
            is_list = get_origin(type_) is tuple
            assert inner.type == ("list" if is_list else "map"), name
            type_, inner, suffix = get_args(type_)[0 if is_list else 1], inner.item, "[]"
        if isinstance(type_, type) and issubclass(type_, Part):
            yield from applied(type_, inner, f"{path}.{name}{suffix}")
            type_ = Part
        yield f"{path}.{name}", type_, inner.type


def fields(kind):
    return list(applied(SPECS[kind], shape_of(kind).fields["spec"], "spec"))


@pytest.mark.parametrize("kind", SPECS)
def test_every_applied_field_has_the_type_that_kops_gives_it(kind):
    for path, type_, in_kops in fields(kind):
        expected = {int: ["int"], bool: ["bool"], Part: ["object"]}.get(type_, ["text", "amount"])
        assert in_kops in expected, path


@pytest.mark.parametrize("kind", SPECS)
def test_the_docs_list_exactly_the_applied_fields(kind):
    section = PAGE.read_text().split(f"## {kind}\n")[1].split("\n## ")[0]
    rows = [re.findall(r"`(.+?)`", row) for row in section.splitlines() if row.startswith("| `")]
    documented = {f"{block}.{name}" for block, *names in rows for name in names}
    assert documented == {path for path, _, _ in fields(kind)}
