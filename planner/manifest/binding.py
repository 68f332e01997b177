"""Fills the models from typed data, and notes each field that no model takes."""

import re
from dataclasses import dataclass, field
from functools import cache
from ipaddress import IPv4Network
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from planner.findings import Place
from planner.manifest.base import SpecModel
from planner.manifest.components import Component
from planner.manifest.report import Report, listed
from planner.manifest.values import choose, normalise, normalise_key

P = TypeVar("P", bound=SpecModel)

_DOCUMENT_FIELDS = re.compile(r"(apiVersion|kind|status|metadata)\b")


@cache
def fields_of(model: type[SpecModel]) -> dict[str, FieldInfo]:
    """A model's fields by the names that kops gives them."""
    fields = model.model_fields.items()
    return {info.alias or name: info for name, info in fields if name not in ("place", "given")}


@cache
def _attributes(model: type[SpecModel]) -> dict[str, str]:
    """Python's name for each of kops'."""
    return {info.alias or name: name for name, info in model.model_fields.items()}


@cache
def _nested_models(model: type[SpecModel]) -> dict[str, type[SpecModel]]:
    defaults = ((name, info.default) for name, info in fields_of(model).items())
    return {name: type(default) for name, default in defaults if isinstance(default, SpecModel)}


@cache
def _maps(model: type[SpecModel]) -> list[str]:
    return [name for name, info in model.model_fields.items() if isinstance(info.default, dict)]


@cache
def _required(model: type[SpecModel]) -> list[str]:
    return [name for name, info in fields_of(model).items() if info.is_required()]


def required_type(annotation: Any) -> Any:
    """X for `X | None`."""
    if get_origin(annotation) in (Union, UnionType):
        return next(option for option in get_args(annotation) if option is not NoneType)
    return annotation


@dataclass
class Binder:
    report: Report
    unapplied: list[tuple[Place, Any]] = field(default_factory=list)

    def bind(self, model: type[P], data: dict[str, Any], place: Place) -> P | None:
        """The model, or None if a required field is missing or invalid. Then it is dropped."""
        fields = fields_of(model)
        values: dict[str, Any] = {"@place": place}
        table = model.table if issubclass(model, Component) else {}
        for name, value in data.items():
            if name in table:
                kept = [v for v in value if v is not None] if isinstance(value, list) else value
                if kept not in ("", [], {}):  # as for kops, an empty value is an absent one
                    values.setdefault("@given", {})[name] = kept
            elif name not in fields:
                if not _DOCUMENT_FIELDS.match((place / name).path):
                    self.unapplied.append((place / name, value))
            elif (bound := self._value(fields[name].annotation, value, place / name)) is not None:
                values[name] = bound
        for name, block in _nested_models(model).items():
            if name not in values:  # it gets a place too, so that findings about it have a line
                values[name] = self.bind(block, {}, place / name)
        missing = [name for name in _required(model) if name not in values]
        for name in missing:
            self._report_missing(name, fields[name], place)
        if missing:
            self.report.drop(place)
            return None
        # Each value was checked on its way here.
        attributes = _attributes(model)
        update: dict[str, Any] = {name: {} for name in _maps(model)}  # a copy shares the blank's
        return model.blank().model_copy(update=update | {attributes[k]: values[k] for k in values})

    def _value(self, annotation: Any, value: Any, place: Place) -> Any:
        annotation = required_type(annotation)
        origin, arguments = get_origin(annotation), get_args(annotation)
        if value is None:
            return None
        if origin is tuple:
            items = (self._value(arguments[0], item, place / i) for i, item in enumerate(value))
            return tuple(item for item in items if item is not None)
        if origin is dict:
            pairs = ((k, self._value(arguments[1], v, place / k)) for k, v in value.items())
            return {normalise_key(k, place): item for k, item in pairs if item is not None}
        if isinstance(value, dict):
            return self.bind(annotation, value, place)
        if annotation in (int, bool):
            return value
        text = normalise(str(value), place, self.report)
        if text and annotation is IPv4Network:
            return IPv4Network(text)
        return choose(text, arguments, place, self.report) if text and origin is Literal else text

    def _report_missing(self, name: str, info: FieldInfo, parent: Place) -> None:
        place = parent / name
        if self.report.dropped_within(place):
            return
        choices = get_args(info.annotation) if get_origin(info.annotation) is Literal else ()
        fix = f"Add {name}: {listed(choices, 'or')}." if choices else f"Add {name}."
        message = f"{parent.path or parent.document} has no {name}."
        self.report.add(place.error("missing-field", message, fix))
