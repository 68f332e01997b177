"""`./run bench [NAME ...]`: runs benchmarks in turn. docs/performance.md gives their method."""

import argparse
import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import tests.conftest  # noqa: F401 (it keeps this process and its children on loopback)

HERE = Path(__file__).parent
NAMES = [
    module.name
    for module in pkgutil.iter_modules([str(HERE)])
    if not module.ispkg and "\ndef measure(" in (HERE / f"{module.name}.py").read_text()
]


def main():
    parser = argparse.ArgumentParser(prog="./run bench")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"no benchmark is called {unknown[0]}; choose from {', '.join(NAMES)}")
    if len(names) > 1:  # a process each, so that none inherits another's memory or settings
        codes = [subprocess.call([sys.executable, "-m", __package__, name]) for name in names]
        sys.exit(any(codes))
    print(f"\n{names[0]} ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})", flush=True)
    for figure in import_module(f"{__package__}.{names[0]}").measure():
        print(f"  {figure}", flush=True)


main()
