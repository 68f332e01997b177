"""What every step works with."""

import json
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote

from planner.boot.node.host import STATE, Host
from planner.boot.node.metadata import Instance, Metadata
from planner.boot.node.progress import Progress
from planner.boot.node.settings import ControlPlane, Settings
from planner.boot.node.store import Store

ADMIN, KUBELET = "/etc/kubernetes/admin.conf", "/etc/kubernetes/kubelet.conf"


@dataclass(frozen=True, kw_only=True)
class Node:
    settings: Settings
    instance: Instance
    metadata: Metadata
    host: Host
    store: Store
    progress: Progress
    client: Callable[[str], Any]  # boto3's, by service

    @property
    def plane(self) -> ControlPlane:
        assert self.settings.control_plane
        return self.settings.control_plane

    def done(self, step: str) -> bool:
        return self.host.path(_mark(step)).exists()

    def once(self, step: str, action: Callable[[], object]) -> None:
        """A step that a reboot, or a restart of the service, must not repeat."""

        def act() -> None:
            action()
            self.host.write(_mark(step), "")

        if not self.done(step):
            self.progress.step(step, act)

    def kubectl(self, *words: str, stdin: str = "", config: str = ADMIN) -> str:
        options = (f"--kubeconfig={config}", "--request-timeout=30s")
        return self.host.run("kubectl", *options, *words, stdin=stdin)

    def look_up(self, *words: str, config: str = ADMIN) -> Any:
        """None only if the API says that there is no such object."""
        text = self.kubectl("get", *words, "--ignore-not-found", "--output=json", config=config)
        return json.loads(text) if text.strip() else None

    def apply(self, text: str, manager: str = "sheerplan") -> None:
        options = ("--server-side", "--force-conflicts", f"--field-manager={manager}")
        self.kubectl("apply", *options, "--filename=-", stdin=text)

    def api_ready(self, port: int, ca_certificate: str) -> bool:
        context = ssl.create_default_context(cadata=ca_certificate)
        connection = HTTPSConnection("127.0.0.1", port, context=context, timeout=5)
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()


def _mark(step: str) -> str:
    return f"{STATE}/done/{quote(step, safe=' ')}"


def oldest(*versions: str) -> str:
    return min(versions, key=lambda version: [int(part) for part in version.split(".")])
