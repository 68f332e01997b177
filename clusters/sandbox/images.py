"""Canonical's Ubuntu AMIs, which moto lacks."""

import hashlib
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from moto.ec2.models.amis import Ami

CANONICAL = "099720109477"
NAME = re.compile(
    r"ubuntu/images/hvm-ssd(?:-gp3)?/ubuntu-[a-z]+-\d\d\.\d\d-(?P<arch>amd64|arm64)-server-"
    r"(?P<year>20\d\d)(?P<month>0[1-9]|1[0-2])[0-3]\d(?:\.\d+)?"
)
PUBLISHED = tuple(
    f"ubuntu/images/{release}-{arch}-server-20250610"
    for release in ("hvm-ssd-gp3/ubuntu-noble-24.04", "hvm-ssd/ubuntu-jammy-22.04")
    for arch in ("amd64", "arm64")
)


def publish(ec2: Any, names: Iterable[str]) -> None:
    """Any name of Canonical's form exists, since a pasted manifest may pin any build."""
    for parts in filter(None, map(NAME.fullmatch, names)):
        image_id = "ami-0" + hashlib.sha256(parts[0].encode()).hexdigest()[:16]
        ec2.amis[image_id] = ec2.amis.get(image_id) or Ami(
            ec2,
            image_id,
            name=parts[0],
            owner_id=CANONICAL,
            public=True,
            architecture="x86_64" if parts["arch"] == "amd64" else "arm64",
            creation_date=datetime(int(parts["year"]), int(parts["month"]), 1),
            root_device_type="ebs",
            virtualization_type="hvm",
        )
