"""A cluster's folder in a state store, in S3 or on disk."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from clusters.sandbox.kops import KopsError

Clients = Callable[[str], Any]
Document = dict[str, Any]


def dump(document: Any) -> str:
    return yaml.dump(document, Dumper=yaml.CSafeDumper, width=1000)


class Folder:
    def __init__(self, aws: Clients, url: str) -> None:
        self.aws, self.url = aws, url
        self.path = Path(url.removeprefix("file://")) if url.startswith("file://") else None
        self.bucket, _, self.prefix = f"{url}/".removeprefix("s3://").partition("/")

    def read(self, key: str) -> str | None:
        if self.path:
            return (self.path / key).read_text() if (self.path / key).exists() else None
        s3 = self.aws("s3")
        try:
            return str(s3.get_object(**self._at(key))["Body"].read().decode())
        except s3.exceptions.NoSuchKey:
            return None

    def write(self, key: str, text: str) -> None:
        if self.path:
            (self.path / key).parent.mkdir(parents=True, exist_ok=True)
            (self.path / key).write_text(text)
        else:
            self.aws("s3").put_object(**self._at(key), Body=text.encode())

    def delete(self, key: str) -> None:
        if self.path:
            (self.path / key).unlink()
        else:
            self.aws("s3").delete_object(**self._at(key))

    def document(self, key: str) -> Document | None:
        text = self.read(key)
        return None if text is None else dict(yaml.load(text, yaml.CSafeLoader))

    def cluster(self) -> Document:
        if not (found := self.document("config")):
            raise KopsError(f'cluster "{self.url.rpartition("/")[2]}" not found')
        return found

    def groups(self) -> dict[str, Document]:
        if self.path:
            names = [path.name for path in self.path.glob("instancegroup/*")]
        else:
            prefix = f"{self.prefix}instancegroup/"
            reply = self.aws("s3").list_objects_v2(Bucket=self.bucket, Prefix=prefix)
            names = [row["Key"].removeprefix(prefix) for row in reply.get("Contents", ())]
        return {name: self.document(f"instancegroup/{name}") or {} for name in sorted(names)}

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self.prefix + key}
