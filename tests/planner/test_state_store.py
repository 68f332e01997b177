import boto3
import pytest
from moto import mock_aws

from planner.aws.access import Access
from planner.aws.clients import Clients
from planner.aws.errors import AwsError
from planner.discovery.state_store import read_stored, stored_clusters
from planner.manifest.reader import ManifestError, read
from planner.manifest.syntax import MAX_BYTES
from tests.planner.blueprint.helpers import HAND_MADE, NAME

STORE = "s3://example-state/clusters"
CLUSTER, *GROUPS = HAND_MADE.split("---\n")
MANIFESTS = {f"{NAME}/config": CLUSTER} | {
    f"{NAME}/instancegroup/group-{index}": text for index, text in enumerate(GROUPS)
}
OTHERS = (
    f"{NAME}/config.bak",
    f"{NAME}/instancegroup/",
    f"{NAME}/instancegroup/old/nodes",
    f"{NAME}/pki/private/kubernetes-ca/keyset.yaml",
    f"{NAME}/secrets/admin",
    f"{NAME}.eu/config",
    "deleted.example.com/backups/etcd",
    "deleted.example.com/config.bak",
)


@pytest.fixture
def put():
    with mock_aws():
        s3 = boto3.client("s3", "us-east-1")
        s3.create_bucket(Bucket="example-state")

        def put(key, text):
            s3.put_object(Bucket="example-state", Key=f"clusters/{key}", Body=text)

        for key, text in (MANIFESTS | dict.fromkeys(OTHERS, "other")).items():
            put(key, text)
        yield put


@pytest.fixture
def fetched(monkeypatch):
    """The keys of all calls but listings."""
    keys, call = [], Clients.call

    def recorded(self, service, operation, params):
        if operation != "list_objects_v2":
            keys.append((operation, params["Key"]))
        return call(self, service, operation, params)

    monkeypatch.setattr(Clients, "call", recorded)
    return keys


def test_a_cluster_is_a_folder_with_a_config(put, fetched):
    assert sorted(stored_clusters(Access(), f" {STORE}/ ")) == [NAME, f"{NAME}.eu"]
    assert fetched == []


def test_only_the_manifests_are_read(put, fetched):
    manifest = read(read_stored(Access(), STORE, NAME)).manifest
    assert (manifest.name, len(manifest.groups)) == (NAME, 3)
    assert fetched == [("get_object", f"clusters/{key}") for key in MANIFESTS]


def test_an_oversized_file_is_refused_unread(put, fetched):
    put(f"{NAME}/instancegroup/dump", "x" * MAX_BYTES)
    with pytest.raises(ManifestError, match="instancegroup/dump"):
        read_stored(Access(), STORE, NAME)
    assert fetched == []


def test_wrong_addresses_and_names_are_explained(put):
    for url, advice in ((f"{STORE}/{NAME}", "name off"), ("gs://example-state", "s3://BUCKET")):
        with pytest.raises(ManifestError, match=advice):
            stored_clusters(Access(), url)
    for name in ("deleted.example.com", f"{NAME}/secrets", ""):
        with pytest.raises(ManifestError, match="has no cluster"):
            read_stored(Access(), STORE, name)
    with pytest.raises(AwsError, match="NoSuchBucket"):
        stored_clusters(Access(), "s3://example-missing")
