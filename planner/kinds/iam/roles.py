"""Roles and instance profiles. IAM knows both by name, so a name serves as the ID."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from planner import names
from planner.aws.clients import Reply
from planner.aws.reader import tag_list, tag_map
from planner.engine.fields import CoManaged, InPlace, Json, Tags
from planner.engine.resource import (
    DiscoveryContext,
    Found,
    Ref,
    Resource,
    WriteContext,
    once_per_reader,
)
from planner.kinds.iam.documents import policy
from planner.plans import Area, Risk

TAGS_NOT_READ: Tags = {}  # one object, so that all plans share their neighbours' instance profiles


@dataclass(frozen=True, kw_only=True)
class IamResource(Resource):
    tags: CoManaged[Tags] = field(default_factory=dict)

    area: ClassVar[Area] = "iam"
    tagging: ClassVar[tuple[str, str]]  # the operations' noun, and the parameter for the ID

    def retag(self, ctx: WriteContext, resource_id: str, add: Tags, remove: Sequence[str]) -> None:
        noun, parameter = self.tagging
        if remove:
            ctx.aws.write("iam", f"untag_{noun}", **{parameter: resource_id}, TagKeys=[*remove])
        if add:
            ctx.aws.write("iam", f"tag_{noun}", **{parameter: resource_id}, Tags=tag_list(add))

    def unique_name(self) -> object:
        return self.name.lower()


@once_per_reader
def role_rows(ctx: DiscoveryContext) -> Sequence[tuple[Reply, Tags]]:
    """One listing gives every role with its tags and policies; ListRoles has neither."""
    reply = ctx.aws.read("iam", "get_account_authorization_details", Filter=["Role"], MaxItems=1000)
    return [(row, tag_map(row.get("Tags"))) for row in reply.get("RoleDetailList", [])]


@dataclass(frozen=True, kw_only=True)
class Role(IamResource, stored_name="Role"):
    trust: InPlace[Json]
    boundary: InPlace[str | None] = None

    label = "IAM role"
    tagging = "role", "RoleName"
    tool_specific = ("*",)
    reads = "iam:GetAccountAuthorizationDetails"
    writes = (
        "iam:CreateRole iam:UpdateAssumeRolePolicy iam:PutRolePermissionsBoundary iam:TagRole "
        "iam:DeleteRolePermissionsBoundary iam:UntagRole iam:DeleteRole"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for row, tags in role_rows(ctx):
            yield ctx.aws.parsed(cls._found, row, tags, ctx.is_owned(tags))

    @classmethod
    def _found(cls, row: Reply, tags: Tags, owned: bool) -> Found[Self]:
        trust = row.get("AssumeRolePolicyDocument") if owned else None
        role = cls(
            name=row["RoleName"],
            trust=policy(trust["Statement"] if trust else []),
            boundary=row.get("PermissionsBoundary", {}).get("PermissionsBoundaryArn"),
            tags=tags,
        )
        return Found(role, role.name, tags)

    def create(self, ctx: WriteContext) -> str:
        ctx.aws.write(
            "iam",
            "create_role",
            RoleName=self.name,
            AssumeRolePolicyDocument=self.trust,
            PermissionsBoundary=self.boundary,
            Tags=tag_list(self.tags),
        )
        return self.name

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        def write(operation: str, **params: str) -> None:
            ctx.aws.write("iam", operation, RoleName=resource_id, **params)

        if old.trust != self.trust:
            write("update_assume_role_policy", PolicyDocument=self.trust)
        if self.boundary and old.boundary != self.boundary:
            write("put_role_permissions_boundary", PermissionsBoundary=self.boundary)
        elif old.boundary and not self.boundary:
            write("delete_role_permissions_boundary")

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("iam", "delete_role", RoleName=resource_id)

    @classmethod
    def risks(cls, old: Self | None, new: Self | None, replaced: bool) -> Iterator[Risk]:
        if old and new and old.trust != new.trust:
            yield Risk(topic="iam", text=f"Changes who may assume the role {new.name}.")
        if old and new and old.boundary and old.boundary != new.boundary:
            verb = "Changes" if new.boundary else "Removes"
            yield Risk(topic="iam", text=f"{verb} the permissions boundary of {new.name}.")


@dataclass(frozen=True, kw_only=True)
class InstanceProfile(IamResource, stored_name="InstanceProfile"):
    role: InPlace[Ref[Role] | None]

    label = "Instance profile"
    area = "part"
    deleted_with_parent = True
    part_of = ("Role",)
    tagging = "instance_profile", "InstanceProfileName"
    reads = "iam:ListInstanceProfiles iam:GetInstanceProfile"
    writes = (
        "iam:CreateInstanceProfile iam:AddRoleToInstanceProfile iam:PassRole "
        "iam:RemoveRoleFromInstanceProfile iam:TagInstanceProfile iam:UntagInstanceProfile "
        "iam:DeleteInstanceProfile"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        rows = ctx.aws.read("iam", "list_instance_profiles", MaxItems=1000)["InstanceProfiles"]
        possible = {names.iam_name(ctx.cluster, stem) for stem in names.IAM_PREFIXES.values()}

        def tags_of(name: str) -> Tags:
            reply = ctx.aws.find("iam", "get_instance_profile", InstanceProfileName=name)
            return tag_map(reply["InstanceProfile"].get("Tags")) if reply else {}

        ours = sorted(possible & {row["InstanceProfileName"] for row in rows})
        tags = dict(zip(ours, ctx.aws.map(tags_of, ours), strict=True))
        for row in rows:
            yield ctx.aws.parsed(
                cls._found, row, tags.get(row["InstanceProfileName"], TAGS_NOT_READ)
            )

    @classmethod
    def _found(cls, row: Reply, tags: Tags) -> Found[Self]:
        name = row["InstanceProfileName"]
        role = next((Role.with_id(role["RoleName"]) for role in row.get("Roles", [])), None)
        return Found(cls(name=name, role=role, tags=tags), name, tags)

    def create(self, ctx: WriteContext) -> str:
        ctx.aws.write(
            "iam",
            "create_instance_profile",
            InstanceProfileName=self.name,
            Tags=tag_list(self.tags),
        )
        return self.name

    def state_after_create(self) -> Self:
        return replace(self, role=None)

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        old._link(ctx, "remove_role_from_instance_profile")
        self._link(ctx, "add_role_to_instance_profile")

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        self._link(ctx, "remove_role_from_instance_profile")
        ctx.aws.write("iam", "delete_instance_profile", InstanceProfileName=resource_id)

    def _link(self, ctx: WriteContext, operation: str) -> None:
        if self.role:
            role = ctx.id(self.role)
            ctx.aws.write("iam", operation, InstanceProfileName=self.name, RoleName=role)
