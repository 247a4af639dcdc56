"""What the benchmarks share: timing, peak memory, and tables to print."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path


def best_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, which leaves out compiling and other programs' noise."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def extra_peak_bytes(job: Callable[[], object]) -> int:
    """How far a job raises resident memory. Linux only. Use a fresh process: an old one reuses what it freed."""
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_bytes("VmRSS")
    job()
    return _status_bytes("VmHWM") - before


def peak_bytes() -> int:
    """The most that this process has had resident. Linux only."""
    return _status_bytes("VmHWM")


def _status_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def in_fresh_process(script: str, *arguments: object) -> str:
    """What a benchmark script prints when run again with these arguments."""
    command = [sys.executable, script, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, a row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
