"""kubenet, which the kubelet no longer has: a bridge on each node, and routes in the VPC."""

import json

from planner.boot.node.context import KUBELET, Node
from planner.boot.node.host import Trouble

NETWORK_FILE = "/etc/cni/net.d/10-kubenet.conflist"


def connect(node: Node) -> None:
    """Again and again: a reboot forgets the rule, and a restore can give the node another range."""
    if node.settings.bridge_network:
        node.progress.step("set up the pod network", lambda: _set_up(node))
        node.progress.repeat("pod network", lambda: _set_up(node), lambda: 30)


def _set_up(node: Node) -> None:
    registered = node.look_up("node", node.instance.id, config=KUBELET)
    if not (pods := registered and registered["spec"].get("podCIDR")):
        raise Trouble("Waiting for the node to be given a range for its pods.")
    # The plugin's own masquerading would hide a pod's address from pods on other nodes too.
    kept = node.settings.non_masquerade
    rule = ("POSTROUTING", "--source", pods, "!", "--destination", kept, "--jump", "MASQUERADE")
    iptables = ("iptables", "--wait", "--table", "nat")
    try:
        node.host.run(*iptables, "--check", *rule)
    except Trouble:
        node.host.run(*iptables, "--append", *rule)
    addresses = {"type": "host-local", "ranges": [[{"subnet": pods}]]}
    bridge = {"type": "bridge", "bridge": "cbr0", "ipam": addresses}
    options = dict.fromkeys(("isDefaultGateway", "hairpinMode", "forceAddress"), True)
    host_ports = {"type": "portmap", "capabilities": {"portMappings": True}}
    plugins = [bridge | options, host_ports]
    network = {"cniVersion": "1.0.0", "name": "kubenet", "plugins": plugins}
    if node.host.read(NETWORK_FILE) != (text := json.dumps(network, indent=1)):
        node.host.write(NETWORK_FILE, text)
