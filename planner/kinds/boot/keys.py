"""The cluster's keys. They are created inside a step and go only to S3: no field ever holds one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from planner.aws.errors import AwsError
from planner.aws.store import FORMAT_METADATA
from planner.boot import pki
from planner.boot.node.settings import PKI
from planner.engine.fields import InPlace
from planner.engine.resource import DiscoveryContext, Found, WriteContext
from planner.kinds.boot.base import StoredObjects, found, listing, place_in
from planner.kinds.s3 import DELETE_ACTIONS, delete_all_versions
from planner.plans import Risk


@dataclass(frozen=True, kw_only=True)
class Pki(StoredObjects, stored_name="Pki"):
    files: InPlace[frozenset[str]]

    label = "Cluster keys"
    area = "storage"
    part_of = ()
    deleted_with_parent = False
    writes = f"s3:PutObject {DELETE_ACTIONS}"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        files = frozenset(key.removeprefix(PKI) for key in listing(ctx) if key.startswith(PKI))
        if files:
            yield found(ctx, cls(name=PKI, files=files, **place_in(ctx)))

    def create(self, ctx: WriteContext) -> str:
        self.update(ctx, self.name, replace(self, files=frozenset()))
        return self.name

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        """Adds what is missing. A key is stored first, so a rerun derives the rest from it."""

        def pair(stem: str, public: str, derive: Callable[[bytes], bytes]) -> None:
            if {f"{stem}.key", public} <= old.files:
                return
            if public in old.files:
                raise AwsError(
                    "KeyMissing",
                    f"{self.store.url}{PKI}{public} has no private key, {stem}.key.",
                    fix="Restore the key or, if no instance ever used it, delete both.",
                )
            key = self._put_if_absent(ctx, f"{stem}.key", pki.new_key())
            self._put_if_absent(ctx, public, derive(key))

        pairs: list[tuple[str, str, Callable[[bytes], bytes]]] = [
            (stem, f"{stem}.crt", partial(pki.ca_certificate, common_name=name))
            for stem, name in pki.CAS.items()
        ]
        pairs.append(("sa", "sa.pub", pki.public_key))
        ctx.aws.reader.map(lambda one: pair(*one), pairs)
        if pki.ENCRYPTION in self.files - old.files:
            self._put_if_absent(ctx, pki.ENCRYPTION, pki.new_encryption())

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        delete_all_versions(ctx, self.store, PKI)

    def summary(self) -> str:
        return "3 CAs, service account key"

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old and not new:
            text = "Deletes the cluster's keys and etcd's backups, with all their old versions."
            yield Risk(topic="data loss", text=text)
        if old and new and pki.ENCRYPTION in new.files - old.files:
            text = (
                "Until every control-plane instance is replaced, the old ones can't read the "
                "Secrets that the new ones encrypt."
            )
            yield Risk(topic="downtime", text=text)

    def _put_if_absent(self, ctx: WriteContext, file: str, content: bytes) -> bytes:
        """What the object holds afterwards: one that exists is never overwritten."""
        where = self.store.at(PKI + file)
        try:
            ctx.aws.write(
                "s3", "put_object", **where, Body=content, Metadata=FORMAT_METADATA, IfNoneMatch="*"
            )
        except AwsError as error:
            if error.code != "PreconditionFailed":
                raise
            return bytes(ctx.aws.reader.fresh().read("s3", "get_object", **where)["Body"])
        return content
