"""The ends of operations that have no usable future, which show only when the program's wait for them returns."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from . import core
from .guards import wrap

_handles: dict[int, tuple[int, weakref.ref[Any]]] = {}  # by the id of the work
# Keeps a thread's latest work alive until PyTorch has returned it, so that the program gets the same object.
_latest = threading.local()
_wrapped: set[type] = set()
# Functional collectives wait in C++, for a tensor.
_by_storage: dict[int, int] = {}


def before_wait(arguments: tuple[Any, ...], _: object) -> int | None:
    work = arguments[0]
    if getattr(_latest, "work", None) is work:
        _latest.work = None
    return _handles.pop(id(work), (None,))[0]


def after_wait(handle: int, error: BaseException | None) -> None:
    core.end(handle, core.ENDED if error is None else core.FAILED)
    for storage in [storage for storage, waited in _by_storage.items() if waited == handle]:
        del _by_storage[storage]


def follow(work: Any, handle: int) -> None:
    if type(work) not in _wrapped:
        _wrapped.add(type(work))
        wrap(type(work), "wait", before_wait, after_wait)
    key = id(work)

    def on_release(_: object) -> None:
        if _handles.pop(key, None) is not None and handle not in _by_storage.values():
            core.end(handle, core.ENDED_UNSEEN)

    _handles[key] = (handle, weakref.ref(work, on_release))
    _latest.work = work


def follow_tensor(tensor: Any, handle: int) -> None:
    """For an operation that is followed already, and that a functional collective may have issued."""
    storage = tensor.untyped_storage().data_ptr()
    core.end(_by_storage.pop(storage, core.NO_HANDLE), core.ENDED_UNSEEN)
    _by_storage[storage] = handle


def handle_of_tensor(tensor: Any) -> int:
    return _by_storage.pop(tensor.untyped_storage().data_ptr(), core.NO_HANDLE) if _by_storage else core.NO_HANDLE
