"""Runs a command, and prints what it cost. A child's peak memory starts at its parent's, so the
parent has to be a process as small as this one."""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.monotonic()
    status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    wall, used = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = {"wall": wall, "cpu": used.ru_utime + used.ru_stime, "peak_mb": used.ru_maxrss / 1024}
    print(json.dumps(cost))
    sys.exit(status)
