"""`sheerplan new`: from flags to a manifest."""

import argparse
import json
import sys

import yaml

from planner import api
from planner.cli import flags, json_output, text_output
from planner.cli.terminal import Terminal


def run(options: argparse.Namespace) -> int:
    blueprint, findings = flags.blueprint_from(options)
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
    """The other notes hold for any manifest, and `check` gives them."""
    return finding.severity != "note" or not finding.document or finding.code == "open-to-everyone"


def _in_format(manifest: str, output: str) -> str:
    if output == "yaml":
        return manifest
    return json.dumps(list(yaml.safe_load_all(manifest)), indent=2) + "\n"
