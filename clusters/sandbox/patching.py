"""Replacing one of moto's methods."""

from collections.abc import Callable
from functools import partialmethod
from typing import Any

Method = Callable[..., Any]


def around(owner: type, name: str) -> Callable[[Method], Method]:
    """The patch gets the original after `self`."""

    def install(patch: Method) -> Method:
        setattr(owner, name, partialmethod(patch, getattr(owner, name)))
        return patch

    return install
