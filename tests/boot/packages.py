"""The programs that instances run, unpacked into a cache. Nothing is installed on the host."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION, OLD_VERSION = "1.34.3", "1.33.4"
CONDA = {VERSION: ["runc"], OLD_VERSION: []}  # besides that version of Kubernetes
DEBIAN = [
    *("busybox-static", "conntrack", "containerd", "containernetworking-plugins", "e2fsprogs"),
    *("haproxy", "iproute2", "iptables", "nftables", "openssl", "python3"),
    *("python3-configobj", "python3-jinja2", "python3-jsonpatch", "python3-jsonschema"),
    *("python3-requests", "python3-yaml"),
]
# Debian 12's own are too old: its etcd has no etcdutl. These run on it as they are.
NEWER_RELEASE, NEWER = "trixie", ["cloud-init", "etcd-client", "etcd-server"]
UBUNTUS_BOTO3 = ["boto3==1.34.46", "botocore==1.34.46"]

CACHE = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache") / "sheerplan" / "boot-test"
ROOT = CACHE / "root"  # its usr/ is laid over the host's
KUBERNETES = ROOT / "usr/lib/kubernetes"  # a folder for each version


def install():
    recipe = hashlib.sha256(repr((CONDA, DEBIAN, NEWER, UBUNTUS_BOTO3)).encode()).hexdigest()
    stamp = ROOT / "recipe"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == recipe:
            return
        for program in ("apt-get", "micromamba"):
            if not shutil.which(program):
                sys.exit(f"boot-test needs {program}, on Debian 12. Install it, and start again.")
        print(f"Unpacking Kubernetes and its tools into {CACHE}", flush=True)
        shutil.rmtree(ROOT, ignore_errors=True)
        for folder in ("bin", "sbin", "lib"):
            (ROOT / "usr" / folder).mkdir(parents=True)
            (ROOT / folder).symlink_to(f"usr/{folder}")
        with tempfile.TemporaryDirectory() as scratch:
            _unpack_debian(Path(scratch))
        for version, more in CONDA.items():
            parts = (f"kubernetes-{part}={version}" for part in ("server", "client", "node"))
            conda = ("--override-channels", "--channel", "conda-forge", *parts, *more)
            _run("micromamba", "create", "--yes", "--prefix", KUBERNETES / version, *conda)
        pip = (sys.executable, "-m", "pip", "install", "--target", ROOT / "usr/lib/boto3")
        _run(*pip, *UBUNTUS_BOTO3)
        stamp.write_text(recipe)


def _unpack_debian(scratch):
    archives = scratch / "cache/archives"
    for folder in (archives / "partial", scratch / "lists/partial"):
        folder.mkdir(parents=True)
    apt = ["apt-get", "--yes", "-o", "APT::Sandbox::User=root", "-o", "Debug::NoLocking=true"]
    apt += ["-o", f"Dir::Cache={scratch}/cache", "-o", f"Dir::State::Lists={scratch}/lists"]
    _run(*apt, "update")
    _run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *DEBIAN)
    targets = ("indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    mirror = _run(*apt, *targets).split()[0]
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (scratch / "newer.list").write_text(f"deb [signed-by={keyring}] {mirror} {NEWER_RELEASE} main")
    apt += ["-o", f"Dir::Etc::SourceList={scratch}/newer.list", "-o", "Dir::Etc::SourceParts=-"]
    _run(*apt, "update")
    _run(*apt, "download", *(f"{name}/{NEWER_RELEASE}" for name in NEWER), cwd=archives)
    for package in sorted(archives.glob("*.deb")):
        files = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", package])
        subprocess.run(["tar", "x", "--keep-directory-symlink"], input=files, cwd=ROOT, check=True)


def _run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout
