"""Reads the manifests in a kops state store, and nothing else in it: no keys, no secrets."""

import re
from typing import Any

from planner.aws.access import Access
from planner.aws.clients import Reply
from planner.aws.errors import DENIED, AwsError
from planner.aws.reader import Reader
from planner.findings import Place
from planner.manifest.identity import DNS_NAME
from planner.manifest.reader import ManifestError, Source
from planner.manifest.report import shown
from planner.manifest.syntax import MAX_BYTES

STORE = re.compile(r"s3://([a-z0-9][-a-z0-9._]{1,254})(?:/(.*))?", re.IGNORECASE)
MAX_ENTRIES = 999  # of one folder; a page of S3's listing holds one more


def stored_clusters(access: Access, url: str) -> list[str]:
    """Raises ManifestError for a bad URL or an oversized store, and AwsError."""
    store = _open(access, url)
    folders, files = store.listing("")
    if "config" in files:
        message = f"{shown(url)} is one cluster's folder, not a state store."
        raise _error(url, "invalid-store", message, "Leave the cluster's name off the URL.")
    return [name for name in folders if DNS_NAME.fullmatch(name) and store.size(f"{name}/config")]


def read_stored(access: Access, url: str, name: str) -> list[Source]:
    """NAME/config and NAME/instancegroup/*. Raises as `stored_clusters` does."""
    store = _open(access, url)
    if not DNS_NAME.fullmatch(name):
        raise _not_in_store(url, name)
    specs = Folder(store.aws, f"{url.strip().rstrip('/')}/{name}").specs()
    return [Source(f"{name}/{key}", reply["Body"]) for key, reply in specs.items()]


def _open(access: Access, url: str) -> "Folder":
    # S3 redirects to the bucket's own region, and boto3 follows.
    return Folder(Reader(access, access.home_region()), url)


class Folder:
    """A state store, or one cluster's folder in it. Nothing is cached."""

    def __init__(self, aws: Reader, url: str) -> None:
        if not (match := STORE.fullmatch(url.strip())):
            message = f"{shown(url)} isn't the URL of a state store in S3."
            raise _error(url, "invalid-store", message, "Write it as s3://BUCKET[/PREFIX].")
        self.aws, self.url, self.bucket = aws, url, match[1]
        self.root = f"{folder}/" if (folder := (match[2] or "").strip("/")) else ""

    def specs(self) -> dict[str, Reply]:
        """A cluster's `config` and `instancegroup/*`, by key."""
        store, _, name = self.url.rpartition("/")
        if (size := self.size("config")) is None:
            raise _not_in_store(store, name)
        _, groups = self.listing("instancegroup/")
        sizes = {"config": size} | {f"instancegroup/{group}": n for group, n in groups.items()}
        if sum(sizes.values()) > MAX_BYTES:
            message = f"The cluster's files are over the limit of {MAX_BYTES:,} bytes."
            largest = f"{name}/{max(sizes, key=sizes.__getitem__)}"
            raise _error(largest, "too-large", message, f"Check that {largest} is a manifest.")
        return dict(zip(sizes, self.aws.map(self.get, sizes), strict=True))

    def listing(self, folder: str) -> tuple[list[str], dict[str, int]]:
        """The folders directly in a folder, and its files with their sizes."""
        prefix = self.root + folder
        page = self._call("list_objects_v2", Prefix=prefix, Delimiter="/")
        folders = [row["Prefix"][len(prefix) : -1] for row in page.get("CommonPrefixes", ())]
        files = {row["Key"][len(prefix) :]: row["Size"] for row in page.get("Contents", ())}
        if page.get("IsTruncated") or len(folders) + len(files) > MAX_ENTRIES:
            message = f"s3://{self.bucket}/{prefix} has more than {MAX_ENTRIES} entries."
            raise _error(self.url, "too-large", message, "Check the state store's URL.")
        return folders, {name: size for name, size in files.items() if name}

    def size(self, key: str) -> int | None:
        key = self.root + key
        page = self._call("list_objects_v2", Prefix=key, MaxKeys=1)
        return next((row["Size"] for row in page.get("Contents", ()) if row["Key"] == key), None)

    def get(self, key: str) -> Reply:
        return self._call("get_object", Key=self.root + key)

    def _call(self, operation: str, **params: Any) -> Reply:
        try:
            return self.aws.page("s3", operation, Bucket=self.bucket, **params)
        except AwsError as error:
            error.fix = error.fix or self._fix(error)
            raise

    def _fix(self, error: AwsError) -> str:
        """The usual advice is about plans."""
        if error.code in ("NoSuchBucket", "InvalidBucketName", "InvalidParameter"):
            return f"There is no bucket named {self.bucket}. Check its spelling."
        if error.matches(DENIED) and error.action == "s3:ListBucket":
            # Bucket names are global, so a mistyped one may well be another account's.
            return f"Check the spelling of {self.bucket}. If it is right: {error.failure.fix}"
        if error.failure.cause in ("dependency", "other") and not error.maybe_done:
            return "Check the state store's URL, and try again."
        return ""


def _not_in_store(url: str, name: str) -> ManifestError:
    message = f"The state store has no cluster {shown(name)}."
    return _error(url, "not-in-store", message, "Check the name, and the state store's URL.")


def _error(file: str, code: str, message: str, fix: str) -> ManifestError:
    return ManifestError(Place(file).error(code, message, fix))
