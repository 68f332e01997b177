"""The rules that need no account: a module for each topic, with a `check` that yields findings."""

from collections.abc import Iterator

from planner.findings import Finding
from planner.manifest.models import Manifest
from planner.rules import (
    access,
    addons,
    basics,
    components,
    control_plane,
    endpoints,
    groups,
    iam,
    instances,
    labels,
    network,
    scaling,
    volumes,
)

_TOPICS = (
    *(basics, network, endpoints, access, control_plane, groups, scaling, volumes, iam, labels),
    *(components, instances, addons),
)


def check_manifest(manifest: Manifest) -> Iterator[Finding]:
    for topic in _TOPICS:
        yield from topic.check(manifest)
