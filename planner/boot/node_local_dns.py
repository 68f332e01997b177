"""NodeLocal DNSCache.

It binds only its link-local address, and the kubelets hand that to pods. Binding the Service's
address too works with iptables alone: IPVS and Cilium take that address first.
"""

from planner.boot import versions
from planner.boot.context import BootContext
from planner.boot.node.settings import Addon, Json

NAME = "node-local-dns"
HEALTH_PORT, METRICS_PORT = 8080, 9253


def addon(ctx: BootContext) -> Addon:
    metadata = {"name": NAME, "namespace": "kube-system", "labels": {"k8s-app": NAME}}
    config = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"Corefile": _corefile(ctx)}}
    daemons = {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "spec": {
            "selector": {"matchLabels": {"k8s-app": NAME}},
            "updateStrategy": {"rollingUpdate": {"maxUnavailable": "10%"}},
            "template": _pod(ctx),
        },
    }
    return Addon(name=NAME, objects=tuple(o | {"metadata": metadata} for o in (config, daemons)))


def _corefile(ctx: BootContext) -> str:
    cache = ctx.spec.kube_dns.node_local_dns
    if cache.external_core_file:
        return cache.external_core_file
    coredns = f"forward . {ctx.dns_address} {{\n        force_tcp\n    }}"
    elsewhere = coredns if cache.forward_to_kube_dns else "forward . /etc/resolv.conf"
    health = f"health {cache.local_ip}:{HEALTH_PORT}"
    zones = {
        ctx.spec.cluster_dns_domain: [coredns, health],
        "in-addr.arpa": [coredns],
        "ip6.arpa": [coredns],
        ".": [elsewhere],
    }
    # "No such name" is kept only briefly, since a Service may be about to appear.
    caching = "cache {\n        success 9984 30\n        denial 9984 5\n    }"
    always = ["errors", caching, "reload", "loop", f"bind {cache.local_ip}"]
    always.append(f"prometheus :{METRICS_PORT}")
    blocks = (
        f"{zone}:53 {{\n" + "".join(f"    {line}\n" for line in (*always, *own)) + "}\n"
        for zone, own in zones.items()
    )
    return "".join(blocks) + cache.additional_config


def _pod(ctx: BootContext) -> Json:
    cache = ctx.spec.kube_dns.node_local_dns
    probe = {"host": cache.local_ip, "path": "/health", "port": HEALTH_PORT}
    container = {
        "name": "node-cache",
        "image": cache.image or versions.NODE_CACHE_IMAGE,
        "args": ["-localip", cache.local_ip, "-conf", "/etc/Corefile", "-upstreamsvc", "kube-dns"],
        "resources": {"requests": {"cpu": cache.cpu_request, "memory": cache.memory_request}},
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
        "ports": [{"name": "metrics", "containerPort": METRICS_PORT, "protocol": "TCP"}],
        "livenessProbe": {"httpGet": probe, "initialDelaySeconds": 60, "timeoutSeconds": 5},
        "volumeMounts": [
            {"name": "lock", "mountPath": "/run/xtables.lock"},
            {"name": "config", "mountPath": "/etc/coredns"},
            {"name": "stub-domains", "mountPath": "/etc/kube-dns"},
        ],
    }
    # The cache reads Corefile.base, and writes the file that it runs from.
    items = [{"key": "Corefile", "path": "Corefile.base"}]
    return {
        "metadata": {"labels": {"k8s-app": NAME}, "annotations": cache.pod_annotations},
        "spec": {
            "priorityClassName": "system-node-critical",
            "hostNetwork": True,
            "dnsPolicy": "Default",
            "automountServiceAccountToken": False,
            "tolerations": [{"operator": "Exists"}],
            "containers": [container],
            "volumes": [
                {"name": "lock", "hostPath": {"path": "/run/xtables.lock", "type": "FileOrCreate"}},
                {"name": "config", "configMap": {"name": NAME, "items": items}},
                {"name": "stub-domains", "configMap": {"name": "kube-dns", "optional": True}},
            ],
        },
    }
