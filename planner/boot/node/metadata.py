"""What the instance knows of itself, from the metadata service's second version."""

import json
from dataclasses import dataclass
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener


@dataclass(frozen=True, kw_only=True)
class Instance:
    id: str
    zone: str
    address: str
    machine_type: str
    architecture: str  # "amd64" or "arm64"


@dataclass(frozen=True)
class Metadata:
    url: str

    def get(self, path: str) -> str | None:
        """None only if there is no such entry."""
        lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
        token = self._ask("PUT", "api/token", lifetime)
        try:
            return self._ask("GET", path, {"X-aws-ec2-metadata-token": token})
        except HTTPError as error:
            if error.code != 404:
                raise
            return None

    def instance(self) -> Instance:
        identity = json.loads(self.get("dynamic/instance-identity/document") or "")
        return Instance(
            id=identity["instanceId"],
            zone=identity["availabilityZone"],
            address=identity["privateIp"],
            machine_type=identity["instanceType"],
            architecture={"x86_64": "amd64", "arm64": "arm64"}[identity["architecture"]],
        )

    def _ask(self, method: str, path: str, headers: dict[str, str]) -> str:
        request = Request(f"{self.url.rstrip('/')}/latest/{path}", headers=headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=5) as reply:
            return str(reply.read().decode())
