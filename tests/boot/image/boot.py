"""What the stock image would do: serve metadata on loopback, start systemd, run the user data."""

import json
import os
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import systemd

FACTS = json.loads(Path("/etc/boot-test/instance.json").read_text())
TOKEN = "session"
CREDENTIALS = {
    "AccessKeyId": FACTS["id"],  # from which the emulator knows whose policies apply
    "SecretAccessKey": "emulated",
    "Token": "emulated",
    "Expiration": "2100-01-01T00:00:00Z",
}
IDENTITY = {
    "instanceId": FACTS["id"],
    "availabilityZone": FACTS["zone"],
    "privateIp": FACTS["address"],
    "instanceType": FACTS["type"],
    "architecture": {"aarch64": "arm64"}.get(os.uname().machine, "x86_64"),
}
ENTRIES = {
    "/latest/dynamic/instance-identity/document": json.dumps(IDENTITY),
    "/latest/meta-data/autoscaling/target-lifecycle-state": "InService",
    "/latest/meta-data/iam/security-credentials/": "role",
    "/latest/meta-data/iam/security-credentials/role": json.dumps(CREDENTIALS),
}


class Metadata(BaseHTTPRequestHandler):
    def do_PUT(self):
        self.answer(200, TOKEN)

    def do_GET(self):
        if self.headers["X-aws-ec2-metadata-token"] != TOKEN:
            return self.answer(401, "")
        return self.answer(200 if self.path in ENTRIES else 404, ENTRIES.get(self.path, ""))

    def answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def first_boot():
    from cloudinit import util
    from cloudinit.config.cc_write_files import write_files
    from user_data import merged

    subprocess.run(["useradd", "--system", "--user-group", "haproxy"])
    subprocess.run(["systemctl", "enable", "--now", "containerd", "images"], check=True)
    subprocess.run(["systemctl", "enable", "haproxy"], check=True)
    config = merged(Path("/etc/boot-test/user-data").read_bytes())
    Path("/etc/systemd/system/multi-user.target.wants").mkdir(parents=True, exist_ok=True)
    subprocess.run(["sh", "-c", util.shellify(config["bootcmd"])], check=True)
    write_files("write_files", config["write_files"], "root:root")
    subprocess.run(["sh", "-c", util.shellify(config["runcmd"])], check=True)


if __name__ == "__main__":
    socket.sethostname("ip-" + FACTS["address"].replace(".", "-"))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Metadata)
    threading.Thread(target=server.serve_forever).start()
    os.environ["AWS_EC2_METADATA_SERVICE_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
    os.environ["AWS_ENDPOINT_URL"] = FACTS["emulator"]
    os.environ["PYTHONPATH"] = "/usr/lib/boto3"
    booted_before = systemd.ENABLED.exists()
    systemd.serve()
    if not booted_before:
        first_boot()
