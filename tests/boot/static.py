"""Apply varied manifests, and let the real programs validate what was written, without booting."""

import base64
import gzip
import json
import re
import subprocess
import urllib.request
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import boto3

from planner import api
from planner.boot.node import codec, etcd, kubeadm, machine
from planner.boot.node.metadata import Instance
from planner.boot.node.settings import SHARED, Settings, Shared
from tests.boot import disk, host, manifests, packages
from tests.boot.cluster import failures

INSTANCE = Instance(
    id="i-0123456789abcdef0",
    zone="us-east-1a",
    address="172.20.1.9",
    machine_type="t3.large",
    architecture="amd64",
)
SERVERS = {
    "apiServer": "kube-apiserver",
    "controllerManager": "kube-controller-manager",
    "scheduler": "kube-scheduler",
}
KUBELET = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
FILE = host.SCRATCH / "checked"


def check(url):
    assert _kubeadm_errors({**KUBELET, "noSuchField": 1}), "kubeadm should have objected."
    assert _cloud_init_errors(b"#cloud-config\nruncmd: 1\n"), "cloud-init should have objected."
    assert not _errors(machine.CONTAINERD.encode(), "containerd", "-c", FILE, "config", "dump")
    s3, ec2 = boto3.client("s3"), boto3.client("ec2")
    for name, text in manifests.varied().items():
        s3.create_bucket(Bucket="state")
        boto3.client("route53").create_hosted_zone(Name="example.com", CallerReference="zone")
        outcome = api.apply([api.Source("cluster.yaml", text.encode())])
        assert outcome.state == "done", (name, failures(outcome))
        templates = ec2.describe_launch_templates()["LaunchTemplates"]
        for template in templates:
            (version,) = ec2.describe_launch_template_versions(
                LaunchTemplateId=template["LaunchTemplateId"], Versions=["$Latest"]
            )["LaunchTemplateVersions"]
            _check_group(s3, base64.b64decode(version["LaunchTemplateData"]["UserData"]))
        print(f"  {name}: {len(templates)} instance groups", flush=True)
        urllib.request.urlopen(f"{url}/moto-api/reset", b"").close()


def _check_group(s3, user_data):
    assert len(user_data) <= 16384
    FILE.write_bytes(user_data)
    config = json.loads(subprocess.check_output(["python3", disk.IMAGE / "user_data.py", FILE]))
    complaint = _cloud_init_errors(b"#cloud-config\n" + json.dumps(config).encode())
    assert not complaint, complaint
    assert any("sheerplan-node.service" in command for command in config["runcmd"])
    text = gzip.decompress(user_data) if user_data[:2] == b"\x1f\x8b" else user_data
    assert (b"own-part" in text) == (["touch", "/etc/own-part"] in config["runcmd"])

    def read(key):
        return s3.get_object(Bucket="state", Key=key)["Body"].read()

    files = {Path(file["path"]).name: file["content"] for file in config["write_files"]}
    settings = codec.decode(Settings, read(json.loads(files["launch.json"])["keys"][1]))
    shared = codec.decode(Shared, read(settings.location.prefix + SHARED))
    # There is one kubeadm here. For other versions it validates the documents' form, but no flags.
    same_minor = settings.version.split(".")[:2] == packages.VERSION.split(".")[:2]
    settings = replace(settings, version=packages.VERSION)
    node = SimpleNamespace(settings=settings, instance=INSTANCE, plane=settings.control_plane)
    if node.plane:
        cluster = kubeadm.member_configuration(node, etcd.Start("new", node.plane.members))
        documents = [kubeadm.init_configuration(node), cluster, *filter(None, [shared.kube_proxy])]
        for part, program in SERVERS.items() if same_minor else ():
            flags = {flag["name"] for flag in cluster[part]["extraArgs"]}
            assert flags <= _flags(program), f"{program} has no {flags - _flags(program)}"
    else:
        documents = [kubeadm.join_configuration(node)]
        documents[0]["discovery"]["file"]["kubeConfigPath"] = str(FILE)  # it has to exist
    flags = {flag["name"] for flag in documents[0]["nodeRegistration"]["kubeletExtraArgs"]}
    assert flags <= _flags("kubelet"), f"kubelet has no {flags - _flags('kubelet')}"
    for complaint in (_kubeadm_errors(*documents), _kubeadm_errors(KUBELET | settings.kubelet)):
        assert not complaint, f"{settings.group}: {complaint}"


def _kubeadm_errors(*documents):
    if documents[0]["kind"] == KUBELET["kind"]:  # it is only read beside a cluster's
        version = {"kubernetesVersion": packages.VERSION}
        cluster = {"apiVersion": kubeadm.API_VERSION, "kind": "ClusterConfiguration", **version}
        documents = (cluster, *documents)
    text = "\n---\n".join(map(json.dumps, documents))
    return _errors(text.encode(), "kubeadm", "config", "validate", "--config", FILE)


def _cloud_init_errors(text):
    return _errors(text, "cloud-init", "schema", "--config-file", FILE)


def _errors(content, *command):
    FILE.write_bytes(content)
    done = subprocess.run(command, capture_output=True, text=True)
    output = done.stdout + done.stderr
    return output if done.returncode or "unknown field" in output else ""


@cache
def _flags(program):
    text = subprocess.check_output([program, "--help"], text=True)
    return set(re.findall(r"^\s+(?:-\w, )?--([\w-]+)", text, re.MULTILINE))
