"""The commands and their options."""

import argparse
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from planner.cli import operation_flags

COMMANDS = {
    "new": "Print a manifest for a new cluster. Takes the flags of `kops create cluster`.",
    "check": "Validate a manifest and lay out its subnets, without AWS.",
    "plan": "Show how the account differs from a manifest.",
    "apply": "Plan, then carry the plan out.",
    "destroy": "Remove what the cluster owns.",
    **operation_flags.READING,
    **operation_flags.WRITING,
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
        description="Check, plan and apply kops manifests on AWS, and look after their clusters.",
        epilog="Exit status: 0 done, 1 an error finding or a failed change, 2 wrong usage.",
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
        command.add_argument("--json", action="store_true", help="print one JSON object")
        if name != "new":
            text = "a kops manifest, or a part of one; - is standard input"
            command.add_argument("files", nargs="+", metavar="FILE", help=text)
    commands["plan"].add_argument("--destroy", action="store_true", help="plan the removal")
    text = "take the cost from AWS's Price List API, not from the built-in table"
    commands["plan"].add_argument("--prices", action="store_true", help=text)
    for name in ("apply", "destroy", *operation_flags.WRITING):
        text = "write to the account; without this, only show the plan"
        commands[name].add_argument("-y", "--yes", action="store_true", help=text)
    operation_flags.add_to(commands)

    if not argv or argv[0] not in commands:
        return parser.parse_args(argv)  # prints the help, the version or what is wrong
    rest = argv[1:]
    if argv[0] == "new":
        from planner.cli import flags  # it loads the blueprint, which no other command needs

        flags.add_to(commands["new"])
        rest = flags.as_argparse_wants(rest)
    options = commands[argv[0]].parse_intermixed_args(rest)
    files = [options.ssh_public_key] if argv[0] == "new" else options.files
    _refuse_other_encodings(commands[argv[0]], argv, files)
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
