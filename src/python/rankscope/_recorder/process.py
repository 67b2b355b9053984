"""Whether this process is a rank, and which."""

from __future__ import annotations

import gc
import os
from pathlib import Path

from . import core

_handle = core.NO_HANDLE
_identity: tuple[int, int] | None = None
has_been_rank = False


def _forget_parent() -> None:
    global _handle, _identity, has_been_rank
    _handle, _identity, has_been_rank = core.NO_HANDLE, None, False


os.register_at_fork(after_in_child=_forget_parent)


def join(rank: int, world_size: int) -> None:
    global _handle, _identity, has_been_rank
    if _identity == (rank, world_size):
        return
    core.start()
    if core.collecting not in gc.callbacks:
        gc.callbacks.append(core.collecting)
    earlier = _handle
    _handle, _identity, has_been_rank = core.rank(rank, world_size), (rank, world_size), True
    core.end(earlier, core.ENDED)


def leave() -> None:
    """Records an orderly end, at once, since the launcher may stop the process before it has exited."""
    global _handle, _identity
    if _identity is not None:
        core.end(_handle, core.ENDED)
        _handle, _identity = core.NO_HANDLE, None
        core.flush()


def number_in_environment(name: str) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else core.UNKNOWN


def is_torchrun_worker() -> bool:
    """A worker's own children inherit its variables, so a worker is a process whose parent lacks them."""
    name = "TORCHELASTIC_ERROR_FILE"
    if name not in os.environ:
        return False
    try:
        parents = Path(f"/proc/{os.getppid()}/environ").read_bytes().split(b"\0")
    except OSError:
        return False
    return not any(variable.startswith(f"{name}=".encode()) for variable in parents)
