"""Where this installation is, and whether it is a sandbox."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

DATA_DIR = Path(os.environ.get("SHEERPLAN_DATA_DIR") or ".data").resolve()
SANDBOX_URL = os.environ.get("SHEERPLAN_SANDBOX_URL") or None
SITE_URL = (os.environ.get("SHEERPLAN_URL") or "http://127.0.0.1:8000").strip().rstrip("/")

if not re.match(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/|$)", SITE_URL):
    raise ImproperlyConfigured(
        f"SHEERPLAN_URL is {SITE_URL!r}. Write it like https://sheerplan.example.com."
    )
if SANDBOX_URL and urlsplit(SANDBOX_URL).hostname not in ("127.0.0.1", "localhost", "::1"):
    raise ImproperlyConfigured("SHEERPLAN_SANDBOX_URL must be a loopback address.")
