"""Time and memory to refuse a manifest past each limit, and to check costly ones within them."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path

from tests.bench.figures import Figure
from tests.bench.offline import ENVIRONMENT
from tests.bench.wizard import editor, signed_in
from tests.planner.manifest.extremes import COSTLY, PAST, SAMPLE

SECONDS, MEGABYTES = 2, 1024
REFUSED = b"exceeds the limit of"


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cluster.yaml"
        runs = {"file": {}, "standard input": {}}
        for limit, text in PAST.items():
            path.write_text(text())
            runs["file"][limit] = check(path, os.devnull, refused=True)
            runs["standard input"][limit] = check("-", path, refused=True)
        runs["standard input"]["endless"] = check("-", "/dev/zero", refused=True)
        for way, by_limit in runs.items():
            yield slowest(way, {limit: seconds for limit, (seconds, _) in by_limit.items()})
            peak = max(megabytes for _, megabytes in by_limit.values())
            yield Figure(f"refusal by {way}, most memory", peak, "MB", MEGABYTES)
        for what, text in COSTLY.items():
            path.write_text(text())
            seconds, megabytes = check(path, os.devnull, refused=False)
            yield Figure(f"check of {what}", seconds, "s")
            yield Figure("  its memory", megabytes, "MB", MEGABYTES)
    yield from dashboard()


def slowest(way, times):
    limit = max(times, key=times.get)
    return Figure(f"refusal by {way}, slowest ({limit})", times[limit], "s", SECONDS)


def check(argument, standard_input, *, refused):
    """Wall seconds and peak memory of the whole process."""
    command = [Path(sys.executable).with_name("sheerplan"), "check", argument]
    with open(standard_input, "rb") as given, tempfile.TemporaryFile() as out:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=ENVIRONMENT, stdin=given, stdout=out, stderr=out)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        out.seek(0)
        printed = out.read()
    assert (REFUSED in printed, b"Traceback" in printed) == (refused, False), printed[-500:]
    return seconds, usage.ru_maxrss / 1024


def dashboard():
    with signed_in() as client:
        from django.test.client import MULTIPART_CONTENT

        from tests.clusters.test_api import client_of

        page, program = editor(client, SAMPLE, "yaml"), client_of(client.user)
        account = {"account": client.account.pk}
        post = partial(client.post, content_type=MULTIPART_CONTENT)  # as these pages do
        ways = {
            "paste": lambda text: post("/import/?from=paste", account | {"text": text}),
            "upload": lambda text: post(
                "/import/?from=upload", account | {"uploads": BytesIO(text.encode())}
            ),
            "YAML editor": lambda text: post(
                page.url, page.values | {"yaml": text}, headers={"HX-Request": "true"}
            ),
            "API": lambda text: program.post(
                "/api/v1/revisions",
                {"account": "staging", "manifest": text, "reason": "A benchmark"},
                "application/json",
                SERVER_NAME="localhost",
            ),
        }
        for way, send in ways.items():
            times = {}
            for limit, make in PAST.items():
                text, start = make(), time.perf_counter()
                assert REFUSED in send(text).content, (way, limit)
                times[limit] = time.perf_counter() - start
            yield slowest(way, times)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    yield Figure("refusals by form and API, most memory of the server", peak, "MB", MEGABYTES)
