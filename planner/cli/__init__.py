"""The `sheerplan` command."""

import gc
import os
import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    gc.disable()  # loading makes no garbage, and looking for some takes a tenth of a `check`
    try:
        from planner.cli import arguments, commands
    finally:
        gc.freeze()
        gc.enable()
    options = arguments.parse(sys.argv[1:] if argv is None else argv)
    try:
        status = commands.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:  # outside an apply, which stops in its own way
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status
