"""Resources that are the cluster's but look like someone else's, and the reverse."""

from collections.abc import Iterator

from planner.builders.context import BuildContext
from planner.discovery import lag
from planner.engine.diff import Diff
from planner.engine.in_use import title
from planner.engine.ownership import Owner, lost_cluster_tag, owners
from planner.engine.resource import Resource, compared_fields
from planner.findings import Finding
from planner.kinds.ec2.gateways import InternetGateway
from planner.kinds.route53 import DnsRecord
from planner.names import cluster_tag
from planner.rules.account import state_location


def check(ctx: BuildContext, diff: Diff, destroy: bool) -> Iterator[Finding]:
    yield from _named_by_id(ctx, diff, destroy)
    yield from _lost_tags(ctx, diff, destroy)
    yield from _unlisted(ctx)
    yield from state_location.check(ctx) if destroy else _unclaimed_records(ctx, diff)


def _named_by_id(ctx: BuildContext, diff: Diff, destroy: bool) -> Iterator[Finding]:
    live, removals = ctx.state.live, {} if destroy else diff.removals
    for used in (*ctx.graph.used.values(), *ctx.graph.own_by_id):
        one = live.get(used.ref.kind, used.ref.name)
        if one is None or one.owner is not Owner.OURS:
            continue
        if used.ref.address not in ctx.graph.used:
            if one.resource.address not in removals:
                continue
            problem = "this plan would replace it, so that the ID would name nothing"
            fix = f"Remove {used.place.path}, apply, and then name the new one."
        elif one.resource.address in ctx.graph.wanted:
            problem, fix = "it can't serve here too", f"Remove {used.place.path}."
        else:
            problem = "the manifest no longer asks for it, except by its ID"
            fix = f"Remove {used.place.path}, or keep the part of the manifest that created it."
        message = f"{title(one)} is owned by this cluster, and {problem}."
        finding = used.place.error("own-resource-named-by-id", message, fix)
        yield finding.about("ownership").fixed_by(used.place.set_to(None))


def _lost_tags(ctx: BuildContext, diff: Diff, destroy: bool) -> Iterator[Finding]:
    """A second one would fail halfway, or leave the first running and billed."""
    live, tag = ctx.state.live, f"{cluster_tag(ctx.cluster)}=owned"
    absent = {
        address: wanted
        for address, wanted in ctx.graph.wanted.items()
        if not (address in diff.entries and diff.entries[address].live)
        and "tags" in compared_fields(type(wanted.resource))
        and not wanted.resource.shared
    }
    needs = {
        (type(wanted.resource), key): wanted
        for wanted in absent.values()
        for key in _held_alone(ctx, wanted.resource)
    }
    for one in live.all if absent else ():
        if one.owner is not Owner.NEIGHBOUR or owners(one.found.tags):
            continue
        wanted = absent.get(one.resource.address) if lost_cluster_tag(one.found.tags) else None
        if wanted and destroy:
            yield wanted.place.warning(
                "cluster-tag-lost",
                f"{title(one)} has Sheerplan's tags but not {tag}, so a destroy leaves it.",
                f"Tag it {tag} if it is this cluster's, and plan again.",
            ).about("ownership")
        elif wanted and not wanted.resource.unique_name():  # those are reported as name-taken
            yield wanted.place.error(
                "cluster-tag-lost",
                f"{title(one)} has Sheerplan's tags but not {tag}, so this plan would create it "
                "a second time.",
                f"Tag it {tag} if it is this cluster's. If not, remove its sheerplan/ tags.",
            )
        elif not destroy:
            for key in _held_alone(ctx, one.resource):
                if wanted := needs.get((type(one.resource), key)):
                    name = wanted.resource.name
                    yield wanted.place.error(
                        "cluster-tag-lost",
                        f"{title(one)} isn't tagged {tag}, and has the {key} that a new one needs.",
                        f"If it is this cluster's, tag it {tag}, sheerplan/managed=true and "
                        f"sheerplan/name={name}. If not, remove it.",
                    )


def _held_alone(ctx: BuildContext, resource: Resource) -> list[str]:
    """The cluster's own resources that only one of this kind can be attached to."""
    if isinstance(resource, InternetGateway):
        return [f"VPC {resource.vpc}"] if resource.vpc and not resource.vpc.is_id else []
    address = getattr(resource, "elastic_ip", None)
    return [f"Elastic IP {address}"] if address and not address.is_id else []


def _unlisted(ctx: BuildContext) -> Iterator[Finding]:
    for one in lag.unlisted(ctx.graph, ctx.state.live):
        user = one.user.resource
        if not ctx.state.live.get(one.ref.kind, one.ref.name):
            yield one.user.place.note(
                "referenced-resource-missing",
                f"{user.label} {user.name} refers to {one.ref}, which AWS doesn't list. "
                "This plan takes it as deleted.",
                "If it was created in the last few minutes, plan again later.",
            ).about("ownership")


def _unclaimed_records(ctx: BuildContext, diff: Diff) -> Iterator[Finding]:
    """An apply would claim such a record, and a later one would delete it."""
    for record, place in ctx.graph.of_kind(DnsRecord):
        one = diff.entries[record.address].live
        if one is None or one.owner is not Owner.ADDED:
            continue
        what = f"The {record.record_type} record {record.host} is an alias of the cluster's load "
        if ctx.state.claims_file:
            yield place.error(
                "name-taken",
                f"{what}balancer, but Sheerplan didn't create it.",
                "Choose another name, or delete that record so that Sheerplan creates its own.",
            )
        else:
            yield place.warning(
                "record-adopted",
                f"{what}balancer, and claims.json, which says who created it, is missing. "
                "An apply adopts it, and a destroy then deletes it.",
                "If someone else created it, choose another name or restore claims.json.",
            )
