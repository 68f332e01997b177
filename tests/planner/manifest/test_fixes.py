"""A finding's fix changes what it names, and keeps the comments and the order of the rest."""

import re

import pytest

from planner import api

TEXT = """\
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: demo.k8s.local  # as in the wiki
spec:
  # Ask the security team first.
  sshAccess:  # who may log in
    # the office
    - 198.51.100.0/24  # second floor
    # - 192.0.2.0/24
  api:  # for kubectl
    # One for each cluster.
    loadBalancer:  # an NLB
      type: Public  # for now
      class: Network
  kubelet:
    maxPods: 50  # small nodes
  # Whoever runs kubectl.
  kubernetesApiAccess: [  # reviewed yearly
    198.51.100.0/24,  # office
    203.0.113.0/24  # VPN
  ]
  kubernetesVersion: "1.34.1"
  networkCIDR: 10.0.0.0/16  # from the address plan
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}  # carefully
  etcdClusters:
  - name: main  # the only one
    etcdMembers: [{name: a, instanceGroup: control}]
  subnets:
  - name: main
    type: Public  # no NAT gateway
    zone: us-east-1a
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: control}
spec: {role: Master, machineType: t3.medium, subnets: [main]}  # one is enough
"""
BALANCER = TEXT[TEXT.index("    # One for each") : TEXT.index("  kubelet:")]
VERSION = '  kubernetesVersion: "1.34.1"\n'
CIDR = "  networkCIDR: 10.0.0.0/16  # from the address plan\n"


def fixed(text):
    findings = api.check([api.Source("cluster.yaml", text.encode())]).findings
    return api.edit(text, next(finding.edits for finding in findings if finding.edits))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("sshAccess:", "sshAcess:"),
        ("kubernetesApiAccess:", "adminAccess:"),
        ("maxSurge", "maxsurge"),
        ("machineType", "instanceType"),
        ("etcdMembers", "members"),
        ("- name: main  #", "- Name: main  #"),
        ("  name: demo", "  Name: demo"),
        ("  name: demo", "  name: Demo"),
        ("type: Public  # no", "type: Publik  # no"),
        ("10.0.0.0/16", "10.0.0.1/16"),
        (BALANCER, re.sub("(?m)^  ", "", BALANCER)),
        ("second floor\n", "second floor\n    - 198.51.100.0/24\n"),
    ],
)
def test_a_fix_restores_the_text_as_it_was_meant(right, wrong, newline):
    text, expected = (t.replace("\n", newline) for t in (TEXT.replace(right, wrong, 1), TEXT))
    assert text != expected
    assert fixed(text) == expected


def test_a_key_that_is_indented_too_far_stays_on_its_line():
    lines = "  # Route 53\n  dnsZone: example.com  # shared\n"
    expected = TEXT.replace("small nodes\n", f"small nodes\n{lines}")
    assert fixed(expected.replace(lines, re.sub("(?m)^ ", "   ", lines))) == expected


def test_a_quoted_key_keeps_its_quotes():
    expected = TEXT.replace("sshAccess", '"sshAccess"')
    assert fixed(expected.replace("sshAccess", "sshAcess")) == expected


def test_a_key_that_moves_between_brackets_leaves_its_comments_above_them():
    text = TEXT.replace(CIDR, f"  # By hand.\n  drainAndTerminate: false  # until May\n{CIDR}")
    moved = "  # By hand.\n  # until May\n  rollingUpdate: {"
    expected = TEXT.replace("  rollingUpdate: {", moved)
    assert fixed(text) == expected.replace(": 0}", ": 0, drainAndTerminate: false}")


def test_a_map_that_loses_its_only_key_stays_a_map():
    text = TEXT.replace(VERSION, f"{VERSION}  iam:  # roles\n    channel: alpha  # early\n")
    assert fixed(text) == TEXT.replace(
        VERSION, f"{VERSION}  iam: {{}}  # roles\n  channel: alpha  # early\n"
    )


def test_removing_the_only_entry_keeps_the_comments_of_its_key():
    block = "  cloudLabels:  # billing\n    # Ask finance.\n"
    text = TEXT.replace(VERSION, f"{VERSION}{block}    KubernetesCluster: other\n")
    assert fixed(text) == TEXT.replace(VERSION, VERSION + block.replace(":", ": {}"))


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("198.51.100.0/24,\n    203.0.113.0/24  # VPN\n", "203.0.113.0/24  # VPN\n"),
        ("203.0.113.0/24,  # VPN\n    203.0.113.0/24]\n#", "203.0.113.0/24,  # VPN\n    ]\n#"),
    ],
)
def test_removing_an_entry_between_brackets_keeps_the_comments_of_the_others(wrong, right):
    old = "203.0.113.0/24  # VPN\n"
    assert fixed(TEXT.replace(old, wrong)) == TEXT.replace(old, right)
