"""What needs no account: `sheerplan check` as a process, and the wizard's preview on the server."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from tests.bench.clusters import manifest
from tests.bench.figures import Figure
from tests.bench.wizard import editor, signed_in

RUNS = 9
FLOOR = [sys.executable, "-c", "import yaml, pydantic; pydantic.create_model('M', a=(int, 0))()"]
# Python's own cache of compiled modules is part of any installation.
ENVIRONMENT = {name: text for name, text in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def measure() -> Iterator[Figure]:
    cpu = {}
    yield Figure(
        "Python with pydantic, PyYAML and one model, for comparison", process(FLOOR)[0], "s"
    )
    for groups in (3, 30, 300):
        wall, cpu[groups] = check(manifest(groups))
        yield Figure(f"check, {groups} groups, with start-up", wall, "s", {3: 0.5}.get(groups))
    yield Figure("check, CPU time of 300 groups over that of 30", cpu[300] / cpu[30], "times", 10)

    with signed_in() as client:
        for groups in (0, 3, 30, 300):
            what = f"preview, editing {groups} groups" if groups else "preview, a new cluster"
            times = previews(client, groups)
            cpu[groups] = times["machines"][1]
            for step, (wall, _) in times.items():
                target = {0: 100, 3: 100, 30: 150}.get(groups)
                yield Figure(f"{what}, {step} step", wall * 1000, "ms", target)
    yield Figure("preview, CPU time of 300 groups over that of 30", cpu[300] / cpu[30], "times", 10)


def medians(work, clock=time.process_time):
    """Wall and CPU seconds of `work(number)`, after one run to warm up."""
    walls, cpus = [], []
    for number in range(RUNS + 1):
        wall, cpu = time.perf_counter(), clock()
        work(number)
        walls.append(time.perf_counter() - wall)
        cpus.append(clock() - cpu)
    return median(walls[1:]), median(cpus[1:])


def check(text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cluster.yaml"
        path.write_text(text)
        return process([Path(sys.executable).with_name("sheerplan"), "check", path])


def process(command):
    return medians(
        lambda _: subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True),
        lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]),
    )


def previews(client, groups):
    """Each request types another value, so that no preview is one that was worked out before."""
    typing = {
        "basics": lambda number: {"cloud_labels": f"team=t{number}"},
        "machines": lambda number: {"group-0-max_size": str(10 + number)},
    }
    times = {}
    for step, typed in typing.items():
        page = editor(client, manifest(groups) if groups else None, step)

        def preview(number, page=page, typed=typed):
            values = page.values | typed(number)
            reply = client.post(page.url, values, headers={"HX-Request": "true"})
            assert b"No errors" in reply.content

        times[step] = medians(preview)
    return times
