"""Whether a destroy looks for the cluster's keys and claims where they are."""

import json
from collections.abc import Iterator
from dataclasses import replace

from planner.aws.errors import AwsError
from planner.aws.store import Store
from planner.boot.node.settings import PKI
from planner.builders.context import BuildContext
from planner.engine.ownership import Owner
from planner.findings import Finding
from planner.kinds.boot.base import listing
from planner.kinds.ec2.launch_templates import LaunchTemplate

FOLDER = "sheerplan/"


def check(ctx: BuildContext) -> Iterator[Finding]:
    state, place = ctx.state, ctx.spec.place / "configBase"
    assert state.discovery_ctx
    assert state.store
    findings = [
        finding
        for store in sorted(_booted_from(ctx), key=lambda store: store.url)
        if store.url != state.store.url
        for finding in _keys_elsewhere(ctx, store)
    ]
    built = state.live.of_owner(Owner.OURS)
    if built and not (findings or state.claims_file):
        findings.append(
            place.warning(
                "state-not-found",
                f"{state.store.url} has no claims.json, though the cluster exists. This destroy "
                "leaves its DNS records, its tags on shared subnets, and any keys kept elsewhere.",
                "If the cluster was built with another configBase, use that one.",
            )
        )
    yield from (finding.about("identity") for finding in findings)


def _keys_elsewhere(ctx: BuildContext, other: Store) -> Iterator[Finding]:
    state, place = ctx.state, ctx.spec.place / "configBase"
    assert state.discovery_ctx
    assert state.store
    boots = f"The cluster's instances boot from {other.url}"
    try:
        keys = listing(replace(state.discovery_ctx, store=lambda: other))
    except AwsError as error:
        message = f"{boots}. Whether its CA keys are still there couldn't be checked. {error}"
        yield place.warning("not-checked", message, error.failure.fix)
        return
    if not any(key.startswith(PKI) for key in keys):
        return
    message = f"{boots}, not from {state.store.url}. This destroy would leave the CA keys there."
    if state.claims_file:
        yield place.warning("state-elsewhere", message, "Delete that old copy afterwards.")
    else:
        default = other == Store.of(None, ctx.cluster, ctx.account, ctx.region)
        base = None if default else other.url.removesuffix(f"/{FOLDER}")
        fix = f"Set configBase to {base}." if base else "Remove configBase."
        yield place.error("state-elsewhere", message, fix).fixed_by(place.set_to(base))


def _booted_from(ctx: BuildContext) -> set[Store]:
    templates = ctx.state.live.built(LaunchTemplate).values()
    return {store for one in templates if (store := _store_in(one.resource.user_data))}


def _store_in(user_data: str) -> Store | None:
    """The last part of a node's user data writes launch.json. A bastion's has no such part."""
    try:
        config, _ = json.JSONDecoder().raw_decode(user_data.rpartition("#cloud-config\n")[2])
        files = {file["path"]: file["content"] for file in config["write_files"]}
        launch = json.loads(files["/etc/sheerplan/launch.json"])
        bucket, key = launch["bucket"], launch["keys"][0]
        prefix = key.rpartition(FOLDER)[0] + FOLDER
        return Store(bucket["Bucket"], prefix, bucket.get("ExpectedBucketOwner"))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
