"""What travels between apply and an instance."""

import hashlib
import json
import subprocess
import sys
from dataclasses import replace

import pytest
from botocore.stub import Stubber

from planner.boot.node import codec, packing
from planner.boot.node.host import Trouble
from planner.boot.node.records import JOIN, Backup, BackupRequest, Join
from planner.boot.node.settings import File, Settings
from tests.planner.boot.node.stubs import MEMBER


def test_settings_come_back_as_they_were_and_later_fields_are_skipped():
    settings = replace(MEMBER, files=(File(path="/a", content="n: $(x) é"),))
    stored = json.loads(codec.encode(settings)) | {"later": 1}
    assert codec.decode(Settings, json.dumps(stored).encode()) == settings


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "damaged"),
        (b"[]", "damaged"),
        (b'{"format": 1}', "damaged"),
        (b'{"format": 1, "id": 7}', "damaged"),
        (b'{"format": 2, "id": "a"}', "newer"),
    ],
)
def test_an_unreadable_object_says_why(data, why):
    with pytest.raises(codec.Unreadable, match=why):
        codec.decode(BackupRequest, data)


def test_objects_are_named_by_their_hash_and_role():
    packed = packing.pack(MEMBER)
    for key, data in packed.objects.items():
        assert key.startswith(f"control-plane/{hashlib.sha256(data).hexdigest()}.")
    assert all(
        k.startswith("nodes/") for k in packing.pack(replace(MEMBER, control_plane=None)).objects
    )
    assert packing.pack(replace(MEMBER, sysctls=("a=1",))).cloud_config != packed.cloud_config


def test_the_archive_holds_all_that_the_service_imports(tmp_path):
    (archive := tmp_path / "service.zip").write_bytes(packing.archive())
    code = (
        f"import sys; sys.path.insert(0, {str(archive)!r}); import planner.boot.node.service;"
        "print(*(m.__file__ for n, m in sys.modules.items() if n.startswith('planner')))"
    )
    files = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert files
    assert all(file.startswith(str(archive)) for file in files)


@pytest.mark.parametrize("key", ["backups/notes.txt", "backups/20261399T000000Z.db", "pki/ca.key"])
def test_other_objects_are_no_backups(key):
    assert Backup.of(key) is None


def test_a_missing_object_is_none(node):
    assert node.store.find(Join, JOIN) is None


@pytest.mark.parametrize("code", ["InternalError", "NoSuchBucket", "ExpiredToken"])
def test_a_failed_read_is_not_a_missing_object(node, code):
    with Stubber(node.store.s3) as s3:
        s3.add_client_error("get_object", code)
        with pytest.raises(Trouble, match=code):
            node.store.find(Join, JOIN)


def test_a_refused_read_is_missing_only_if_the_listing_says_so(node):
    with Stubber(node.store.s3) as s3:
        for listed in ([], [{"Key": f"demo/sheerplan/{JOIN}", "LastModified": "2026-01-01"}]):
            s3.add_client_error("get_object", "AccessDenied")
            s3.add_response("list_objects_v2", {"Contents": listed})
        s3.add_client_error("get_object", "AccessDenied")
        s3.add_client_error("list_objects_v2", "AccessDenied")
        assert node.store.find(Join, JOIN) is None
        with pytest.raises(Trouble, match="AccessDenied"):
            node.store.find(Join, JOIN)
        with pytest.raises(node.store.s3.exceptions.ClientError):
            node.store.find(Join, JOIN)
