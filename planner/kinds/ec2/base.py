"""What EC2's taggable kinds have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from planner.aws.clients import Reply
from planner.aws.reader import tag_list, tag_map
from planner.engine.fields import CoManaged, Tags
from planner.engine.resource import DiscoveryContext, Resource, WriteContext
from planner.names import NAME_TAG


@dataclass(frozen=True, kw_only=True)
class Ec2Resource(Resource):
    tags: CoManaged[Tags] = field(default_factory=dict)

    def tagged_as(self, resource_type: str) -> list[dict[str, Any]]:
        return [{"ResourceType": resource_type, "Tags": tag_list(self.tags)}]

    def retag(self, ctx: WriteContext, resource_id: str, add: Tags, remove: Sequence[str]) -> None:
        # Removing comes first, to stay within 50 tags. With no keys DeleteTags would remove all.
        if remove:
            keys = [{"Key": key} for key in remove]
            ctx.aws.write("ec2", "delete_tags", Resources=[resource_id], Tags=keys)
        if add:
            ctx.aws.write("ec2", "create_tags", Resources=[resource_id], Tags=tag_list(add))


def rows(
    ctx: DiscoveryContext, operation: str, key: str, **params: Any
) -> Sequence[tuple[Reply, Tags]]:
    def with_tags() -> Sequence[tuple[Reply, Tags]]:
        listed = ctx.aws.read("ec2", operation, **params).get(key, [])
        return [(row, tag_map(row.get("Tags") or row.get("TagSet"))) for row in listed]

    return ctx.aws.once((rows, operation, key, repr(params)), with_tags)


def name_in(tags: Tags, resource_id: str) -> str:
    return tags.get(NAME_TAG) or tags.get("Name") or resource_id


def name_if_ours(ctx: DiscoveryContext, tags: Tags, resource_id: str) -> str:
    """For naming its parts. Another owner's resource gives its ID, as its name may equal ours."""
    return name_in(tags, resource_id) if ctx.is_owned(tags) else resource_id
