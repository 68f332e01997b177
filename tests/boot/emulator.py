"""The sandbox's emulator, which here also holds instances to their roles' policies.

GET /boot/instances lists the instances that should be running.
"""

import json
import logging
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from moto.backends import get_backend
from moto.core import DEFAULT_ACCOUNT_ID
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.models import EC2Backend
from moto.moto_server.werkzeug_app import MotoRequestHandler
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from clusters.sandbox.emulator import Emulator
from clusters.sandbox.patching import around

REGION, PORT = "us-east-1", 4566
S3_ACTIONS = {"GET": "GetObject", "HEAD": "GetObject", "DELETE": "DeleteObject"}


def backend(service):
    return get_backend(service)[DEFAULT_ACCOUNT_ID]["aws" if service == "iam" else REGION]


@around(EC2Backend, "attach_volume")
def attach_once(ec2, attach, volume_id, *args, **named):
    if ec2.get_volume(volume_id).attachment:
        raise EC2ClientError("VolumeInUse", f"{volume_id} is already attached to an instance")
    return attach(ec2, volume_id, *args, **named)


def template(instance):
    tags = {tag["key"]: tag["value"] for tag in instance.get_tags()}
    found = backend("ec2").get_launch_template(tags["aws:ec2launchtemplate:id"])
    return found.get_version(tags["aws:ec2launchtemplate:version"]).data, tags


def running():
    for instance in backend("ec2").all_running_instances():
        data, tags = template(instance)
        disks = instance.block_device_mapping.values()
        yield {
            "id": instance.id,
            "group": tags["kops.k8s.io/instancegroup"],
            "zone": instance.placement.availability_zone,
            "address": instance.private_ip_address,
            "type": instance.instance_type,
            "user_data": str(data.get("UserData", "")),
            "volumes": [disk.volume_id for disk in disks if not disk.delete_on_termination],
        }


def allowed(instance_id, action, resource, prefix):
    """Actions, S3 resources and the s3:prefix condition. Other conditions are taken as met."""
    data, _ = template(backend("ec2").get_instance(instance_id))
    name = "".join(data["IamInstanceProfile"].values()).rpartition("/")[2]
    (role,) = backend("iam").get_instance_profile(name).roles

    def matches(value, patterns):
        patterns = [patterns] if isinstance(patterns, str) else patterns
        return value is None or any(fnmatchcase(value, pattern) for pattern in patterns)

    return any(
        statement["Effect"] == "Allow"
        and matches(action, statement["Action"])
        and matches(resource, statement["Resource"])
        and all(
            matches(prefix, test.get("s3:prefix", "*"))
            for test in statement.get("Condition", {}).values()
        )
        for policy in role.policies.values()
        for statement in json.loads(policy)["Statement"]
    )


class Account(Emulator):
    def __call__(self, environ, start):
        request = Request(environ)
        if request.path == "/boot/instances":
            with self.lock:
                return Response(json.dumps(list(running())))(environ, start)
        signed = request.headers.get("Authorization", "")
        if caller := re.search(r"Credential=(i-\w+)/\d+/[\w-]+/(\w+)/", signed):
            with self.lock:
                refusal = self.refusal(request, *caller.groups())
            if refusal:
                return refusal(environ, start)
        return super().__call__(environ, start)

    def refusal(self, request, instance, service):
        resource = prefix = None
        if service != "s3":
            action = self.moto.get_action_from_body(self.moto._get_body(request.environ))
        elif "list-type" in request.args:
            action, prefix = "ListBucket", request.args.get("prefix", "")
        else:
            action = S3_ACTIONS.get(request.method, "PutObject")
        if service == "s3":
            resource = f"arn:aws:s3:::{request.path.strip('/')}"
        if allowed(instance, f"{service}:{action}", resource, prefix):
            return None
        print("refused", instance, service, action, resource, prefix, file=sys.stderr, flush=True)
        error = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
        wrapped = f"<Response><Errors>{error}</Errors></Response>"
        return Response(wrapped if service == "ec2" else error, 403)


if __name__ == "__main__":
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    address, never_saved = sys.argv[1], Path(sys.argv[2])
    server = make_server(address, PORT, Account(never_saved), True, 1, MotoRequestHandler)
    print(f"http://{address}:{PORT}", flush=True)
    server.serve_forever()
