"""kops' preview as text, and what must never be kept of its output."""

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from planner.kops import allowed, preview
from planner.kops.process import Redaction
from planner.manifest.reader import read
from planner.plans import PlannerError
from tests.planner.emulated import sources
from tests.planner.kops.built import NAME, edited
from tests.planner.kops.test_specs import MANIFEST

END = "Must specify --yes to apply changes\n"


def field(name, *lines):
    if len(lines) == 1:
        return f"  \t{name:20}\t{lines[0]}\n"
    return f"  \t{name:20}\n" + "".join(f"  \t{'':20}\t{line}\n" for line in [*lines, ""])


def text(
    tags="a: 1, b: ", generation=("+   generation: 1",), deletes=("sg-1: port=22", "sg-2: port=22")
):
    return "".join(
        [
            "Will create resources:\n  SecurityGroupRule/from-192.0.2.0/24-to-nodes\n",
            field("SecurityGroup", "name:nodes id:sg-1"),
            field("SpotPrice", ""),
            field("Tags", f"{{{tags}}}"),
            "\nWill modify resources:\n  AutoscalingGroup/nodes\n",
            field("MaxSize", " 1 -> 5"),
            "\n  ManagedFile/cluster-completed.spec\n",
            field("Contents", "...", *generation, "  spec:", "+   - 192.0.2.0/24", "..."),
            "\nItems will be deleted only when the --prune flag is specified:\n",
            *(f"  SecurityGroupRule    {one}\n" for one in deletes),
            "\nItems will be deleted during update:\n",
            "  VPCCIDRBlock         vpc-1: cidr=10.1.0.0/16\n\n",
            END,
        ]
    )


def test_each_section_becomes_changes():
    assert [(c.action, c.address, c.fields, c.pruned) for c in preview.parse(text())] == [
        (
            "create",
            "SecurityGroupRule/from-192.0.2.0/24-to-nodes",
            {"SecurityGroup": "name:nodes", "SpotPrice": "", "Tags": "{a: 1, b: }"},
            False,
        ),
        ("delete", "SecurityGroupRule/sg-1: port=22", {}, True),
        ("delete", "SecurityGroupRule/sg-2: port=22", {}, True),
        ("delete", "VPCCIDRBlock/vpc-1: cidr=10.1.0.0/16", {}, False),
        ("update", "AutoscalingGroup/nodes", {"MaxSize": "1 -> 5"}, False),
        ("update", "ManagedFile/cluster-completed.spec", {"Contents": "+   - 192.0.2.0/24"}, False),
    ]


def test_two_previews_of_one_edit_are_equal():
    other = text("b: , a: 1", ["  metadata:"], ["sg-2: port=22", "sg-1: port=22"])
    banner = f"\n{'*' * 81}\n\nA new kops version is available: 1.37.0\n\n{'*' * 81}\n\n"
    assert preview.parse(banner + other) == preview.parse(text())


def test_a_new_generation_alone_is_no_change():
    entry = "  ManagedFile/cluster-completed.spec\n" + field("Contents", "...", "-   generation: 1")
    assert preview.parse(f"Will modify resources:\n{entry}\n{END}") == ()
    assert preview.parse("No changes need to be applied\n") == ()


@pytest.mark.parametrize(
    "odd",
    [
        "",
        END,
        text().removesuffix(END),
        text().replace(END, "No changes need to be applied\n"),
        text().replace("Will modify", "Will replace"),
        text().replace(field("MaxSize", " 1 -> 5"), "   internal consistency error!\n"),
        "Something new\nNo changes need to be applied\n",
    ],
)
def test_unknown_text_is_never_no_changes(odd):
    with pytest.raises(PlannerError, match="doesn't know"):
        preview.parse(odd)


def test_a_resumed_run_may_have_less_to_do_but_nothing_else():
    approved = preview.parse(text())
    rest, wider = approved[3:], preview.parse(text().replace("1 -> 5", "2 -> 5"))
    assert list(preview.differences(approved, rest, resume=True)) == []
    assert len(list(preview.differences(approved, rest, resume=False))) == 3
    (line,) = preview.differences(approved, wider, resume=True)
    assert "update AutoscalingGroup/nodes" in line


@pytest.mark.parametrize("prefix", ["", "  \t\t+     "])
@pytest.mark.parametrize("size", [256, 1024])
def test_no_line_of_a_private_key_is_kept(prefix, size):
    key = (
        ec.generate_private_key(ec.SECP256R1())
        if size == 256
        else rsa.generate_private_key(65537, size)
    )
    form = serialization.PrivateFormat.TraditionalOpenSSL
    pem = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()
    body = pem.splitlines()[1:-1]
    for lines in (pem.splitlines(), body[:-1], [pem.replace("\n", "\\n")], ["".join(body)]):
        kept = "\n".join(map(Redaction(), [*(prefix + line for line in lines), "Done."]))
        assert not any(line[:12] in kept for line in body)
        assert kept.endswith("\nDone.")


def test_hashes_stay_readable():
    line = f"+ - {'7e' * 32}@https://example.com/kubelet NodeupConfigHash: {'cGTO' * 10}E8w="
    assert Redaction()(line) == line


def refused(fields, listed=()):
    manifest, stored = (read(sources(one)).manifest for one in (edited(MANIFEST, fields), MANIFEST))
    return [(finding.code, finding.path) for finding in allowed.check(manifest, stored, listed)]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("channel", "file:///srv/channel"),
        ("channel", "/srv/channel"),
        ("channel", "//example.com/channel"),
        ("channel", "https://mirror.example.com.example.org/stable"),
        ("channel", "https://mirror.example.com/kops/%2e%2e/other"),
        ("kubernetesVersion", "https://example.com/v1.34.3"),
        ("assets.fileRepository", "https://example.com/files"),
        ("assets.containerRegistry", "registry.example.com"),
        ("addons[0].manifest", "s3://other/addon.yaml"),
        ("keyStore", "file:///srv/pki"),
        ("secretStore", "s3://state/another.k8s.local/secrets"),
        ("configStore", f"s3://state/{NAME}/../another.k8s.local"),
        ("etcdClusters[0].backups.backupStore", "s3://elsewhere/etcd"),
        ("serviceAccountIssuerDiscovery.discoveryStore", "s3://elsewhere"),
        ("containerd.packages.urlAmd64", "https://example.com/containerd.tar.gz"),
        ("kubeDNS.coreDNSImage", "registry.example.com:5000/coredns:1"),
        ("kubeAPIServer.image", "localhost/apiserver:1"),
        ("networking.cilium.registry", "registry.example.com"),
    ],
)
def test_a_manifest_cannot_lead_kops_to_a_file_or_another_host(path, value):
    fields = {"addons": [{"manifest": value}]} if path.startswith("addons") else {path: value}
    listed = ["https://mirror.example.com/kops"]
    assert refused(fields, listed) == [("location-not-allowed", f"spec.{path}")]


def test_usual_and_listed_locations_are_allowed():
    fields = {
        "channel": "alpha",
        "keyStore": f"s3://state/{NAME}/pki",
        "assets.fileRepository": "https://mirror.example.com/kops/files",
        "kubeDNS.coreDNSImage": "coredns/coredns:1.12.0",
        "metricsServer.image": "registry.k8s.io/metrics-server/metrics-server:v0.8.0",
        "certManager.image": "registry.example.com/cert-manager:1",
    }
    assert refused(fields, ["https://mirror.example.com/kops/", "registry.example.com"]) == []
