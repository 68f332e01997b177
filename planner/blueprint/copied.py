"""What a clone has from its original that probably belongs to the original alone."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from planner.blueprint.manifest_tree import scalar
from planner.findings import Finding, Place
from planner.manifest.policies import parse_policy
from planner.manifest.reader import Source, read
from planner.manifest.report import shown

_PRODUCTION = re.compile(  # as a word, also in CamelCase
    r"(?<![Nn]on)(?<![Pp]re)(?<!non[-_])(?<!pre[-_])"
    r"((?<![A-Za-z])(production|prod|prd)|Production|Prod|(?<![A-Z])(PRODUCTION|PROD|PRD)(?![A-Z]))"
    r"(?![a-z])"
)
_ENVIRONMENT_KEY = re.compile(r"(?:^|[-_./:])(env|environment|stage)$", re.I)
_LABELS = re.compile(r"spec\.(cloudLabels|nodeLabels)\.(.+)", re.S)
_POLICIES = re.compile(r"spec\.additionalPolicies\.\w+|spec\.iam\..*\.inlinePolicy")
# Names that mean something only inside the cluster, which has its own of each.
_LOCAL_NAMES = re.compile(
    r".*\.(name|namespace|instanceGroup|subnets\[\d+\]|kops\.k8s\.io/instancegroup)"
)
# By path: what the value is, and what to do about it.
_SHARED = {
    "spec.api.loadBalancer.sslCertificate": (
        "certificate",
        "Use a certificate that covers the clone's API name.",
    ),
    "spec.api.loadBalancer.accessLog.bucket": (
        "bucket for access logs",
        "Use another bucket, or another bucketPrefix.",
    ),
    "spec.api.additionalSANs": ("API name", "Remove it, or use a name of the clone."),
    "spec.additionalSans": ("API name", "Remove it, or use a name of the clone."),
    "spec.iam.profile": (
        "instance profile",
        "Use another profile, unless the clone should have the same permissions.",
    ),
}


class _Copied(NamedTuple):
    """Equal in two manifests if they have the same doubtful value in the same field."""

    field: str
    value: str


def copied_settings(manifest: str, original: str) -> tuple[Finding, ...]:
    """A finding for each doubtful value of `original` that its clone, `manifest`, still has."""
    name, doubtful = _of_original(original)
    return tuple(finding for copied, finding in _doubts(manifest, name) if copied in doubtful)


@lru_cache(maxsize=4)  # the wizard asks at each keystroke
def _of_original(original: str) -> tuple[str, frozenset[_Copied]]:
    manifest = read([Source("", original.encode())]).manifest
    name = manifest.name if manifest else ""
    return name, frozenset(copied for copied, _ in _doubts(original, name))


def _doubts(text: str, original_name: str) -> Iterator[tuple[_Copied, Finding]]:
    manifest = read([Source("cluster.yaml", text.encode())]).manifest
    if not (manifest and manifest.raw and original_name):
        return
    # Not as the end of a longer name, such as the clone's new-NAME.
    named = re.compile(rf"(?<![-\w]){re.escape(original_name)}(?![-\w])")
    for document in (manifest.cluster, *manifest.groups):
        spec = manifest.raw[document.place.document].get("spec")
        for place, value in _scalars(document.place / "spec", spec):
            field = re.sub(r"\[\d+\]", "", place.path)
            judge = _policy if _POLICIES.fullmatch(place.path) else _setting
            for doubtful, finding in judge(place, field, value, named):
                yield _Copied(field, doubtful), finding


def _scalars(place: Place, value: Any) -> Iterator[tuple[Place, str]]:
    if isinstance(value, dict | list):
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _scalars(place / step, each)
    elif text := scalar(value):
        yield place, text


def _setting(
    place: Place, field: str, value: str, named: re.Pattern[str]
) -> Iterator[tuple[str, Finding]]:
    if _LOCAL_NAMES.fullmatch(place.path) and "cloudLabels" not in field:
        return
    word = named.search(value) or _PRODUCTION.search(value)
    fix = "Change it, unless it is right for the clone too."
    if label := _LABELS.fullmatch(place.path):
        if not (word or _ENVIRONMENT_KEY.search(label[2]) or _PRODUCTION.search(label[2])):
            return
        kind = "tag" if label[1] == "cloudLabels" else "node label"
        message = f"The clone has the original's {kind} {shown(f'{label[2]}: {value}')}."
    elif field in _SHARED:
        what, fix = _SHARED[field]
        message = f"The clone uses the original's {what}, {shown(value)}."
    elif word:
        # Only the word is shown: files and user data may hold secrets.
        key = field.rpartition(".")[2]
        message = f"This copied value of {key} has {shown(word[0])} in it."
    else:
        return
    yield value, place.warning("copied-from-original", message, fix)


def _policy(
    place: Place, field: str, value: str, named: re.Pattern[str]
) -> Iterator[tuple[str, Finding]]:
    for arn in dict.fromkeys(_allowed_resources(value)):
        message = f"A copied policy gives the clone access to {shown(arn)}."
        fix = "Name the clone's own resource, unless both clusters should use this one."
        if named.search(arn) or _PRODUCTION.search(arn):
            yield arn, place.warning("copied-from-original", message, fix)
        elif not re.fullmatch(r"\*|arn:([^:]*:){4}([-\w]+[/:])?\*", arn):
            yield arn, place.note("copied-from-original", message, fix)


def _allowed_resources(policy: str) -> Iterator[str]:
    try:
        statements = parse_policy(policy)
    except ValueError:  # `check` reports it
        return
    for statement in statements if isinstance(statements, list) else ():
        if isinstance(statement, dict) and statement.get("Effect") == "Allow":
            given = statement.get("Resource")
            yield from filter(None, map(scalar, given if isinstance(given, list) else [given]))
