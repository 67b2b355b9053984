"""Inside torchrun's agent: how each worker ended. Only a parent learns which signal killed a process."""

from __future__ import annotations

import sys
import time
import weakref
from types import ModuleType
from typing import Any, NamedTuple

from . import core
from .guards import guarded, wrap

_started_ns: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


class Closing(NamedTuple):
    workers: Any
    started_ns: int
    stopped_ns: int
    running: set[int]
    parent_signal: int


def before_start(arguments: tuple[Any, ...], _: object) -> None:
    _started_ns[arguments[0]] = time.monotonic_ns()


def before_close(arguments: tuple[Any, ...], _: object) -> Closing | None:
    workers = arguments[0]
    if workers not in _started_ns:
        return None
    running = {place for place, handler in workers.subprocess_handlers.items() if handler.proc.poll() is None}
    # The agent closes its workers while it handles the exception that its signal handler raised.
    parent_signal = int(getattr(sys.exc_info()[1], "sigval", core.UNKNOWN))
    return Closing(workers, _started_ns.pop(workers), time.monotonic_ns(), running, parent_signal)


def after_close(closing: Closing, _: object) -> None:
    core.start()
    for place, handler in closing.workers.subprocess_handlers.items():
        worker = handler.proc
        if worker.returncode is not None:
            rank = int(closing.workers.envs[place].get("RANK", core.UNKNOWN))
            stopped_ns = closing.stopped_ns if place in closing.running else core.UNKNOWN
            core.termination(worker.pid, rank, worker.returncode, closing.parent_signal, closing.started_ns, stopped_ns)
    core.flush()


@guarded
def attach(module: ModuleType) -> None:
    wrap(module.SubprocessContext, "_start", before_start, lambda *_: None)
    wrap(module.SubprocessContext, "_close", before_close, after_close)
