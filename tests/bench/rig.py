"""An emulator with the two tools in front of it, and what one of their commands costs."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.bench.clusters import PEER, manifest
from tests.planner.emulated import HERE, Account

LATENCY_MS = 50
PACKAGES = ["opentofu=1.11.5", "terraform-provider-aws=6.46.0"]
CACHE = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache") / "sheerplan" / "opentofu"


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float
    calls: list[str]
    rounds: int
    emulator: float  # its CPU seconds
    output: str


class Rig:
    def __init__(self, url, folder):
        self.url, self.folder, self.account = url, folder, Account(url)
        self.reset()

    def reset(self):
        self.account.reset()
        self.account.s3.create_bucket(Bucket="bench-state")

    def tune(self, **knobs):
        """See emulator.py. Returns the counts since the last time."""
        with urllib.request.urlopen(f"{self.url}/bench", json.dumps(knobs).encode()) as reply:
            return json.load(reply)

    def cost(self, command, variables, **knobs):
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self.tune(**{"latency_ms": LATENCY_MS} | knobs)
        timed = [sys.executable, "-IS", Path(__file__).with_name("stopwatch.py"), *command]
        done = subprocess.run(
            timed, cwd=self.folder, env=env | variables, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stderr[-3000:]}")
        return Cost(**json.loads(done.stdout), **self.tune(), output=done.stderr)


@contextmanager
def rig():
    env = {"MOTO_AMIS_PATH": str(HERE / "images.json"), "AWS_EC2_METADATA_DISABLED": "true"}
    command = [sys.executable, "-m", "tests.bench.emulator"]
    with (
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            yield Rig(process.stdout.readline().strip(), Path(folder))
        finally:
            process.terminate()


class Sheerplan:
    name = "Sheerplan"

    def __init__(self, rig):
        self.rig = rig

    def run(self, verb, node_groups, **knobs):
        (self.rig.folder / "cluster.yaml").write_text(manifest(node_groups))
        command = [Path(sys.executable).with_name("sheerplan"), verb, "cluster.yaml"]
        cost = self.rig.cost([*command, "--json" if verb == "plan" else "--yes"], {}, **knobs)
        if verb == "plan" and (changes := json.loads(cost.output)["changes"]):
            sys.exit(f"The plan should have been empty: {changes[:3]}")
        return cost


class OpenTofu:
    name = "OpenTofu"

    def __init__(self, rig):
        self.rig = rig
        if not (CACHE / "bin" / "tofu").exists():
            if not shutil.which("micromamba"):
                sys.exit("This benchmark installs OpenTofu with micromamba. Install that first.")
            print(f"  Installing OpenTofu into {CACHE} (1.4 GB)", flush=True)
            create = ["micromamba", "create", "--yes", "--quiet", "--prefix", CACHE]
            subprocess.run(
                [*create, "--override-channels", "-c", "conda-forge", *PACKAGES], check=True
            )
        shutil.copy(PEER / "main.tf", rig.folder)
        mirror = f"filesystem_mirror {{ path = {json.dumps(str(CACHE / 'plugins'))} }}"
        (rig.folder / ".tofurc").write_text(f"provider_installation {{\n  {mirror}\n}}\n")
        self.run("init", 0)

    def run(self, verb, node_groups, **knobs):
        flags = {"init": [], "plan": ["-detailed-exitcode"]}.get(verb, ["-auto-approve"])
        variables = {
            "CHECKPOINT_DISABLE": "1",
            "TF_CLI_CONFIG_FILE": str(self.rig.folder / ".tofurc"),
            "TF_VAR_endpoint": self.rig.url,
            "TF_VAR_node_groups": str(node_groups),
        }
        return self.rig.cost(
            [CACHE / "bin" / "tofu", verb, "-no-color", *flags], variables, **knobs
        )
