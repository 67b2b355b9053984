"""The ranks that PyTorch's own tools name for a job that failed."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from multiprocessing import get_context
from pathlib import Path

from real_jobs.job.plan import DUMP_FOLDER
from real_jobs.launch import PACKAGE, console_of

FRTRACE_FILE = "torchfrtrace.txt"


def root_cause(folder: Path) -> list[int]:
    found = re.search(r"^Root Cause.*?^  rank +: (\d+)", console_of(folder), re.DOTALL | re.MULTILINE)
    return [int(found[1])] if found else []


def torchfrtrace(folder: Path) -> list[int]:
    """The ranks of its first complaint: those that it calls missing or culprits, or whose dump it lacks."""
    text = (folder / FRTRACE_FILE).read_text() if (folder / FRTRACE_FILE).exists() else ""
    for line in text.splitlines():
        absent = re.search(r"(?:missing ranks: |missed FR dumps from ranks \()\{([\d, ]+)\}", line)
        named = absent[1].split(",") if absent else re.findall(r"Culprit rank (\d+)", line)
        if named:
            return sorted(set(map(int, named)))
    return []


def keep_torchfrtrace_output(python: str, folders: Sequence[Path]) -> None:
    pending = [folder for folder in folders if not (folder / FRTRACE_FILE).exists()]
    if pending:
        subprocess.run([python, "-m", __name__, *pending], cwd=PACKAGE.parent, check=True)


def main() -> None:
    """Runs torchfrtrace on each job's dumps, and imports PyTorch only once."""
    from torch.distributed.flight_recorder import fr_trace

    def analyse(folder: Path) -> None:
        os.dup2(os.open(folder / FRTRACE_FILE, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
        fr_trace.main([str(folder / DUMP_FOLDER), "--prefix", "rank_", "--allow-incomplete-ranks"])

    for folder in sys.argv[1:]:
        process = get_context("fork").Process(target=analyse, args=(Path(folder),))
        process.start()
        process.join()


if __name__ == "__main__":
    main()
