"""Fetch sheerplan-node and its settings, check them, and start it. systemd retries."""

import hashlib
import json
import os
import sys
from pathlib import Path

import boto3

if __name__ == "__main__":
    launch = json.loads(Path("/etc/sheerplan/launch.json").read_text())
    folder = Path("/var/lib/sheerplan")
    folder.mkdir(mode=0o700, exist_ok=True)
    paths = []
    for key in launch["keys"]:
        path = folder / Path(key).name
        if not path.exists() or hashlib.sha256(path.read_bytes()).hexdigest() != path.stem:
            s3 = boto3.client("s3", region_name=launch["region"])
            data = s3.get_object(**launch["bucket"], Key=key)["Body"].read()
            if hashlib.sha256(data).hexdigest() != path.stem:
                sys.exit(f"{key} doesn't match its hash. Delete it, and apply the manifest again.")
            path.write_bytes(data)
        paths.append(str(path))
    os.execv(sys.executable, [sys.executable, *paths])
