"""Install Sheerplan outside the checkout, and do the main job with both of its commands.

python -m tests.installed             a wheel of the checkout
python -m tests.installed REQUIREMENT such as git+file:///path/to/clone
"""

import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
import venv
from html import unescape
from pathlib import Path

import requests

from clusters.sandbox import BUILT
from tests.clusters.form_page import Controls
from tests.sandbox.running import TIMEOUT, Sandbox, eventually

ROOT = Path(__file__).parents[2]
# Where each folder of the checkout is once installed.
SHIPPED = {
    "planner": "planner",
    "clusters": "clusters",
    "templates": "clusters/templates",
    "static": "clusters/static",
}
# Also those that the main job doesn't reach, and the imports inside functions.
IMPORT_ALL = """
import ast, importlib, importlib.util, pathlib, django, clusters, planner
django.setup()
for package in (clusters, planner):
    top = pathlib.Path(package.__file__).parent
    for file in top.rglob("*.py"):
        parts = file.relative_to(top.parent).with_suffix("").parts
        if parts[-1] != "__main__":
            importlib.import_module(".".join(parts).removesuffix(".__init__"))
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                name = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
                assert importlib.util.find_spec(name), f"{file} imports {name}: not installed"
"""


def main(requirement=None):
    with tempfile.TemporaryDirectory(prefix="sheerplan-installed-") as name:
        folder = Path(name)
        os.chdir(folder)
        programs = install(folder, requirement or build_wheel(folder))
        if not requirement:
            check_files(folder)
        # Nothing of the caller's: no path to the checkout, and no way to an account.
        os.environ.clear()
        os.environ.update(PATH=str(programs), HOME=name, AWS_EC2_METADATA_DISABLED="true")
        settings = {"DJANGO_SETTINGS_MODULE": "clusters.project.settings"}
        settings |= {"SHEERPLAN_SECRET_KEY": secrets.token_hex(32)}
        subprocess.run(["python", "-c", IMPORT_ALL], env=os.environ | settings, check=True)
        print("Every module imports.", flush=True)
        (folder / "data").mkdir()
        (folder / "data" / BUILT).touch()  # the examples would only take time
        with Sandbox(folder / "data", program=["sheerplan-dashboard"]) as sandbox:
            use_the_dashboard(sandbox.url)
            use_the_command_line((folder / "data" / "account.url").read_text())
        log = sandbox.log.read_text()
        assert (sandbox.process.returncode, "Traceback" in log) == (0, False), log


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", "--quiet", *words], check=True)


def build_wheel(folder):
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT)
    [wheel] = folder.glob("*.whl")
    return wheel


def install(folder, requirement):
    """The lock only chooses versions. What is installed follows from the package's own needs."""
    pins = re.findall(r"^\S+==[^\\\n]+", (ROOT / "requirements.lock").read_text(), re.MULTILINE)
    (folder / "constraints.txt").write_text("\n".join(pins))
    venv.create(folder / "venv", symlinks=True)
    programs = folder / "venv" / "bin"
    options = ["--no-compile", "--constraint", "constraints.txt"]
    pip("--python", programs / "python", "install", *options, requirement)
    print("It installs.", flush=True)
    return programs


def check_files(folder):
    [packages] = folder.glob("venv/lib/python3*/site-packages")
    for source, target in SHIPPED.items():
        listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT / source, text=True)
        names = [name for name in listed.split("\0") if (ROOT / source / name).is_file()]
        missing = [name for name in names if not (packages / target / name).exists()]
        assert (bool(names), missing) == (True, []), f"The wheel lacks of {source}/: {missing}"


class User:
    def __init__(self, site, name):
        self.session = requests.Session()
        self.open(f"{site}/sign-in/")
        self.site, self.url = site, f"{site}/sign-in/demo/"
        self.send(username=name)

    def open(self, url):
        return self._show(self.session.get(url, timeout=TIMEOUT))

    def send(self, **typed):
        """With the other fields as the page has them."""
        data = Controls(self.html).values | typed
        return self._show(self.session.post(self.url, data, timeout=TIMEOUT))

    def _show(self, reply):
        reply.raise_for_status()
        self.url, self.html = reply.url, reply.text
        return self.html

    def load_static_files(self):
        paths = set(re.findall(r'"(/static/[^"]+)"', self.html))
        assert any(path.endswith(".css") for path in paths)
        for path in paths:
            self.session.get(self.site + path, timeout=TIMEOUT).raise_for_status()


def use_the_dashboard(site):
    engineer, approver = User(site, "engineer"), User(site, "approver")
    assert re.search(r"/ace\.\w+\.js", engineer.open(f"{site}/design/?step=yaml"))
    engineer.load_static_files()
    engineer.open(f"{site}/design/")
    engineer.send(name="wheel.k8s.local", preset="minimal", go="access")
    engineer.send(admin_access="192.0.2.0/24", go="review")
    engineer.send(reason="To try the package", submit="")
    assert "/plans/" in engineer.url, engineer.html

    eventually(lambda: "approve_and_apply" in approver.open(engineer.url))
    approver.load_static_files()
    ticks = re.findall(r'name="ticks" value="([^"]*)"', approver.html)
    approver.send(act="approve_and_apply", ticks=[unescape(tick) for tick in ticks])
    assert "/runs/" in approver.url, approver.html

    def end_of_the_run():
        time.sleep(1)
        return re.search(r"(applied plan|ended run) [\w :]*", approver.open(f"{site}/audit/"))

    ended = eventually(end_of_the_run)[0]
    assert ended.startswith("applied"), ended
    print(f"The dashboard {ended}.", flush=True)


def use_the_command_line(emulator):
    keys = {"AWS_ACCESS_KEY_ID": "sandbox", "AWS_SECRET_ACCESS_KEY": "sandbox"}

    def sheerplan(*words):
        environment = os.environ | keys | {"AWS_ENDPOINT_URL": emulator}
        done = subprocess.run(["sheerplan", *words, "--json"], env=environment, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return json.loads(done.stdout)

    flags = ["--zones", "us-east-1a", "--admin-access", "192.0.2.0/24"]
    Path("cluster.yaml").write_text(sheerplan("new", "cli.k8s.local", *flags)["manifest"])
    made = sheerplan("apply", "cluster.yaml", "--yes")["changes"]
    assert (bool(made), sheerplan("plan", "cluster.yaml")["changes"]) == (True, [])
    print(f"The command line made {len(made)} changes, and then had none to make.")


if __name__ == "__main__":
    main(*sys.argv[1:])
