"""Policies, permission boundaries, instance profiles, and IAM roles for service accounts (IRSA)."""

import re
from collections.abc import Iterator

from planner.findings import Finding, Place
from planner.manifest.models import Manifest, ServiceAccount
from planner.manifest.report import entries, group_was_dropped, listed, shown, was_dropped
from planner.rules.common import check_arn, check_region, no_effect, repeats
from planner.rules.policy_grammar import check_policy

_ROLES = ("master", "node", "bastion")


def check(manifest: Manifest) -> Iterator[Finding]:
    spec = manifest.spec
    for role, policy in spec.additional_policies.items():
        place = spec.place / "additionalPolicies" / role
        yield from _role(manifest, role, place)
        yield from check_policy(policy, place, manifest.cluster.region)
    for role, arns in spec.external_policies.items():
        place = spec.place / "externalPolicies" / role
        yield from _role(manifest, role, place)
        yield from _attached(manifest, arns, place)
    boundary = spec.iam.place / "permissionsBoundary"
    yield from _arn(manifest, spec.iam.permissions_boundary, boundary, "policy")
    for iam in (group.spec.iam for group in manifest.groups):
        yield from _arn(manifest, iam.profile, iam.place / "profile", "instance-profile")
    yield from _issuer(manifest)
    accounts = spec.iam.service_account_external_permissions
    for account in accounts:
        yield from _service_account(manifest, account)
    for account in repeats(accounts, lambda account: (account.namespace, account.name)):
        message = f"{account.namespace}/{account.name} is listed twice."
        yield account.place.error("duplicate-entry", message, "Merge the two entries.")


def _role(manifest: Manifest, role: str, place: Place) -> Iterator[Finding]:
    groups = [group for group in manifest.groups if group.spec.role.lower() == role]
    if role not in (*_ROLES, "apiserver"):
        message = f"{shown(role)} isn't an instance group role."
        yield place.error("invalid-choice", message, f"Use {listed(_ROLES, 'or')}.")
    elif not groups and manifest.groups and not group_was_dropped(manifest):
        yield no_effect(place, "no instance group has that role")
    elif groups and all(group.spec.iam.profile for group in groups):
        fix = "Add the policy to that instance profile's role yourself."
        yield no_effect(place, "all instance groups of that role set iam.profile", fix)


def _attached(manifest: Manifest, arns: tuple[str, ...], place: Place) -> Iterator[Finding]:
    for at, arn in entries(manifest, place, arns):
        yield from _arn(manifest, arn, at, "policy")


def _arn(manifest: Manifest, arn: str | None, place: Place, resource: str) -> Iterator[Finding]:
    malformed = list(check_arn(arn, place, "iam", resource))
    yield from malformed or check_region(arn, place, manifest.cluster.region)


def _issuer(manifest: Manifest) -> Iterator[Finding]:
    issuer = manifest.spec.service_account_issuer_discovery
    store, enabled = issuer.place / "discoveryStore", issuer.enable_aws_oidc_provider
    if was_dropped(manifest, issuer.place):
        return
    if not issuer.discovery_store:
        if enabled:
            message = "The IAM OIDC provider needs a public discoveryStore for the cluster's keys."
            yield store.error("missing-field", message, "Set discoveryStore to s3://BUCKET/FOLDER.")
    else:
        yield store.note(
            "discovery-must-be-public",
            "For IRSA, AWS reads the OIDC documents here anonymously, but Sheerplan doesn't make "
            "them public.",
            "In the bucket policy, allow public s3:GetObject on .well-known/openid-configuration "
            "and openid/v1/jwks in this folder.",
        )
    if enabled:
        return
    if issuer.additional_audiences:
        yield no_effect(issuer.place / "additionalAudiences", "enableAWSOIDCProvider isn't true")
    if manifest.spec.iam.service_account_external_permissions:
        yield (manifest.spec.iam.place / "serviceAccountExternalPermissions").warning(
            "no-oidc-provider",
            "Service accounts can't assume these IRSA roles without an OIDC provider."
            if issuer.discovery_store
            else "These IRSA roles aren't created: they need an OIDC provider to trust.",
            "In serviceAccountIssuerDiscovery, set discoveryStore and enableAWSOIDCProvider: true.",
        )


def _service_account(manifest: Manifest, account: ServiceAccount) -> Iterator[Finding]:
    for field, name in (("name", account.name), ("namespace", account.namespace)):
        if not re.fullmatch(r"[-a-z0-9.*]{1,253}", name):
            message = f"{shown(name)} isn't a valid service account {field}."
            fix = "Use lower-case letters, digits, dots and hyphens, or * as a wildcard."
            yield (account.place / field).error("invalid-name", message, fix)
    aws = account.aws
    yield from _attached(manifest, aws.policy_arns, aws.place / "policyARNs")
    if aws.inline_policy:
        yield from check_policy(
            aws.inline_policy, aws.place / "inlinePolicy", manifest.cluster.region
        )
    elif not aws.policy_arns and not was_dropped(manifest, aws.place):
        message = f"{account.namespace}/{account.name} has no permissions."
        yield aws.place.error("missing-field", message, "Add aws.policyARNs or aws.inlinePolicy.")
