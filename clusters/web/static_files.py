"""Which of the installed apps' static files are served."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from typing import Any

from django.contrib.staticfiles.finders import AppDirectoriesFinder

ACE_FILES = ("ace.js", "mode-yaml.js", "ext-searchbox.js", "css/ace.css", "css/main-*")


class AppFinder(AppDirectoriesFinder):
    """Leaves out Ace's other languages and themes: `serve` would compress 12 MB at each start."""

    def list(self, ignore_patterns: Iterable[str] | None) -> Iterator[tuple[str, Any]]:
        for path, storage in super().list(ignore_patterns):
            used = (fnmatch(path, f"django_ace/ace/{name}") for name in ACE_FILES)
            if not path.startswith("django_ace/") or any(used):
                yield path, storage
