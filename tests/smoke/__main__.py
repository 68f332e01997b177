"""Builds a small cluster in a real AWS account, validates it and destroys it. It costs money.

python -m tests.smoke --zone us-east-1a --admin-access 203.0.113.7/32
"""

import argparse
import secrets
import signal
import sys
import tempfile
from pathlib import Path

from planner import api, cli
from tests.smoke import recording

HOURS_A_MONTH = 730


def parse(argv):
    parser = argparse.ArgumentParser(
        prog="python -m tests.smoke", description=__doc__.partition("\n")[0]
    )
    parser.add_argument("--zone", required=True, help="an availability zone, such as us-east-1a")
    parser.add_argument(
        "--admin-access", required=True, metavar="CIDR", help="this machine's public address"
    )
    parser.add_argument("--networking", default="cilium", help="default: cilium")
    parser.add_argument("--wait", type=int, default=20, metavar="MINUTES", help="for each check")
    parser.add_argument("--record", metavar="FILE", help="save AWS's replies to the second plan")
    return parser.parse_args(argv)


def design(options):
    """Under a name of its own, so that the destroy can't meet a cluster that was there before."""
    return api.new(
        api.Blueprint(
            name=f"smoke-{secrets.token_hex(4)}.k8s.local",
            zones=(options.zone,),
            admin_access=(options.admin_access,),
            ssh_access=(),
            networking=options.networking,
        )
    )


def agreed(plan):
    monthly = api.estimate(plan).after
    cost = (
        "has no known price"
        if monthly is None
        else f"costs about ${monthly / HOURS_A_MONTH:.2f} an hour"
    )
    print(f"\nThis builds {plan.cluster} in account {plan.account}, which {cost}.")
    try:
        return input("Type the account's ID to go ahead: ").strip() == plan.account
    except EOFError:
        return False


def is_settled(manifest, file):
    """Whether the plan of the cluster that runs is empty."""
    text = manifest.read_text()
    plan = recording.record(text, file) if file else api.plan([api.Source("", text.encode())])
    if plan.errors or plan.changes:
        cli.main(["plan", str(manifest)])
    return not (plan.errors or plan.changes)


def first_failure(manifest, wait, record):
    for command, *flags in (
        ("apply", "--yes"),
        ("health", f"--wait={wait}"),
        ("backup", "--yes", f"--ready-timeout={wait}"),
        ("rolling-update", "--force", "--yes", f"--ready-timeout={wait}"),
        ("health", f"--wait={wait}"),
    ):
        print(f"\n== sheerplan {command}", flush=True)
        if cli.main([command, str(manifest), *flags]):
            return command
    print("\n== sheerplan plan", flush=True)
    return None if is_settled(manifest, record) else "plan"


def main(argv=None):
    options = parse(argv)
    made = design(options)
    if not made.manifest:
        for finding in made.findings:
            print(finding.message, finding.fix, file=sys.stderr)
        return 2
    manifest = Path(tempfile.mkdtemp(prefix="sheerplan-smoke-"), "cluster.yaml")
    manifest.write_text(made.manifest)
    plan = api.plan([api.Source(manifest.name, manifest.read_bytes())])
    if cli.main(["plan", str(manifest)]) or plan.errors or not agreed(plan):
        print("Nothing was written.")
        forget(manifest)
        return 1

    by_hand = f"sheerplan destroy {manifest} --yes"
    print(f"If this process is killed, run: {by_hand}")
    try:
        failed = first_failure(manifest, options.wait, options.record)
    finally:
        print("\n== sheerplan destroy", flush=True)
        left = cli.main(["destroy", str(manifest), "--yes"])
        if left:
            print(f"\nNOT DESTROYED, and still billed. Run: {by_hand}")
        else:
            forget(manifest)
    print(f"\nThe smoke test failed at `{failed}`." if failed else "\nThe cluster worked.")
    if not left:
        print(f"It is destroyed. The bucket sheerplan-{plan.account}-{plan.region} stays.")
    return 1 if failed or left else 0


def forget(manifest):
    manifest.unlink()
    manifest.parent.rmdir()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too ends in the destroy
    sys.exit(main())
