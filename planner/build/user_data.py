"""User data: the same bytes for the same input."""

from collections.abc import Sequence
from urllib.parse import quote

from planner.engine.resource import Lines
from planner.kinds.ec2.launch_templates import BOUNDARY
from planner.manifest.models import UserDataPart


def render(parts: Sequence[UserDataPart]) -> Lines:
    """Written out rather than with the email package, which would hide the text in base64."""
    if not parts:
        return Lines()
    boundary = BOUNDARY
    while any(boundary in part.content for part in parts):
        boundary += "x"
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
