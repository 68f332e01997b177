"""Tags of load balancers and target groups, which their listings leave out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planner.aws.errors import NOT_FOUND, AwsError
from planner.aws.reader import tag_list, tag_map
from planner.engine.fields import CoManaged, Tags
from planner.engine.resource import DiscoveryContext, Resource, WriteContext

TAGS_PER_CALL = 20


@dataclass(frozen=True, kw_only=True)
class ElbResource(Resource):
    tags: CoManaged[Tags] = field(default_factory=dict)

    def retag(self, ctx: WriteContext, resource_id: str, add: Tags, remove: Sequence[str]) -> None:
        if remove:
            ctx.aws.write("elbv2", "remove_tags", ResourceArns=[resource_id], TagKeys=[*remove])
        if add:
            ctx.aws.write("elbv2", "add_tags", ResourceArns=[resource_id], Tags=tag_list(add))


def read_tags(ctx: DiscoveryContext, service: str, ids: Sequence[str]) -> dict[str, Tags]:
    """Whatever was deleted since it was listed is left out."""
    asked, answered = ("ResourceArns", "ResourceArn")
    if service == "elb":
        asked, answered = "LoadBalancerNames", "LoadBalancerName"

    def read(batch: Sequence[str]) -> dict[str, Tags]:
        try:
            rows = ctx.aws.read(service, "describe_tags", **{asked: batch})["TagDescriptions"]
        except AwsError as error:
            if not error.matches(NOT_FOUND):
                raise
            singles = [read([one]) for one in batch] if len(batch) > 1 else []
            return {key: tags for single in singles for key, tags in single.items()}
        return {row[answered]: tag_map(row.get("Tags")) for row in rows}

    batches = [ids[start : start + TAGS_PER_CALL] for start in range(0, len(ids), TAGS_PER_CALL)]
    return {key: tags for batch in ctx.aws.map(read, batches) for key, tags in batch.items()}


def attribute_list(attributes: Mapping[str, str | bool]) -> list[dict[str, str]]:
    return tag_list(
        {k: str(v).lower() if isinstance(v, bool) else v for k, v in attributes.items()}
    )
