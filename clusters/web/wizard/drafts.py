"""The ways in which a draft begins. Opening a page saves nothing; the first change does."""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Network
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from clusters.changes import free_space, reserved_cidrs
from clusters.changes.revisions import read_manifest
from clusters.models import Account, Cluster, Draft, Revision, Role
from clusters.web.wizard import cidr_proposals, saving
from clusters.web.wizard.draft_design import State
from clusters.web.wizard.editor import DraftEditor
from planner import api


def blank(
    user: User, accounts: QuerySet[Account], query: Mapping[str, Any], block: IPv4Network | None
) -> Draft:
    """`query` may name an account, a region, and a VPC or its CIDR. `block` is in that VPC."""
    account = next((each for each in accounts if str(each.pk) == query.get("account")), accounts[0])
    region = query["region"] if query.get("region") in account.regions else _first_region(account)
    given = {"network_id": query.get("vpc"), "network_cidr": query.get("cidr")}
    state = State(region=region, typed={name: text for name, text in given.items() if text})
    state.network, state.block = cidr_proposals.KOPS_DEFAULT, str(block or "")
    return Draft(owner=user, account=account, form=state.model_dump())


def _first_region(account: Account) -> str:
    return str(next(iter(account.regions), "us-east-1"))


def edit_of(user: User, cluster: Cluster, base: Revision) -> Draft:
    state = State(region=cluster.region or _first_region(cluster.account), text=base.manifest)
    return Draft(
        owner=user,
        account=cluster.account,
        cluster=cluster,
        base=base,
        seen_revision=cluster.head.number if cluster.head else None,
        name=cluster.name,
        manifest=base.manifest,
        form=state.model_dump(),
    )


def from_text(user: User, account: Account, text: str, *, imported: bool) -> Draft:
    state = State(region=_first_region(account), imported=imported)
    return saved_with(Draft(owner=user, account=account, form=state.model_dump()), text)


def saved_with(draft: Draft, text: str) -> Draft:
    """Saves a new draft of this text, unless its owner has one, as after a double click."""
    editor = DraftEditor(draft)
    editor.rewrite(text)
    with saving.locked(draft.owner):
        alike = draft.owner.drafts.filter(account=draft.account, base=draft.base, manifest=text)
        if same := alike.filter(form__imported=editor.state.imported).first():
            return same
        editor.save()
    return draft


def clone_of(
    user: User, revision: Revision, name: str
) -> tuple[Draft | None, tuple[api.Finding, ...]]:
    cluster, text = revision.cluster, revision.manifest
    manifest = read_manifest(text).manifest
    if vpc_id := manifest and manifest.spec.network_id:
        inventory, reserved = _with_shared_vpc(cluster, vpc_id), set(reserved_cidrs.networks())
    else:
        inventory = cluster.account.inventory(cluster.region)
        reserved = free_space.vpc_cidrs_taken(user)
    try:
        design = api.clone(text, name, inventory, map(str, reserved))
    except api.ManifestError as error:
        return None, error.findings
    if design.manifest is None:
        return None, design.findings
    state = State(region=_first_region(cluster.account), original=text)
    draft = Draft(owner=user, account=cluster.account, form=state.model_dump())
    return saved_with(draft, design.manifest), design.findings


def _with_shared_vpc(cluster: Cluster, vpc_id: str) -> api.Inventory | None:
    """As the last scan saw that VPC or, failing that, the cluster's last plan."""
    account, snapshot = cluster.account, cluster.latest_snapshot
    scanned = account.inventory(cluster.region)
    vpc = scanned.vpc(vpc_id) if scanned else None
    if not vpc and snapshot and snapshot.vpc_id == vpc_id and snapshot.networks:
        vpc = free_space.vpc_as_read(snapshot, account.aws_id)
    if not vpc:
        return None
    vpc = free_space.with_reserved_subnets(vpc, Cluster.objects.filter(account=account))
    return api.Inventory(account=account.aws_id, region=cluster.region, vpcs=(vpc,))


def _edited(draft: Draft) -> bool:
    return bool(draft.form.get("typed")) or not draft.base or draft.manifest != draft.base.manifest


def unfinished_edit(user: User, cluster: Cluster, base: Revision | None) -> Draft | None:
    """Of `base`, if the user has chosen one."""
    drafts = user.drafts.filter(base=base) if base else user.drafts.filter(cluster=cluster)
    return next(filter(_edited, drafts), None)


def worth_resuming(user: User) -> Sequence[Draft]:
    drafts = user.drafts.filter(account__in=Account.objects.where(user, Role.ENGINEER))
    return list(filter(_edited, drafts.select_related("account", "base")))
