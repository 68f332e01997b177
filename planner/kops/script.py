"""The shell script with which someone else applies an approved edit."""

import hashlib
import re
import shlex
from collections.abc import Iterator, Sequence

from planner import names
from planner.kops import commands
from planner.kops.commands import Command
from planner.kops.specs import groups_in, manifest_for_kops, specs_of, stored_sources
from planner.manifest.differences import Documents
from planner.manifest.reader import Source
from planner.manifest.stored_form import as_stored
from planner.plans import KopsState, Plan

_START = """\
#!/usr/bin/env bash
# Applies {title} with kops{how}.
# It stops at the first error, and can be run again. Its arguments go to kops rolling-update.
# KOPS names the program, which is kops by default.
set -euo pipefail

kops=${{KOPS:-kops}}
name={name}
store={store}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/reviewed/$name/instancegroup"
"""
_TERRAFORM = """\
# TF_DIR is where kops writes its Terraform files, and TERRAFORM names the program.
terraform=${TERRAFORM:-terraform}
out=${TF_DIR:?Set TF_DIR to the folder of the Terraform files of this cluster.}
"""
_CHECK = """
specs() {{
    {{
        "$kops" get cluster --name="$name" --state="$1" --output=yaml
        "$kops" get instancegroups --name="$name" --state="$1" --output=yaml
    }} | grep -v -E '^  (creationTimestamp|generation):'
}}

echo "Trying the manifest on a copy of the state store."
cp -R "$work/reviewed" "$work/edited"
"$kops" replace --force --filename="$work/manifest.yaml" --state="file://$work/edited"
cp -R "$work/edited" "$work/finished"
{removals}for copy in reviewed edited finished; do
    specs "file://$work/$copy" >"$work/$copy.yaml"
done

echo "Checking that the state store is as it was reviewed."
specs "$store" >"$work/now.yaml"
holds=
for copy in reviewed edited finished; do
    if cmp -s "$work/now.yaml" "$work/$copy.yaml"; then holds=$copy; fi
done
if [[ -z $holds ]]; then
    diff -u "$work/reviewed.yaml" "$work/now.yaml" >&2 || true
    echo "The state store has changed since the review, as shown above. Nothing was written." >&2
    echo "Check the cluster for drift in Sheerplan, which then says how to go on." >&2
    exit 1
fi
"""
_PREVIEW = """
echo "Previewing. An error here leaves the cluster and its state store as they are."
"$kops" update cluster --name="$name" --state="file://$work/edited"
"""


def kops_script(
    sources: Sequence[Source],
    approved: Plan,
    state: KopsState,
    title: str,
    *,
    terraform: bool = False,
) -> str:
    """It refuses to run unless the state store still has `state`'s specs, or has the manifest's."""
    old, new = specs_of(stored_sources(state)), specs_of(sources)
    reviewed = specs_of(stored_sources(approved.kops)) if approved.kops else old
    deleting = list(commands.deleting(old, new))
    rolled = commands.in_rolling_order(approved.replaces_nodes, new)
    upgrade = commands.is_upgrade(reviewed, new) or commands.is_unfinished_upgrade(approved)
    start = _START.format(
        title=re.sub(r"[^ -~]", "?", title),
        how=" and Terraform" if terraform else "",
        name=shlex.quote(approved.cluster),
        store=shlex.quote(state.url.rpartition("/")[0]),
    )
    removals = "".join(
        f'rm "$work/finished/$name/instancegroup/"{shlex.quote(one.arguments[-1])}\n'
        for one in deleting
    )
    prunes = [commands.PRUNE] * (commands.MOST_PRUNES if approved.closed else 1)
    if terraform:
        steps = _with_terraform(approved.cluster, new, rolled, deleting, upgrade)
    elif upgrade and commands.can_reconcile(state.kops_version):
        steps = map(_line, [commands.RECONCILE, *deleting, *prunes])
    else:
        steps = map(_line, [commands.APPLY, *commands.rolling(rolled), *deleting, *prunes])
    return "".join(
        [
            start,
            _TERRAFORM if terraform else "",
            "\n# The approved manifest.\n",
            _file('"$work/manifest.yaml"', manifest_for_kops(sources, state)),
            "\n# The state store, as it was reviewed.\n",
            *(_file(f'"$work/reviewed/$name/"{shlex.quote(k)}', v) for k, v in state.files.items()),
            _CHECK.format(removals=removals),
            "" if terraform else _PREVIEW,
            f"\necho {shlex.quote(commands.REPLACE.purpose)}\n",
            '"$kops" replace --force --filename="$work/manifest.yaml" --state="$store"\n',
            *steps,
            '\necho "Done. Sheerplan shows the edit as applied after its next check."\n',
        ]
    )


def _file(path: str, text: str) -> str:
    """A text can't contain its own hash, so nothing in it ends the here-document."""
    end = f"END_{hashlib.sha256(text.encode()).hexdigest()[:32]}"
    return f"cat >{path} <<'{end}'\n{text.removesuffix(chr(10))}\n{end}\n"


def _line(command: Command) -> str:
    first, second, *rest = map(shlex.quote, command.arguments)
    words = ['"$kops"', first, second, '--name="$name"', '--state="$store"', *rest]
    line = " ".join([*words, '"$@"'] if first == "rolling-update" else words)
    if first == "delete":
        line = f"[[ $holds == finished ]] || {line}"
    return f"\necho {shlex.quote(command.purpose)}\n{line}\n"


def _with_terraform(
    cluster: str, specs: Documents, rolled: list[str], deleting: list[Command], upgrade: bool
) -> Iterator[str]:
    """kops has no reconcile for Terraform, so the control plane is a target of its own."""
    generate = (
        '\necho "Writing the Terraform files."\n"$kops" update cluster --name="$name" '
        '--state="$store" --target=terraform --out="$out" --create-kube-config=false\n'
    )
    apply = '"$terraform" -chdir="$out" apply'
    groups = groups_in(specs)
    first = [g for g in rolled if as_stored("spec.role", groups[g].get("role")) == "Master"]
    yield generate
    if upgrade and first:
        resources = (names.asg_name(cluster, name, "Master").replace(".", "-") for name in first)
        targets = (shlex.quote(f"-target=aws_autoscaling_group.{name}") for name in resources)
        yield f"{apply} {' '.join(targets)}\n"
        yield from map(_line, commands.rolling(first))
        rolled = [name for name in rolled if name not in first]
    yield f"{apply}\n"
    yield from map(_line, [*commands.rolling(rolled), *deleting])
    if deleting:
        yield f"{generate}{apply}\n"
