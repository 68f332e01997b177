"""Canonical's Ubuntu images, which moto lacks."""

import hashlib
import re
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


def publish(ec2: Any, name: str) -> None:
    """Any name of Canonical's form exists, since a pasted manifest may pin any build."""
    image_id = "ami-0" + hashlib.sha256(name.encode()).hexdigest()[:16]
    if (parts := NAME.fullmatch(name)) and image_id not in ec2.amis:
        ec2.amis[image_id] = Ami(
            ec2,
            image_id,
            name=name,
            owner_id=CANONICAL,
            public=True,
            architecture="x86_64" if parts["arch"] == "amd64" else "arm64",
            creation_date=datetime(int(parts["year"]), int(parts["month"]), 1),
            root_device_type="ebs",
            virtualization_type="hvm",
        )
