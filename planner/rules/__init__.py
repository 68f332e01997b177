"""The rules that need no account: a module for each topic, with a `check` that yields findings."""

from collections.abc import Iterator

from planner.findings import Finding
from planner.manifest.models import Manifest
from planner.rules import basics

_TOPICS = (basics,)


def check_manifest(manifest: Manifest) -> Iterator[Finding]:
    for topic in _TOPICS:
        yield from topic.check(manifest)
