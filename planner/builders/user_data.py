"""User data: the same bytes for the same input."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from planner.engine.fields import Lines
from planner.kinds.ec2.launch_templates import BOUNDARY
from planner.manifest.group_spec import UserDataPart


def render(parts: Sequence[UserDataPart], cloud_config: dict[str, Any] | None) -> Lines:
    """Written out rather than with the email package, which would hide the text in base64."""
    if cloud_config:  # last, since a part's merge_how covers only the parts before it
        text = f"#cloud-config\n{json.dumps(cloud_config, indent=1)}"
        own = UserDataPart.model_construct(name="sheerplan", type="text/cloud-config", content=text)
        parts = [*parts, own]
    if not parts:
        return Lines()
    boundary = _boundary(parts)
    lines = [f'Content-Type: multipart/mixed; boundary="{boundary}"', "MIME-Version: 1.0", ""]
    for part in parts:
        lines += [
            f"--{boundary}",
            f'Content-Type: {quote(part.type)}; charset="utf-8"',
            "Content-Transfer-Encoding: 8bit",
            f'Content-Disposition: attachment; filename="{quote(part.name, safe="")}"',
            "",
            part.content,
        ]
    return Lines("\n".join([*lines, f"--{boundary}--", ""]))


def _boundary(parts: Sequence[UserDataPart]) -> str:
    """One that no part holds, within MIME's 70 characters."""
    contents = "\n".join(part.content for part in parts)
    plain = (BOUNDARY + "x" * length for length in range(71 - len(BOUNDARY)))
    free = next((boundary for boundary in plain if boundary not in contents), None)
    return free or f"{BOUNDARY}-{hashlib.sha256(contents.encode()).hexdigest()[:32]}"
