import re
from pathlib import Path
from typing import Annotated, get_args, get_origin

import pytest
from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

from planner.manifest.base import SpecModel
from planner.manifest.binding import fields_of, required_type
from planner.manifest.components import Component
from planner.manifest.group_spec import GroupSpec
from planner.manifest.models import ClusterSpec, CredentialSpec
from planner.manifest.schema import shape_of

PAGE = Path(__file__).parents[3] / "docs" / "fields.md"
SPECS = {"Cluster": ClusterSpec, "InstanceGroup": GroupSpec, "SSHCredential": CredentialSpec}


def applied(model, shape, path):
    """Each field of a model, with its Python type and its type in kops' schema."""
    for name in model.table if issubclass(model, Component) else ():
        yield f"{path}.{name}", None, shape.fields[name].type  # taken as kops types it
    for name, info in fields_of(model).items():
        type_, inner, suffix = required_type(info.annotation), shape.fields[name], ""
        while get_origin(type_) in (tuple, dict):
            is_list = get_origin(type_) is tuple
            assert inner.type == ("list" if is_list else "map"), name
            type_, inner, suffix = get_args(type_)[0 if is_list else 1], inner.item, "[]"
        if isinstance(type_, type) and issubclass(type_, SpecModel):
            yield from applied(type_, inner, f"{path}.{name}{suffix}")
            type_ = SpecModel
        yield f"{path}.{name}", type_, inner.type


def fields(kind):
    return list(applied(SPECS[kind], shape_of(kind).fields["spec"], "spec"))


@pytest.mark.parametrize("kind", SPECS)
def test_every_applied_field_has_the_type_that_kops_gives_it(kind):
    for path, type_, in_kops in fields(kind):
        expected = {int: ["int"], bool: ["bool"], SpecModel: ["object"]}.get(
            type_, ["text", "amount"]
        )
        assert in_kops in expected or (type_ is None and in_kops != "object"), path


@pytest.mark.parametrize("kind", SPECS)
def test_the_docs_list_exactly_the_applied_fields(kind):
    sections = [s for s in PAGE.read_text().split("\n## ")[1:] if kind in s.splitlines()[0].split()]
    rows = [row.split("|") for s in sections for row in s.splitlines() if row.startswith("| `")]
    cells = [[re.findall(r"`(.+?)`", cell) for cell in row[1:3]] for row in rows]
    documented = {
        f"{block}.{name}" for blocks, names in cells for block in blocks for name in names
    }
    if kind == "InstanceGroup":
        documented = {path for path in documented if "masterKubelet" not in path}
    assert documented == {path for path, _, _ in fields(kind)}


@pytest.mark.parametrize(
    ("type_", "attributes"),
    [
        (int, {"check": field_validator("size")(lambda value: value)}),
        (int, {"check": model_validator(mode="after")(lambda model: model)}),
        (int, {"model_post_init": lambda model, context: None}),
        (int, {"size": Field(1, gt=0)}),
        (Annotated[int, AfterValidator(abs)], {}),
        (PositiveInt | None, {}),
        (tuple[PositiveInt, ...], {}),
    ],
)
def test_a_model_refuses_a_validator_that_would_not_run(type_, attributes):
    namespace = {"__module__": __name__, "__annotations__": {"size": type_}}
    with pytest.raises(TypeError, match=r"Disk\.\w+ would never be validated"):
        type("Disk", (SpecModel,), namespace | attributes)
