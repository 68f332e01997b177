"""A role's inline policies, and the managed ones attached to it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from planner.engine.fields import InPlace, Json
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.iam.documents import ANY_RESOURCE, grants, policy
from planner.kinds.iam.roles import Role, role_rows
from planner.plans import Risk

NAMED_ACTIONS, NAMED_SCOPES = 5, 4
FAR_REACHING = re.compile(r"(^|:)\*|^all but|^(iam|sts):(?!Get|List)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class RolePolicy(Resource, stored_name="RolePolicy"):
    role: Ref[Role]
    policy_name: str
    document: InPlace[Json]

    label = "Inline policy"
    deleted_with_parent = True
    part_of = ("Role",)
    claimed = True
    tool_specific = ("*",)
    reads = "iam:GetAccountAuthorizationDetails"
    writes = "iam:PutRolePolicy iam:DeleteRolePolicy"

    @classmethod
    def of(cls, role: Ref[Role], policy_name: str, document: Json) -> Self:
        name = policy_name if policy_name.endswith(role.name) else f"{policy_name} of {role.name}"
        return cls(name=name, role=role, policy_name=policy_name, document=document)

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in role_rows(ctx):
            for inline in row.get("RolePolicyList", []) if ctx.is_owned(tags) else ():
                document = policy(inline["PolicyDocument"]["Statement"])
                found = cls.of(Role.with_id(row["RoleName"]), inline["PolicyName"], document)
                yield Found(found, found.name, tags, claimable=True)

    def create(self, ctx: WriteContext) -> str:
        self.update(ctx, self.name, self)
        return self.name

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        ctx.aws.write(
            "iam",
            "put_role_policy",
            RoleName=ctx.id(self.role),
            PolicyName=self.policy_name,
            PolicyDocument=self.document,
        )

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        role = ctx.id(self.role)
        ctx.aws.write("iam", "delete_role_policy", RoleName=role, PolicyName=self.policy_name)

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if new is None:
            return
        had = grants(old.document if old else None)
        scopes: dict[str, set[str]] = defaultdict(set)
        for grant in grants(new.document) - had:
            earlier = sorted({one.scope for one in had if one.action == grant.action})
            if ANY_RESOURCE not in earlier:
                widened = grant.scope == ANY_RESOURCE and earlier
                instead = f", instead of only {', '.join(earlier)}" if widened else ""
                scopes[grant.scope + instead].add(grant.action)
        if len(scopes) > NAMED_SCOPES:
            narrow = [scope for scope in scopes if not scope.startswith(ANY_RESOURCE)]
            actions = {action for scope in narrow for action in scopes.pop(scope)}
            scopes |= {"on named resources or under conditions": actions} if actions else {}
        parts = (f"{_in_brief(sorted(scopes[scope]))} {scope}" for scope in sorted(scopes))
        if scopes:
            yield Risk(topic="iam", text=f"Allows {new.role} to use {'; '.join(parts)}.")

    def risks_if_added(self) -> Iterator[Risk]:
        return self.risks(None, self, False)


def _in_brief(actions: list[str]) -> str:
    """Of many, name those that could grant far more than they seem to, and count the others."""
    if len(actions) <= NAMED_ACTIONS:
        return ", ".join(actions)
    named = [action for action in actions if FAR_REACHING.search(action)]
    rest = [action for action in actions if action not in named]
    if not rest:
        return ", ".join(named)
    services = ", ".join(sorted({action.partition(":")[0] for action in rest}))
    counted = f"{len(rest)} {'more ' if named else ''}action{'s' * (len(rest) > 1)} of {services}"
    return f"{', '.join(named)} and {counted}" if named else counted


@dataclass(frozen=True, kw_only=True)
class PolicyAttachment(Resource, stored_name="PolicyAttachment"):
    role: Ref[Role]
    arn: str

    label = "Attached policy"
    deleted_with_parent = True
    part_of = ("Role",)
    claimed = True
    reads = "iam:GetAccountAuthorizationDetails"
    writes = "iam:AttachRolePolicy iam:DetachRolePolicy"

    @classmethod
    def of(cls, role: Ref[Role], arn: str) -> Self:
        return cls(name=f"{arn} on {role.name}", role=role, arn=arn)

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in role_rows(ctx):
            for attached in row.get("AttachedManagedPolicies", []) if ctx.is_owned(tags) else ():
                found = cls.of(Role.with_id(row["RoleName"]), attached["PolicyArn"])
                yield Found(found, found.name, tags, claimable=True)

    def create(self, ctx: WriteContext) -> str:
        ctx.aws.write("iam", "attach_role_policy", RoleName=ctx.id(self.role), PolicyArn=self.arn)
        return self.name

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("iam", "detach_role_policy", RoleName=ctx.id(self.role), PolicyArn=self.arn)

    def summary(self) -> str:
        return self.arn.rpartition("/")[2]

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if new and not old:
            yield Risk(topic="iam", text=f"Gives {new.role} all that {new.arn} allows.")

    def risks_if_added(self) -> Iterator[Risk]:
        return self.risks(None, self, False)
