"""Boot real clusters from what apply wrote to an emulator. Needs root, on Debian 12."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from tests.boot import namespaces, packages

CASES = {
    "static": "kubeadm and cloud-init accept what varied manifests render",
    "upgrade": "a release that doesn't exist stops nothing; 1.33 is upgraded to 1.34",
    "boot": "three control-plane nodes and a worker are Ready, and a pod runs",
    "drain": "a drain ends, though a Deployment tolerates every taint",
    "replace": "data survives replaced members and a lost volume; two blank volumes stop",
    "roll": "a rolling update stops at a disruption budget, then replaces every node",
    "restore": "a snapshot is taken and restored",
}
NUMBERS = {"1": "boot", "2": "replace", "3": "roll", "4": "restore"}


def main():
    listing = "\n".join(f"  {name:8} {text}" for name, text in CASES.items())
    parser = argparse.ArgumentParser(
        prog="./run boot-test",
        description=f"{__doc__}\n\ncases (all, if none is named):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--members", type=int, choices=(1, 3), default=3, help="of etcd")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    named = {NUMBERS.get(name, name) for name in given.cases} or CASES.keys()
    if unknown := named - CASES.keys():
        parser.error(f"there is no case {min(unknown)!r}. Choose from {', '.join(CASES)}.")
    if "replace" in named and given.members == 1:
        parser.error("the case 'replace' needs three members.")
    chosen = [name for name in CASES if name in named]
    if given.inside:
        os._exit(inside(chosen, given.members, given.inside))
    if os.geteuid():
        parser.error("it creates namespaces and mounts, so it needs root.")
    sys.exit(outside(chosen, given.members))


def outside(chosen, members):
    """All runs under one process 1, so that when it ends the kernel ends and unmounts the rest."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    packages.install()
    logs = tempfile.mkdtemp(prefix="sheerplan-boot-")
    print(f"Logs are in {logs}", flush=True)
    command = ["setpriv", "--pdeathsig=KILL", "unshare", "--net", "--mount", "--pid"]
    command += ["--mount-proc", "--kill-child", sys.executable, "-m", "tests.boot", *chosen]
    command += [f"--members={members}", f"--inside={logs}"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            return 130
        finally:
            namespaces.kill(process)


def inside(chosen, members, logs):
    from tests.boot import cases, host, static
    from tests.boot.cluster import Cluster

    host.enter()
    url, cluster, passed = host.start_emulator(logs), None, 0
    for name in chosen:
        began = time.monotonic()
        print(f"{name}: {CASES[name]}", flush=True)
        try:
            if name == "static":
                static.check(url)
            else:
                first = packages.OLD_VERSION if name == "upgrade" else packages.VERSION
                cluster = cluster or Cluster(url, logs, members, first)
                cluster.start()
                getattr(cases, name)(cluster)
                cluster.check_secrets()
        except Exception:
            traceback.print_exc()
            if cluster:
                cluster.describe()
            print(f"{name}: FAILED after {time.monotonic() - began:.0f} s")
            break
        passed += 1
        print(f"{name}: passed in {time.monotonic() - began:.0f} s", flush=True)
    failed = int(passed < len(chosen))
    print(f"{passed} passed, {failed} failed, {len(chosen) - passed - failed} skipped", flush=True)
    return failed


if __name__ == "__main__":
    main()
