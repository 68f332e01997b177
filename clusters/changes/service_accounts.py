"""IAM roles for service accounts (IRSA): those that a cluster has, and asking for one more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.contrib.auth.models import User

from clusters.changes.planning import open_plan
from clusters.changes.revisions import create_revision, current_revision, edited, read_manifest
from clusters.models import Cluster, Plan, Revision
from clusters.permissions.actions import authorized
from clusters.permissions.errors import InvalidManifest, Refused, checked_text
from planner import api

ACCOUNTS = "spec.iam.serviceAccountExternalPermissions"
ISSUER = "spec.serviceAccountIssuerDiscovery"


class InvalidRole(Refused):
    """With the errors that it would add to the manifest."""

    def __init__(self, findings: Sequence[api.Finding]) -> None:
        self.findings = findings
        super().__init__(findings[0].message)


@dataclass(frozen=True)
class ServiceAccountRole:
    namespace: str
    name: str
    arn: str
    policy_arns: tuple[str, ...]
    inline_policy: str | None
    exists: bool | None  # when AWS was last read; None if it wasn't

    @property
    def annotations(self) -> str:
        """The provider has kops' audience, which isn't the pod identity webhook's default."""
        return f"eks.amazonaws.com/role-arn: {self.arn}\neks.amazonaws.com/audience: amazonaws.com"


@dataclass(frozen=True)
class Irsa:
    """What the revision that work starts from has."""

    revision: Revision
    discovery_store: str | None
    has_provider: bool
    roles: list[ServiceAccountRole]


def irsa_of(cluster: Cluster) -> Irsa:
    revision = current_revision(cluster)
    spec = _manifest_of(revision).spec
    snapshot = cluster.latest_snapshot
    resources = snapshot.resources if snapshot and cluster.built else ()
    found = {item.id for item in resources if item.area == "iam" and item.action != "create"}
    prefix = f"arn:{api.partition(cluster.region)}:iam::{cluster.account.aws_id}:role/"
    roles = []
    for each in spec.iam.service_account_external_permissions:
        role = api.service_account_role(cluster.name, each.namespace, each.name)
        exists = None if cluster.built and not resources else role in found
        policies = each.aws.policy_arns, each.aws.inline_policy
        roles.append(
            ServiceAccountRole(each.namespace, each.name, prefix + role, *policies, exists)
        )
    issuer = spec.service_account_issuer_discovery
    return Irsa(revision, issuer.discovery_store, issuer.enable_aws_oidc_provider, roles)


def add_role(
    user: User,
    cluster: Cluster,
    *,
    namespace: str,
    name: str,
    policy_arns: Sequence[str] = (),
    inline_policy: str = "",
    discovery_store: str = "",
    reason: str = "",
    seen_plan: int | None = None,
) -> Plan:
    """Also turns on the OIDC issuer and provider, if they are off."""
    with authorized(user, "add_irsa_role", cluster):
        reason = checked_text(reason or f"Add an IAM role for {namespace}/{name}", "reason")
        base = current_revision(cluster)  # so that no other edit rides along
        before = _manifest_of(base)
        aws = {"policyARNs": list(policy_arns), "inlinePolicy": inline_policy}
        entry = {"name": name, "namespace": namespace, "aws": {k: v for k, v in aws.items() if v}}
        edits = [*_enable_issuer(before, discovery_store), _append(before, entry)]
        manifest = edited(base, edits)
        had = {(each.code, each.path) for each in _errors(base.manifest)}
        if errors := [each for each in _errors(manifest) if (each.code, each.path) not in had]:
            raise InvalidRole(errors)
        revision = create_revision(user, cluster, manifest, reason, base)
        return open_plan(user, revision, reason, seen_plan=seen_plan)


def _manifest_of(revision: Revision) -> api.Manifest:
    reading = read_manifest(revision.manifest)
    if reading.manifest is None:
        raise InvalidManifest(reading.findings)
    return reading.manifest


def _enable_issuer(manifest: api.Manifest, store: str) -> Iterator[api.Edit]:
    issuer = manifest.spec.service_account_issuer_discovery
    document = manifest.cluster.place.document
    if not issuer.discovery_store:
        yield api.Edit(document, f"{ISSUER}.discoveryStore", store)
    if not issuer.enable_aws_oidc_provider:
        yield api.Edit(document, f"{ISSUER}.enableAWSOIDCProvider", True)


def _append(manifest: api.Manifest, entry: object) -> api.Edit:
    document = manifest.cluster.place.document
    listed: object = (manifest.raw or {}).get(document)  # with invalid entries, unlike the model
    for key in ACCOUNTS.split("."):
        listed = listed.get(key) if isinstance(listed, dict) else None
    if isinstance(listed, list) and listed:
        return api.Edit(document, f"{ACCOUNTS}[{len(listed)}]", entry)
    return api.Edit(document, ACCOUNTS, [entry])


def _errors(manifest: str) -> list[api.Finding]:
    findings = api.check([api.Source("cluster.yaml", manifest.encode())]).findings
    return [each for each in findings if each.severity == "error"]
