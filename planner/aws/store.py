"""Where Sheerplan keeps a cluster's own objects in S3, and the claims that it records there."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

from planner.aws.clients import Reply
from planner.aws.errors import DENIED, AwsError, newer_format
from planner.aws.reader import Reader
from planner.aws.writer import Writer

FORMAT = 1
# For objects whose content someone else defines, so that it has no place for a format.
FORMAT_KEY = "sheerplan-format"
FORMAT_METADATA = {FORMAT_KEY: str(FORMAT)}
CLAIMS, LEASE = "claims.json", "lease.json"
# etcd's backups are hundreds of keys that no plan needs. They sort before all others.
BACKUPS, AFTER_BACKUPS = "/sheerplan/backups/", "c"


@dataclass(frozen=True)
class ClaimsFile:
    """claims.json lists what Sheerplan added where others also write, and tags can't say so."""

    cluster: str
    region: str
    claims: frozenset[str]


@dataclass(frozen=True)
class Store:
    bucket: str
    prefix: str
    # Set for the default bucket, whose name anyone could guess and take first.
    owner: str | None = None

    @classmethod
    def of(cls, config_base: str | None, cluster: str, account: str, region: str) -> "Store":
        if not config_base:
            return cls(f"sheerplan-{account}-{region}", f"{cluster}/sheerplan/", account)
        bucket, _, path = config_base.removeprefix("s3://").partition("/")
        return cls(bucket, f"{path.strip('/')}/sheerplan/".lstrip("/"))

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"

    @property
    def in_bucket(self) -> dict[str, Any]:
        return {"Bucket": self.bucket} | ({"ExpectedBucketOwner": self.owner} if self.owner else {})

    def at(self, name: str) -> dict[str, Any]:
        return {**self.in_bucket, "Key": self.prefix + name}

    def etags(self, aws: Reader, others: Collection["Store"] = ()) -> dict[str, str]:
        """Its objects by name, without the backups. `others` are the stores read beside it."""
        start = self.prefix + AFTER_BACKUPS
        reply = self._listed_with(aws, others) or aws.find(
            "s3", "list_objects_v2", **self.in_bucket, Prefix=self.prefix, StartAfter=start
        )
        return {
            row["Key"].removeprefix(self.prefix): row.get("ETag", "").strip('"')
            for row in (reply or {}).get("Contents", [])
            if row["Key"].startswith(self.prefix) and row["Key"] > start
        }

    def _listed_with(self, aws: Reader, others: Collection["Store"]) -> Reply | None:
        """One page for all the stores in its bucket, if that has the whole of this one."""
        prefixes = {self.prefix, *(one.prefix for one in others if one.in_bucket == self.in_bucket)}
        if len(prefixes) == 1 or BACKUPS in self.prefix:
            return None
        common = commonprefix([*prefixes])  # noqa: RUF071 (S3's prefixes end at any character)
        where = {"Prefix": common, "StartAfter": min(prefixes)}
        with suppress(AwsError):  # a policy may allow only each cluster's own prefix
            page = aws.first_page(
                "s3", "list_objects_v2", **self.in_bucket, **where, Delimiter=BACKUPS
            )
            last = max((row["Key"] for row in page.get("Contents", [])), default="")
            if not page.get("IsTruncated") or last[: len(self.prefix)] > self.prefix:
                return page
        return None

    def bucket_exists(self, aws: Reader) -> bool:
        try:
            aws.read("s3", "get_object", **self.at(CLAIMS))
        except AwsError as error:
            if error.code not in ("NoSuchBucket", "NoSuchKey"):
                raise
            return error.code == "NoSuchKey"
        return True

    def read_claims(self, aws: Reader) -> ClaimsFile | None:
        reply = aws.find("s3", "get_object", **self.at(CLAIMS))
        if reply is None:
            return None
        try:
            stored = json.loads(reply["Body"])
            if stored["format"] > FORMAT:
                raise newer_format(self.url + CLAIMS)
            return ClaimsFile(stored["cluster"], stored["region"], frozenset(stored["claims"]))
        except (ValueError, KeyError, TypeError):
            raise AwsError(
                "UnreadableRecord",
                f"{self.url}{CLAIMS} is damaged.",
                fix="Restore or delete it. Without it, Sheerplan deletes less, never more.",
            ) from None

    def write_claims(self, aws: Writer, record: ClaimsFile) -> None:
        body = {
            "format": FORMAT,
            "cluster": record.cluster,
            "region": record.region,
            "claims": sorted(record.claims),
        }
        aws.write("s3", "put_object", **self.at(CLAIMS), Body=json.dumps(body, indent=1).encode())


def bucket_region(aws: Reader, bucket: str) -> str | None:
    """S3 names the region also to a caller that it refuses, as for another account's bucket."""
    try:
        return aws.read("s3", "head_bucket", Bucket=bucket).get("BucketRegion")
    except AwsError as error:
        reply = getattr(error.__cause__, "response", None) or {}
        headers = reply.get("ResponseMetadata", {}).get("HTTPHeaders", {})
        if "x-amz-bucket-region" in headers and (error.matches(DENIED) or error.code == "301"):
            return str(headers["x-amz-bucket-region"])
        raise
