"""A cluster that kops has built in the emulator: the stand-in, or the binary that TEST_KOPS names.

Neither shares code with the planner.
"""

import hashlib
import os
import shlex
import subprocess
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from clusters.sandbox import kops as stand_in
from clusters.sandbox.kops import cli, examples
from planner import api
from planner.aws.reader import filters
from tests.planner.emulated import sources

REAL = os.environ.get("TEST_KOPS")
NAME, STATE = "small.k8s.local", "s3://state"
CLUSTER, NODES, CONTROL_PLANE = f"Cluster/{NAME}", "nodes-us-east-1a", "control-plane-us-east-1a"
GROUP = f"InstanceGroup/{NODES}"
ROLE = "arn:aws:iam::123456789012:role/sheerplan-kops"
EVERYTHING = '[{"Effect": "Allow", "Action": ["*"], "Resource": ["*"]}]'
NO_DRAIN = ("--cloudonly", "--control-plane-interval=1s", "--node-interval=1s")


class Hashes(BaseHTTPRequestHandler):
    """kops asks its download site for the hash of each of its own programs."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(hashlib.sha256(self.path.encode()).hexdigest().encode())

    def log_message(self, *_):
        pass


@cache
def download_site():
    """One for all tests, since its address is in the user data of the clusters that they share."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hashes)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


@pytest.fixture(scope="session")
def kops_program(emulator_url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kops")
    if not REAL:
        return str(stand_in.install(folder))
    # kops takes the last part of its base URL for its own version.
    site, version = (
        download_site(),
        subprocess.check_output([REAL, "version", "--short"], text=True),
    )
    variables = {"KOPS_BASE_URL": f"{site}/{version.strip()}", "HTTPS_PROXY": site}
    variables |= {"HTTP_PROXY": site, "S3_ENDPOINT": emulator_url, "S3_REGION": "us-east-1"}
    variables |= {"S3_ACCESS_KEY_ID": "test", "S3_SECRET_ACCESS_KEY": "test"}
    exports = " ".join(f"{name}={value}" for name, value in variables.items())
    program = folder / "kops"
    program.write_text(f'#!/bin/sh\nexport {exports}\nexec {shlex.quote(REAL)} "$@"\n')
    program.chmod(0o700)
    return str(program)


@pytest.fixture
def built(aws, kops_program, tmp_path):
    cluster = Built(aws, kops_program, tmp_path)
    cluster.build(sshAccess=["0.0.0.0/0"])
    return cluster


def edited(manifest, cluster=None, group=None):
    """With these fields of the Cluster's spec, and of the workers', set."""
    return api.edit(
        manifest,
        [
            api.Edit(document, f"spec.{path}", value)
            for document, fields in ((CLUSTER, cluster), (GROUP, group))
            for path, value in (fields or {}).items()
        ],
    )


def with_group(manifest, name):
    spec = {"image": examples.IMAGE, "machineType": "c5.large", "minSize": 1, "maxSize": 2}
    spec |= {"role": "Node", "subnets": ["us-east-1a"]}
    group = {"apiVersion": "kops.k8s.io/v1alpha2", "kind": "InstanceGroup"}
    return f"{manifest}---\n{yaml.safe_dump(group | {'metadata': {'name': name}, 'spec': spec})}"


class Built:
    """The cluster, and someone who uses kops on it without Sheerplan."""

    is_real = bool(REAL)

    def __init__(self, aws, program, folder):
        self.aws, self.program, self.folder = aws, program, folder
        self.environment = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "KOPS": program,
            "AWS_ENDPOINT_URL": aws.url,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def build(self, name=NAME, **spec):
        def build():
            documents = examples.documents(name, STATE, channel="none", **spec)
            manifest = examples.store(self._client, documents)
            self.kops("update", "cluster", "--yes", "--create-kube-config=false", name=name)
            return manifest

        self.manifest = self.aws._set_up(f"kops builds {name} {spec}", build)
        return self.manifest

    def _client(self, service):
        return getattr(self.aws, service)

    def kops(self, *words, name=NAME):
        arguments = [
            *words,
            f"--state={STATE}",
            *([] if words[0] == "replace" else [f"--name={name}"]),
        ]
        if not REAL:
            return cli.run(arguments, self._client)
        done = self._run([self.program, *arguments])
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _run(self, command, **variables):
        env = self.environment | variables
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)

    def replace(self, manifest):
        documents = list(yaml.safe_load_all(manifest))
        for document in documents[1:]:
            document["metadata"]["labels"] = {"kops.k8s.io/cluster": NAME}
        (path := self.folder / "by-hand.yaml").write_text(yaml.safe_dump_all(documents))
        self.kops("replace", "--force", f"--filename={path}")

    def update(self, *flags):
        self.kops("update", "cluster", "--yes", "--create-kube-config=false", *flags)

    def roll(self, *flags):
        self.kops("rolling-update", "cluster", "--yes", *NO_DRAIN, *flags)

    def run_script(self, text, **variables):
        (path := self.folder / "apply.sh").write_text(text)
        return self._run(["bash", str(path), *NO_DRAIN], **variables)

    def plan(self, manifest=None):
        return self.aws.plan(manifest or self.manifest)

    def stored(self, key="config"):
        body = self.aws.s3.get_object(Bucket="state", Key=f"{NAME}/{key}")["Body"]
        return yaml.safe_load(body.read())["spec"]

    def ssh_sources(self):
        named = filters({"group-name": [f"nodes.{NAME}"]})
        (group,) = self.aws.ec2.describe_security_groups(Filters=named)["SecurityGroups"]
        return self.aws.sources_of(group["GroupId"], 22)

    def instance_ids(self, group=NODES):
        return {row["InstanceId"] for row in self.aws.instances(f"{group}.{NAME}")}

    def settings(self, **changes):
        access = api.Access(role_arn=ROLE, sandbox_url=self.aws.url, session_name="sheerplan-run-1")
        return api.Kops(**{"binaries": (self.program,), "access": access} | changes)

    def preview(self, manifest, rolling=None, **changes):
        kops = self.settings(**changes)
        return api.plan_with_kops(sources(manifest), kops, self.aws.access, rolling=rolling)

    def apply(self, manifest, plan, kops=None, **options):
        kops = kops or self.settings()
        return api.apply_with_kops(sources(manifest), kops, self.aws.access, plan, **options)

    def program_that(self, script):
        """A kops that runs these lines of shell first."""
        program = self.folder / f"kops-{hashlib.sha256(script.encode()).hexdigest()[:8]}"
        program.write_text(f'#!/bin/sh\nPATH={os.defpath}\n{script}\nexec {self.program} "$@"\n')
        program.chmod(0o700)
        return (str(program),)
