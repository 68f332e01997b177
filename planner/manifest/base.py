"""The base of every model."""

from functools import cache
from typing import Self, cast

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from planner.findings import Place


class SpecModel(BaseModel):
    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, defer_build=True, arbitrary_types_allowed=True
    )

    place: Place = Field(Place(), alias="@place", repr=False)

    @classmethod
    @cache
    def blank(cls) -> Self:
        """An absent block. Like the binder it skips validation, whose schemas slow every start."""
        return cast(Self, cls.model_construct())
