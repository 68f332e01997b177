"""How to reach an account. Kept apart from the clients, so that `check` needn't load boto3."""

from collections.abc import Callable
from dataclasses import dataclass, field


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
