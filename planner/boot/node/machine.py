"""Turn stock Ubuntu into a machine that can run a kubelet."""

import base64
import tarfile
from functools import partial
from posixpath import basename, dirname, normpath

from planner.boot.node import volume
from planner.boot.node.context import Node
from planner.boot.node.host import Host, Trouble
from planner.boot.node.settings import REGISTRY_HOSTS, Tool

PACKAGES = ("conntrack", "containerd", "haproxy", "iptables")
MODULES = ("overlay", "br_netfilter")
SYSCTLS = (
    *("net.ipv4.ip_forward=1", "net.bridge.bridge-nf-call-iptables=1"),
    # All pods that run as root share these, and Ubuntu's 128 instances are soon used up.
    *("fs.inotify.max_user_instances=8192", "fs.inotify.max_user_watches=524288"),
)
SYSCTL_FILE = "/etc/sysctl.d/99-sheerplan.conf"
# The second version of the format is the one that containerd 1.7 and 2 both read.
CONTAINERD = f"""\
version = 2

[plugins."io.containerd.grpc.v1.cri".registry]
config_path = "{REGISTRY_HOSTS}"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true
"""


def prepare(node: Node) -> None:
    for extra in node.settings.mounts:
        node.once(f"mount {extra.path}", partial(volume.mount_extra, node, extra))
    node.once("install packages", lambda: install_packages(node))
    node.once("install tools", lambda: install_tools(node))
    node.once("write files", lambda: write_files(node))
    node.once("set up the kernel", lambda: set_up_kernel(node))
    node.once("start containerd", lambda: node.host.run("systemctl", "restart", "containerd"))


def install_packages(node: Node) -> None:
    # Security updates go on, but nothing restarts under a running cluster.
    node.host.write("/etc/needrestart/conf.d/sheerplan.conf", "$nrconf{restart} = 'l';\n")
    node.host.write(
        "/etc/apt/apt.conf.d/99sheerplan", 'Unattended-Upgrade::Automatic-Reboot "false";\n'
    )
    _install(node.host, *PACKAGES, *node.settings.packages)
    node.host.run("apt-mark", "hold", "containerd")
    node.host.write("/etc/containerd/config.toml", CONTAINERD)


def _install(host: Host, *packages: str) -> None:
    host.run("dpkg", "--configure", "--pending")  # an instance can be stopped halfway
    host.run("apt-get", "update", "--error-on=any")
    host.run(
        *("apt-get", "install", "--yes", "--no-install-recommends"),
        *("--allow-downgrades", "--allow-change-held-packages"),
        *("-o", "DPkg::Lock::Timeout=300", "-o", "DPkg::Options::=--force-confold"),
        *("--", *packages),
        timeout=900,
    )


def install_tools(node: Node) -> None:
    for tool in node.settings.tools:
        install_tool(node, tool)


def install_tool(node: Node, tool: Tool) -> None:
    host = node.host
    if host.path(tool.path).exists():
        return
    download = tool.downloads[node.instance.architecture]
    path = host.download(download)
    if download.member is None:
        host.write(tool.path, path.read_bytes(), 0o755)
        return
    with tarfile.open(path) as archive:
        files = {normpath(entry.name): entry for entry in archive if entry.isfile()}
        if download.member not in files:
            raise Trouble(f"{download.url} has no file {download.member}.")
        others = sorted(files.keys() - {download.member}) if tool.whole_archive else []
        targets = {name: f"{dirname(tool.path)}/{basename(name)}" for name in others}
        for name, target in (targets | {download.member: tool.path}).items():  # `path` comes last
            content = archive.extractfile(files[name])
            assert content
            host.write(target, content.read(), 0o755)


def write_files(node: Node) -> None:
    for file in node.settings.files:
        content = node.store.read(file.source) if file.source else file.content.encode()
        node.host.write(file.path, base64.b64decode(content) if file.base64 else content, file.mode)


def set_up_kernel(node: Node) -> None:
    modules = (*MODULES, *node.settings.modules)
    node.host.write("/etc/modules-load.d/sheerplan.conf", "\n".join(modules) + "\n")
    node.host.run("modprobe", "--all", "--", *modules)
    node.host.write(SYSCTL_FILE, "\n".join((*SYSCTLS, *node.settings.sysctls)) + "\n")
    node.host.run("sysctl", f"--load={SYSCTL_FILE}")


def start_hooks(node: Node) -> None:
    """Each is a step, so that one that fails is named and those before it don't run again."""
    host, units = node.host, node.settings.units

    def write() -> None:
        for unit in units:
            if unit.text is not None:
                host.write(f"/etc/systemd/system/{unit.name}", unit.text)
        host.run("systemctl", "daemon-reload")

    def start(name: str, text: str | None) -> None:
        if text is None:
            host.run("systemctl", "mask", "--now", "--", name)
        else:
            host.run("systemctl", "enable", "--", name)
            host.run("systemctl", "start", "--", name, timeout=900)

    node.once("write units", write)
    for unit in units:
        node.once(f"start {unit.name}", partial(start, unit.name, unit.text))
