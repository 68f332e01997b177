import fcntl
import os
import select
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest
import requests

from clusters.sandbox import BUILT
from clusters.sandbox.aws import where
from tests.sandbox.running import Sandbox, command, eventually


def all_ended(folder):
    """Every process of a sandbox holds its lock."""
    with (folder / "sandbox.lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def query(folder, sql):
    with closing(sqlite3.connect(folder / "sheerplan.sqlite3", timeout=20)) as database:
        return database.execute(sql).fetchall()


def refusal(folder, port=0, **more):
    environment = {**os.environ, "SHEERPLAN_DATA_DIR": str(folder), **more}
    result = subprocess.run(command(port), env=environment, capture_output=True, text=True)
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    return result.stderr


@pytest.fixture
def start_sandbox():
    return Sandbox


@pytest.fixture
def decoy(tmp_path):
    """A loopback listener that nothing may call, and settings that all point at it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        config = tmp_path / "aws-config"
        config.write_text(f"[profile real]\nendpoint_url = http://{host}\n")
        addresses = [
            *("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL_STS"),
            *("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
            *("http_proxy", "HTTPS_PROXY", "ALL_PROXY", "SHEERPLAN_SANDBOX_URL"),
        ]
        settings = dict.fromkeys(addresses, f"http://{host}") | {
            "AWS_CONFIG_FILE": str(config),
            "AWS_PROFILE": "real",
            "DATABASE_URL": f"postgres://{host}/real",
            "EMAIL_URL": f"smtp://{host}",
        }
        yield listener, settings


@pytest.mark.exhaustive
def test_a_first_start_that_is_stopped_builds_the_fleet_on_its_own_emulator(
    start_sandbox, tmp_path, decoy
):
    folder, (listener, settings) = tmp_path / "data", decoy
    with start_sandbox(folder, **settings) as first:
        assert requests.get(f"{first.url}/healthz").status_code == 200
        assert f"Another sandbox (process {first.process.pid})" in refusal(folder)
        ec2 = first.aws("ec2", "production")
        shop = where("tag:Name", "shop.example.com")
        [vpc] = eventually(lambda: ec2.describe_vpcs(Filters=shop)["Vpcs"])
    assert first.process.returncode == 0
    assert all_ended(folder)

    with start_sandbox(folder, **settings) as second:
        eventually((folder / BUILT).exists)
        assert (
            second.aws("ec2", "production").describe_vpcs(Filters=shop)["Vpcs"][0]["VpcId"]
            == vpc["VpcId"]
        )
        fleet = """
            select name, c.state, built_by_kops, drift_count, p.state from clusters_cluster c
            join clusters_plan p on p.id = latest_plan_id order by name
        """
        assert query(folder, fleet) == [
            ("batch.k8s.local", "live", False, 0, "proposed"),
            ("billing.k8s.local", "live", True, 0, "imported"),
            ("blog.k8s.local", "live", False, 0, "proposed"),
            ("docs.k8s.local", "live", False, 0, "proposed"),
            ("search.k8s.local", "new", False, 0, "proposed"),
            ("shop.example.com", "live", False, 0, "applied"),
            ("status.k8s.local", "live", False, 0, "proposed"),
            ("web.dev.example.com", "live", False, 1, "applied"),
        ], second.log.read_text()
        unusual = """
            select name, git is not null, apply_at is not null, e.user_name from clusters_cluster c
            join clusters_plan p on p.cluster_id = c.id
            left join clusters_emergency e on e.plan_id = p.id
            where git is not null or apply_at is not null or e.id is not null order by name
        """
        assert query(folder, unusual) == [
            ("blog.k8s.local", True, True, None),
            ("status.k8s.local", False, False, "admin"),
        ]
        sharing = "select count(*) from clusters_cluster where vpc_id != '' group by vpc_id"
        assert (2,) in query(folder, sharing)
        second.process.send_signal(signal.SIGKILL)
        eventually(lambda: all_ended(folder))
    assert select.select([listener], [], [], 0)[0] == []


def test_ctrl_c_ends_every_process(start_sandbox, tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / BUILT).touch()
    with start_sandbox(folder) as sandbox:
        sandbox.process.send_signal(signal.SIGINT)
        assert sandbox.process.wait() == 0
    assert all_ended(folder)
    assert "Traceback" not in sandbox.log.read_text()


def test_a_taken_port_is_a_clear_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} can't be used" in refusal(tmp_path, port)


def test_a_bad_port_folder_or_queue_is_a_clear_error(tmp_path):
    assert "0 to 65535" in refusal(tmp_path, 70000)
    (tmp_path / "file").touch()
    assert "Set SHEERPLAN_DATA_DIR" in refusal(tmp_path / "file")
    assert "REDIS_URL isn't a URL" in refusal(tmp_path, REDIS_URL="not-a-url")
