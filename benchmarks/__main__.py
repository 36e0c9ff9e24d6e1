"""Run every benchmark, or those named: `python -m benchmarks certify audit`."""

import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import HERE

suites = [
    module.name.removeprefix("bench_")
    for module in pkgutil.iter_modules([str(HERE)])
    if module.name.startswith("bench_")
]
for name in sys.argv[1:] or suites:
    if name not in suites:
        sys.exit(f"There is no benchmark {name}. Choose from: {', '.join(suites)}.")
    with tempfile.TemporaryDirectory() as scratch:
        importlib.import_module(f"benchmarks.bench_{name}").main(Path(scratch))
