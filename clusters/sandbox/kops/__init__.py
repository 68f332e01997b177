"""A stand-in for the kops program, for the sandbox and the tests.

It prints, stores and builds what kops 1.36 does, for the few fields that docs/sandbox.md lists. It
imports nothing of the planner, so what it builds can check the planner.
"""

import shlex
import sys
from pathlib import Path

VERSION = "1.36.2"


class KopsError(Exception):
    """Printed as "Error: ...", with the exit status 1."""


def install(folder: Path) -> Path:
    """Writes a program named kops into the folder."""
    program = folder / "kops"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m {__name__} "$@"\n')
    program.chmod(0o700)
    return program
