"""AWS's replies to one plan, saved so that anyone can make that plan again without an account."""

import base64
import json
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from planner import api
from planner.aws.clients import Clients

LEFT_OUT = base64.b64encode(b"(left out)").decode()


def record(manifest, file):
    """A plan reads no key and no token. Of other clusters, user data may hold secrets."""
    calls, send = {}, Clients.call
    name = api.read(_sources(manifest)).manifest.name

    def recorded(clients, service, operation, params):
        key = _key(service, operation, params)
        try:
            reply = send(clients, service, operation, params)
        except api.AwsError as error:
            calls[key] = {"error": error.code}
            raise
        calls[key] = {"reply": _without_secrets(reply, name)}
        return reply

    with patch.object(Clients, "call", recorded):
        plan = api.plan(_sources(manifest))
    Path(file).write_text(json.dumps({"manifest": manifest, "calls": calls}, indent=1))
    return plan


def replay(file):
    saved = json.loads(Path(file).read_text(), object_hook=_restored)

    def answer(_clients, service, operation, params):
        call = saved["calls"].get(_key(service, operation, params), {"error": "NotRecorded"})
        if "error" in call:
            raise api.AwsError(call["error"], f"{service}.{operation} failed: {call['error']}")
        return call["reply"]

    with patch.object(Clients, "call", answer):
        return api.plan(_sources(saved["manifest"]))


def _sources(manifest):
    return [api.Source("cluster.yaml", manifest.encode())]


def _key(service, operation, params):
    return f"{service}.{operation} {json.dumps(params, sort_keys=True)}"


def _without_secrets(value, cluster, ours=False):
    if isinstance(value, datetime):
        return {"$time": value.isoformat()}
    if isinstance(value, bytes):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, list):
        return [_without_secrets(item, cluster, ours) for item in value]
    if not isinstance(value, dict):
        return value
    ours = ours or value.get("LaunchTemplateName", "").endswith(f".{cluster}")
    return {
        key: LEFT_OUT if key == "UserData" and not ours else _without_secrets(item, cluster, ours)
        for key, item in value.items()
        if key != "ResponseMetadata"
    }


def _restored(value):
    if "$time" in value:
        return datetime.fromisoformat(value["$time"])
    return base64.b64decode(value["$bytes"]) if "$bytes" in value else value


if __name__ == "__main__":
    import sys

    plan = replay(sys.argv[1])
    for line in (*(error.message for error in plan.errors), *(c.address for c in plan.changes)):
        print(line)
    sys.exit(1 if plan.errors or plan.changes else print("The recorded plan is empty."))
