"""Whatever the environment holds, tests and their child processes reach only loopback."""

import os

for name in list(os.environ):
    ours = name.startswith(("AWS_", "SHEERPLAN_")) or name.lower().endswith("_proxy")
    if ours or name in ("DATABASE_URL", "REDIS_URL", "EMAIL_URL"):
        del os.environ[name]

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    BOTO_CONFIG=os.devnull,
)
