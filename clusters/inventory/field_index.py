"""The values of the clusters' manifests, as text that the database can search."""

import re
from collections import defaultdict
from collections.abc import Iterable

from django.db.models import Exists, OuterRef
from django.db.models.functions import Coalesce

from clusters.models import Cluster, Revision, RevisionFields
from planner import api

LONGEST_VALUE = 200
_ENTRY = re.compile(r"\[.*?]")
CURRENT = ("stored", "applied", "head")  # the first that is set is what a cluster has


def index(revision: Revision) -> None:
    lines = {
        f"{_ENTRY.sub('', field)}={value[:LONGEST_VALUE]}"
        for (_, field), values in api.field_values(revision.sources).items()
        for value in values
    }
    text = "".join(f"\n{' '.join(line.replace(chr(0), '').split())}" for line in sorted(lines))
    RevisionFields.objects.update_or_create(revision=revision, defaults={"text": text})


def index_missing() -> None:
    """Index the revisions that an older release stored, as far as a cluster still has them."""
    for pointer in CURRENT:
        used = Revision.objects.filter(pk__in=Cluster.objects.listed().values(pointer))
        for revision in used.exclude(pk__in=RevisionFields.objects.values("pk")).iterator():
            index(revision)


def mentioning(word: str) -> Exists:
    """For clusters with this in a value, as a block's name, or as `field=` a value's start."""
    text = re.escape(word)
    form = f"[.\n]{text}" if "=" in word else f"=[^\n]*{text}|[.\n]{text}[.=]"
    current = Coalesce(*map(OuterRef, CURRENT))
    return Exists(RevisionFields.objects.filter(revision=current, text__iregex=form))


def values(clusters: Iterable[Cluster], fields: list[str]) -> dict[int, list[list[str] | None]]:
    """By cluster, the distinct values of each field. A block gives the names of what it holds."""
    revisions = {one.pk: one.stored_id or one.applied_id or one.head_id for one in clusters}
    texts = dict(RevisionFields.objects.filter(pk__in=revisions.values()).values_list("pk", "text"))
    found: dict[int, list[list[str] | None]] = defaultdict(list)
    for cluster, revision in revisions.items():
        for field in fields:
            form = rf"(?m)^{re.escape(field)}(?:=(.*)|\.([^.=]*).*)$"
            pairs = re.findall(form, text := texts.get(revision or 0, ""))
            found[cluster].append(list(dict.fromkeys(map("".join, pairs))) if text else None)
    return found
