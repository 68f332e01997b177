"""The dashboard on one computer, against an emulated AWS account: what `./run` starts."""

from django.conf import settings

# In the data folder. The first is renamed to the second once the example clusters exist.
BUILDING, BUILT = "examples.building", "examples.built"


def seeding() -> bool:
    return bool(settings.SANDBOX_URL) and (settings.DATA_DIR / BUILDING).exists()
