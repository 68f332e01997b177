"""botocore's descriptions of the services. Loading them takes a quarter of a plan's CPU time."""

import gzip
import os
from pathlib import Path
from typing import Any

from botocore.loaders import JSONFileLoader, Loader
from pydantic_core import from_json


class _PlainFiles(JSONFileLoader):  # type: ignore[misc]
    """botocore's own makes an OrderedDict of every object, which takes twice as long."""

    def load_file(self, file_path: str) -> Any:
        if (plain := Path(f"{file_path}.json")).is_file():
            return from_json(plain.read_bytes())
        if (packed := Path(f"{file_path}.json.gz")).is_file():
            return from_json(gzip.decompress(packed.read_bytes()))
        return None


class _Loader(Loader):  # type: ignore[misc]
    def list_available_services(self, type_name: str) -> list[str]:
        """botocore's own looks into the folders of 400 services, three times over."""
        return os.listdir(self.BUILTIN_DATA_PATH)


LOADER = _Loader(file_loader=_PlainFiles())  # shared by all sessions
