"""Inside the test's own namespaces: the network, the emulated account, and its instances."""

import base64
import json
import os
import shutil
import subprocess
import sys
import threading
import urllib.request
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tests.boot import disk, namespaces, packages

NETWORK, GATEWAY = "172.20.0.0/16", "172.20.0.1"
SYSTEM_PATH = "/usr/local/bin:/usr/sbin:/usr/bin"
SCRATCH = Path("/run/boot-test")
VOLUMES = SCRATCH / "volumes"


def run(*command):
    subprocess.run(command, check=True)


def enter():
    """The bridge has no route out, and all that is written goes away with the namespaces."""
    assert os.getpid() == 1, "Start this with: python -m tests.boot"
    run("mount", "-t", "tmpfs", "-o", "size=16g", "tmpfs", "/run")
    run("mount", "-t", "overlay", "-o", f"lowerdir={packages.ROOT}/usr:/usr", "overlay", "/usr")
    VOLUMES.mkdir(parents=True)
    os.environ.clear()
    os.environ.update(
        PATH=f"/usr/lib/kubernetes/{packages.VERSION}/bin:/usr/sbin:/usr/bin",
        HOME=str(SCRATCH),
        AWS_ACCESS_KEY_ID="emulated",
        AWS_SECRET_ACCESS_KEY="emulated",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
    )
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "vpc", "address", "02:00:00:00:00:01", "type", "bridge")
    run("ip", "address", "add", f"{GATEWAY}/16", "dev", "vpc")
    run("ip", "link", "set", "vpc", "up")
    run("sysctl", "--quiet", "net.ipv4.ip_forward=1")  # between the nodes' pod ranges


def start_emulator(logs):
    command = [sys.executable, "-m", "tests.boot.emulator", GATEWAY, SCRATCH / "account"]
    with (logs / "emulator.log").open("w") as log:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
    os.environ["AWS_ENDPOINT_URL"] = url = process.stdout.readline().strip()
    assert url, "The emulator didn't start."
    return url


@dataclass
class Instance:
    facts: dict
    disk: Path
    process: subprocess.Popen | None = None

    @property
    def id(self):
        return self.facts["id"]

    def read(self, path):
        top, _, rest = path.lstrip("/").partition("/")
        return (self.disk / ("" if top in ("usr", "etc") else "root") / top / rest).read_text()


class Instances:
    """Boots each instance that the emulator has, and cuts the power of each that it terminates."""

    def __init__(self, url, logs):
        self.url, self.logs, self.running = url, logs, {}
        self.lock, self.links = threading.RLock(), count()

    def of(self, group):
        self.sync()
        return [one for one in list(self.running.values()) if one.facts["group"] == group]

    def sync(self):
        with self.lock:
            with urllib.request.urlopen(f"{self.url}/boot/instances", timeout=120) as reply:
                wanted = {facts["id"]: facts for facts in json.load(reply)}
            for gone in self.running.keys() - wanted.keys():
                instance = self.running.pop(gone)
                namespaces.kill(instance.process)
                shutil.rmtree(instance.disk)
            for name, facts in wanted.items():
                if name not in self.running:
                    self.running[name] = self.create(facts)
                instance = self.running[name]
                assert instance.process.poll() is None, f"{name} crashed: see its console.log."
                if facts["volumes"] != instance.facts["volumes"]:
                    for volume in facts["volumes"]:
                        run("truncate", "--size=1G", VOLUMES / volume)
                    disk.show_volumes(instance.disk, facts["volumes"])
                    instance.facts["volumes"] = facts["volumes"]

    def create(self, facts):
        instance = Instance(facts | {"emulator": self.url, "volumes": []}, SCRATCH / facts["id"])
        disk.prepare(instance.disk, instance.facts, base64.b64decode(facts["user_data"]))
        (log := self.logs / f"{facts['group']}.{instance.id}").mkdir()
        (instance.disk / "log").symlink_to(log)
        self.power_on(instance)
        return instance

    def power_on(self, instance):
        own = ("--net", "--mount", "--pid", "--uts", "--ipc", "--kill-child")
        address, link = f"{instance.facts['address']}/16", f"instance{next(self.links)}"
        script = ("bash", disk.IMAGE / "start.sh", instance.disk, VOLUMES, address, GATEWAY, link)
        with (instance.disk / "log/console.log").open("a") as log:
            instance.process = subprocess.Popen(
                ["unshare", *own, *script], env={"PATH": SYSTEM_PATH}, stdout=log, stderr=log
            )

    def run(self, instance, *command):
        """What a command prints on the instance."""
        (first,) = namespaces.first_processes(instance.process)
        entering = ["nsenter", f"--target={first}", "--all", "--root", "--wd", *command]
        environment = {"PATH": "/usr/sbin:/usr/bin"}
        done = subprocess.run(entering, env=environment, stdout=subprocess.PIPE, text=True)
        return done.stdout.strip()

    def reboot(self, instance):
        with self.lock:
            namespaces.kill(instance.process)
            self.power_on(instance)
            run("ip", "neighbour", "flush", "dev", "vpc")
