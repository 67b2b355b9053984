"""Flight Recorder dumps, which PyTorch writes by itself for NCCL but not for gloo."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torch._C._distributed_c10d import _dump_fr_trace

from real_jobs.job.plan import DUMP_FOLDER


def dump(rank: int) -> None:
    """Whole or not at all, since the rank may be killed at any time."""
    unfinished = Path(f"unfinished-{rank}-{threading.get_ident()}")
    unfinished.write_bytes(_dump_fr_trace())
    Path(DUMP_FOLDER).mkdir(exist_ok=True)
    unfinished.rename(Path(DUMP_FOLDER, f"rank_{rank}"))


@contextmanager
def dumping(rank: int, stall_s: float) -> Iterator[Callable[[], None]]:
    """Dumps at the end, and when the function that it yields has not been called for `stall_s`."""
    progress = threading.Semaphore(0)

    def watch() -> None:
        while progress.acquire(timeout=stall_s):
            pass
        dump(rank)

    threading.Thread(target=watch, name="watchdog", daemon=True).start()
    try:
        yield progress.release
    finally:
        dump(rank)
