"""Whole-process times and peak memory."""

import compileall
import subprocess
import sys
import time
from dataclasses import dataclass

from benchmarks.scenes import ROOT, SCRATCH

OUTPUT = SCRATCH / "output.tif"

compileall.compile_dir(ROOT / "rsindep", quiet=1)  # as pip does when it installs a package

# A small process in between, since a child's peak memory starts from its parent's.
_MEASURE = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


@dataclass(frozen=True, order=True)
class Run:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.{1 if self.seconds > 5 else 2}f} s, {self.megabytes:,.0f} MB"


def run(*command, repeats=1):
    """The quickest of some runs."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        arguments = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
        done = subprocess.run(arguments, capture_output=True, text=True, cwd=ROOT)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        runs.append(Run(time.perf_counter() - start, int(done.stdout) / 1024))
    return min(runs)


def rsindep(*arguments, repeats=1):
    return run(sys.executable, "-m", "rsindep", *arguments, repeats=repeats)


def peer(name, *arguments, repeats=1):
    return run(sys.executable, "-m", "benchmarks.peers", name, *arguments, repeats=repeats)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
