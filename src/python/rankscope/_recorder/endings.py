"""Uncaught exceptions, and the end of the interpreter."""

from __future__ import annotations

import atexit
import functools
import multiprocessing.util
import os
import re
import sys
import traceback
from collections.abc import Callable
from types import CodeType, ModuleType, TracebackType
from typing import Any

from . import core, process
from .guards import guarded, hide_this_frame

MOST_FRAMES = 64
TORCH_FOLDER = "/torch/"
FROM_A_WORKER = re.compile(r"Caught \w+ in .*\nOriginal Traceback")
PRINTED_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)(?:\n    .*)*\n', re.MULTILINE)
OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))

_watched_pid = 0
_recorded_pid = 0


def places_of(error: BaseException) -> list[tuple[CodeType, int]]:
    return [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]


def unwrap(error: BaseException) -> tuple[BaseException, list[tuple[CodeType, int]]]:
    """PyTorch catches the program's exceptions in places, such as pipeline stages, and raises its own from them."""
    places = places_of(error)
    cause = error.__cause__
    if cause is not None and places and TORCH_FOLDER in places[-1][0].co_filename:
        return cause, places[:-1] + places_of(cause)
    return error, places


def split_message(message: str) -> tuple[str, list[str]]:
    """A loader's worker hands over its traceback as text. Gives its own message, and its frames."""
    if not FROM_A_WORKER.match(message):
        return message, []
    printed = list(PRINTED_FRAME.finditer(message, max(message.rfind("\nTraceback (most recent call last):"), 0)))
    if not printed:
        return message, []
    frames = [f"{frame[1]}:{frame[2]} in {frame[3]}" for frame in reversed(printed)]
    return message[printed[-1].end() :].partition(": ")[2].strip(), frames


def show_frames(places: list[tuple[CodeType, int]]) -> list[str]:
    """Names and lines only, innermost first."""
    return [
        f"{code.co_filename}:{line} in {code.co_name}"
        for code, line in reversed(places)
        if not code.co_filename.startswith(OWN_FOLDER)
    ]


@guarded
def record(error: BaseException) -> None:
    global _recorded_pid
    if process.has_been_rank and _recorded_pid != os.getpid():
        _recorded_pid = os.getpid()
        error, places = unwrap(error)
        message, in_worker = split_message(str(error))
        stack = "\n".join((in_worker + show_frames(places))[:MOST_FRAMES])
        core.failure(core.encoded(type(error).__name__), core.encoded(message), core.encoded(stack))
        core.flush()


def chain_excepthook() -> None:
    earlier = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        record(error)
        earlier(kind, error, frames)

    sys.excepthook = excepthook


def watch(close_groups: Callable[[], None], wait_for_groups: Callable[[], None]) -> None:
    """Sees to the end of this process, which may be a forked child of one that is watched."""
    global _watched_pid
    pid = os.getpid()
    if _watched_pid == pid:
        return
    _watched_pid = pid

    @guarded
    def at_exit() -> None:
        if os.getpid() != pid:
            return
        # The program may have replaced the hook with one of its own.
        uncaught = getattr(sys, "last_value", None)
        if uncaught is not None and not hasattr(sys, "ps1"):
            record(uncaught)
        close_groups()

    def before_python_ends() -> None:
        # With a caller this is multiprocessing, which goes on to os._exit() and waits for no operation.
        if os.getpid() == pid and sys._getframe().f_back is None:
            wait_for_groups()

    chain_excepthook()
    # They run in reverse.
    atexit.register(before_python_ends)
    atexit.register(at_exit)
    # A child that multiprocessing has forked ends in os._exit(), and runs only these.
    if multiprocessing.parent_process() is not None:
        multiprocessing.util.Finalize(None, at_exit, exitpriority=0)


def run_spawned(function: Callable[..., object], *arguments: object) -> None:
    try:
        function(*arguments)
    except BaseException as error:
        if isinstance(error, Exception):
            record(error)
        hide_this_frame(error)
        raise


@guarded
def attach_to_spawn(module: ModuleType) -> None:
    """torch.multiprocessing.spawn() catches its workers' exceptions, to raise them in the parent."""
    original = module._wrap

    @functools.wraps(original)
    def wrapper(function: Callable[..., object], *arguments: Any) -> None:
        original(functools.partial(run_spawned, function), *arguments)

    module._wrap = wrapper  # type: ignore[attr-defined]
