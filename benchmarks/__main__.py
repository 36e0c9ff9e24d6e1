"""Run every benchmark, or those named: `python -m benchmarks certify audit`."""

import compileall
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
# An installed package has its bytecode. A checkout lacks it where Python is told to write none.
for source in HERE.parent.glob("*/yieldledger*/"):
    compileall.compile_dir(source, quiet=1)
missed = []
for name in sys.argv[1:] or suites:
    if name not in suites:
        sys.exit(f"There is no benchmark {name}. Choose from: {', '.join(suites)}.")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            importlib.import_module(f"benchmarks.bench_{name}").main(Path(scratch))
        except SystemExit as miss:  # The other benchmarks still run.
            missed.append(f"{name}: {miss}")
sys.exit("\n".join(missed) or 0)
