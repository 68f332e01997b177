"""`sheerplan new`: takes the flags of `kops create cluster`, and prints a manifest."""

import argparse
import csv
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from planner import api
from planner.cli import json_output, text_output
from planner.cli.terminal import Terminal

MAX_KEY_BYTES = 16_384
BOOLEANS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
METAVARS = {"text": "TEXT", "number": "N", "list": "A,B", "map": "KEY=VALUE,...", "switch": "BOOL"}
TITLES = {"machines": "instance groups"}
FLAGGED = {name: option for name, option in api.OPTIONS.items() if option.flag}
SWITCHES = {"--dry-run", "--yes", "-y"} | {o.flag for o in FLAGGED.values() if o.shape == "switch"}
HYPHEN_VALUED = ("--kubernetes-feature-gates",)  # their values may start with a hyphen


def _switch(text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return BOOLEANS[text.lower()]


def _list(text: str) -> list[str]:
    return [entry for entry in re.split(r'[,\s"]+', text) if entry]


def _pairs(text: str) -> list[tuple[str, str]]:
    """KEY=VALUE, separated by commas. Double quotes protect a comma or an equals sign."""
    pairs = []
    for entry in filter(str.strip, re.findall(r'(?:"[^"]*"|[^,])+', text)):
        fields = next(
            csv.reader([" ".join(entry.splitlines())], delimiter="=", skipinitialspace=True)
        )
        if len(fields) != 2 or entry.count('"') % 2:
            message = f'write {entry!r} as KEY=VALUE, or as KEY="VALUE" if it contains = or a comma'
            raise argparse.ArgumentTypeError(message)
        pairs.append((fields[0].strip(), fields[1]))
    return pairs


def _overrides(text: str) -> list[str]:
    """A comma starts another override only where a path follows it."""
    return re.split(r",(?=(?:cluster\.)?(?:spec|metadata)\.)", text)


READERS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "number": int,
    "switch": _switch,
    "list": _list,
    "map": _pairs,
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.usage = "sheerplan new [NAME] --zones A,B [FLAGS]"
    parser.epilog = "Write a boolean flag as --bastion, --bastion=true or --bastion=false."
    parser.add_argument("cluster", nargs="?", metavar="NAME", help="or $KOPS_CLUSTER_NAME")
    steps = dict.fromkeys(option.step for option in FLAGGED.values())
    groups = {step: parser.add_argument_group(TITLES.get(step, step)) for step in steps}
    for name, option in FLAGGED.items():
        default = api.Blueprint.model_fields[name].default
        shown = ",".join(default) if isinstance(default, tuple) else default
        text = f"{option.label}. {option.help}"
        text += f" One of: {', '.join(option.choices)}." if option.choices else ""
        text += f" (default: {shown})" if shown and isinstance(shown, str) else ""
        groups[option.step].add_argument(
            *option.flags.split(),
            dest=name,
            type=READERS[option.shape],
            action="extend" if option.shape in ("list", "map") else "store",
            metavar="FILE" if name == "ssh_public_key" else METAVARS[option.shape],
            help=text,
        )
    other = parser.add_argument_group("other kops flags")
    overrides: dict[str, Any] = {"type": _overrides, "action": "extend", "default": []}
    other.add_argument(
        "--set",
        "--override",
        dest="sets",
        metavar="PATH=VALUE",
        help="Set a field of the Cluster.",
        **overrides,
    )
    other.add_argument(
        "--unset", dest="unsets", metavar="PATH", help="Remove a field.", **overrides
    )
    other.add_argument("-o", "--output", type=str.lower, choices=("yaml", "json"), default="yaml")
    other.add_argument("--cloud", default="aws", metavar="aws", help="Only aws is supported.")
    other.add_argument(
        "--dry-run", type=_switch, metavar="BOOL", help="Ignored: `new` only prints."
    )
    other.add_argument("-y", "--yes", type=_switch, help=argparse.SUPPRESS)
    other.add_argument("--target", default="direct", help=argparse.SUPPRESS)
    other.add_argument("--out", help=argparse.SUPPRESS)


def attach_values(argv: Sequence[str]) -> list[str]:
    """In kops, a switch never takes the next word, and any other flag always does."""
    words = iter(argv)
    result = []
    for word in words:
        if word in SWITCHES:
            word = f"{word}=true"
        elif word in HYPHEN_VALUED and (value := next(words, None)) is not None:
            word = f"{word}={value}"
        result.append(word)
    return result


def _blueprint_from(options: argparse.Namespace) -> tuple[api.Blueprint, list[api.Finding]]:
    given = {name: value for name in FLAGGED if (value := getattr(options, name)) is not None}
    findings = list(_unsupported_flags(options))
    given["name"] = options.cluster or options.name or _variable("KOPS_CLUSTER_NAME")
    given.setdefault("state", _variable("KOPS_STATE_STORE"))
    for name, option in FLAGGED.items():
        if option.shape == "map" and name in given:
            given[name] = dict(given[name])
    if path := given.pop("ssh_public_key", None):
        try:
            given["ssh_public_key"] = _read_key(path)
        except (OSError, ValueError) as error:
            message = f"The key {path} can't be read: {getattr(error, 'strerror', error)}."
            findings.append(_error("--ssh-public-key", message, "Check the path of the .pub file."))
    return api.Blueprint(**given, sets=options.sets, unsets=options.unsets), findings


def _variable(name: str) -> str:
    return os.fsencode(os.environ.get(name, "")).decode(errors="replace")


def _read_key(path: str) -> str:
    with Path(os.path.expanduser(path)).open("rb") as file:
        data = file.read(MAX_KEY_BYTES + 1)
    if not 0 < len(data.strip()) <= MAX_KEY_BYTES:
        raise ValueError(f"it is empty, or over {MAX_KEY_BYTES:,} bytes")
    return data.decode("utf-8-sig")


def _unsupported_flags(options: argparse.Namespace) -> Iterator[api.Finding]:
    if options.cluster and options.name and options.cluster != options.name:
        message = f"Two cluster names are given: {options.cluster} and {options.name}."
        yield _error("--name", message, "Remove one.")
    if options.cloud.lower() not in ("aws", ""):
        yield _error("--cloud", "Sheerplan supports only AWS.", "Remove the flag.")
    if options.yes and not options.dry_run:
        fix = "Remove --yes, save the manifest, and run: sheerplan apply FILE --yes"
        yield _error("--yes", "`new` only prints a manifest; it creates nothing.", fix)
    if options.target not in ("direct", "dryrun"):
        message = (
            f"Sheerplan applies manifests itself, and doesn't support --target {options.target}."
        )
        yield _error("--target", message, "Remove the flag.")
    if options.out:
        message = "`new` writes no files."
        yield _error("--out", message, "Remove the flag, and redirect the output: > FILE")


def _error(flag: str, message: str, fix: str) -> api.Finding:
    return api.Place(path=flag).error("refused-flag", message, fix)


def run(options: argparse.Namespace) -> int:
    blueprint, findings = _blueprint_from(options)
    inventory = None
    shares = blueprint.network_id or blueprint.subnets or blueprint.utility_subnets
    if shares and blueprint.region and not findings:
        try:
            inventory = api.scan(api.Access(), blueprint.region)
            if not inventory.vpcs:  # perhaps because they couldn't be read
                findings += inventory.unread
        except api.AwsError as error:
            message, fix = error.failure.message, error.failure.fix
            findings.append(api.Place().error("aws-error", message, fix))
    manifest, plan = None, api.Plan(cluster=blueprint.name)
    if not any(finding.severity == "error" for finding in findings):
        design = api.new(blueprint, inventory)
        findings += design.findings
        if manifest := design.manifest:
            plan = api.check([api.Source("", manifest.encode())], inventory)
    plan = plan.model_copy(update={"findings": (*plan.findings, *findings)})
    if options.json:
        json_output.write(json_output.of_plan(plan, changes=False) | {"manifest": manifest})
    else:
        if manifest:
            sys.stdout.buffer.write(_in_format(manifest, options.output).encode())
        text_output.show_findings(Terminal(sys.stderr), [*filter(_about_a_flag, plan.findings)])
    return 1 if plan.errors else 0


def _about_a_flag(finding: api.Finding) -> bool:
    """The other notes apply to any manifest, and `check` prints them."""
    return finding.severity != "note" or not finding.document or finding.code == "open-to-everyone"


def _in_format(manifest: str, output: str) -> str:
    if output == "yaml":
        return manifest
    return json.dumps(list(yaml.safe_load_all(manifest)), indent=2) + "\n"
