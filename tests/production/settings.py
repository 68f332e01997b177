"""Production's settings, except that AWS is the test's emulator."""

import os

from clusters.project.settings import *  # noqa: F403

SANDBOX_URL = os.environ["TEST_AWS_URL"]
