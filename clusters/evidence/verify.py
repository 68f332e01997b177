"""Checks an archive of Sheerplan's evidence. It needs only Python: python3 verify.py ARCHIVE.zip"""

import csv
import hashlib
import io
import json
import sys
import zipfile
from collections.abc import Iterator
from typing import Any


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def problems(archive: zipfile.ZipFile) -> Iterator[str]:
    lines = archive.read("SHA256SUMS").decode().splitlines()
    sums = {line[66:]: line[:64] for line in lines}
    names = {name for name in archive.namelist() if not name.endswith("/")} - {"SHA256SUMS"}
    if odd := sorted(names ^ sums.keys()):
        yield from (f"{name} was added or removed." for name in odd)
        return
    yield from (f"{name} was altered." for name in sums if sha256(archive.read(name)) != sums[name])
    rows = list(csv.DictReader(io.StringIO(archive.read("register.csv").decode("utf-8-sig"))))
    folders = {name.split("/")[1] for name in names if name.startswith("plans/")}
    for plan in sorted(folders ^ {row["plan"] for row in rows}):
        yield f"Plan {plan} is in only one of the register and the evidence."
    for row in (row for row in rows if row["plan"] in folders):
        yield from (f"Plan {row['plan']}: {text}" for text in of_plan(archive, row))


def of_plan(archive: zipfile.ZipFile, row: dict[str, str]) -> Iterator[str]:
    folder = f"plans/{row['plan']}"
    evidence = json.loads(archive.read(f"{folder}/evidence.json"))
    for event in evidence["events"]:
        fields = {key: value for key, value in event.items() if key not in ("id", "hash")}
        text = json.dumps(fields, sort_keys=True, separators=(",", ":"))
        if sha256(text.encode()) != event["hash"] or event["id"] in evidence["unverified_events"]:
            yield f"event {event['id']} fails verification."
    yield from (f"the database differed in {what}." for what in evidence["mismatches"])

    def done(action: str) -> list[dict[str, Any]]:
        return [e for e in evidence["events"] if (e["action"], e["result"]) == (action, "ok")]

    for action, name, key in (
        ("request", "manifest.yaml", "manifest"),
        ("plan", "plan.json", "body"),
    ):
        for details in (event["details"] for event in done(action)):
            recorded = (details.get("plan", {}) | details).get(f"{key}_sha256")
            if recorded and recorded != sha256(archive.read(f"{folder}/{name}")):
                yield f"{name} isn't the one that was recorded."
    # A cell that a spreadsheet would take for a formula begins with an apostrophe.
    if [row["requester"].removeprefix("'")] != [event["actor_name"] for event in done("request")]:
        yield "the register names another requester than the events."
    if set(row["approvers"].removeprefix("'").split()) - {e["actor_name"] for e in done("approve")}:
        yield "the register names an approver whom no event does."


def main(path: str) -> int:
    with zipfile.ZipFile(path) as archive:
        found, digest = list(problems(archive)), sha256(archive.read("SHA256SUMS"))
    print(
        "\n".join(found) or f"Verified. The audit log's event of its download must name {digest}."
    )
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
