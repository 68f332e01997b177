"""How to reach an account. Kept apart from the clients, so that `check` needn't load boto3."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

from planner import names

HOME_REGIONS = {
    "aws": "us-east-1",
    "aws-cn": "cn-north-1",
    "aws-eusc": "eusc-de-east-1",
    "aws-us-gov": "us-gov-west-1",
}


@dataclass(frozen=True, kw_only=True)
class Access:
    """With no arguments: boto3's standard settings."""

    role_arn: str | None = None
    external_id: str | None = None
    session_name: str = "sheerplan"  # shows in CloudTrail
    account: str | None = None  # credentials of any other account are refused
    sandbox_url: str | None = None  # an emulator on loopback; no call can go anywhere else
    # Called for each attempt, from many threads, with its IAM action and "ok" or the cause.
    on_call: Callable[[str, str], None] | None = field(default=None, compare=False)

    def home_region(self) -> str:
        """For calls that belong to no cluster. Credentials work only in their own partition."""
        if self.role_arn:
            partition = self.role_arn.partition(":")[2].partition(":")[0]
        elif self.sandbox_url:
            partition = "aws"
        else:
            partition = names.partition(_configured_region())
        return HOME_REGIONS.get(partition, HOME_REGIONS["aws"])


def _configured_region() -> str:
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    try:
        return os.environ.get("AWS_REGION") or Session().get_config_variable("region") or ""
    except BotoCoreError:  # such as an unknown profile, which the first call reports
        return ""
