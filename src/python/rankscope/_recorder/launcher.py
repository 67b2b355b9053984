"""Inside torchrun's agent, or the caller of spawn(): how each worker ended. Only a parent learns of a signal."""

from __future__ import annotations

import signal
import sys
import time
import weakref
from types import ModuleType
from typing import Any, NamedTuple

from . import core, endings, process
from .guards import guarded, wrap

_started_ns: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_stopped: weakref.WeakKeyDictionary[Any, tuple[int, set[int]]] = weakref.WeakKeyDictionary()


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


def before_stopping(arguments: tuple[Any, ...], _: object) -> None:
    """spawn() waits with a timeout only once a worker has failed, and it has just sent SIGTERM to the rest."""
    running = {worker.pid for worker in arguments[0].processes if worker.exitcode in (None, -signal.SIGTERM)}
    _stopped.setdefault(arguments[0], (time.monotonic_ns(), running))


def after_join(workers: Any, error: BaseException | None) -> None:
    failed_pid = getattr(error, "error_pid", None)
    if failed_pid is None or workers not in _stopped or process.has_been_rank:
        return
    stopped_ns, running = _stopped.pop(workers)
    core.start()
    for worker in workers.processes:
        stopped = stopped_ns if worker.pid in running - {failed_pid} else core.UNKNOWN
        core.termination(worker.pid, core.UNKNOWN, worker.exitcode, core.UNKNOWN, _started_ns[workers], stopped)
    core.flush()


@guarded
def attach_to_spawn(module: ModuleType) -> None:
    endings.attach_to_spawn(module)
    if hasattr(module.ProcessContext, "_join_procs_with_timeout"):
        wrap(module.ProcessContext, "__init__", before_start, lambda *_: None)
        wrap(module.ProcessContext, "_join_procs_with_timeout", before_stopping, lambda *_: None)
        wrap(module.ProcessContext, "join", lambda arguments, _: arguments[0], after_join)
