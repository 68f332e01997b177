"""`sheerplan iam-policy`: the permissions that Sheerplan itself needs."""

import argparse
import json
import sys
from collections.abc import Sequence

from planner import api
from planner.cli import inspection, json_output

MANAGED_POLICY_SIZE = 6144  # characters, without white space


def run(options: argparse.Namespace, sources: Sequence[api.Source]) -> int:
    manifests = []
    if sources:
        reading = api.read(sources)
        # A field with an error may have been dropped, and its bucket with it.
        if errors := [finding for finding in reading.findings if finding.severity == "error"]:
            return inspection.report_errors(options, errors)
        manifests = [reading.manifest] if reading.manifest else []
    try:
        policy = api.iam_policy(
            options.write, region=options.region, buckets=options.buckets or (), manifests=manifests
        )
    except ValueError as error:
        fix = "Give --bucket and configBase a bucket's name or its s3:// URL."
        finding = api.Place().error("invalid-bucket", str(error), fix)
        return inspection.report_errors(options, [finding])
    json_output.write({"policy": policy, "findings": []} if options.json else policy)
    if not (sources or options.buckets):
        note = "It allows only the default state buckets. Give a manifest or --bucket for yours."
        print(note, file=sys.stderr)
    if len(json.dumps(policy, separators=(",", ":"))) > MANAGED_POLICY_SIZE:
        print("It is too long for a managed policy. Add it as an inline policy.", file=sys.stderr)
    return 0
