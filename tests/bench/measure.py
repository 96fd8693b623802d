"""Time whole processes, and read their peak memory."""

from __future__ import annotations

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# Runs beside the command, so that entering a simulated host is not part of the time.
_TIMER = """
import json, os, sys, time
runs, command, samples = int(sys.argv[1]), sys.argv[2:], []
quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
for _ in range(runs + (runs > 1)):
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=quiet), 0)
    samples.append((time.perf_counter() - start, usage.ru_maxrss / 1024, os.WEXITSTATUS(status)))
print(json.dumps(samples[-runs:]))
"""


class Figure(NamedTuple):
    seconds: float  # the median
    mebibytes: float  # the peak


class Row(NamedTuple):
    what: str
    figure: Figure
    target: str = ""
    peer: str = ""
    peer_figure: Figure | None = None


class Bench(NamedTuple):
    scratch: Path
    npucheck: str  # the program, freshly installed from the wheel with no extra

    def install(self, name, *requirements):
        """A new environment; returns its bin folder."""
        subprocess.run([sys.executable, "-m", "venv", self.scratch / name], check=True)
        subprocess.run([self.scratch / name / "bin/pip", "install", "-q", *requirements], check=True, stdout=sys.stderr)
        return self.scratch / name / "bin"

    def install_npucheck(self, extra=""):
        source = str(Path(__file__).parents[2]) + (f"[{extra}]" if extra else "")
        return str(self.install(f"npucheck-{extra}", source) / "npucheck")


def measure(*command, runs=11, host=None, exits=(0,)):
    """After one run to warm up, unless `runs` is 1. A command that ends in another way than expected is an error."""
    command = [shutil.which(str(command[0])) or str(command[0]), *map(str, command[1:])]
    timer = [*([host.entrance()] if host else []), sys.executable, "-S", "-c", _TIMER, str(runs), *command]
    seconds, peaks, statuses = zip(*json.loads(subprocess.run(timer, check=True, stdout=subprocess.PIPE).stdout))
    if not set(statuses) <= set(exits):
        raise RuntimeError(f"{command} ended with {set(statuses)}, not {exits}")
    return Figure(statistics.median(seconds), max(peaks))
