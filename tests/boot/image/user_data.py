"""Read user data with cloud-init's own code. As a script, print the merged cloud-config."""

import json
import logging
import sys
import tempfile
from pathlib import Path

from cloudinit import handlers, helpers, user_data, util
from cloudinit.handlers.cloud_config import CloudConfigPartHandler


def merged(data):
    logging.getLogger("cloudinit.helpers").setLevel(logging.ERROR)  # it misses a data source
    with tempfile.TemporaryDirectory() as folder:
        paths = helpers.Paths({"cloud_dir": folder, "run_dir": folder})
        handler = CloudConfigPartHandler(paths)
        handler.cloud_fn = f"{folder}/merged"
        handler.handle_part(None, handlers.CONTENT_START, None, None, None, None)
        for part in user_data.UserDataProcessor(paths).process(data).walk():
            if (kind := part.get_content_type()) == "text/cloud-config":
                text = util.fully_decoded_payload(part)
                handler.handle_part(None, kind, part.get_filename(), text, None, dict(part))
        return handler.cloud_buf


if __name__ == "__main__":
    print(json.dumps(merged(Path(sys.argv[1]).read_bytes())))
