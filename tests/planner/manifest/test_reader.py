import json
from ipaddress import IPv4Network

import pytest
import yaml

from planner.manifest.editor import edit
from planner.manifest.reader import ManifestError, Source, as_text, read
from tests.planner.manifest.samples import (
    CLUSTER,
    NODES,
    TEXT,
    changed,
    findings,
    group,
    line_of,
    problems,
    reading,
)

DOCUMENTS = list(yaml.safe_load_all(TEXT))
PARTS = TEXT.split("---\n")
FORMS = {
    "CRLF": [TEXT.replace("\n", "\r\n").encode()],
    "BOM": [TEXT.encode("utf-8-sig")],
    "UTF-16": [TEXT.encode("utf-16")],
    "spare documents": [f"---\n---\n# nothing\n---\n{TEXT}---\n{{}}\n...\n".encode()],
    "any order": ["---\n".join(reversed(PARTS)).encode()],
    "several files": [part.strip().encode("utf-8-sig") for part in PARTS],
    "JSON array": [json.dumps(DOCUMENTS, indent="\t").encode()],
    "JSON objects": [json.dumps(document).encode() for document in DOCUMENTS],
    "List": [yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": DOCUMENTS}).encode()],
    "old apiVersion": [TEXT.replace("kops.k8s.io/v1", "kops/v1").encode()],
    "ControlPlane": [TEXT.replace("role: Master", "role: control-plane").encode()],
    "letter case": [TEXT.replace("us-east", "US-EAST").replace("Private", "private").encode()],
    "stray spaces": [TEXT.replace("t3.medium", "' t3.medium '").encode()],
    "nulls": [
        TEXT.replace("spec:\n  k", "spec:\n  networkID:\n  dnsZone: ''\n  iam: ~\n  k").encode()
    ],
    "bookkeeping": [
        TEXT.replace(
            "metadata:", "status: {}\nmetadata:\n  creationTimestamp: null\n  generation: 3"
        ).encode()
    ],
    "merge key": [
        TEXT.replace(
            "  - name: a\n    zone: us-east-1a", "  - <<: &z {zone: us-east-1a}\n    name: a"
        )
        .replace("zone: us-east-1a, type: U", "<<: *z, type: U")
        .encode()
    ],
}


def meaning(manifest):
    def bare(value):
        if isinstance(value, dict):
            return {key: bare(item) for key, item in value.items() if key != "place"}
        return [bare(item) for item in value] if isinstance(value, tuple) else value

    documents = (manifest.cluster, *manifest.groups)
    return {document.name: bare(document.model_dump()) for document in documents}


def only_error(text):
    (problem,) = problems(text)
    return problem


def test_the_sample_is_read_into_the_models():
    manifest = reading().manifest
    assert (manifest.name, manifest.cluster.region) == ("demo.example.com", "us-east-1")
    assert manifest.spec.network_cidr == IPv4Network("172.20.0.0/16")
    assert [g.spec.sizes for g in manifest.groups] == [(1, 1), (1, 3)]
    place = manifest.groups[1].spec.place / "maxSize"
    assert (place.document, place.line) == (NODES, line_of(TEXT, "maxSize"))
    assert problems(TEXT) == []


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_means_the_same_before_and_after_storing(form):
    sources = [Source(f"{i}.yaml", data) for i, data in enumerate(FORMS[form])]
    for result in (read(sources), reading(as_text(sources))):
        assert meaning(result.manifest) == meaning(reading().manifest)
        assert {finding.severity for finding in result.findings} <= {"note"}


def test_yaml_is_stored_as_written_and_json_as_yaml():
    assert as_text([Source("a", FORMS["CRLF"][0])]) == TEXT.replace("\n", "\r\n")
    stored = as_text([Source("a", b'[{"kind": "X", "a": 1.30, "b": "1.30", "c": "y", "d": true}]')])
    assert stored == 'kind: X\na: 1.30\nb: "1.30"\nc: "y"\nd: true\n'.replace('"1.30"', "'1.30'")
    with pytest.raises(ManifestError, match="UTF-8"):
        as_text([Source("a", "name: café".encode("cp1252"))])


def test_scalars_keep_their_text():
    text = TEXT.replace("  api:", "  cloudLabels: {v: 1.30, on: yes, id: 012, none: }\n  api:")
    labels = {"v": "1.30", "on": "yes", "id": "012", "none": ""}
    assert reading(text).manifest.spec.cloud_labels == labels


@pytest.mark.parametrize(("word", "value"), [("yes", True), ("Off", False), ("'true'", True)])
def test_booleans_are_those_of_yaml_1_1(word, value):
    manifest = reading(f"{TEXT}  instanceProtection: {word}\n").manifest
    assert manifest.groups[1].spec.instance_protection is value


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("  minSize", "\tminSize", "tab"),
        ("  minSize: 1", "  minSize:\u00a01", "non-breaking"),
        ("  minSize: 1", "  minSize: {{ n }}x", "template"),
        ("  minSize: 1", "  minSize: ***", "redacted"),
        ("  minSize: 1", "  minSize: *nothing", "*nothing"),
        ("  minSize: 1", "  minSize: &a [*a]", "*a"),
        ("  minSize: 1", "  minSize: a: b", "isn't valid YAML"),
    ],
)
def test_unreadable_text_names_its_line_and_cause(old, new, words):
    result = reading(TEXT.replace(old, new))
    (finding,) = result.findings
    assert result.manifest is None
    assert (finding.line, finding.concern) == (line_of(TEXT, old), "identity")
    assert words in finding.message


@pytest.mark.parametrize(
    "value", ["<redacted>", "REDACTED", "vpc-xxxxxxxx", "{{ .vpc }}", "${vpc}", "[redacted]"]
)
def test_a_redacted_value_is_named_as_such_and_dropped(value):
    text = TEXT.replace("  api:", f"  networkID: {value}\n  api:")
    problem = only_error(text)
    assert (problem.code, problem.path) == ("placeholder", "spec.networkID")
    assert reading(text).manifest.dropped == {(CLUSTER, "spec.networkID")}


def test_scripts_and_policies_may_hold_what_looks_like_a_placeholder():
    part = {"name": "a.sh", "type": "text/x-shellscript", "content": " echo ${HOME} <xxx>\n"}
    text = changed(nodes={"additionalUserData": [part]})
    assert problems(text) == []
    assert reading(text).manifest.groups[1].spec.additional_user_data[0].content == part["content"]


@pytest.mark.parametrize(
    ("old", "new", "code", "path"),
    [
        ("networkCIDR", "networkCidr", "unknown-field", "spec.networkCidr"),
        ("kind: Cluster", "kind: cluster", "unknown-kind", "kind"),
        ("maxSize", "maxSizes", "unknown-field", "spec.maxSizes"),
        ("role: Node", "Role: Node", "unknown-field", "spec.Role"),
        ("172.20.0.0/16", "172.20.9.1/16", "cidr-host-bits", "spec.networkCIDR"),
        ("[198.51.100.0/24]", "198.51.100.0/24", "wrong-type", "spec.kubernetesApiAccess"),
        ("type: Private", "type: Privat", "invalid-choice", "spec.subnets[0].type"),
        ("cluster: demo", "cluster: other", "other-cluster", "metadata.labels.kops.k8s.io/cluster"),
        ("  name: demo", "  name: Demo", "invalid-name", "metadata.name"),
        ("    loadBalancer:", "  loadBalancer:", "unknown-field", "spec.loadBalancer"),
    ],
)
def test_one_mistake_gives_one_error_whose_edits_fix_it(old, new, code, path):
    text = TEXT.replace(old, new)
    (error,) = [finding for finding in findings(text) if finding.severity == "error"]
    assert (error.code, error.path, error.line) == (code, path, line_of(TEXT, old))
    assert meaning(reading(edit(text, error.edits)).manifest) == meaning(reading().manifest)


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("kubeDNS.nodeLocalDns", "Did you mean nodeLocalDNS?"),
        ("nodeLocalDNS", "It belongs at spec.kubeDNS.nodeLocalDNS."),
        ("machineType", "It belongs in the InstanceGroup document, at spec.machineType."),
    ],
)
def test_an_unknown_field_names_the_right_one_and_the_schema(path, advice):
    problem = only_error(changed({path: {"enabled": True}}))
    assert (problem.severity, problem.path, problem.fix) == ("error", f"spec.{path}", advice)
    assert "v1alpha2" in problem.message


def test_a_moved_block_keeps_the_types_of_its_values():
    block = {"maxSurge": 1, "maxUnavailable": "25%", "drainAndTerminate": False}
    text = changed({"rollingUpdates": block})
    assert edit(text, only_error(text).edits) == changed({"rollingUpdate": block})


def test_an_unapplied_block_gets_one_warning_that_names_its_fields():
    text = changed({"karpenter": {"enabled": True, "logLevel": "debug"}})
    problem = only_error(text)
    assert (problem.severity, problem.path) == ("warning", "spec.karpenter")
    assert "enabled and logLevel" in problem.message
    assert [place.path for place in reading(text).unapplied] == ["spec.karpenter"]


def test_what_kops_always_writes_gets_only_notes():
    usual = {
        "channel": "stable",
        "authorization.rbac": {},
        "iam.legacy": False,
        "etcdClusters[0].manager.backupRetentionDays": 90,
    }
    notes = " ".join(finding.message for finding in findings(changed(usual)))
    assert problems(changed(usual)) == []
    assert all(path.replace("[0]", "[]") in notes for path in usual)
    assert only_error(changed({"iam.legacy": True})).code == "field-not-applied"


@pytest.mark.parametrize("value", ["many", "010", "1.5", "9" * 5_000, "[1]"], ids=range(5))
def test_unapplied_values_are_type_checked_too(value):
    problem = only_error(f"{TEXT}  kubelet: {{maxPods: {value}}}\n")
    assert (problem.code, problem.path) == ("wrong-type", "spec.kubelet.maxPods")


def test_findings_keep_the_files_indices_after_a_drop():
    text = changed({"sshAccess": ["office", "203.0.113.7", "0.0.0.0/0"]})
    found = {f.code: f.path for f in findings(text) if "ssh" in f.path}
    assert found == {
        "invalid-cidr": "spec.sshAccess[0]",
        "cidr-without-mask": "spec.sshAccess[1]",
        "open-to-everyone": "spec.sshAccess[2]",
    }
    assert reading(text).manifest.spec.ssh_access == ("203.0.113.7/32", "0.0.0.0/0")


def test_a_duplicate_key_names_both_lines():
    problem = only_error(f"{TEXT}  minSize: 2\n")
    assert f"lines {line_of(TEXT, 'minSize')} and {len(TEXT.splitlines()) + 1}" in problem.message


@pytest.mark.parametrize(
    ("text", "code", "concern"),
    [
        ("", "no-cluster", "identity"),
        (f"{TEXT}---\n{PARTS[0].replace('demo', 'two')}", "several-clusters", "identity"),
        (TEXT.replace("---\n", ""), "duplicate-key", "identity"),
        (f"{TEXT}---\n{PARTS[2]}", "duplicate-group", "design"),
        (TEXT.replace("  name: demo.example.com\n", ""), "missing-field", "identity"),
        (TEXT.replace("s3://example-state", "<state>"), "placeholder", "identity"),
        (TEXT.replace("configBase", "configbase"), "unknown-field", "identity"),
        (TEXT.replace("v1alpha2", "v1alpha1", 1), "api-version", "identity"),
        (TEXT.replace("name: nodes", "name: my nodes"), "invalid-name", "design"),
        (TEXT.replace("role: Node", "role: APIServer"), "role-not-supported", "support"),
        (TEXT.replace("  role: Master\n", ""), "missing-field", "design"),
        (f"{TEXT}---\nkind: ConfigMap\n", "document-not-applied", "design"),
        (f"{TEXT}---\nspec: {{}}\n", "missing-field", "design"),
        (f"{TEXT}---\nsome words\n", "not-a-document", "design"),
    ],
    ids=range(14),
)
def test_an_error_in_the_documents_is_reported_once_with_its_concern(text, code, concern):
    problem = only_error(text)
    assert (problem.code, problem.concern) == (code, concern)


def test_instance_groups_without_subnets_get_kops_defaults():
    text = changed(nodes={"subnets": None}, more=[group("bastions", "Bastion")])
    assert [g.spec.subnets for g in reading(text).manifest.groups[1:]] == [("a",), ("utility-a",)]


def test_json_may_escape_an_emoji_and_a_comment_in_it_is_named():
    documents = list(yaml.safe_load_all(TEXT))
    notes = documents[0]["metadata"]["annotations"] = {"a": "🚀", "b": r"\ud83d\ude80"}
    text = json.dumps(documents, indent=1)
    assert reading(text).manifest.cluster.metadata.annotations == notes
    (finding,) = reading(text.replace("{\n", "{\n// the shop\n", 1)).findings
    assert (finding.line, "// comment" in finding.message) == (3, True)
