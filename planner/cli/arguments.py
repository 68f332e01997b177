"""The commands and their options."""

import argparse
import os
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

READ_OPERATIONS = {
    "health": "Check the cluster and each node, like `kops validate cluster`.",
    "kubeconfig": "Print a short-lived admin kubeconfig.",
    "backups": "List the etcd backups.",
    "outputs": "Print the IDs and addresses that other systems need.",
}
WRITE_OPERATIONS = {
    "rolling-update": "Drain and replace the instances that are out of date.",
    "upgrade": "Back up etcd, apply a new kubernetesVersion, and run a rolling update.",
    "backup": "Back up etcd now.",
    "restore": "Restore etcd from a backup, replacing its current data.",
}
DAY = 24 * 60
COMMANDS = {
    "new": "Print a manifest for a new cluster. Takes the flags of `kops create cluster`.",
    "check": "Validate a manifest and show its subnet CIDRs, without calling AWS.",
    "diff": "Review the step from one manifest to another, without calling AWS.",
    "plan": "Show what applying a manifest would change in AWS.",
    "apply": "Create or update the cluster's AWS resources, like `kops update cluster`.",
    "destroy": "Delete the AWS resources that the cluster owns, like `kops delete cluster`.",
    **READ_OPERATIONS,
    **WRITE_OPERATIONS,
    "submit": "Send a manifest to the dashboard for review, and print Markdown for a comment.",
    "iam-policy": "Print the IAM policy that Sheerplan needs to read an account, or to write.",
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # too slow to load for every command

        print(f"sheerplan {version('sheerplan')}")
        parser.exit()


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Exits with status 2 on wrong usage."""
    parser = argparse.ArgumentParser(
        prog="sheerplan",
        description="Check, plan and apply kops manifests on AWS, and operate their clusters.",
        epilog="Exit status: 0 success, 1 an error or a failed change, 2 wrong usage or no --yes.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = {
        name: subparsers.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in COMMANDS.items()
    }
    for name, command in commands.items():
        command.set_defaults(command=name)
        formats = command.add_mutually_exclusive_group()
        formats.add_argument("--json", action="store_true", help="print one JSON object")
        if name == "diff":
            formats.add_argument("--markdown", action="store_true", help="for a pull request")
            command.add_argument("old", metavar="OLD", help="the manifest that is applied")
            command.add_argument("new", metavar="NEW", help="the edited one; - is standard input")
        elif name != "new":
            text = "a kops manifest, or a part of one; - is standard input"
            count = "*" if name == "iam-policy" else "+"
            command.add_argument("files", nargs=count, metavar="FILE", help=text)
    commands["plan"].add_argument("--destroy", action="store_true", help="plan a destroy")
    text = "use prices from the AWS Price List API, not the built-in table"
    commands["plan"].add_argument("--prices", action="store_true", help=text)
    text = "exit with 3 if the plan has changes and no error"
    commands["plan"].add_argument("--detailed-exitcode", action="store_true", help=text)
    _add_submit_flags(commands["submit"])
    for name in ("apply", "destroy", *WRITE_OPERATIONS):
        text = "make the changes; without this, only show the plan"
        commands[name].add_argument("-y", "--yes", action="store_true", help=text)
    _add_operation_flags(commands)
    _add_policy_flags(commands["iam-policy"])

    if not argv or argv[0] not in commands:
        return parser.parse_args(argv)  # prints the help, the version or what is wrong
    rest = argv[1:]
    if argv[0] == "new":
        from planner.cli import new  # it loads the blueprint, which no other command needs

        new.add_flags(commands["new"])
        rest = new.attach_values(rest)
    parser = commands[argv[0]]
    options = parser.parse_intermixed_args(rest)
    if argv[0] == "diff":
        options.files = [options.old, options.new]
        if options.files == ["-", "-"]:
            parser.error("only one of OLD and NEW can be standard input")
    files = [options.ssh_public_key] if argv[0] == "new" else options.files
    _refuse_other_encodings(parser, argv, files)
    return options


def _refuse_other_encodings(
    parser: argparse.ArgumentParser, argv: Sequence[str], files: Sequence[str | None]
) -> None:
    """Python keeps bytes that it can't decode as surrogates. Only a file's name may have them."""
    for before, word in pairwise(["", *argv]):
        if re.search("[\ud800-\udfff]", word) and word not in files:
            flag = f"{before} " if before.startswith("-") and not word.startswith("-") else ""
            text = ascii(os.fsencode(flag + word)[:80])[1:]
            parser.error(f"{text} has bytes that aren't UTF-8. Type it again in a UTF-8 locale.")


def _add_operation_flags(commands: dict[str, argparse.ArgumentParser]) -> None:
    def number(command: str, flag: str, unit: str, default: int, most: int, text: str) -> None:
        kind = _between(0 if unit == "MINUTES" else 1, most)
        text = f"{text} (default {default})"
        commands[command].add_argument(flag, type=kind, default=default, metavar=unit, help=text)

    number("health", "--wait", "MINUTES", 0, DAY, "how long to wait for a healthy cluster")
    number("kubeconfig", "--hours", "HOURS", 8, 24, "how long until it expires")
    text = "shown as sheerplan:USER in the Kubernetes audit log (default: the AWS caller)"
    commands["kubeconfig"].add_argument("--user", help=text)
    for name in WRITE_OPERATIONS:
        number(name, "--ready-timeout", "MINUTES", 15, DAY, "how long to wait for the cluster")
    for name in ("rolling-update", "upgrade"):
        number(name, "--drain-timeout", "MINUTES", 15, DAY, "how long to wait for a node to drain")
    rolling = commands["rolling-update"]
    for flags, dest, text in (
        (("--group", "--instance-group"), "groups", "only these instance groups"),
        (("--instance",), "instances", "only these instances, whether out of date or not"),
    ):
        rolling.add_argument(
            *flags, dest=dest, action="extend", type=_names, metavar="NAME,...", help=text
        )
    rolling.add_argument("--force", action="store_true", help="also replace up-to-date instances")
    for name, text in (
        ("rolling-update", "don't drain or validate; for a cluster whose API is broken"),
        ("restore", "don't call the Kubernetes API; for when you can't reach it"),
    ):
        commands[name].add_argument("--cloud-only", "--cloudonly", action="store_true", help=text)
    text = "a backup name from `sheerplan backups`"
    commands["restore"].add_argument("--backup", required=True, metavar="NAME", help=text)


def _add_submit_flags(command: argparse.ArgumentParser) -> None:
    command.epilog = "The API token comes from SHEERPLAN_TOKEN."
    url = os.environ.get("SHEERPLAN_URL")
    text = "the dashboard's address (default: SHEERPLAN_URL)"
    command.add_argument("--url", default=url, required=not url, help=text)
    command.add_argument("--account", required=True, help="the account's alias or ID")
    for flag, text in {
        "--reason": "why you ask for it (default: the subject of Git's HEAD)",
        "--commit": "the commit's hash (default: Git's HEAD)",
        "--commit-url": "the commit's page",
        "--pull-request": "the pull request's page",
    }.items():
        command.add_argument(flag, help=text)
    for flag, text in {
        "--preview": "only show what it would do; nothing can be approved, and no plan is replaced",
        "--wait": "wait until it is planned, and print the review",
        "--overwrite": "submit even if that undoes changes that didn't come from Git",
    }.items():
        command.add_argument(flag, action="store_true", help=text)


def _add_policy_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--write", action="store_true", help="also allow applies and operations")
    text = "allow these S3 buckets, besides those of the manifest"
    command.add_argument(
        "--bucket", dest="buckets", action="extend", type=_names, metavar="NAME,...", help=text
    )
    command.add_argument("--region", help="a region of the partition, for GovCloud or China")


def _names(text: str) -> list[str]:
    """An empty list would mean all of them, as after `--group "$UNSET"`."""
    if names := [name.strip() for name in text.split(",") if name.strip()]:
        return names
    raise argparse.ArgumentTypeError("expected at least one name")


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if text.isdecimal() and len(text) < 9 and least <= int(text) <= most:
            return int(text)
        raise argparse.ArgumentTypeError(f"expected a whole number from {least} to {most}")

    return number
