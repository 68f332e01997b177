"""The base of every model."""

from functools import cache
from typing import Annotated, Any, Self, cast, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from planner.findings import Place


class SpecModel(BaseModel):
    """Filled by `binding.Binder` without pydantic's validation, which would raise where a
    mistake must become a finding, and whose schemas would slow every start.
    """

    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, defer_build=True, arbitrary_types_allowed=True
    )

    place: Place = Field(Place(), alias="@place", repr=False)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        """Refuses validators and constraints, since they would silently not run."""
        hooks = cls.__pydantic_decorators__
        names = [*hooks.field_validators, *hooks.model_validators]
        names += [*hooks.validators, *hooks.root_validators]
        names += ["model_post_init"] if cls.__pydantic_post_init__ else []
        names += [n for n, f in cls.model_fields.items() if f.metadata or _annotated(f.annotation)]
        if names:
            raise TypeError(
                f"{cls.__name__}.{names[0]} would never be validated. Use planner.rules."
            )

    @classmethod
    @cache
    def blank(cls) -> Self:
        """An absent block, with its defaults."""
        return cast(Self, cls.model_construct())


def _annotated(annotation: Any) -> bool:
    return get_origin(annotation) is Annotated or any(map(_annotated, get_args(annotation)))
