"""boto3 clients for changing the emulated account from outside Sheerplan."""

from functools import cache
from typing import Any

import boto3
from botocore.config import Config

REGION = "us-east-1"


@cache
def _session() -> Any:
    return boto3.Session(aws_access_key_id="sandbox", aws_secret_access_key="sandbox")


@cache
def client(url: str, service: str, account: str | None = None, region: str = REGION) -> Any:
    config = Config(proxies={}, retries={"total_max_attempts": 1})
    created = _session().client(service, region_name=region, endpoint_url=url, config=config)

    def name_account(request: Any, **_: Any) -> None:
        request.headers["x-moto-account-id"] = account

    if account:
        created.meta.events.register("before-send", name_account)
    return created


def tagged(resource_type: str, tags: dict[str, str]) -> list[dict[str, Any]]:
    pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
    return [{"ResourceType": resource_type, "Tags": pairs}]


def where(name: str, value: str) -> list[dict[str, Any]]:
    return [{"Name": name, "Values": [value]}]
