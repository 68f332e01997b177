"""Loading code once, at a process's start, and not during someone's request or in each job."""

import gc
from importlib import import_module

from django.conf import settings

from planner import api


def preload(*modules: str) -> None:
    for module in (settings.ROOT_URLCONF, *modules):
        import_module(module)
    for name in api.__all__:
        getattr(api, name)
    gc.freeze()  # or collections would walk through all that was just loaded
    # Pages and plans make many objects and few cycles; the default would look after each 700.
    gc.set_threshold(10_000)
