"""The ways in which a draft begins. Opening a page saves nothing; the first change does."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from clusters.models import Account, Cluster, Draft, Plan, Revision, Role
from clusters.web.wizard import saving
from clusters.web.wizard.editor import DraftEditor, State
from planner import api


def blank(user: User, accounts: QuerySet[Account], query: Mapping[str, Any]) -> Draft:
    """`query` may name an account, a region, and a VPC or a range to start in."""
    account = next((each for each in accounts if str(each.pk) == query.get("account")), accounts[0])
    region = query["region"] if query.get("region") in account.regions else _first_region(account)
    given = {"network_id": query.get("vpc"), "network_cidr": query.get("cidr")}
    state = State(region=region, typed={name: text for name, text in given.items() if text})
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
    inventory = cluster.account.inventory(cluster.region)
    try:
        design = api.clone(text, name, inventory, _reserved_cidrs(cluster.account))
    except api.ManifestError as error:
        return None, error.findings
    if design.manifest is None:
        return None, design.findings
    return from_text(user, cluster.account, design.manifest, imported=False), design.findings


def _reserved_cidrs(account: Account) -> list[str]:
    plans = Plan.objects.reserving_cidrs().filter(cluster__account=account)
    return [cidr for each in plans.values_list("subnet_cidrs", flat=True) for cidr in each.values()]


def _edited(draft: Draft) -> bool:
    return bool(draft.form.get("typed")) or not draft.base or draft.manifest != draft.base.manifest


def unfinished_edit(user: User, cluster: Cluster, base: Revision | None) -> Draft | None:
    """Of `base`, if the user has chosen one."""
    drafts = user.drafts.filter(base=base) if base else user.drafts.filter(cluster=cluster)
    return next(filter(_edited, drafts), None)


def worth_resuming(user: User) -> Sequence[Draft]:
    drafts = user.drafts.filter(account__in=Account.objects.where(user, Role.ENGINEER))
    return list(filter(_edited, drafts.select_related("account", "base")))
