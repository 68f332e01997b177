"""The public surface of whichever Sheerplan is imported, as lines of text."""

import argparse
import dataclasses
import gc
import inspect
import io
import json
import os
import re
import runpy
import secrets
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from unittest import mock

from django.conf import settings as django_settings
from django.core.management import get_commands, load_command_class
from django.urls import URLResolver, get_resolver

import clusters.cli
import clusters.jobs
import clusters.project
import planner.cli
from clusters.queue import QUEUE_OF
from clusters.web.api.operations import api as web_api
from planner import api
from planner.engine.resource import compared_fields
from planner.kinds import KINDS

# Those that the docs of any release have named.
DASHBOARD_COMMANDS = [
    *("demo", "migrate", "createsuperuser", "verify_audit", "rqworker", "rqcron"),
    *("serve", "work", "schedule", "create_admin", "finish_restore"),
]
# What is under these keys is data: tags, field values, and names of instance groups and subnets.
DATA = {"tags", "values", "value", "before", "after", "images", "cidrs", "details"}


def surface():
    """All that needs neither an account (`printed.py`) nor a database (`served.py`)."""
    parts = (routes(get_resolver()), operations(), commands(), offline(), settings(), library())
    parts += (jobs(), wsgi(), kinds())
    return sorted({line for part in parts for line in part})


def routes(resolver, prefix="/"):
    for each in resolver.url_patterns:
        if isinstance(each, URLResolver):
            yield from routes(each, prefix + str(each.pattern))
        else:
            yield "route " + re.sub(r"<(\w+:)?\w+>", "*", prefix + str(each.pattern))


def operations():
    document = json.loads(json.dumps(web_api.get_openapi_schema()))

    def fields(schema, path):
        if name := schema.get("$ref", "").rpartition("/")[2]:
            schema = document["components"]["schemas"][name]
        for part in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
            yield from fields(part, path)
        for key, value in schema.get("properties", {}).items():
            yield f"{path}.{key}"
            yield from fields(value, f"{path}.{key}")

    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            name = f"http {method.upper()} {path}"
            yield from (f"{name} ?{each['name']}" for each in operation.get("parameters", ()))
            bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
            for label, body in bodies.items():
                for content in body.get("content", {}).values():
                    yield from fields(content["schema"], f"{name} {label}")


def sheerplan(*words):
    """In this process, whose garbage collector the command would tune for itself."""
    with mock.patch.multiple(gc, freeze=mock.DEFAULT, set_threshold=mock.DEFAULT):
        return planner.cli.main(words)


def actions_of(run, *words):
    """What --help would print from, hidden flags included."""
    with (
        mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help,
        suppress(SystemExit),
    ):
        run(*words, "--help")
    return print_help.call_args.args[0]._actions


def flags(name, actions):
    return [name, *(f"{name} {flag}" for action in actions for flag in action.option_strings)]


def commands():
    top = actions_of(sheerplan)
    yield from flags("command sheerplan", top)
    for name in (name for action in top for name in action.choices or ()):
        yield from flags(f"command sheerplan {name}", actions_of(sheerplan, name))
    for name in DASHBOARD_COMMANDS:
        if name == "demo":
            actions = actions_of(lambda *words: clusters.cli.demo(list(words)))
        elif app := get_commands().get(name):
            actions = load_command_class(app, name).create_parser("", name)._actions
        else:
            continue
        yield from flags(f"command sheerplan-dashboard {name}", actions)


def keys(value, path):
    if isinstance(value, list):
        for each in value:
            yield from keys(each, path)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield f"{path}.{key}"
            if key not in DATA:
                yield from keys(each, f"{path}.{key}")


def reply(*words, status=0):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), write_through=True)) as output:
        ended = sheerplan(*words, "--json")
    value = json.loads(output.buffer.getvalue())
    assert ended == status, (words, value["findings"])
    return value


def offline():
    """The JSON of the commands that need no account."""
    new = reply("new", "demo.k8s.local", "--zones", "us-east-1a")
    yield from keys(new, "json new")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "cluster.yaml")
        file.write_text(new["manifest"])
        yield from keys(reply("check", str(file)), "json check")


def jobs():
    """A queued job is a function's path and its arguments, and workers are started by queue."""
    yield from (f"queue {name}" for name in django_settings.RQ_QUEUES)
    for name, function in inspect.getmembers(clusters.jobs, inspect.isfunction):
        for count in range(3):
            with suppress(TypeError):
                inspect.signature(function).bind(*range(count))
                yield f"job clusters.jobs.{name} with {count} arguments"
    yield from (f"job clusters.jobs.{name} on {queue}" for name, queue in QUEUE_OF.items())
    with mock.patch("rq.cron.register") as register:
        runpy.run_module("clusters.jobs.schedule")
    for function, queue in (call.args for call in register.call_args_list):
        yield f"job clusters.jobs.schedule has {function.__name__} on {queue}"


def wsgi():
    with (
        mock.patch("django.core.wsgi.get_wsgi_application") as get,
        mock.patch.object(django_settings, "SECRET_KEY", secrets.token_urlsafe(50)),
        mock.patch.object(gc, "freeze"),
    ):
        names = runpy.run_module("clusters.project.wsgi")
    for name in (name for name, value in names.items() if value is get.return_value):
        yield f"wsgi clusters.project.wsgi:{name}"


def kinds():
    """Stored plans and their digests have the names of kinds and of their compared fields."""
    for kind in KINDS:
        name = kind.with_id("id").address.partition("/")[0]
        yield f"kind {name}"
        yield from (f"kind {name}.{field}" for field in compared_fields(kind))


def fresh_settings(**environment):
    """The settings that a process with just these variables would have."""
    usual = {"SHEERPLAN_SECRET_KEY": "only-for-tests", "DATABASE_URL": "sqlite://"}
    with (
        mock.patch.dict(os.environ, usual | environment, clear=True),
        mock.patch.dict(sys.modules),
        mock.patch.object(clusters.project, "settings"),
    ):
        for name in [name for name in sys.modules if name.startswith("clusters.project.settings")]:
            del sys.modules[name]
        return import_module("clusters.project.settings")


def variables():
    """The environment variables that the settings look up."""
    kind = type(os.environ)
    with (
        mock.patch.dict(os.environ, clear=True),
        mock.patch.object(kind, "__getitem__", autospec=True, side_effect=kind.__getitem__) as get,
    ):
        fresh_settings()
        asked = {call.args[1] for call in get.call_args_list}
    return {name for name in asked if name.startswith("SHEERPLAN_") or name.endswith("_URL")}


def settings():
    return (f"setting {name}" for name in variables())


def library():
    for name in api.__all__:
        value = getattr(api, name)
        yield f"api {name}"
        if inspect.isfunction(value):
            yield from parameters(name, value)
        elif inspect.isclass(value):
            if hasattr(value, "model_fields"):
                for field, about in value.model_fields.items():
                    yield f"api {name}.{field}"
                    yield from [f"required {name}({field})"] if about.is_required() else []
            elif dataclasses.is_dataclass(value):
                yield from parameters(name, value)
            ours = [base for base in value.__mro__ if base.__module__.startswith("planner")]
            for member, what in (pair for base in ours for pair in vars(base).items()):
                if not member.startswith(("_", "model_")):
                    yield f"api {name}.{member}"
                    if inspect.isfunction(what):
                        yield from parameters(f"{name}.{member}", what)


def parameters(name, function):
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        yield f"api {name}({each.name})"
        if each.kind == each.POSITIONAL_OR_KEYWORD:
            yield f"api {name}({each.name}) at {position}"
        if each.default is each.empty and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
            yield f"required {name}({each.name})"
