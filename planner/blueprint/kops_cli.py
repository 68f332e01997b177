"""The commands that apply an approved manifest to a cluster that kops manages."""

import re
import shlex

from planner.blueprint.manifest_tree import ManifestTree, name_of, text


def kops_commands(manifest: str, previous: str | None) -> str:
    """For the manifest saved as NAME.yaml. Raises ManifestError if either text can't be read.

    Unlike `kops_script`, these don't check that the state store still holds `previous`.
    """
    tree = ManifestTree.of(manifest)
    before = ManifestTree.of(previous) if previous else ManifestTree([])
    base = text(tree.spec, "configBase").rstrip("/")
    store = base.removesuffix(f"/{tree.name}")
    state = [f"--state={store}"] if store != base else []
    cluster = [f"--name={tree.name}", *state]
    kept = {name_of(group) for group in tree.of_kind("InstanceGroup")}
    removed = [name for g in before.of_kind("InstanceGroup") if (name := name_of(g)) not in kept]
    steps = {
        "Write the manifest to the state store. --force also creates new instance groups.": [
            ["replace", "--force", f"--filename={tree.name}.yaml", *state]
        ],
        "Preview the changes, then apply them.": [
            ["update", "cluster", *cluster],
            ["update", "cluster", *cluster, "--yes"],
        ],
        "Delete the removed instance groups. This terminates their instances without a drain.": [
            ["delete", "instancegroup", *cluster, "--yes", "--", name] for name in removed
        ],
        "Replace the out-of-date nodes with a rolling update.": [
            ["rolling-update", "cluster", *cluster, "--yes"]
        ],
        "Delete what kops has kept so far, such as old security group rules.": [
            ["update", "cluster", *cluster, "--yes", "--prune"]
        ],
    }
    if previous and _minor_version(before) != _minor_version(tree):
        # From 1.31, kops has to roll the control plane before it updates the nodes.
        steps["Preview the changes, then apply them."][1][0] = "reconcile"
    return "\n".join(
        "".join([f"# {purpose}\n", *map(_command, commands)])
        for purpose, commands in steps.items()
        if commands
    )


def _command(words: list[str]) -> str:
    return " ".join(["kops", *map(_quoted, words)]) + "\n"


def _quoted(word: str) -> str:
    """Pasted into a terminal, a control character would act as a key, even between quotes."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in word.encode()) + "'"


def _minor_version(tree: ManifestTree) -> list[str]:
    return re.findall(r"\d+", text(tree.spec, "kubernetesVersion"))[:2]
