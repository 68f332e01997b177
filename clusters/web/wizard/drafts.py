"""The ways in which a draft begins. Opening a page saves nothing; the first change does."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from clusters.models import Account, Cluster, Draft, Plan, Role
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


def edit_of(user: User, cluster: Cluster) -> Draft:
    text = cluster.head.manifest if cluster.head else ""
    state = State(region=cluster.region or _first_region(cluster.account), text=text)
    return Draft(
        owner=user,
        account=cluster.account,
        cluster=cluster,
        base=cluster.head,
        name=cluster.name,
        manifest=text,
        form=state.model_dump(),
    )


def from_text(user: User, account: Account, text: str, *, imported: bool) -> Draft:
    state = State(region=_first_region(account), imported=imported)
    editor = DraftEditor(Draft(owner=user, account=account, form=state.model_dump()))
    editor.rewrite(text)
    editor.save()
    return editor.draft


def clone_of(
    user: User, cluster: Cluster, name: str
) -> tuple[Draft | None, tuple[api.Finding, ...]]:
    text = cluster.head.manifest if cluster.head else ""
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


def saved_as(draft: Draft, key: str) -> Draft:
    """The stored draft for a page, whose first two saves may overtake each other."""
    if draft.pk:
        draft.refresh_from_db()
        return draft
    if re.fullmatch("[0-9a-f]{1,64}", key):
        draft.form["key"] = key
    same = draft.owner.drafts.filter(cluster=draft.cluster, form__key=draft.form["key"])
    return same.first() or draft


def _edited(draft: Draft) -> bool:
    return bool(draft.form.get("typed")) or not draft.base or draft.manifest != draft.base.manifest


def unfinished_edit(user: User, cluster: Cluster) -> Draft | None:
    return next(filter(_edited, user.drafts.filter(cluster=cluster)), None)


def worth_resuming(user: User) -> Sequence[Draft]:
    drafts = user.drafts.filter(account__in=Account.objects.where(user, Role.ENGINEER))
    return list(filter(_edited, drafts.select_related("account", "base")))
