"""Loads botocore's service models with a faster JSON parser, which halves creating the clients."""

import gzip
from pathlib import Path
from typing import Any

from botocore.loaders import JSONFileLoader, Loader
from pydantic_core import from_json


class _PlainFiles(JSONFileLoader):  # type: ignore[misc]
    """botocore's own loader builds an OrderedDict for every object."""

    def load_file(self, file_path: str) -> Any:
        if (plain := Path(f"{file_path}.json")).is_file():
            return from_json(plain.read_bytes())
        if (packed := Path(f"{file_path}.json.gz")).is_file():
            return from_json(gzip.decompress(packed.read_bytes()))
        return None


LOADER = Loader(file_loader=_PlainFiles())  # shared by all sessions
