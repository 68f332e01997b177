"""Log formats. Whatever a line quotes, it can't pass for another line, or steer a terminal."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import unquote

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(r"(SECRET|TOKEN|PASSWORD)(?!.*_FILE$)")
_SHORTEST_SECRET = 12  # hiding a password such as "sheerplan" would garble lines, and give it away
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@")
_SECRET_SHAPE = re.compile(
    r"\bsheerplan_[\w-]{43}(?![\w-])"  # an API token
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")

# Not a context variable, which a run's threads wouldn't inherit. A process has one job at a time.
_about: dict[str, object] = {}


@contextmanager
def about(fields: Mapping[str, object]) -> Iterator[None]:
    """Add these fields to every line of this process."""
    _about.update(fields)
    try:
        yield
    finally:
        _about.clear()


def without_secrets(text: str) -> str:
    """No line of Sheerplan's own holds a secret, but a library's exception may quote one."""
    for secret in _secrets():
        text = text.replace(secret, HIDDEN)
    text = _URL_PASSWORD.sub(lambda found: found[0].replace(f":{found[1]}@", f":{HIDDEN}@"), text)
    return _SECRET_SHAPE.sub(HIDDEN, text)


@cache
def _secrets() -> list[str]:
    found = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    found += [
        unquote(each) for value in os.environ.values() for each in _URL_PASSWORD.findall(value)
    ]
    return [secret for secret in found if len(secret) >= _SHORTEST_SECRET]


class Json(JsonFormatter):
    def __init__(self) -> None:
        super().__init__(
            ["levelname", "name", "message", "process"],
            rename_fields={"levelname": "level", "name": "logger"},
            reserved_attrs=[*RESERVED_ATTRS, "request"],  # Django's, with the query in it
            timestamp="time",
        )

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        return {
            name: without_secrets(value) if isinstance(value, str) else value
            for name, value in (_about | log_data).items()
        }


class Text(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s%(run)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        run_id = getattr(record, "run_id", _about.get("run_id"))
        own = logging.makeLogRecord(vars(record) | {"run": f" [run {run_id}]" if run_id else ""})
        text = without_secrets(super().format(own))
        return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text).replace("\n", "\n    ")
