"""The extra Helm charts. kops has no field for them, so they are YAML inside an annotation."""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

ANNOTATION = "sheerplan/helm-charts"
MOST_CHARTS, MOST_CHARACTERS, MOST_LEVELS = 20, 100_000, 40
_NAME = r"[a-z0-9]([-a-z0-9]{0,51}[a-z0-9])?"
_FIELDS = {
    "name": (_NAME, "a release name such as argo-cd"),
    "repository": (r"(https|oci)://[\w.-]+(:\d+)?(/[\w.~/-]*)?", "an https:// or oci:// URL"),
    "chart": (r"\w[\w.-]*", "a chart's name"),
    "version": (r"v?\d+\.\d+\.\d+([-+][\w.+-]+)?", "an exact version such as 9.1.0"),
    "namespace": (_NAME, "a namespace"),
}


@dataclass(frozen=True)
class HelmChart:
    name: str
    repository: str
    chart: str
    version: str
    namespace: str
    values: dict[str, Any]


def read_charts(text: str) -> tuple[HelmChart, ...]:
    """Raises ValueError with a sentence. `chart` and `namespace` are `name` unless stated."""
    entries = _load(text) or []
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise ValueError("It isn't a list of charts.")
    if len(entries) > MOST_CHARTS:
        raise ValueError(f"It has more than {MOST_CHARTS} charts.")
    return tuple(_chart(number, entry) for number, entry in enumerate(entries, 1))


def _load(text: str) -> Any:
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"It has more than {MOST_CHARACTERS:,} characters.")
    try:
        depth = 0
        for event in yaml.parse(text, yaml.CSafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent) or depth > MOST_LEVELS:
                raise ValueError(f"It has a YAML alias, or more than {MOST_LEVELS} levels.")
        loaded = yaml.load(text, yaml.CSafeLoader)
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise ValueError(f"Its line {line} isn't valid YAML.") from None
    try:
        return json.loads(json.dumps(loaded, allow_nan=False))
    except (TypeError, ValueError):
        raise ValueError("It has a value that JSON lacks, such as a date: quote that.") from None


def _chart(number: int, entry: dict[str, Any]) -> HelmChart:
    if unknown := sorted(entry.keys() - _FIELDS.keys() - {"values"}):
        raise ValueError(f"Chart {number} has the unknown field {unknown[0][:60]!r}.")
    given = dict.fromkeys(("chart", "namespace"), entry.get("name")) | entry
    for field, (form, what) in _FIELDS.items():
        if not (isinstance(text := given.get(field), str) and re.fullmatch(form, text, re.ASCII)):
            raise ValueError(f"The {field} of chart {number} must be {what}.")
    if not isinstance(values := given.pop("values", None) or {}, dict):
        raise ValueError(f"The values of chart {number} must be a map.")
    return HelmChart(**given, values=values)
