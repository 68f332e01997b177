"""Settings and records as JSON. Readers skip keys they don't know, so fields can be added."""

import json
from dataclasses import asdict, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

FORMAT = 1  # goes up only when an older reader would do harm

T = TypeVar("T")


class Unreadable(ValueError):
    """Never quotes the object, which may hold a secret."""


def encode(value: Any) -> bytes:
    """The same bytes for the same value."""
    return json.dumps({"format": FORMAT, **asdict(value)}, indent=1, sort_keys=True).encode()


def decode(kind: type[T], data: bytes) -> T:
    try:
        stored = json.loads(data)
        if stored["format"] <= FORMAT:
            value: T = _convert(kind, stored)
            return value
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Unreadable("is damaged") from None
    raise Unreadable("was written by a newer Sheerplan")


def _convert(kind: Any, value: Any) -> Any:
    origin, inner = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin is UnionType:
        return None if value is None and NoneType in inner else _convert(inner[0], value)
    if origin is tuple:
        return tuple(_convert(inner[0], entry) for entry in _checked(list, value))
    if origin is dict:
        return {key: _convert(inner[1], entry) for key, entry in _checked(dict, value).items()}
    if isinstance(kind, type) and is_dataclass(kind):
        hints, given = get_type_hints(kind), _checked(dict, value)
        names = [field.name for field in fields(kind) if field.name in given]
        return kind(**{name: _convert(hints[name], given[name]) for name in names})
    return _checked(kind, value)


def _checked(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError
    return value
