"""The types of a kind's fields, which say how each is compared and changed."""

from collections.abc import Mapping
from typing import Annotated, TypeVar

T = TypeVar("T")

# How a field changes. One without a marker is immutable: another value is an error finding.
InPlace = Annotated[T, "in place"]
Replace = Annotated[T, "replace"]
# A set or map to which others also add. Only entries that Sheerplan has claimed are removed.
CoManaged = Annotated[T, "in place", "co-managed"]
# Needed to write or describe the resource, but neither compared nor shown.
NotCompared = Annotated[T, "not compared"]
Tags = Mapping[str, str]


class Json(str):
    """A document in canonical form, so that two that mean the same are equal."""


class Lines(str):
    """Text that is compared line by line."""
