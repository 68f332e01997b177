"""A period's evidence as one zip file, which its own verify.py checks without Sheerplan."""

import hashlib
import json
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from clusters.audit.plan_details import stored_body
from clusters.evidence.plan import evidence_of
from clusters.models import Plan

MOST_CHANGES = 1000


def as_json(plan: Plan) -> dict[str, object]:
    evidence, events = evidence_of(plan)
    return evidence.model_dump(mode="json") | {"events": [event.exported() for event in events]}


def write(file: IO[bytes], plans: Iterable[Plan], tables: dict[str, str]) -> str:
    """Returns the SHA-256 of its SHA256SUMS, which covers every other file."""
    sums = ""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in _files(plans, tables):
            archive.writestr(name, data := text.encode())
            sums += f"{hashlib.sha256(data).hexdigest()}  {name}\n"
        archive.writestr("SHA256SUMS", sums)
    return hashlib.sha256(sums.encode()).hexdigest()


def _files(plans: Iterable[Plan], tables: dict[str, str]) -> Iterator[tuple[str, str]]:
    yield from tables.items()
    yield "verify.py", Path(__file__).with_name("verify.py").read_text(encoding="utf-8")
    for plan in plans:
        yield f"plans/{plan.pk}/evidence.json", json.dumps(as_json(plan), indent=1)
        # As they are stored, since those are the bytes that the events have hashes of.
        yield f"plans/{plan.pk}/manifest.yaml", plan.revision.manifest
        yield f"plans/{plan.pk}/plan.json", json.dumps(stored_body(plan), sort_keys=True)
