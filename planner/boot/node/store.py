"""The cluster's objects in S3. A refused or failed read is never taken for a missing object."""

import shutil
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from botocore.exceptions import ClientError

from planner.boot.node import codec
from planner.boot.node.host import Trouble
from planner.boot.node.settings import Location

T = TypeVar("T")


class Store:
    def __init__(self, s3: Any, location: Location) -> None:
        self.s3, self.bucket, self.prefix = s3, location.bucket, location.prefix
        self.owner = {"ExpectedBucketOwner": location.owner} if location.owner else {}

    def find(self, kind: type[T], key: str) -> T | None:
        body = self._open(key)
        try:
            return None if body is None else codec.decode(kind, body.read())
        except codec.Unreadable as error:
            raise Trouble(f"{self._url(key)} {error}.") from None

    def get(self, kind: type[T], key: str) -> T:
        return self._present(self.find(kind, key), key)

    def read(self, key: str) -> bytes:
        return bytes(self._present(self._open(key), key).read())

    def download(self, key: str, path: Path) -> None:
        with path.open("wb") as file:
            shutil.copyfileobj(self._present(self._open(key), key), file)

    def put(self, key: str, record: Any) -> None:
        self.s3.put_object(**self._at(key), Body=codec.encode(record))

    def upload(self, key: str, path: Path) -> None:
        with path.open("rb") as file:  # one call takes 5 GB, and etcd's quota is 2
            self.s3.put_object(**self._at(key), Body=file)

    def delete(self, key: str) -> None:
        self.s3.delete_object(**self._at(key))

    def list(self, prefix: str) -> dict[str, datetime]:
        """When each object was written, by key."""
        pages = self.s3.get_paginator("list_objects_v2").paginate(
            Bucket=self.bucket, Prefix=self.prefix + prefix, **self.owner
        )
        rows = (row for page in pages for row in page.get("Contents", []))
        return {row["Key"].removeprefix(self.prefix): row["LastModified"] for row in rows}

    def _open(self, key: str) -> Any | None:
        try:
            return self.s3.get_object(**self._at(key))["Body"]
        except ClientError as error:
            code = error.response["Error"]["Code"]
            # S3 may answer AccessDenied for a missing object to a role that lists only prefixes.
            if code == "NoSuchKey" or (code == "AccessDenied" and key not in self.list(key)):
                return None
            raise Trouble(f"Reading {self._url(key)} failed: {error}") from None

    def _present(self, found: T | None, key: str) -> T:
        if found is None:
            raise Trouble(f"{self._url(key)} doesn't exist.")
        return found

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self.prefix + key, **self.owner}

    def _url(self, key: str) -> str:
        return f"s3://{self.bucket}/{self.prefix}{key}"
