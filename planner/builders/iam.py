"""Roles and profiles for instances, and IAM roles for service accounts (IRSA)."""

from collections.abc import Iterable

from planner import names
from planner.boot.controllers import AUDIENCE, NAMESPACE
from planner.builders import addon_policies, instance_policies
from planner.builders.context import BuildContext
from planner.engine.fields import Json
from planner.engine.resource import Ref
from planner.findings import Place
from planner.kinds.iam.documents import Statement, policy
from planner.kinds.iam.oidc import OidcProvider, issuer
from planner.kinds.iam.policies import PolicyAttachment, RolePolicy
from planner.kinds.iam.roles import InstanceProfile, Role
from planner.manifest.models import InstanceGroup
from planner.manifest.policies import parse_policy
from planner.manifest.report import entries


def build(ctx: BuildContext) -> dict[str, Ref[InstanceProfile]]:
    """Returns each instance group's profile."""
    _service_accounts(ctx)
    by_role: dict[str, Ref[InstanceProfile]] = {}
    profiles = {}
    for group in ctx.manifest.groups:
        if arn := group.spec.iam.profile:
            name, place = arn.rpartition("/")[2], group.spec.iam.place / "profile"
            profiles[group.name] = ctx.graph.shared(InstanceProfile, name, place)
        else:
            if group.spec.role not in by_role:
                by_role[group.spec.role] = _instance_profile(ctx, group)
            profiles[group.name] = by_role[group.spec.role]
    return profiles


def _instance_profile(ctx: BuildContext, group: InstanceGroup) -> Ref[InstanceProfile]:
    spec, graph, place = ctx.spec, ctx.graph, group.spec.place / "role"
    name, key = (
        names.iam_name(ctx.cluster, names.IAM_PREFIXES[group.spec.role]),
        group.spec.role.lower(),
    )
    service = "ec2.amazonaws.com.cn" if ctx.partition == "aws-cn" else "ec2.amazonaws.com"
    trust = {"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"}
    role = _role(ctx, name, trust, place)
    if own := list(instance_policies.statements(ctx, group.spec.role)):
        graph.add(RolePolicy.of(role, name, policy(own)), place)
    if group.spec.role == "Master" and not spec.addons_have_roles:
        for controller, statements in addon_policies.by_controller(ctx):
            graph.add(RolePolicy.of(role, controller.service_account, policy(statements)), place)
    if additional := _parsed(spec.additional_policies.get(key)):
        stated_at = spec.place / "additionalPolicies" / key
        graph.add(RolePolicy.of(role, f"additional.{name}", additional), stated_at)
    _attach(ctx, role, spec.external_policies.get(key, ()), spec.place / "externalPolicies" / key)
    return graph.add(InstanceProfile(name=name, role=role, tags=ctx.iam_tags(name)), place)


def _service_accounts(ctx: BuildContext) -> None:
    discovery = ctx.spec.service_account_issuer_discovery
    if not discovery.discovery_store:
        return
    host = issuer(discovery.discovery_store, ctx.region)
    if discovery.enable_aws_oidc_provider:
        audiences = frozenset([AUDIENCE, *discovery.additional_audiences])
        provider = OidcProvider(name=host, audiences=audiences, tags=ctx.iam_tags(ctx.cluster))
        ctx.graph.add(provider, discovery.place / "enableAWSOIDCProvider")
    for account in ctx.spec.iam.service_account_external_permissions:
        role = _service_account(ctx, account.namespace, account.name, host, account.place)
        if inline := _parsed(account.aws.inline_policy):
            ctx.graph.add(
                RolePolicy.of(role, role.name, inline), account.aws.place / "inlinePolicy"
            )
        _attach(ctx, role, account.aws.policy_arns, account.aws.place / "policyARNs")
    place = ctx.spec.iam.place / "useServiceAccountExternalPermissions"
    stated = {(a.namespace, a.name) for a in ctx.spec.iam.service_account_external_permissions}
    for controller, statements in addon_policies.by_controller(ctx):
        # A role that the manifest describes under the same name is left to that description.
        if ctx.spec.addons_have_roles and (NAMESPACE, controller.service_account) not in stated:
            role = _service_account(ctx, NAMESPACE, controller.service_account, host, place)
            ctx.graph.add(RolePolicy.of(role, role.name, policy(statements)), place)


def _service_account(
    ctx: BuildContext, namespace: str, name: str, host: str, place: Place
) -> Ref[Role]:
    subject = f"system:serviceaccount:{namespace}:{name}"
    trust = {
        "Effect": "Allow",
        "Principal": {"Federated": f"arn:{ctx.partition}:iam::{ctx.account}:oidc-provider/{host}"},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {"StringLike" if "*" in subject else "StringEquals": {f"{host}:sub": subject}},
    }
    return _role(ctx, names.service_account_role(ctx.cluster, namespace, name), trust, place)


def _role(ctx: BuildContext, name: str, trust: Statement, place: Place) -> Ref[Role]:
    boundary = ctx.spec.iam.permissions_boundary or None
    role = Role(name=name, trust=policy(trust), boundary=boundary, tags=ctx.iam_tags(name))
    return ctx.graph.add(role, place)


def _attach(ctx: BuildContext, role: Ref[Role], arns: Iterable[str], place: Place) -> None:
    for stated_at, arn in entries(ctx.manifest, place, arns):
        ctx.graph.add(PolicyAttachment.of(role, arn), stated_at)


def _parsed(text: str | None) -> Json | None:
    """None also for text that isn't a list of statements, which has its finding."""
    try:
        statements = parse_policy(text or "[]")
        fine = isinstance(statements, list) and all(isinstance(s, dict) for s in statements)
        return policy(statements) if fine and statements else None
    except ValueError:
        return None
