"""The `sheerplan` command."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
        _tune_garbage_collection()
    from planner.cli import arguments

    options = arguments.parse(argv)
    from planner.cli import commands  # not for --help, or for wrong usage

    try:
        status = commands.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:  # outside an apply, which stops in its own way
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def _tune_garbage_collection() -> None:
    """Most of a command's time goes into loading code and AWS's models, which leave no garbage."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)  # or Python would search everything for cycles as it exits
