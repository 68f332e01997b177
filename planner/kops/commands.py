"""The kops commands that apply an edit, in their order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from planner.boot.versions import Version
from planner.kinds.ec2.security_rules import SecurityGroupRules
from planner.kops.specs import cluster_in, groups_in
from planner.manifest.differences import Documents
from planner.manifest.stored_form import as_stored
from planner.plans import Plan

FIRST_WITH_RECONCILE = 31  # the minor version of kops
ROLLING_ORDER = ("Bastion", "Master", "APIServer", "Node")
UPDATE = ("update", "cluster", "--yes", "--create-kube-config=false")


@dataclass(frozen=True)
class Command:
    """Without --name and --state, which every one of them gets."""

    name: str
    purpose: str
    arguments: tuple[str, ...]


REPLACE = Command("replace", "Stores the manifest in the state store.", ("replace", "--force"))
APPLY = Command("update cluster", "Applies the stored manifest to AWS.", UPDATE)
RECONCILE = Command(
    "reconcile cluster",
    "Updates and replaces the control plane, and only then the nodes. It replaces every instance "
    "that is out of date, and prunes.",
    ("reconcile", "cluster", "--yes"),
)
PRUNE = Command(
    "update cluster --prune",
    "Deletes what kops keeps until the instances are replaced, such as old security group rules.",
    (*UPDATE, "--prune"),
)


# kops skips a security group's old rules if it hasn't found the other groups by then, which is a
# race. So a preview may lack some of them, and a prune may leave some.
MOST_PRUNES = 3


def removed_sources(plan: Plan) -> set[tuple[str | None, str]]:
    """Each security group's ID, with each source of a rule that it loses."""
    return {
        (item.id, rule.rpartition(" from ")[2])
        for item in plan.changes
        for field in item.fields
        if item.kind == SecurityGroupRules.stored_name and field.shape == "set"
        for rule in set(field.before) - set(field.after)
    }


def is_upgrade(old: Documents, new: Documents) -> bool:
    """To another minor version, where no node may be ahead of the control plane."""
    before, after = (
        Version.of(cluster_in(side).get("spec", {}).get("kubernetesVersion")) for side in (old, new)
    )
    return bool(before and after and before.minor != after.minor)


def is_unfinished_upgrade(plan: Plan) -> bool:
    """The new minor version is stored already, and some group doesn't get it yet."""
    applied = Version.of(plan.kops.applied_version) if plan.kops else None
    wanted = Version.of(plan.kubernetes_version)
    return bool(applied and wanted and applied.minor != wanted.minor)


def can_reconcile(kops_version: str | None) -> bool:
    version = Version.of(kops_version)
    return version is None or version.minor >= FIRST_WITH_RECONCILE


def in_rolling_order(names: Iterable[str], specs: Documents) -> list[str]:
    groups = groups_in(specs)
    roles = {name: as_stored("spec.role", spec.get("role")) for name, spec in groups.items()}
    ranks = {role: rank for rank, role in enumerate(ROLLING_ORDER)}
    return sorted(groups.keys() & names, key=lambda name: (ranks.get(roles[name], 9), name))


def rolling(groups: Iterable[str], *flags: str) -> Iterator[Command]:
    for name in groups:
        how = "Terminates, without a drain," if "--cloudonly" in flags else "Drains and replaces"
        which = "all instances" if "--force" in flags else "the out-of-date instances"
        arguments = ("rolling-update", "cluster", "--yes", f"--instance-group={name}", *flags)
        yield Command(f"rolling-update of {name}", f"{how} {which} of {name}.", arguments)


def deleting(old: Documents, new: Documents) -> Iterator[Command]:
    """`kops replace` removes no group."""
    for name in sorted(groups_in(old).keys() - groups_in(new).keys()):
        purpose = f"Deletes {name}, and terminates its instances without a drain."
        arguments = ("delete", "instancegroup", "--yes", "--", name)
        yield Command(f"delete instancegroup {name}", purpose, arguments)
