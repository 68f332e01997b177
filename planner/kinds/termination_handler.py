"""What the node termination handler listens to: a queue, EventBridge rules and lifecycle hooks."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from planner import names
from planner.aws.clients import Reply
from planner.aws.errors import AwsError
from planner.aws.reader import tag_list, tag_map
from planner.engine.fields import CoManaged, InPlace, Json, Tags
from planner.engine.resource import DiscoveryContext, Found, Ref, Resource, WriteContext
from planner.kinds.autoscaling import AutoscalingGroup, group_rows
from planner.kinds.iam.documents import policy
from planner.manifest.models import Manifest

DRAIN_TIME = 300  # seconds for which a hook holds an instance, and the queue keeps a message
TERMINATING = "autoscaling:EC2_INSTANCE_TERMINATING"
# By kops' names: the source and the type of the events, and what else they must have.
EVENTS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "ASGLifecycle": ("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", {}),
    "SpotInterruption": ("aws.ec2", "EC2 Spot Instance Interruption Warning", {}),
    "InstanceStateChange": ("aws.ec2", "EC2 Instance State-change Notification", {}),
    "InstanceScheduledChange": (
        "aws.health",
        "AWS Health Event",
        {"detail": {"service": ["EC2"], "eventTypeCategory": ["scheduledChange"]}},
    ),
    "RebalanceRecommendation": ("aws.ec2", "EC2 Instance Rebalance Recommendation", {}),
}
TARGET_ID = "1"


def as_pattern(event: tuple[str, str, dict[str, Any]]) -> Json:
    source, kind, more = event
    return _canonical({"source": [source], "detail-type": [kind], **more})


def _canonical(document: Any) -> Json:
    return Json(json.dumps(document, sort_keys=True, separators=(",", ":")))


def addresses(manifest: Manifest) -> Iterator[str]:
    """Of all that the cluster's handler could have."""
    cluster = manifest.name
    yield Ref(Queue, names.termination_queue(cluster)).address
    yield from (Ref(EventRule, names.event_rule(cluster, event)).address for event in EVENTS)
    for group in manifest.groups:
        asg = names.asg_name(cluster, group.name, group.spec.role)
        hook = LifecycleHook.name_for(names.lifecycle_hook(group.name), asg)
        yield Ref(LifecycleHook, hook).address


@dataclass(frozen=True, kw_only=True)
class _OfHandler(Resource):
    claimed = on_demand = optional = True
    tool_specific = ("*",)


@dataclass(frozen=True, kw_only=True)
class Queue(_OfHandler, stored_name="Queue"):
    policy: InPlace[Json | None] = None
    retention: InPlace[int] = DRAIN_TIME
    tags: CoManaged[Tags] = field(default_factory=dict)

    label = "SQS queue"
    area = "storage"
    reads = "sqs:GetQueueAttributes sqs:GetQueueUrl sqs:ListQueueTags"
    writes = "sqs:CreateQueue sqs:DeleteQueue sqs:SetQueueAttributes sqs:TagQueue sqs:UntagQueue"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        for name in ctx.known_names(cls):
            if not (
                url := (ctx.aws.find("sqs", "get_queue_url", QueueName=name) or {}).get("QueueUrl")
            ):
                continue
            asked = ["Policy", "MessageRetentionPeriod"]
            reply = ctx.aws.find("sqs", "get_queue_attributes", QueueUrl=url, AttributeNames=asked)
            tagged = ctx.aws.find("sqs", "list_queue_tags", QueueUrl=url)
            if reply and tagged:
                values, tags = reply["Attributes"], tagged.get("Tags", {})
                text = values.get("Policy")
                queue = cls(
                    name=name,
                    policy=policy(json.loads(text).get("Statement", [])) if text else None,
                    retention=int(values["MessageRetentionPeriod"]),
                    tags=tags,
                )
                yield Found(queue, url, tags)

    def create(self, ctx: WriteContext) -> str:
        asked = {"QueueName": self.name, "Attributes": self._attributes, "tags": dict(self.tags)}
        return str(ctx.aws.write("sqs", "create_queue", **asked)["QueueUrl"])

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        if self._attributes != old._attributes:
            asked = {"QueueUrl": resource_id, "Attributes": self._attributes}
            ctx.aws.write("sqs", "set_queue_attributes", **asked)

    def retag(self, ctx: WriteContext, resource_id: str, add: Tags, remove: Sequence[str]) -> None:
        if add:
            ctx.aws.write("sqs", "tag_queue", QueueUrl=resource_id, Tags=dict(add))
        if remove:
            ctx.aws.write("sqs", "untag_queue", QueueUrl=resource_id, TagKeys=list(remove))

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("sqs", "delete_queue", QueueUrl=resource_id)

    def unique_name(self) -> object:
        return self.name

    def summary(self) -> str:
        return "for the node termination handler"

    @property
    def _attributes(self) -> dict[str, str]:
        return {"Policy": self.policy or "", "MessageRetentionPeriod": str(self.retention)}


@dataclass(frozen=True, kw_only=True)
class EventRule(_OfHandler, stored_name="EventRule"):
    queue: Ref[Queue]
    pattern: InPlace[Json]
    target: InPlace[str | None]  # the queue's ARN
    enabled: InPlace[bool] = True
    tags: CoManaged[Tags] = field(default_factory=dict)

    label = "EventBridge rule"
    area = "part"
    part_of = ("Queue",)
    deleted_with_parent = True
    reads = "events:ListRules events:ListTagsForResource events:ListTargetsByRule"
    writes = (
        "events:DeleteRule events:PutRule events:PutTargets events:RemoveTargets "
        "events:TagResource events:UntagResource"
    )

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        if not (known := ctx.known_names(cls)):
            return

        def found(row: Reply) -> Found[Self] | None:
            tagged = ctx.aws.find("events", "list_tags_for_resource", ResourceARN=row["Arn"])
            listed = ctx.aws.find("events", "list_targets_by_rule", Rule=row["Name"])
            if not (tagged and listed):
                return None
            targets = {target["Id"]: target["Arn"] for target in listed["Targets"]}
            rule = cls(
                name=row["Name"],
                queue=Ref(Queue, names.termination_queue(ctx.cluster)),
                pattern=_canonical(json.loads(row.get("EventPattern") or "{}")),
                target=targets.get(TARGET_ID),
                enabled=row["State"] != "DISABLED",
                tags=tag_map(tagged.get("Tags")),
            )
            return Found(rule, row["Arn"], rule.tags)

        prefix = names.event_rule(ctx.cluster, "")
        rows = ctx.aws.read("events", "list_rules", NamePrefix=prefix).get("Rules", [])
        yield from filter(None, ctx.aws.map(found, [row for row in rows if row["Name"] in known]))

    def create(self, ctx: WriteContext) -> str:
        return str(self._put(ctx, Tags=tag_list(self.tags))["RuleArn"])

    def state_after_create(self) -> Self:
        return replace(self, target=None)

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        if (self.pattern, self.enabled) != (old.pattern, old.enabled):
            self._put(ctx)
        if self.target != old.target:
            targets = [{"Id": TARGET_ID, "Arn": self.target}]
            _require_all(ctx.aws.write("events", "put_targets", Rule=self.name, Targets=targets))

    def retag(self, ctx: WriteContext, resource_id: str, add: Tags, remove: Sequence[str]) -> None:
        if add:
            ctx.aws.write("events", "tag_resource", ResourceARN=resource_id, Tags=tag_list(add))
        if remove:
            ctx.aws.write("events", "untag_resource", ResourceARN=resource_id, TagKeys=list(remove))

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        """EventBridge deletes no rule that has a target."""
        listed = ctx.aws.describe("events", "list_targets_by_rule", Rule=self.name) or {}
        if ids := [target["Id"] for target in listed.get("Targets", ())]:
            _require_all(ctx.aws.write("events", "remove_targets", Rule=self.name, Ids=ids))
        ctx.aws.write("events", "delete_rule", Name=self.name)

    def unique_name(self) -> object:
        return self.name

    def _put(self, ctx: WriteContext, **more: Any) -> Reply:
        rule = {"Name": self.name, "EventPattern": self.pattern, "State": "ENABLED"}
        return ctx.aws.write("events", "put_rule", **rule, **more)


def _require_all(reply: Reply) -> None:
    """EventBridge reports a target's failure in a reply that succeeds."""
    for entry in reply.get("FailedEntries", ()):
        message = f"EventBridge refused the rule's target: {entry.get('ErrorMessage')}"
        raise AwsError(entry.get("ErrorCode", "TargetFailed"), message, fix="Plan again.")


@dataclass(frozen=True, kw_only=True)
class LifecycleHook(_OfHandler, stored_name="LifecycleHook"):
    group: Ref[AutoscalingGroup]
    transition: InPlace[str] = TERMINATING
    timeout: InPlace[int] = DRAIN_TIME

    label = "Lifecycle hook"
    area = "part"
    part_of = ("AutoscalingGroup",)
    deleted_with_parent = True
    depends_on = (EventRule,)
    reads = "autoscaling:DescribeLifecycleHooks"
    writes = "autoscaling:DeleteLifecycleHook autoscaling:PutLifecycleHook"

    @staticmethod
    def name_for(hook: str, group: str) -> str:
        return f"{hook} of {group}"

    @classmethod
    def discover(cls, ctx: DiscoveryContext) -> Iterator[Found[Self]]:
        def hooks_of(group: str) -> list[Reply]:
            asked = {"AutoScalingGroupName": group}
            reply = ctx.aws.read("autoscaling", "describe_lifecycle_hooks", **asked)
            return list(reply["LifecycleHooks"])

        known = ctx.known_names(cls)
        groups = {name.partition(" of ")[2] for name in known}
        owned = {
            name: tags
            for row, tags in (group_rows(ctx) if known else ())
            if (name := row["AutoScalingGroupName"]) in groups and ctx.is_owned(tags)
        }
        for (group, tags), rows in zip(owned.items(), ctx.aws.map(hooks_of, owned), strict=True):
            for row in rows:
                hook = cls(
                    name=cls.name_for(row["LifecycleHookName"], group),
                    group=AutoscalingGroup.with_id(group),
                    transition=row["LifecycleTransition"],
                    timeout=row["HeartbeatTimeout"],
                )
                if hook.name in known:
                    yield Found(hook, hook.name, tags, claimable=True)

    def create(self, ctx: WriteContext) -> str:
        ctx.aws.write(
            "autoscaling",
            "put_lifecycle_hook",
            **self._named,
            LifecycleTransition=self.transition,
            HeartbeatTimeout=self.timeout,
            DefaultResult="CONTINUE",
        )
        return self.name

    def update(self, ctx: WriteContext, resource_id: str, old: Self) -> None:
        if (self.transition, self.timeout) != (old.transition, old.timeout):
            self.create(ctx)

    def delete(self, ctx: WriteContext, resource_id: str) -> None:
        ctx.aws.write("autoscaling", "delete_lifecycle_hook", **self._named)

    @property
    def _named(self) -> dict[str, str]:
        hook, _, group = self.name.partition(" of ")
        return {"LifecycleHookName": hook, "AutoScalingGroupName": group}
