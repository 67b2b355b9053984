"""The process groups on record, and the way in which each one's operations are seen."""

from __future__ import annotations

import collections
import os
import time
import weakref
import zlib
from types import ModuleType
from typing import Any, NamedTuple

from . import core, dispatcher, hooks, waits
from .operations import Operations

LONGEST_WAIT_BEFORE_DESTROYING_S = 1.0
POLL_INTERVAL_S = 0.001


class Group(NamedTuple):
    process_group: weakref.ref[Any]
    handle: int
    operations: Operations | None = None
    has_hooks: bool = False


# Process groups that are no longer recorded.
Closed = list[tuple[Any, Operations]]

_groups: dict[str, Group] = {}
_times_made: collections.Counter[str] = collections.Counter()
# Closed while operations were in flight.
_unfinished: Closed = []
# A forked child lacks the threads that their destructors would join.
_inherited: list[object] = []


def _forget_parent() -> None:
    _groups.clear()
    _times_made.clear()
    _inherited.extend(_unfinished)
    _unfinished.clear()


os.register_at_fork(after_in_child=_forget_parent)


def id_of(name: str, ranks: list[int]) -> str:
    """Equal on all members. The groups of one split may share a name, and names begin again after a destroy."""
    stem = f"{name}-{zlib.crc32(repr(ranks).encode()):08x}"
    _times_made[stem] += 1
    return stem if _times_made[stem] == 1 else f"{stem}-{_times_made[stem]}"


def has_nccl(c10d: ModuleType, process_group: Any) -> bool:
    return "nccl" in c10d.get_backend_config(process_group)


def open_group(c10d: ModuleType, process_group: Any) -> Group:
    name = getattr(process_group, "group_desc", "undefined")
    place = (core.encoded(None if name == "undefined" else name), process_group.rank(), process_group.size())
    if has_nccl(c10d, process_group):
        return Group(weakref.ref(process_group), core.group(None, *place))
    has_hooks = hasattr(process_group, "register_pre_hook")
    # The dispatcher's kernels are for all groups, so they would run for each of NCCL's collectives too.
    if process_group.size() == 1 or (not has_hooks and has_nccl(c10d, c10d.GroupMember.WORLD)):
        return Group(weakref.ref(process_group), core.NO_HANDLE)
    handle = core.group(
        core.encoded(id_of(process_group.group_name, c10d.get_process_group_ranks(process_group))), *place
    )
    operations = Operations(handle, process_group.size())
    (hooks if has_hooks else dispatcher).register(process_group, operations)
    return Group(weakref.ref(process_group), handle, operations, has_hooks)


def open_new(c10d: ModuleType) -> None:
    known = c10d._world.pg_names
    # A group may go without being destroyed, as by an abort, and a new one then takes its name.
    keep_unfinished(close_named([name for name, group in _groups.items() if group.process_group() not in known]))
    for process_group, name in list(known.items()):
        if name not in _groups:
            _groups[name] = open_group(c10d, process_group)


def close_named(names: list[str]) -> Closed:
    closed = []
    for name in names:
        group = _groups.pop(name)
        process_group = group.process_group()
        dispatcher.unregister(name)
        if group.has_hooks and process_group is not None:
            hooks.unregister(process_group)
        if group.operations is not None:
            closed.append((process_group, group.operations))
        core.end(group.handle, core.ENDED)
    return closed


def close(only: Any = None) -> Closed:
    """Stops recording one process group, or all. A hook that outlived Python would crash the process."""
    waits.forget_all()
    return close_named([name for name, group in _groups.items() if only is None or group.process_group() is only])


def wait_for_callbacks(closed: Closed, longest_s: float) -> None:
    deadline = time.monotonic() + longest_s
    while any(operations.callbacks for _, operations in closed) and time.monotonic() < deadline:
        time.sleep(POLL_INTERVAL_S)


def keep_unfinished(closed: Closed) -> None:
    """A group's destructor joins the threads that run callbacks, and may hold the GIL that those need."""
    _unfinished[:] = [(group, operations) for group, operations in _unfinished + closed if operations.callbacks]


def wait_before_destroying(closed: Closed) -> None:
    wait_for_callbacks(closed, LONGEST_WAIT_BEFORE_DESTROYING_S)
    keep_unfinished(closed)


def wait_at_exit() -> None:
    """A callback that ran after Python had gone would crash the process. The destructor would wait as long."""
    wait_for_callbacks(_unfinished, float("inf"))
    _unfinished.clear()
