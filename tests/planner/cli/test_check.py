import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.planner.blueprint.helpers import HAND_MADE, NAME

INVALID = HAND_MADE.replace("10.20.200.0/24", "10.99.0.0/24")


def test_a_finding_has_its_file_and_line(sheerplan):
    Path("shop.yaml").write_text(INVALID)
    run = sheerplan("check", "shop.yaml", "--json")
    (error,) = run.errors
    assert (run.status, run.json["cluster"], run.err) == (1, NAME, "")
    assert (error["file"], error["line"], error["path"]) == (
        "shop.yaml",
        26,
        "spec.subnets[2].cidr",
    )
    assert run.json["subnets"][0]["cidr"] == "10.20.32.0/19"
    text = sheerplan("check", "shop.yaml").out
    assert f"shop.yaml:26: error: {error['message']}" in text
    assert "8,187" in text  # the usable addresses of a /19


def test_files_and_standard_input_make_one_manifest(sheerplan, monkeypatch):
    cluster, _, groups = HAND_MADE.partition("---\n")
    Path("cluster.yaml").write_text(cluster)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(groups.encode("utf-16"))))
    assert sheerplan("check", "-", "--json", "cluster.yaml").errors == []


@pytest.mark.parametrize("command", ["check", "plan", "apply", "destroy"])
def test_unreadable_files_are_findings(sheerplan, command):
    run = sheerplan(command, "missing.yaml", ".", "--json")
    assert (run.status, [error["file"] for error in run.errors]) == (1, ["missing.yaml", "."])


@pytest.mark.parametrize("argv", [(), ("check",), ("frob",), ("check", "a.yaml", "--yes")])
def test_wrong_usage_has_its_own_status(sheerplan, argv):
    assert sheerplan(*argv).status == 2


def test_check_loads_none_of_the_slow_libraries():
    Path("shop.yaml").write_text(HAND_MADE)
    command = [sys.executable, "-X", "importtime", "-m", "planner", "check", "shop.yaml"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "planner.api" in loaded
    assert not loaded & {"boto3", "botocore", "django", "cryptography"}
    assert not [name for name in loaded if name.startswith(("planner.blueprint", "planner.cost"))]


class Endless(io.RawIOBase):
    given = 0

    def readable(self):
        return True

    def readinto(self, buffer):
        buffer[:] = b"#" * len(buffer)
        self.given += len(buffer)
        return len(buffer)


def test_an_endless_input_is_refused_at_the_limit(sheerplan, monkeypatch):
    Path("shop.yaml").write_text("#" * 1_500_000)
    endless = Endless()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(endless)))
    run = sheerplan("check", "shop.yaml", "-", "--json")
    assert [error["code"] for error in run.errors] == ["manifest-too-large"]
    assert endless.given < 600_000


def test_a_closed_standard_input_is_a_finding(sheerplan, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    assert [error["code"] for error in sheerplan("check", "-", "--json").errors] == [
        "unreadable-file"
    ]


@pytest.mark.parametrize(
    "argv", [("new", "a.k8s.local", "--cloud-labels"), ("restore", "shop.yaml", "--backup")]
)
def test_a_flag_that_is_not_utf8_is_named(sheerplan, argv):
    run = sheerplan(*argv, os.fsdecode(b"a=caf\xe9"))
    assert run.status == 2
    assert f"'{argv[-1]} a=caf\\xe9' has bytes that aren't UTF-8" in run.err


def test_a_file_may_have_any_name(sheerplan):
    name = os.fsdecode(b"caf\xe9\x1b[2J.yaml")
    Path(name).write_text(INVALID)
    assert "caf\\udce9\\x1b[2J.yaml:26: error" in sheerplan("check", name).out


def test_the_text_says_whether_the_addresses_last(sheerplan):
    made = sheerplan("new", NAME, "--zones", "us-east-1a", "--node-count", "7")
    Path("shop.yaml").write_text(made.out)
    text = sheerplan("check", "shop.yaml").out
    head, row, pods = text.splitlines()[1:4]
    assert head.endswith("usable IPs  needed at maxSize")
    assert row.split()[-2:] == ["65,531", "9"]  # with the control plane and one node of surge
    assert pods == "  The pod CIDR 100.96.0.0/11 has room for 8192 nodes."
