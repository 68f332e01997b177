"""The objects in S3 through a cluster's life, against the emulator."""

import base64
import json
import logging

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from planner.aws.errors import AwsError
from planner.boot.node.codec import encode
from planner.boot.node.records import Member
from planner.boot.node.settings import PKI_FILES
from planner.manifest.models import NEW_ETCD_VOLUME
from tests.planner.account.designs import NAME, design
from tests.planner.emulated import changed

PREFIX = f"{NAME}/sheerplan/"
SMALL = {"api": {"dns": {}}}  # no load balancer, which makes a run quicker


def get(aws, key, prefix=PREFIX):
    return aws.s3.get_object(Bucket="state", Key=prefix + key)["Body"].read()


def keys(aws, folder):
    rows = aws.s3.list_objects_v2(Bucket="state", Prefix=PREFIX + folder).get("Contents", [])
    return {row["Key"].removeprefix(PREFIX) for row in rows}


def codes(aws, text):
    return [finding.code for finding in aws.plan(text).errors]


def test_keys_are_created_once_reach_only_s3_and_are_deleted_with_all_versions(aws, caplog):
    caplog.set_level(logging.INFO)
    aws.s3.put_bucket_versioning(Bucket="state", VersioningConfiguration={"Status": "Enabled"})
    issuer = {"discoveryStore": "s3://state/oidc"}
    text = design(**SMALL, encryptionConfig=True, serviceAccountIssuerDiscovery=issuer)
    puts = []

    def lose_replies(service, operation, send):
        reply = send()
        puts.append(operation == "put_object")
        if puts[-1] and sum(puts) in (3, 5, 7):
            raise AwsError("InternalError", "lost", maybe_done=True)
        return reply

    aws.intercept, events = lose_replies, []
    outcome = aws.run(text, on_step=events.append)
    aws.intercept, again = None, aws.plan(text)
    assert (outcome.state, again.changes) == ("done", ())

    versions = aws.s3.list_object_versions(Bucket="state", Prefix=f"{PREFIX}pki/")["Versions"]
    assert len(versions) == len(PKI_FILES) + 1
    for stem in ("ca", "etcd/ca", "front-proxy-ca"):
        certificate = x509.load_pem_x509_certificate(get(aws, f"pki/{stem}.crt"))
        key = load_pem_private_key(get(aws, f"pki/{stem}.key"), None)
        assert certificate.public_key() == key.public_key()
    (published,) = json.loads(get(aws, "openid/v1/jwks", "oidc/"))["keys"]
    modulus = int.from_bytes(base64.urlsafe_b64decode(published["n"] + "=="))
    assert (
        modulus
        == load_pem_private_key(get(aws, "pki/sa.key"), None).public_key().public_numbers().n
    )

    secrets = [get(aws, f"pki/{f}").splitlines()[5] for f in PKI_FILES if f.endswith(".key")]
    provider = json.loads(get(aws, "pki/encryption.json"))["resources"][0]["providers"][0]
    secrets.append(provider["secretbox"]["keys"][0]["secret"].encode())
    templates = aws.ec2.describe_launch_template_versions(Versions=["$Latest"])
    everywhere = [
        *(data.model_dump_json().encode() for data in (outcome, again, *events)),
        aws.plan(text, destroy=True).model_dump_json().encode(),
        caplog.text.encode(),
        *(get(aws, key) for key in keys(aws, "") - keys(aws, "pki/")),
        *(
            base64.b64decode(row["LaunchTemplateData"]["UserData"])
            for row in templates["LaunchTemplateVersions"]
        ),
    ]
    assert not [secret for secret in secrets for data in everywhere if secret in data]

    other = design("other.k8s.local", **SMALL, serviceAccountIssuerDiscovery=issuer)
    assert codes(aws, other) == ["name-taken"]
    assert codes(aws, design(**SMALL)) == ["encryption-turned-off"]
    aws.s3.delete_object(Bucket="state", Key=f"{PREFIX}pki/ca.key")
    assert [finding.code for finding in aws.refused(text)] == ["keys-missing"]

    aws.s3.put_object(Bucket="state", Key=f"{PREFIX}backups/1.db", Body=b"Secrets")
    events.clear()
    assert aws.run(text, destroy=True, on_step=events.append).state == "done"
    order = [event.address.partition("/")[0] for event in events]
    assert set(order[order.index("Pki") :]) <= {
        "Pki",
        "Records",
        "InstanceSettings",
        "ClusterSettings",
    }
    left = {row["Key"] for row in aws.s3.list_object_versions(Bucket="state")["Versions"]}
    assert {key for key in left if key.startswith(PREFIX)} <= {
        f"{PREFIX}claims.json",
        f"{PREFIX}lease.json",
    }
    assert "Contents" not in aws.s3.list_objects_v2(Bucket="state")


def test_a_built_cluster_keeps_what_its_instances_need(aws):
    def with_pods(count):
        return design(**SMALL, nodes={"kubelet": {"maxPods": count}})

    stored = []
    for count in (1, 2, 3, 4):
        outcome = aws.run(with_pods(count))
        stored.append(keys(aws, "nodes/"))
    first, second = stored[0], stored[1] - stored[0]
    assert first <= stored[3]  # the worker still runs the first template
    assert (len(second), second & stored[3]) == (1, set())
    assert changed(outcome.plan) == {
        ("update", "InstanceSettings/settings.json"),
        ("update", f"LaunchTemplate/nodes.{NAME}"),
    }
    field = next(f for item in outcome.plan.changes for f in item.fields if f.name == "settings")
    assert set(field.after) - set(field.before) == {"workers: kubelet.maxPods 4"}

    assert codes(aws, design(**SMALL, kubernetesVersion="1.33.5")) == ["version-goes-back"]
    assert codes(aws, design(**SMALL, kubernetesVersion="1.36.0")) == ["version-skips-a-minor"]
    member = Member(name="a", instance="i-1", address="172.20.32.9", version="1.33.5")
    aws.s3.put_object(Bucket="state", Key=f"{PREFIX}live/members/a", Body=encode(member))
    assert codes(aws, design(**SMALL, kubernetesVersion="1.33.5")) == []
    assert codes(aws, design(**SMALL, kubernetesVersion="1.35.0")) == ["version-skips-a-minor"]

    renamed = [{"name": "main", "etcdMembers": [{"name": "b", "instanceGroup": "cp"}]}]
    assert codes(aws, design(**SMALL, etcdClusters=renamed)) == ["etcd-members-changed"]
    aws.ec2.delete_volume(VolumeId=aws.named("volumes", f"a.etcd-main.{NAME}")["VolumeId"])
    (lost,) = aws.plan(design(**SMALL)).errors
    assert (lost.code, f'{NEW_ETCD_VOLUME}: "a"' in lost.fix) == ("etcd-volume-lost", True)
    asked = aws.plan(design(**SMALL, annotations={NEW_ETCD_VOLUME: "a"}))
    assert asked.errors == ()
    assert ("create", f"Volume/a.etcd-main.{NAME}") in changed(asked)


def test_the_api_dns_record_gives_way_to_an_nlb_and_is_deleted_with_the_cluster(aws):
    name = "demo.example.com"
    zone = aws.route53.create_hosted_zone(Name="example.com", CallerReference="z")["HostedZone"]
    record = {"Name": f"api.{name}.", "Type": "A", "TTL": 60}
    record["ResourceRecords"] = [{"Value": "203.0.113.9"}]

    def change(action):
        batch = {"Changes": [{"Action": action, "ResourceRecordSet": record}]}
        aws.route53.change_resource_record_sets(HostedZoneId=zone["Id"], ChangeBatch=batch)

    def api_records():
        rows = aws.route53.list_resource_record_sets(HostedZoneId=zone["Id"])["ResourceRecordSets"]
        return ["AliasTarget" in row for row in rows if row["Name"] == record["Name"]]

    text = design(name, **SMALL)
    change("CREATE")
    assert codes(aws, text) == ["name-taken"]
    change("DELETE")
    assert aws.run(text).state == "done"
    (kept,) = json.loads(get(aws, "control-plane/shared.json", f"{name}/sheerplan/"))["dns"]
    assert (kept["name"], kept["public"]) == (f"api.{name}", True)
    member = Member(
        name="a",
        instance="i-1",
        address="172.20.32.9",
        public_address="203.0.113.9",
        version="1.34.1",
    )
    aws.s3.put_object(Bucket="state", Key=f"{name}/sheerplan/live/members/a", Body=encode(member))
    change("CREATE")
    assert aws.plan(text).changes == ()

    aws.apply(design(name))
    (balancer,) = aws.elbv2.describe_load_balancers()["LoadBalancers"]
    stored = json.loads(get(aws, "control-plane/balancer.json", f"{name}/sheerplan/"))
    assert (api_records(), stored["dns_name"]) == ([True], balancer["DNSName"])

    assert (aws.run(text).state, api_records()) == ("done", [])
    change("CREATE")
    assert (aws.run(text, destroy=True).state, api_records()) == ("done", [])
