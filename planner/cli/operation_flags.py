"""The commands for a running cluster, and their options."""

import argparse
from collections.abc import Callable

READING = {
    "health": "Say whether the cluster is whole, and what is wrong with each node.",
    "kubeconfig": "Print a short-lived kubeconfig with administrator's rights.",
    "backups": "List etcd's backups.",
}
WRITING = {
    "rolling-update": "Drain and replace the instances that are out of date.",
    "upgrade": "Back up, apply a new kubernetesVersion, and replace the nodes.",
    "backup": "Take a backup of etcd now.",
    "restore": "Replace etcd's data with a backup.",
}
DAY = 24 * 60


def add_to(commands: dict[str, argparse.ArgumentParser]) -> None:
    def number(command: str, flag: str, unit: str, default: int, most: int, text: str) -> None:
        kind = _between(0 if unit == "MINUTES" else 1, most)
        text = f"{text} (default {default})"
        commands[command].add_argument(flag, type=kind, default=default, metavar=unit, help=text)

    number("health", "--wait", "MINUTES", 0, DAY, "keep asking until it is healthy")
    number("kubeconfig", "--hours", "HOURS", 8, 24, "how long it is valid")
    text = "the name in Kubernetes' audit log, after sheerplan: (default: the AWS caller's)"
    commands["kubeconfig"].add_argument("--user", help=text)
    for name in WRITING:
        number(name, "--ready-timeout", "MINUTES", 15, DAY, "how long to wait for the cluster")
    for name in ("rolling-update", "upgrade"):
        number(name, "--drain-timeout", "MINUTES", 15, DAY, "how long pods get to leave a node")
    rolling = commands["rolling-update"]
    for flags, dest, text in (
        (("--group", "--instance-group"), "groups", "only these instance groups"),
        (("--instance",), "instances", "only these instances, whether out of date or not"),
    ):
        rolling.add_argument(
            *flags, dest=dest, action="extend", type=_names, metavar="NAME,...", help=text
        )
    rolling.add_argument("--force", action="store_true", help="up-to-date instances too")
    for name, text in (
        ("rolling-update", "don't drain or validate; for a cluster whose API is broken"),
        ("restore", "don't ask the API; for one that this machine can't reach"),
    ):
        commands[name].add_argument("--cloud-only", "--cloudonly", action="store_true", help=text)
    text = "a name from `sheerplan backups`"
    commands["restore"].add_argument("--backup", required=True, metavar="NAME", help=text)


def _names(text: str) -> list[str]:
    """An empty list would mean all of them, as after `--group "$UNSET"`."""
    if names := [name.strip() for name in text.split(",") if name.strip()]:
        return names
    raise argparse.ArgumentTypeError("give at least one name")


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if text.isdecimal() and len(text) < 9 and least <= int(text) <= most:
            return int(text)
        raise argparse.ArgumentTypeError(f"give a whole number from {least} to {most}")

    return number
