"""Buckets' names. boto3 takes an ARN for one too, and would then call the host that it names."""

import re

from planner.findings import Finding, Place
from planner.manifest.report import shown

_BUCKET = re.compile(r"[a-z0-9][-a-z0-9.]{1,61}[a-z0-9]")


def address_fault(url: str, place: Place) -> Finding | None:
    """What is wrong with an address that should be s3://BUCKET or s3://BUCKET/FOLDER."""
    scheme, _, rest = url.partition("://")
    bucket = rest.partition("/")[0]
    if scheme != "s3":
        finding = place.error(
            "not-an-s3-address", f"{shown(url)} isn't an S3 address.", "Write s3://BUCKET/FOLDER."
        )
        return finding.fixed_by(place.set_to(f"s3://{rest}")) if scheme == "S3" else finding
    if not _BUCKET.fullmatch(bucket) or ".." in bucket:
        fix = "A bucket's name has 3 to 63 lower-case letters, digits, dots and hyphens."
        return place.error("invalid-bucket", f"{shown(bucket)} can't be a bucket's name.", fix)
    return None


def log_bucket_fault(name: str, place: Place) -> Finding | None:
    if _BUCKET.fullmatch(name):
        return None
    fix = "Give only the name, without s3://. A folder goes in bucketPrefix."
    return place.error("invalid-bucket", f"{shown(name)} can't be a bucket's name.", fix)
