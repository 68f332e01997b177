"""From a manifest, its layout and the account's state to the graph of wanted resources."""

from planner.aws.store import Store
from planner.builders import (
    autoscaling_groups,
    boot,
    iam,
    load_balancers,
    network,
    own_resources,
    routing,
    security_groups,
)
from planner.builders.context import BuildContext
from planner.kinds.s3 import Bucket, StateObjects


def build_graph(ctx: BuildContext) -> None:
    _storage(ctx)
    subnets = network.build(ctx)
    routing.build(ctx, subnets)
    security = security_groups.build(ctx, subnets)
    targets = load_balancers.build(ctx, subnets, security)
    boot.build(ctx)
    autoscaling_groups.build(ctx, subnets, security, iam.build(ctx), targets)
    own_resources.resolve(ctx)


def _storage(ctx: BuildContext) -> None:
    base, place = ctx.spec.config_base, ctx.spec.place / "configBase"
    store = ctx.state.store or Store.of(base, ctx.cluster, ctx.account, ctx.region)
    if base or ctx.state.live.get(Bucket, store.bucket):
        bucket = ctx.graph.shared(Bucket, store.bucket, place)
    else:
        bucket = ctx.graph.add(Bucket(name=store.bucket), place)
    ctx.graph.add(StateObjects(name=store.url, bucket=bucket, store=store), place)
