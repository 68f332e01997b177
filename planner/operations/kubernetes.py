"""The few calls that Sheerplan makes to a cluster's API. The sandbox never gets a client."""

import json
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from planner.operations import api_endpoints
from planner.operations.api_endpoints import Address
from planner.operations.target import Target, sanitize
from planner.plans import PlannerError

if TYPE_CHECKING:
    import ssl

    import urllib3

Json = dict[str, Any]
CONNECT_TIMEOUT, READ_TIMEOUT = 5, 30
PAGE = 500
KEY_LIFETIME = timedelta(days=3)  # longer than any run; the key never leaves this process
SANDBOX = "Nothing boots in the sandbox."


class KubernetesError(PlannerError):
    """No function of planner.api raises one: they become findings, failed steps or health."""


class ApiStatusError(KubernetesError):
    def __init__(self, status: int, call: str, body: Json) -> None:
        self.status, self.body = status, body
        message = f"Kubernetes answered {call} with {status}: {sanitize(body.get('message', ''))}"
        super().__init__("Kubernetes", message, fix="Check the cluster's health, and try again.")


class UnreachableError(KubernetesError):
    def __init__(self, message: str) -> None:
        fix = (
            "Check the control plane, and that spec.kubernetesApiAccess and the network let this "
            "host reach the API."
        )
        super().__init__("ApiUnreachable", message, fix=fix)


@dataclass
class Kubernetes:
    """Finds the API anew whenever it stops answering, since instances' addresses change."""

    target: Target
    _context: "ssl.SSLContext | None" = None
    _pool: "urllib3.HTTPSConnectionPool | None" = None

    def unready(self) -> str:
        """Empty if the API is ready; else what it says is not."""
        try:
            self.call("GET", "/readyz")
        except ApiStatusError as error:
            if error.status < 500:
                raise
            lines = str(error.body.get("message")).splitlines()
            failed = [line[3:].partition(" ")[0] for line in lines if line.startswith("[-]")]
            return sanitize(", ".join(failed)) or f"status {error.status}"
        return ""

    def items(self, path: str, **query: str) -> list[Json]:
        found: list[Json] = []
        while True:
            page = self.call("GET", f"{path}?{urlencode({'limit': PAGE, **query})}")
            found += page.get("items") or []
            if not (token := page.get("metadata", {}).get("continue")):
                return found
            query["continue"] = token

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        """Every call that Sheerplan makes is safe to send twice."""
        from urllib3.exceptions import HTTPError

        if self._pool:
            try:
                return self._send(self._pool, method, path, body)
            except HTTPError:
                self.close()
        failure = "It has no address."
        for index, address in enumerate(self._addresses()):
            self._pool = self._connect(address)
            try:
                return self._send(self._pool, method, path, body)
            except HTTPError as error:
                self.close()
                if not index:
                    failure = f"{address.url}: {_cause(error)}."
        raise UnreachableError(f"The API can't be reached. {failure}")

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None

    def _addresses(self) -> list[Address]:
        if self.target.in_sandbox:
            raise UnreachableError(SANDBOX)
        target = self.target.fresh()
        if not any(target.members().values()):
            raise UnreachableError("No control-plane instance has started etcd yet.")
        return api_endpoints.direct(target)

    def _connect(self, address: Address) -> "urllib3.HTTPSConnectionPool":
        import urllib3

        self._context = self._context or _tls(self.target)
        return urllib3.HTTPSConnectionPool(
            address.host,
            address.port,
            timeout=urllib3.Timeout(connect=CONNECT_TIMEOUT, read=READ_TIMEOUT),
            retries=False,
            ssl_context=self._context,
            server_hostname=api_endpoints.SERVER_NAME,
        )

    @staticmethod
    def _send(
        pool: "urllib3.HTTPSConnectionPool", method: str, path: str, body: Json | None
    ) -> Json:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind, "User-Agent": "sheerplan"}
        data = None if body is None else json.dumps(body)
        reply = pool.urlopen(method, path, data, headers, redirect=False)
        if reply.headers.get("Content-Type", "").startswith("application/json"):
            answer: Json = reply.json()
        else:
            answer = {"message": reply.data.decode(errors="replace")}
        if reply.status >= 300:
            raise ApiStatusError(reply.status, f"{method} {path.partition('?')[0]}", answer)
        return answer


def _tls(target: Target) -> "ssl.SSLContext":
    """Trusts the cluster's CA and no other."""
    import ssl
    import tempfile

    from planner.operations.certificates import CertificateAuthority, key_pair

    # The ssl module loads keys only from files, so this one is encrypted for its moment there.
    ca, password = CertificateAuthority(target), secrets.token_hex().encode()
    private, public = key_pair(password)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=ca.pem)
    user = target.aws.clients.access.session_name  # so that Kubernetes' audit log names the run
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(private + ca.sign(user, public, KEY_LIFETIME).pem)
        file.flush()
        context.load_cert_chain(file.name, password=password)
    return context


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return sanitize(getattr(error, "strerror", None) or error).rstrip(".")
