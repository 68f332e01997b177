"""The commands that only read a running cluster: health, backups, outputs and kubeconfig."""

from __future__ import annotations  # so that naming a type of the API doesn't load its module

import argparse
import sys
import time
from collections.abc import Sequence
from typing import Any

from planner import api
from planner.cli import json_output, text_output
from planner.cli.terminal import Style, Terminal

POLL = 10
STYLES: dict[str, Style] = {"healthy": "green", "unhealthy": "red", "not checked": "yellow"}
TIME = "%Y-%m-%d %H:%M UTC"


def run(options: argparse.Namespace, sources: Sequence[api.Source]) -> int:
    try:
        return COMMANDS[options.command](options, sources)
    except api.ManifestError as error:
        return report_errors(options, error.findings)
    except api.AwsError as error:
        message, fix = error.failure.message, error.failure.fix
        finding = api.Finding(severity="error", code="not-read", message=message, fix=fix)
        return report_errors(options, [finding])


def report_errors(options: argparse.Namespace, findings: Sequence[api.Finding]) -> int:
    """Not on standard output, which may be a kubeconfig's file."""
    if options.json:
        _write({"cluster": None}, findings)
    else:
        text_output.show_findings(Terminal(sys.stderr), findings)
    return 1


def _write(result: dict[str, Any], findings: Sequence[api.Finding] = ()) -> None:
    json_output.write(result | {"findings": json_output.of_findings(findings)})


def _health(options: argparse.Namespace, sources: Sequence[api.Source]) -> int:
    deadline = time.monotonic() + options.wait * 60
    health = api.health(sources)
    while health.state != "healthy" and not health.findings and time.monotonic() < deadline:
        Terminal(sys.stderr).line(("dim", f"waiting  {health.reason or health.problems[0]}"))
        time.sleep(POLL)
        health = api.health(sources)
    if options.json:
        _write(health.model_dump(mode="json"), health.findings)
    elif health.findings:
        report_errors(options, health.findings)
    else:
        _show_health(Terminal(sys.stdout), health)
    return 0 if health.state == "healthy" else 1


def _show_health(out: Terminal, health: api.Health) -> None:
    rows = [
        (node.instance, node.group, node.zone, node.state, node.version or "", _remarks(node))
        for node in health.nodes
    ]
    out.heading("Nodes")
    out.table(("instance", "instance group", "zone", "state", "version", ""), rows)
    for node in (node for node in health.nodes if node.report):
        out.line(f"  {node.instance}: ", ("dim", node.report))
    for title, lines in (("Problems", health.problems), ("Warnings", health.warnings)):
        if lines:
            out.heading(title)
        for line in lines:
            out.line(f"  {line}")
    out.gap()
    out.line("Last backup: ", health.backups[0].taken.strftime(TIME) if health.backups else "none")
    if health.authorities_expire:
        out.line(f"CA certificate expires: {health.authorities_expire:%Y-%m-%d}")
    out.line((STYLES[health.state], f"{health.cluster}: {health.state}. "), health.reason)


def _remarks(node: api.Node) -> str:
    why = f"out of date ({', '.join(node.outdated_because)})"
    marks = {why: node.outdated, "cordoned": node.cordoned, "detached": node.detached}
    return ", ".join(mark for mark, applies in marks.items() if applies)


def _backups(options: argparse.Namespace, sources: Sequence[api.Source]) -> int:
    backups, out = api.backups(sources), Terminal(sys.stdout)
    if options.json:
        manifest = api.read(sources).manifest
        listed = [backup.model_dump(mode="json") for backup in backups]
        _write({"cluster": manifest and manifest.name, "backups": listed})
    elif backups:
        rows = [(b.name, b.taken.strftime(TIME), f"{b.size / 2**20:,.1f}") for b in backups]
        out.table(("name", "created", "MiB"), rows, numbers=1)
    else:
        out.line("No backups yet. A running control plane takes one every 15 minutes.")
    return 0


def _outputs(options: argparse.Namespace, sources: Sequence[api.Source]) -> int:
    """What a manifest gets wrong doesn't change what is there, unless that couldn't be read."""
    plan = api.plan(sources)
    unread = [e for e in plan.errors if e.concern == "identity" or e.code == "not-read"]
    if unread or not plan.resources:
        return report_errors(options, unread or plan.errors)
    if not any(item.id and item.ownership == "owned" for item in plan.resources):
        message = f"Nothing of {plan.cluster} is built in account {plan.account}."
        return report_errors(options, [api.Place().error("not-built", message, "Apply it first.")])
    outputs = api.outputs(plan).model_dump(mode="json")
    if options.json:
        _write({"cluster": plan.cluster, "outputs": outputs})
        return 0
    out = Terminal(sys.stdout)
    for name, value in outputs.items():
        if isinstance(value, dict):
            for key, item in value.items():
                out.line(f"{name}.{key} = {item}")
        elif name == "nat_addresses":
            out.line(f"{name} = {'unknown' if value is None else ', '.join(value) or 'none'}")
        elif value:
            out.line(f"{name} = {value}")
    return 0


def _kubeconfig(options: argparse.Namespace, sources: Sequence[api.Source]) -> int:
    issued = api.kubeconfig(sources, user=options.user, hours=options.hours)
    credential = issued.credential
    if options.json:
        keys = {"cluster", "user", "server", "serial", "expires", "warning"}
        _write(credential.model_dump(mode="json", include=keys) | {"kubeconfig": issued.text})
    else:
        sys.stdout.write(issued.text)
        until = credential.expires.strftime(TIME)
        Terminal(sys.stderr).line(
            f"Valid for {credential.user} until {until}. ", credential.warning
        )
    return 0


COMMANDS = {"health": _health, "backups": _backups, "outputs": _outputs, "kubeconfig": _kubeconfig}
