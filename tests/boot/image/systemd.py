"""As much of systemd as the units here use. Run as a script, this is systemctl."""

import json
import os
import re
import shlex
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from pathlib import Path

SOCKET = "/run/systemctl.sock"
FOLDERS = (Path("/etc/systemd/system"), Path("/usr/lib/boot-test/units"))
ENABLED = Path("/etc/boot-test/enabled")


class Unit:
    def __init__(self, name):
        self.name, self.process, self.supervisor, self.wanted = name, None, None, False

    def values(self, key):
        main = next(folder / self.name for folder in FOLDERS if (folder / self.name).exists())
        files = [main, *sorted((FOLDERS[0] / f"{self.name}.d").glob("*.conf"))]
        text = "\n".join(file.read_text() for file in files).replace("\\\n", " ")
        return re.findall(rf"^{key}=(.*)$", text, re.MULTILINE)

    def run(self, line):
        pairs = [pair for text in self.values("Environment") for pair in shlex.split(text)]
        for file in (Path(name.lstrip("-")) for name in self.values("EnvironmentFile")):
            pairs += shlex.split(file.read_text()) if file.exists() else []
        environment, command = os.environ | dict(pair.split("=", 1) for pair in pairs), []
        for word in shlex.split(line):
            variable = re.fullmatch(r"\$(\w+)", word)
            plain = [word.replace("$$", "$").replace("%%", "%")]
            command += environment.get(variable[1], "").split() if variable else plain
        with open(f"/var/log/{self.name}.log", "a") as log:
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        return self.process.wait() == 0

    def run_all(self):
        return all(map(self.run, self.values("ExecStartPre") + self.values("ExecStart")))

    def supervise(self):
        while self.wanted:
            self.run_all()
            time.sleep(0.5)

    def start(self):
        if self.values("Type") == ["oneshot"]:
            return self.run_all()
        if not self.wanted:
            self.wanted, self.supervisor = True, threading.Thread(target=self.supervise)
            self.supervisor.start()
        return True

    def stop(self):
        self.wanted = False
        while self.supervisor and self.supervisor.is_alive():
            self.process and self.process.terminate()
            self.supervisor.join(1)
        return True

    def do(self, verb, now):
        if verb == "enable":
            self.values("ExecStart")
            (ENABLED / self.name).touch()
            return not now or self.start()
        if verb == "reload-or-restart" and self.wanted:
            self.process.send_signal(signal.SIGUSR2)  # HAProxy's
            return True
        if verb in ("restart", "reload-or-restart"):
            return self.stop() and self.start()
        if verb in ("status", "is-active", "is-enabled"):
            return self.wanted
        return {"start": self.start, "stop": self.stop, "mask": self.stop}[verb]()


def serve():
    units = {}

    def unit(name):
        name = name if "." in name else f"{name}.service"
        return units.setdefault(name, Unit(name))

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            words = json.loads(self.rfile.readline())
            verb, *names = (word for word in words if not word.startswith("-"))
            if all(unit(name).do(verb, "--now" in words) for name in names):
                self.wfile.write(b"ok")

    server = socketserver.ThreadingUnixStreamServer(SOCKET, Handler)
    threading.Thread(target=server.serve_forever).start()
    ENABLED.mkdir(exist_ok=True)
    for path in ENABLED.iterdir():
        unit(path.name).start()


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        connection.sendall(json.dumps(sys.argv[1:]).encode() + b"\n")
        worked = connection.recv(2) == b"ok"
    if sys.argv[1] == "is-active":
        print("active" if worked else "inactive")
    sys.exit(0 if worked else 3)
