import os
import sys
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from clusters.sandbox.kops import KopsError
from clusters.sandbox.kops.cli import run


@cache
def client(service: str) -> Any:
    import boto3  # slow to load, and not every command needs it

    url = os.environ.get("AWS_ENDPOINT_URL", "")
    if urlsplit(url).hostname != "127.0.0.1":
        raise KopsError("this stand-in works only with an emulator on 127.0.0.1")
    return boto3.client(service, os.environ.get("AWS_REGION", "us-east-1"), endpoint_url=url)


try:
    print(run(sys.argv[1:], client), end="")
except KopsError as error:
    sys.exit(f"Error: {error}")
