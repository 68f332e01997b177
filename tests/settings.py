import os
import tempfile
from unittest import mock

_data = tempfile.TemporaryDirectory(prefix="sheerplan-tests-")
_environment = {
    "SHEERPLAN_DATA_DIR": _data.name,
    "SHEERPLAN_SECRET_KEY": "only-for-tests",
    "DATABASE_URL": os.environ.get("TEST_DATABASE_URL", ""),
    "REDIS_URL": f"unix://{_data.name}/no-queue.sock",
}
with mock.patch.dict(os.environ, _environment, clear=True):
    from clusters.project.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or each test's client would list every static file
