"""How the workers may run kops. No page sets these, since they say what a worker executes."""

import os

from django.core.exceptions import ImproperlyConfigured

KOPS_BINARIES = tuple(os.environ.get("SHEERPLAN_KOPS", "").replace(",", " ").split())
KOPS_ALLOWED_LOCATIONS = tuple(
    os.environ.get("SHEERPLAN_KOPS_ALLOWED_LOCATIONS", "").replace(",", " ").split()
)
# All that kops gets of the worker's environment. Not KOPS_BASE_URL: kops takes its last part for
# its own version, and stores that in kops-version.txt.
_PASSED_ON = ("HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "KOPS_FEATURE_FLAGS")
KOPS_ENVIRONMENT = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}

if _relative := [path for path in KOPS_BINARIES if not os.path.isabs(path)]:
    raise ImproperlyConfigured(
        f"SHEERPLAN_KOPS has {_relative[0]!r}. Give absolute paths, such as /opt/kops-1.36/kops."
    )
