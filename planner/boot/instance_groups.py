"""Each instance group's settings. Whatever goes in here replaces instances when it changes."""

import json
import re
from collections.abc import Iterator, Mapping
from posixpath import basename, dirname

from planner import names
from planner.boot import api_server, cni, hooks, options, versions
from planner.boot.context import BootContext, assets_of
from planner.boot.control_plane import control_plane
from planner.boot.node.settings import REGISTRY_HOSTS, File, Json, Mount, Settings
from planner.manifest.components import FileAsset, Kubelet
from planner.manifest.models import InstanceGroup, Manifest

CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"
ROLE_LABELS = {"Master": CONTROL_PLANE_ROLE, "Node": "node-role.kubernetes.io/node"}
REGISTRY_CONFIG = "/etc/kubernetes/sheerplan/registries.json"
MODE = re.compile(r"0?[0-7]{3,4}")
# The kubelet won't start with a label of these domains that it doesn't know.
_RESERVED = re.compile(r"([^/]*\.)?(k8s|kubernetes)\.io/")
# What the kubelet otherwise sets itself, and with protectKernelDefaults only checks.
_KERNEL_DEFAULTS = (
    *("vm.overcommit_memory=1", "vm.panic_on_oom=0", "kernel.panic=10", "kernel.panic_on_oops=1"),
    *("kernel.keys.root_maxkeys=1000000", "kernel.keys.root_maxbytes=25000000"),
)
_IPVS_MODULES = ("ip_vs", "ip_vs_rr", "ip_vs_wrr", "ip_vs_sh", "nf_conntrack")


def settings(ctx: BootContext, group: InstanceGroup) -> Settings:
    spec, own, member = ctx.spec, group.spec, group.spec.role == "Master"
    assets, kubelet = assets_of(ctx.manifest, group), _kubelet(ctx, group)
    registry = spec.iam.allow_container_registry
    sysctls = (entry.partition("=") for entry in (*spec.sysctl_parameters, *own.sysctl_parameters))
    ipvs = options.configuration(spec.kube_proxy, ctx.version.minor).get("mode") == "ipvs"
    return Settings(
        cluster=ctx.manifest.name,
        group=group.name,
        location=ctx.location,
        version=str(ctx.version),
        control_plane=control_plane(ctx, group, assets) if member else None,
        registration=_registration(ctx, group),
        kubelet=kubelet,
        mounts=tuple(
            Mount(
                device=mount.device,
                path=mount.path,
                filesystem=mount.filesystem,
                format_options=mount.format_options,
                mount_options=mount.mount_options,
            )
            for mount in own.volume_mounts
        ),
        files=(
            *cni.files(ctx),
            *_mirrors(spec.containerd.registry_mirrors | own.containerd.registry_mirrors),
            *([_registry_config()] if registry else []),
            *(api_server.files(ctx, assets) if member else ()),
            *map(_file, assets.values()),
        ),
        units=(*cni.units(ctx), *hooks.units(ctx.manifest, group)),
        sysctls=(
            *(_KERNEL_DEFAULTS if kubelet.get("protectKernelDefaults") else ()),
            *(f"{name.strip()}={value.strip()}" for name, _, value in sysctls),
        ),
        modules=_IPVS_MODULES if ipvs else (),
        packages=tuple(dict.fromkeys([*spec.packages, *own.packages])),
        tools=(
            versions.cni_plugins(),
            *(versions.control_plane_tools(ctx.version) if member else ()),
            *([versions.registry_helper()] if registry else []),
        ),
        bridge_network=ctx.manifest.provider == "kubenet",
        non_masquerade=cni.non_masquerade(ctx),
        max_pods_by_interfaces=spec.networking.pods_use_vpc_addresses,
        warm_pool=bool(own.warm_pool or (spec.warm_pool and not member)),
    )


def labels(manifest: Manifest, group: InstanceGroup) -> dict[str, str]:
    result = {ROLE_LABELS[group.spec.role]: "", names.GROUP_TAG: group.name}
    for layer in _layers(manifest, group):
        result |= layer.node_labels
    return result | group.spec.node_labels


def taints(manifest: Manifest, group: InstanceGroup) -> list[Json]:
    """A list stands in for kubeadm's own taint, so that one is added."""
    texts = [f"{CONTROL_PLANE_ROLE}:NoSchedule"] if group.spec.role == "Master" else []
    texts += [taint for layer in _layers(manifest, group) for taint in layer.taints]
    unique = {}
    for text in (*texts, *group.spec.taints):
        pair, _, effect = text.partition(":")
        key, _, value = pair.partition("=")
        effect = effect or "NoSchedule"
        unique[key, effect] = {"key": key, "effect": effect} | ({"value": value} if value else {})
    return list(unique.values())


def _layers(manifest: Manifest, group: InstanceGroup) -> Iterator[Kubelet]:
    yield manifest.spec.kubelet
    if group.spec.role == "Master":
        yield manifest.spec.master_kubelet
    yield group.spec.kubelet


def _kubelet(ctx: BootContext, group: InstanceGroup) -> Json:
    cache, minor = ctx.spec.kube_dns.node_local_dns, ctx.version.minor
    dns = {
        "clusterDNS": [cache.local_ip if cache.enabled else ctx.dns_address],
        "clusterDomain": ctx.spec.cluster_dns_domain,
    }
    layers = (options.configuration(layer, minor) for layer in _layers(ctx.manifest, group))
    return options.merged(dns, *layers)


def _registration(ctx: BootContext, group: InstanceGroup) -> Json:
    """The control plane sets the other labels."""
    allowed = sorted(
        f"{key}={value}"
        for key, value in labels(ctx.manifest, group).items()
        if not _RESERVED.match(key)
    )
    flags = {"node-labels": ",".join(allowed)} if allowed else {}
    if ctx.spec.iam.allow_container_registry:
        flags["image-credential-provider-config"] = REGISTRY_CONFIG
        flags["image-credential-provider-bin-dir"] = dirname(versions.REGISTRY_HELPER_PATH)
    return {"taints": taints(ctx.manifest, group), "kubeletExtraArgs": options.arguments(flags)}


def _file(asset: FileAsset) -> File:
    content = "".join(asset.content.split()) if asset.is_base64 else asset.content
    mode = int(asset.mode, 8) if MODE.fullmatch(asset.mode) else 0o440
    return File(path=asset.target, content=content, base64=asset.is_base64, mode=mode)


def _mirrors(mirrors: Mapping[str, tuple[str, ...]]) -> Iterator[File]:
    """containerd tries the hosts in the file's order, and then the registry itself."""
    for registry, urls in sorted(mirrors.items()):
        hosts = (f'[host.{json.dumps(url)}]\ncapabilities = ["pull", "resolve"]\n' for url in urls)
        folder = "_default" if registry == "*" else registry
        yield File(path=f"{REGISTRY_HOSTS}/{folder}/hosts.toml", content="\n".join(hosts))


def _registry_config() -> File:
    """Permissions alone pull nothing: the kubelet needs a helper to turn them into a password."""
    provider = {
        "name": basename(versions.REGISTRY_HELPER_PATH),
        "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
        "defaultCacheDuration": "12h",
        "matchImages": [
            "*.dkr.ecr.*.amazonaws.com",
            "*.dkr.ecr.*.amazonaws.com.cn",
            "*.dkr.ecr-fips.*.amazonaws.com",
        ],
    }
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1",
        "kind": "CredentialProviderConfig",
        "providers": [provider],
    }
    return File(path=REGISTRY_CONFIG, content=json.dumps(config, indent=1))
