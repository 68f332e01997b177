"""Gives a child process short-lived credentials, as ECS gives them to a container.

A chained role's session ends after an hour, and a rolling update can take longer. AWS's SDKs ask
this endpoint again in time, and no credential is in the child's environment or in a file.
"""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from planner import names
from planner.aws.access import Access
from planner.aws.clients import Clients
from planner.aws.errors import AwsError

SECONDS = 3600
# ReadOnlyAccess lacks this, and a state store may be encrypted with a customer's key.
_DECRYPT = {"Effect": "Allow", "Action": "kms:Decrypt", "Resource": "*"}


def _assume(access: Access, region: str, read_only: bool) -> dict[str, str]:
    request: dict[str, Any] = {
        "RoleArn": access.role_arn,
        "RoleSessionName": access.session_name,
        "DurationSeconds": SECONDS,
    }
    if access.external_id:
        request["ExternalId"] = access.external_id
    if read_only:
        policy = f"arn:{names.partition(region)}:iam::aws:policy/ReadOnlyAccess"
        request["PolicyArns"] = [{"arn": policy}]
        request["Policy"] = json.dumps({"Version": "2012-10-17", "Statement": [_DECRYPT]})
    worker = Access(sandbox_url=access.sandbox_url, on_call=access.on_call)
    given = Clients(worker, region).call("sts", "assume_role", request)["Credentials"]
    return {
        "AccessKeyId": given["AccessKeyId"],
        "SecretAccessKey": given["SecretAccessKey"],
        "Token": given["SessionToken"],
        "Expiration": given["Expiration"].isoformat(),
    }


@contextmanager
def serving(access: Access, region: str, *, read_only: bool) -> Iterator[dict[str, str]]:
    """Yields the variables that lead an SDK here. Raises AwsError if the role can't be assumed."""
    token, unused = secrets.token_urlsafe(32), [_assume(access, region, read_only)]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            given = self.headers.get("Authorization", "").encode()
            if not secrets.compare_digest(given, token.encode()):
                self.send_error(403)
                return
            try:
                credentials = unused.pop() if unused else _assume(access, region, read_only)
            except AwsError:
                self.send_error(503)  # the SDK asks again
                return
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(credentials).encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"http://127.0.0.1:{server.server_port}/",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN": token,
            }
        finally:
            server.shutdown()
