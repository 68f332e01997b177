"""The cluster under test, as its operator sees it."""

import json
import re
import subprocess
import threading
import time
import traceback
from contextlib import suppress

import boto3

from planner import api
from planner.boot.node import codec
from planner.boot.node.records import JOIN, STATUS, Join, Status
from tests.boot import host, manifests

TIMEOUT = 600  # seconds, for any one wait: enough for two cores that are busy with other work
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
PREFIX = f"{manifests.NAME}/sheerplan/"


class NotYet(Exception):
    pass


class Cluster:
    def __init__(self, url, logs, members, version):
        self.first_version = version
        self.instances, self.logs, self.members = host.Instances(url, logs), logs, members
        self.groups = [f"cp-{zone}" for zone in "abc"[:members]]
        self.s3, self.ec2 = boto3.client("s3"), boto3.client("ec2")
        self.sources, self.fault, self.shown = None, None, []
        self.config, self.issuing = host.SCRATCH / "kubeconfig", threading.Lock()
        self.began = time.monotonic()

    def start(self):
        if self.sources:
            return
        self.s3.create_bucket(Bucket="state")
        self.apply(manifests.booted(self.members, version=self.first_version))
        for job, pause in ((self.instances.sync, 0.5), (self.be_cloud_controller, 3)):
            threading.Thread(target=self.repeat, args=(job, pause), daemon=True).start()
        self.wait_until_healthy()

    def say(self, text):
        print(f"  {time.monotonic() - self.began:4.0f} s  {text}", flush=True)

    def apply(self, text):
        self.sources = [api.Source("cluster.yaml", text.encode())]
        outcome = api.apply(self.sources)
        self.shown.append(outcome.model_dump_json())
        assert outcome.state == "done", failures(outcome)
        self.say(f"applied {len(outcome.plan.changes)} changes")

    def operate(self, drain=TIMEOUT, manifest=None, **operation):
        def tell(step):
            if step.state in ("done", "failed"):
                self.say(f"{step.address}: {step.state}")

        def should_stop():
            return self.fault is not None

        timeouts = api.Timeouts(drain=drain, ready=TIMEOUT, poll=3)
        outcome = api.operate(
            [api.Source("cluster.yaml", manifest.encode())] if manifest else self.sources,
            api.Operation(**operation),
            timeouts=timeouts,
            on_step=tell,
            should_stop=should_stop,
        )
        self.shown.append(outcome.model_dump_json())
        assert not self.fault, self.fault
        return outcome

    def repeat(self, job, pause):
        try:
            while True:
                with suppress(NotYet):
                    job()
                time.sleep(pause)
        except Exception:
            self.fault = traceback.format_exc()

    def be_cloud_controller(self):
        """Admit the nodes of instances, route to their pods, and delete the others."""
        for node in self.get("nodes")["items"]:
            name, spec = node["metadata"]["name"], node["spec"]
            if (instance := self.instances.running.get(name)) is None:
                self.kubectl("delete", "node", name)
                continue
            if pods := spec.get("podCIDR"):
                host.run("ip", "route", "replace", pods, "via", instance.facts["address"])
            if any(taint["key"] == UNINITIALIZED for taint in spec.get("taints", [])):
                self.kubectl("taint", "node", name, f"{UNINITIALIZED}-")

    def kubectl(self, *words, stdin=None):
        """With a kubeconfig that Sheerplan issued. It names a member, so it can go stale."""
        with self.issuing:
            if not self.config.exists():
                try:
                    self.config.write_text(api.kubeconfig(self.sources, user="engineer").text)
                except api.AwsError as error:
                    raise NotYet(error) from None
        command = ["kubectl", f"--kubeconfig={self.config}", "--request-timeout=10s", *words]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True)
        if done.returncode:
            if "NotFound" not in done.stderr:
                self.config.unlink(missing_ok=True)
            raise NotYet(done.stderr.strip())
        return done.stdout

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "--output=json"))

    def create(self, *objects):
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.wait(None, lambda: self.kubectl("apply", "--filename=-", stdin=text))

    def wait(self, what, check):
        """Until `check` returns something true."""
        deadline, why = time.monotonic() + TIMEOUT, None
        while time.monotonic() < deadline:
            assert not self.fault, self.fault
            try:
                if result := check():
                    if what:
                        self.say(what)
                    return result
            except NotYet as error:
                why = error
            time.sleep(3)
        raise AssertionError(f"Not within {TIMEOUT} s: {what}. {why or ''}")

    def wait_until_healthy(self):
        def healthy():
            self.instances.sync()
            steps = {name: self.status(name).step for name in list(self.instances.running)}
            if set(steps.values()) != {"running"}:
                raise NotYet(steps)
            health = api.health(self.sources)
            if health.state != "healthy":
                raise NotYet(health.reason, health.problems)
            self.shown.append(health.model_dump_json())
            return health

        return self.wait("healthy", healthy)

    def read(self, key):
        try:
            return self.s3.get_object(Bucket="state", Key=PREFIX + key)["Body"].read()
        except self.s3.exceptions.NoSuchKey:
            raise NotYet(f"no {key}") from None

    def status(self, instance):
        text = self.read(STATUS + instance)
        self.shown.append(text.decode())
        return codec.decode(Status, text)

    def check_secrets(self):
        """Not in a plan, an outcome, a status, the service's log or user data."""
        keys = (self.read(f"pki/{name}.key") for name in ("ca", "etcd/ca", "front-proxy-ca", "sa"))
        secrets = [key.decode().splitlines()[5] for key in keys]
        secrets.append(codec.decode(Join, self.read(JOIN)).token.partition(".")[2])
        texts = [path.read_text() for path in self.logs.glob("*/sheerplan-node.service.log")]
        texts += [one.read("/etc/boot-test/user-data") for one in self.instances.running.values()]
        everything = "\n".join([*self.shown, *texts])
        assert not any(secret in everything for secret in secrets)
        assert not re.search(r"PRIVATE KEY|\b[a-z0-9]{6}\.[a-z0-9]{16}\b", everything)

    def describe(self):
        for name in list(self.instances.running):
            with suppress(NotYet):
                print(self.status(name))
        with suppress(NotYet):
            print(self.kubectl("get", "nodes,pods", "--all-namespaces", "--output=wide"))


def failures(outcome):
    return outcome.state, outcome.plan.errors, [s.failure for s in outcome.steps if s.failure]
