"""How the service gets to an instance: two objects named by their hash, and a cloud-config."""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from planner.boot.node.codec import encode
from planner.boot.node.settings import CONTROL_PLANE, NODES, Json, Settings

HERE = Path(__file__).parent
LAUNCHER = "/usr/local/lib/sheerplan/launcher.py"
UNIT_FILE = "/etc/systemd/system/sheerplan-node.service"
# The unit installs boto3 itself: cloud-init's `packages` would try only once.
UNIT = f"""\
[Unit]
Description=Make this instance a Kubernetes node
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Environment=DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
ExecStartPre=/bin/sh -c 'python3 -c "import boto3" || \
(dpkg --configure -a; apt-get update && apt-get install -y python3-boto3)'
ExecStart=/usr/bin/python3 {LAUNCHER}
TimeoutStartSec=900
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True)
class Packed:
    # By key, relative to `<configBase>/sheerplan/`. Keep each while a launch template names it.
    objects: dict[str, bytes] = field(repr=False)
    # The last part of the user data, since a part's merge_how covers only the parts before it.
    cloud_config: Json


def pack(settings: Settings) -> Packed:
    """The same bytes for the same settings."""
    folder, where = CONTROL_PLANE if settings.control_plane else NODES, settings.location
    objects = {
        f"{folder}{hashlib.sha256(data).hexdigest()}{suffix}": data
        for data, suffix in ((archive(), ".zip"), (encode(settings), ".json"))
    }
    owner = {"ExpectedBucketOwner": where.owner} if where.owner else {}
    launch = {
        "region": where.region,
        "bucket": {"Bucket": where.bucket, **owner},
        "keys": [where.prefix + key for key in objects],
    }
    files = {
        "/etc/sheerplan/launch.json": json.dumps(launch, indent=1) + "\n",
        LAUNCHER: (HERE / "launcher.py").read_text(),
        UNIT_FILE: UNIT,
    }
    cloud_config = {
        "merge_how": "list(append)+dict(no_replace,recurse_list)+str()",
        # A warm pool may stop the instance during runcmd, which cloud-init then never repeats.
        "bootcmd": [["ln", "-sf", UNIT_FILE, "/etc/systemd/system/multi-user.target.wants/"]],
        "write_files": [{"path": path, "content": text} for path, text in files.items()],
        "runcmd": [["systemctl", "enable", "--now", "--no-block", "sheerplan-node.service"]],
    }
    return Packed(objects, cloud_config)


@cache
def archive() -> bytes:
    """A zip that Python runs. It isn't compressed, because zlib's output differs by build."""
    sources = {
        "__main__.py": "from planner.boot.node.service import main\n\nmain()\n",
        "planner/__init__.py": "",
        "planner/boot/__init__.py": "",
    }
    for path in HERE.glob("*.py"):
        if path.stem not in ("launcher", "packing"):
            sources[f"planner/boot/node/{path.name}"] = path.read_text(encoding="utf-8")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as packed:
        for name, text in sorted(sources.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, whatever this machine is
            packed.writestr(entry, text)
    return buffer.getvalue()
