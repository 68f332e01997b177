"""The built cluster that a manifest names, and its state in S3."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from planner import discovery
from planner.aws.access import Access
from planner.aws.errors import AwsError
from planner.aws.reader import Reader
from planner.aws.store import Store
from planner.boot.node import codec, records, settings
from planner.engine.ownership import Owner, classify
from planner.engine.resource import DiscoveryContext
from planner.findings import Finding, Place
from planner.kinds.autoscaling import AutoscalingGroup
from planner.manifest.models import Manifest
from planner.manifest.reader import ManifestError
from planner.operations.models import Backup
from planner.planning import Request
from planner.plans import PlannerError

T = TypeVar("T")
MAX_TEXT = 500
MAX_STATUS = 64 * 1024


@dataclass(frozen=True)
class Target:
    """Its reads are cached; `fresh` gives one that reads again."""

    manifest: Manifest
    aws: Reader
    store: Store

    @classmethod
    def of(cls, request: Request, access: Access | None) -> "Target":
        """Only errors of identity count: others must not block operations."""
        manifest, aws = request.manifest, request.reader(access or Access())
        if manifest is None or aws is None:
            no_region = Place().error(
                "no-region", "The cluster's region is unknown.", "Give each subnet its zone."
            )
            raise ManifestError(*request.base_plan.errors or (no_region,))
        aws.account()
        target = cls(manifest, aws, discovery.store_of(aws, manifest))
        target._require_ours()
        return target

    def fresh(self) -> "Target":
        return replace(self, aws=self.aws.fresh())

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def in_sandbox(self) -> bool:
        return bool(self.aws.clients.access.sandbox_url)

    def data(self, key: str) -> bytes | None:
        reply = self.aws.find("s3", "get_object", **self.store.at(key))
        return reply["Body"] if reply else None

    def record(self, kind: type[T], key: str) -> T | None:
        data = self.data(key)
        try:
            return None if data is None else codec.decode(kind, data)
        except codec.Unreadable as problem:
            raise AwsError(
                "UnreadableRecord",
                f"{self.store.url}{key} {problem}.",
                fix="Upgrade Sheerplan, or restore an earlier version of the S3 object.",
            ) from None

    def members(self) -> dict[str, records.Member | None]:
        """Each etcd member of the manifest, with its record once it has written one."""
        return {
            member.name: self.record(records.Member, records.MEMBERS + member.name)
            for member in self.manifest.spec.etcd_members
        }

    def applied_version(self) -> str | None:
        shared = self.record(settings.Shared, settings.SHARED)
        return shared.version if shared else None

    def statuses(self, instances: set[str]) -> dict[str, records.Status]:
        """Any worker can write these, so one that is huge or damaged is passed over."""

        def status(instance: str) -> records.Status | None:
            with suppress(codec.Unreadable):
                return codec.decode(records.Status, self.data(records.STATUS + instance) or b"")
            return None

        sizes = self._sizes(records.STATUS)
        ids = [i for i in sorted(instances) if 0 < sizes.get(records.STATUS + i, 0) < MAX_STATUS]
        return {i: found for i, found in zip(ids, self.aws.map(status, ids), strict=True) if found}

    def backups(self) -> tuple[Backup, ...]:
        found = (
            Backup(name=key.removeprefix(records.BACKUPS), taken=backup.taken, size=size)
            for key, size in self._sizes(records.BACKUPS).items()
            if (backup := records.Backup.of(key))
        )
        return tuple(sorted(found, key=lambda backup: backup.name, reverse=True))

    def _sizes(self, folder: str) -> dict[str, int]:
        prefix = self.store.prefix
        reply = self.aws.read(
            "s3", "list_objects_v2", **self.store.in_bucket, Prefix=prefix + folder
        )
        return {row["Key"].removeprefix(prefix): row["Size"] for row in reply.get("Contents", [])}

    def _require_ours(self) -> None:
        region = self.aws.region
        groups = AutoscalingGroup.discover(DiscoveryContext(self.aws, self.name))
        if any(classify(group, self.name, region, ()) is Owner.OTHER_TOOL for group in groups):
            raise AwsError(
                "BuiltByAnotherTool",
                f"Another tool built {self.name}, so Sheerplan doesn't manage it.",
                fix="Use that tool, such as kops.",
            )
        record = self.store.read_claims(self.aws)
        if record is None:
            raise AwsError(
                "NotBuilt",
                f"{self.name} hasn't been created: {self.store.url} has no state for it.",
                fix="Apply the manifest first, or check the account and configBase.",
            )
        if (record.cluster, record.region) != (self.name, region):
            raise AwsError(
                "RecordsOfAnotherCluster",
                f"{self.store.url} holds the state of {record.cluster} in {record.region}.",
                fix="Give each cluster its own configBase.",
            )


def findings_of(error: PlannerError | ManifestError) -> tuple[Finding, ...]:
    if isinstance(error, ManifestError):
        return error.findings
    finding = Place().error("not-read", error.failure.message, error.failure.fix)
    return (finding.about("identity"),)


def sanitize(text: object) -> str:
    """Untrusted text from an instance or a workload, as one short printable line."""
    line = "".join(c if c.isprintable() else " " for c in str(text)[: MAX_TEXT + 1])
    return " ".join(line[:MAX_TEXT].split()) + ("…" if len(line) > MAX_TEXT else "")
