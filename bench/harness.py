"""What every benchmark needs: where things are, the cost of a command, and a table."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
BUILD = ROOT / "build"
SCRATCH = BUILD / "bench" / "scratch"
RANKSCOPE = BUILD / "bin" / "rankscope"
PLUGIN = BUILD / "lib" / "libnccl-profiler-rankscope.so"


class Unavailable(Exception):
    """The benchmark cannot run on this machine; the message says why."""


@dataclass(frozen=True)
class Options:
    peers: Sequence[Path]


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mib: float


def shared(path: str) -> Path:
    if not (SHARED / path).exists():
        raise Unavailable(f"needs ../shared/{path}")
    return SHARED / path


def measure_once(command: Sequence[object], ok: Sequence[int], env: Mapping[str, str] | None) -> Cost:
    # GNU time reports the peak, because a child of this process would inherit this process's own.
    report = SCRATCH / f"peak.{os.getpid()}"
    began = time.perf_counter()
    timed = ["/usr/bin/time", "-q", "-f", "%M", "-o", str(report), *map(str, command)]
    process = subprocess.Popen(timed, stdout=subprocess.DEVNULL, env={**os.environ, **(env or {})})
    _, status, usage = os.wait4(process.pid, 0)
    wall_s = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in ok:
        raise subprocess.CalledProcessError(process.returncode, timed)
    peak_mib = int(report.read_text()) / 1024
    report.unlink()
    return Cost(usage.ru_utime + usage.ru_stime, wall_s, peak_mib)


def best(costs: Sequence[Cost]) -> Cost:
    """The least CPU and wall time, and the highest peak memory."""
    return Cost(min(c.cpu_s for c in costs), min(c.wall_s for c in costs), max(c.peak_mib for c in costs))


def measure(
    command: Sequence[object], runs: int = 3, ok: Sequence[int] = (0,), env: Mapping[str, str] | None = None
) -> Cost:
    return best([measure_once(command, ok, env) for _ in range(runs)])


def measure_in_turn(commands: Sequence[Sequence[object]], runs: int, ok: Sequence[int] = (0,)) -> list[Cost]:
    """The best of each command. They take turns, so that a slow spell of the machine falls on them all."""
    os.sync()
    rounds = [[measure_once(command, ok, None) for command in commands] for _ in range(runs)]
    return [best(costs) for costs in zip(*rounds)]


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints Markdown, so that a table goes into the manual as it is."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in cells:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths)) + " |", flush=True)
