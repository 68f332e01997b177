"""The service's entry point. If it dies, systemd starts it again, and it carries on."""

import logging
import os
import sys
import threading
import time
from functools import cache
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from planner.boot.node import codec, control_plane, worker
from planner.boot.node.context import Node
from planner.boot.node.host import Host
from planner.boot.node.metadata import Metadata
from planner.boot.node.progress import Progress, log
from planner.boot.node.settings import Settings
from planner.boot.node.store import Store

# boto3's own setting, so that one value moves both.
METADATA_SETTING, METADATA_URL = "AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://169.254.169.254"
PATIENCE = Config(connect_timeout=5, read_timeout=30, retries={"mode": "standard"})


def connect(settings: Settings, metadata: Metadata, host: Host) -> Node:
    session, lock = boto3.Session(region_name=settings.location.region), threading.Lock()

    @cache
    def client(service: str) -> Any:
        with lock:  # threads can share a client, but not a session
            return session.client(service, config=PATIENCE)

    instance, store = metadata.instance(), Store(client("s3"), settings.location)
    if session.get_credentials() is None:  # clients that are made without them never get any
        sys.exit("The instance has no credentials yet.")
    return Node(
        settings=settings,
        instance=instance,
        metadata=metadata,
        host=host,
        store=store,
        progress=Progress(store, instance.id, settings.group),
        client=client,
    )


def main() -> None:
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    settings = codec.decode(Settings, Path(sys.argv[1]).read_bytes())
    node = connect(settings, Metadata(os.environ.get(METADATA_SETTING, METADATA_URL)), Host())
    (control_plane if settings.control_plane else worker).boot(node)
    while True:
        node.progress.enter("running")
        time.sleep(60)
