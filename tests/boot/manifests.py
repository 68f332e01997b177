"""The manifests that are booted, and those that are only checked."""

import base64

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.boot.disk import STAND_IN_IMAGE
from tests.boot.packages import VERSION

NAME = "boot.k8s.local"
AWKWARD = "n: $(touch /tmp/ran) `id` %H \"quoted\" 'too' \\ é\n"
HOOK = {"name": "greet", "manifest": "Type=oneshot\nExecStart=/usr/bin/touch /etc/greeted\n"}
OWN_PART = {
    "name": "own.cfg",
    "type": "text/cloud-config",
    "content": "#cloud-config\nruncmd:\n- [touch, /etc/own-part]\n",
}


def manifest(members=3, name=NAME, workers=None, plane=None, annotations=None, **spec):
    zones = "abc"[:members]
    spec = {
        "kubernetesVersion": VERSION,
        "configBase": f"s3://state/{name}",
        "networkCIDR": "172.20.0.0/16",
        "subnets": [
            {"name": z, "zone": f"us-east-1{z}", "type": "Public", "cidr": f"172.20.{n}.0/24"}
            for n, z in enumerate(zones, 1)
        ],
        "api": {"dns": {}},
        "kubernetesApiAccess": ["172.20.0.0/16"],
        "sshKeyName": "",
        "networking": {"kubenet": {}},
        "etcdClusters": [
            {
                "name": "main",
                "etcdMembers": [{"name": z, "instanceGroup": f"cp-{z}"} for z in zones],
            }
        ],
    } | spec
    groups = {f"cp-{z}": {"role": "Master", "subnets": [z]} | (plane or {}) for z in zones}
    groups["nodes"] = {"role": "Node", "subnets": ["a"], "minSize": 1, "maxSize": 2} | (
        workers or {}
    )
    documents = [("Cluster", {"name": name, "annotations": annotations or {}}, spec)]
    documents += [
        ("InstanceGroup", {"name": k}, {"machineType": "t3.large"} | v) for k, v in groups.items()
    ]
    return yaml.safe_dump_all(
        {"apiVersion": "kops.k8s.io/v1alpha2", "kind": k, "metadata": m, "spec": s}
        for k, m, s in documents
    )


def booted(members, keepalive=600, annotations=None, version=VERSION):
    """`keepalive` is there to be changed, which makes every node outdated."""
    return manifest(
        members,
        annotations=annotations,
        kubernetesVersion=version,
        workers={
            "nodeLabels": {"kops.k8s.io/instancegroup": "nodes", "example.com/team": "web"},
            "taints": ["example.com/team=web:PreferNoSchedule"],
            "additionalUserData": [OWN_PART],
        },
        kubeAPIServer={"serviceNodePortRange": "31000-31999", "eventTTL": "2h0m0s"},
        kubelet={"maxPods": 42},
        kubeProxy={"proxyMode": "nftables", "conntrackMaxPerCore": 0},
        sysctlParameters=[f"net.ipv4.tcp_keepalive_time={keepalive}"],
        fileAssets=[{"name": "note", "path": "/etc/example/note", "content": AWKWARD}],
        hooks=[HOOK],
    )


def varied():
    policy = "/srv/kubernetes/kube-apiserver/audit.yaml"
    balanced = {"loadBalancer": {"type": "Public"}}
    return {
        "the one that is booted": booted(3),
        "Cilium, OIDC, audit and encryption": manifest(
            1,
            "secure.example.com",
            api=balanced,
            networking={"cilium": {}},
            encryptionConfig=True,
            additionalSans=["k8s.example.com", "203.0.113.7"],
            fileAssets=[{"name": "audit", "path": policy, "content": AWKWARD}],
            kubeAPIServer={
                "oidcIssuerURL": "https://id.example.com",
                "oidcClientID": "n",
                "auditPolicyFile": policy,
                "auditLogPath": "/var/log/audit/api.log",
                "auditLogMaxAge": 10,
                "maxRequestsInflight": 800,
                "enableAdmissionPlugins": ["AlwaysPullImages"],
                "cpuRequest": "500m",
            },
            kubeControllerManager={"horizontalPodAutoscalerSyncPeriod": "30s", "logLevel": 2},
            kubeScheduler={"logLevel": 3},
            kubelet={
                "evictionHard": "memory.available<200Mi,nodefs.available<10%",
                "kubeReserved": {"cpu": "100m", "memory": "256Mi"},
                "imageGCHighThresholdPercent": 80,
                "serializeImagePulls": False,
                "shutdownGracePeriod": "30s",
            },
            plane={"taints": ["example.com/quiet:NoExecute"]},
        ),
        "1.32, Calico, IPVS and NodeLocal DNSCache": manifest(
            1,
            "old.example.com",
            kubernetesVersion="1.32.9",
            networking={"calico": {}},
            kubeProxy={"proxyMode": "ipvs", "ipvsScheduler": "rr"},
            kubeDNS={"nodeLocalDNS": {"enabled": True}},
            workers={"nodeLabels": {"on": "n", "node-role.kubernetes.io/web": ""}},
        ),
        "1.36, Amazon VPC, Arm and compressed user data": manifest(
            1,
            kubernetesVersion="1.36.0",
            api=balanced,
            networking={"amazonvpc": {}},
            iam={"allowContainerRegistry": True},
            hooks=[{"execContainer": {"image": "busybox", "command": ["echo", AWKWARD]}}],
            workers={
                "machineType": "t4g.large",
                "compressUserData": True,
                "additionalUserData": [OWN_PART],
                "warmPool": {"maxSize": 1},
            },
        ),
    }


def web():
    """A pod on a worker, behind a Service."""
    labels = {"app": "web"}
    serve = "mkdir /tmp; echo hello > /tmp/index.html; /busybox httpd -p 80 -h /tmp; /entrypoint"
    container = {"name": "web", "image": STAND_IN_IMAGE, "command": ["/busybox", "sh", "-c", serve]}
    pod = {"containers": [container], "terminationGracePeriodSeconds": 1}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return [
        thing("apps/v1", "Deployment", selector={"matchLabels": labels}, template=template),
        thing("v1", "Service", selector=labels, ports=[{"port": 80}]),
    ]


def stubborn(node):
    """A Deployment whose pod always returns to this node, cordoned or not."""
    labels = {"app": "stubborn"}
    pod = {
        "containers": [{"name": "main", "image": STAND_IN_IMAGE}],
        "nodeSelector": {"kubernetes.io/hostname": node},
        "tolerations": [{"operator": "Exists"}],
        "terminationGracePeriodSeconds": 1,
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    deployment = thing("apps/v1", "Deployment", selector={"matchLabels": labels}, template=template)
    return deployment | {"metadata": {"name": "stubborn"}}


def request(name):
    """For a kubelet's client certificate under this node name."""
    subject = x509.Name.from_rfc4514_string(f"CN=system:node:{name},O=system:nodes")
    key = ec.generate_private_key(ec.SECP256R1())
    signed = (
        x509.CertificateSigningRequestBuilder().subject_name(subject).sign(key, hashes.SHA256())
    )
    spec = {
        "request": base64.b64encode(signed.public_bytes(serialization.Encoding.PEM)).decode(),
        "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
        "usages": ["digital signature", "client auth"],
    }
    return thing("certificates.k8s.io/v1", "CertificateSigningRequest", **spec) | {
        "metadata": {"name": name}
    }


def budget():
    selector = {"matchLabels": {"app": "web"}}
    return thing("policy/v1", "PodDisruptionBudget", minAvailable=1, selector=selector)


def thing(version, kind, **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}
