"""What is asked of a running cluster, and what is learnt about it. None of it is secret."""

import base64
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import yaml

from planner.findings import Finding
from planner.plans import Data, GroupRole


class Operation(Data):
    kind: Literal["rolling-update", "upgrade", "backup", "restore"]
    groups: tuple[str, ...] = ()  # a rolling update's; none means all
    instances: tuple[str, ...] = ()  # only these, whether or not they are up to date
    force: bool = False  # up-to-date instances too
    cloud_only: bool = False  # without Kubernetes: nothing is drained or validated
    backup: str = ""  # the name of the one to restore


@dataclass(frozen=True, kw_only=True)
class Timeouts:
    """In seconds."""

    drain: float = 900
    ready: float = 900
    poll: float = 5


class Backup(Data):
    name: str
    taken: datetime
    size: int  # bytes


class Node(Data):
    instance: str
    group: str
    role: GroupRole
    zone: str
    # "missing": Kubernetes has no node for the instance. A bastion is only ever "running".
    state: Literal["ready", "not ready", "missing", "running", "not checked"]
    version: str | None = None
    outdated: bool = False
    outdated_because: tuple[str, ...] = ()  # what a new instance would have otherwise: "image"
    cordoned: bool = False
    detached: bool = False  # a rolling update has taken it out of its group
    report: str = ""  # why it isn't ready, in the instance's own words: untrusted text


class Health(Data):
    cluster: str = ""
    state: Literal["healthy", "unhealthy", "not checked"] = "not checked"
    reason: str = ""  # why Kubernetes was not checked; failed launches make it unhealthy even so
    problems: tuple[str, ...] = ()  # why it is unhealthy
    warnings: tuple[str, ...] = ()  # what will hurt later: failing backups, a CA that expires soon
    nodes: tuple[Node, ...] = ()
    backups: tuple[Backup, ...] = ()  # newest first
    authorities_expire: datetime | None = None  # the first of the cluster's CAs to expire
    findings: tuple[Finding, ...] = ()  # errors that kept the account from being read

    @property
    def outdated(self) -> tuple[Node, ...]:
        return tuple(node for node in self.nodes if node.outdated)


class Credential(Data):
    """A kubeconfig without its private key."""

    cluster: str
    user: str
    server: str
    server_name: str | None = None
    authority: str
    certificate: str
    serial: str
    expires: datetime
    warning: str = ""

    def kubeconfig(self, private_key: str) -> str:
        cluster = {"server": self.server, "certificate-authority-data": _data(self.authority)}
        if self.server_name:
            cluster["tls-server-name"] = self.server_name
        keys = {
            "client-certificate-data": _data(self.certificate),
            "client-key-data": _data(private_key),
        }
        name = self.cluster
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": keys}],
        }
        return yaml.safe_dump(config, sort_keys=False)


@dataclass(frozen=True)
class Kubeconfig:
    credential: Credential
    text: str = field(repr=False)


def _data(pem: str) -> str:
    return base64.b64encode(pem.encode()).decode()
