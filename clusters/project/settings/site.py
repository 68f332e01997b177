"""Where this installation is, and whether it is a sandbox."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

DATA_DIR = Path(os.environ.get("SHEERPLAN_DATA_DIR") or ".data").resolve()
SANDBOX_URL = os.environ.get("SHEERPLAN_SANDBOX_URL") or None
SITE_URL = os.environ.get("SHEERPLAN_URL", "http://127.0.0.1:8000").rstrip("/")

if SANDBOX_URL and urlsplit(SANDBOX_URL).hostname not in ("127.0.0.1", "localhost", "::1"):
    raise ImproperlyConfigured("SHEERPLAN_SANDBOX_URL must be a loopback address.")
