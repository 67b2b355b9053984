"""Learns an operation's end from the return of the program's wait for it."""

from __future__ import annotations

import functools
import sys
import threading
import weakref
from typing import Any

from . import core
from .guards import hide_this_frame

MOST_TENSORS = 256


class Followed(weakref.ref):  # type: ignore[type-arg]
    """Weak, since a work holds the operation's tensors."""

    __slots__ = ("handle", "key")
    handle: int
    key: int


_followed: dict[int, Followed] = {}  # by the id of the work
# Keeps a thread's latest work alive until PyTorch has returned it, so that the program gets the same object.
_latest: dict[int, Any] = {}
# Functional collectives wait in C++, for a tensor.
_by_storage: dict[int, int] = {}


@functools.cache
def work_class() -> tuple[Any, Any, Any]:
    """The class, its own wait(), and ours, which stands in only while it is needed and so spares NCCL's works."""
    work_type = sys.modules["torch"].distributed.Work
    own = work_type.__dict__["wait"]
    original = work_type.wait

    def wait(work: Any, *arguments: Any, **keywords: Any) -> Any:
        handle = stop_following(id(work))
        if _latest.get(threading.get_ident()) is work:
            del _latest[threading.get_ident()]
        try:
            result = original(work, *arguments, **keywords)
        except BaseException as error:
            core.end(handle, core.FAILED if isinstance(error, RuntimeError) else core.ENDED)
            hide_this_frame(error)
            raise
        core.end(handle, core.ENDED)
        return result

    return work_type, own, wait


def stop_following(key: int) -> int:
    followed = _followed.pop(key, None)
    if not _followed:
        work_type, own, _ = work_class()
        work_type.wait = own
    return core.NO_HANDLE if followed is None else followed.handle


def on_release(followed: Followed) -> None:
    handle = stop_following(followed.key)
    if handle not in _by_storage.values():
        core.end(handle, core.ENDED_UNSEEN)


def follow(work: Any, handle: int) -> None:
    followed = _followed[id(work)] = Followed(work, on_release)
    followed.handle, followed.key = handle, id(work)
    _latest[threading.get_ident()] = work
    work_type, _, wait = work_class()
    work_type.wait = wait


def storage_of(tensor: Any) -> int:
    """Not the address of its data, which the tensors that the compiler traces with do not have."""
    return int(tensor.untyped_storage()._cdata)


def follow_tensor(tensor: Any, handle: int) -> None:
    """For an operation that is followed already, and that a functional collective may have issued."""
    if len(_by_storage) >= MOST_TENSORS:
        core.end(_by_storage.pop(next(iter(_by_storage))), core.ENDED_UNSEEN)
    storage = storage_of(tensor)
    core.end(_by_storage.pop(storage, core.NO_HANDLE), core.ENDED_UNSEEN)
    _by_storage[storage] = handle


def handle_of_tensor(tensor: Any) -> int:
    return _by_storage.pop(storage_of(tensor), core.NO_HANDLE) if _by_storage else core.NO_HANDLE


def forget_all() -> None:
    """A work that was kept would keep its group's connections open."""
    _latest.clear()
