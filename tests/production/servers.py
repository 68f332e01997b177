"""A real PostgreSQL and a real Redis, each on loopback with its data in a temporary folder.

with Postgres() as postgres, Redis() as redis:
    environment = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url}
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from glob import glob
from pathlib import Path

import psycopg
import redis
from psycopg import sql

TIMEOUT = 120  # seconds; only so that a fault can't hang the suite


def program(name):
    """Debian keeps PostgreSQL's programs off the PATH."""
    debian = sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*debian, *os.get_exec_path()]))
    if not found:
        raise FileNotFoundError(f"{name} is missing. Install postgresql and redis-server.")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    user = None
    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="sheerplan-server-"))
        self.port, self.process = free_port(), None
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        """Returns once it answers, on the same port each time."""
        log = self.folder / "log"
        with log.open("a") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, user=self.user, stdout=output, stderr=output
            )
        deadline = time.monotonic() + TIMEOUT
        while not self.answers():
            assert self.process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(TIMEOUT)

    def restart(self):
        self.stop()
        self.start()


class Postgres(Server):
    """Keeps its data over a restart. `url` names an empty database."""

    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    stop_signal = signal.SIGINT  # cuts the clients off

    @property
    def url(self):
        return self.url_of("postgres")

    def url_of(self, database):
        return f"postgres://sheerplan@127.0.0.1:{self.port}/{database}"

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--username=sheerplan", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        subprocess.run(
            [program("initdb"), "--no-sync", *options, "data"],
            cwd=self.folder,
            user=self.user,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def command(self):
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [program("postgres"), "-D", "data", *where, "-c", "fsync=off"]

    def answers(self):
        try:
            return bool(self.execute("SELECT 1"))
        except psycopg.OperationalError:
            return False

    def execute(self, statement):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def create_database(self, name, template="template0"):
        """Returns its URL."""
        names = sql.Identifier(name), sql.Identifier(template)
        self.execute(sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*names))
        return self.url_of(name)

    def drop_connections(self):
        self.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )


class Redis(Server):
    """Saves nothing, so it restarts empty."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        where = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [program("redis-server"), *where, "--save", ""]

    def answers(self):
        try:
            with redis.Redis.from_url(self.url) as connection:
                return connection.ping()
        except redis.ConnectionError:
            return False
