"""One group's operations: their beginnings, sizes and numbers, and the ways of learning their ends."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import core, waits

SEND, RECV, ALL_GATHER, ALL_TO_ALL, GATHER, SCATTER, BARRIER = (
    core.kind(name) for name in (b"send", b"recv", b"all_gather", b"all_to_all", b"gather", b"scatter", b"barrier")
)
WITH_PEER = {SEND, RECV}
ROOTED = {core.kind(name) for name in (b"broadcast", b"reduce", b"gather", b"scatter")}
# The kinds whose size is that of their outputs, and those of which only the root holds all the tensors.
SIZED_BY_OUTPUTS = {ALL_GATHER, SCATTER, RECV}
SIZED_PER_RANK = {GATHER, SCATTER}
SUCCESS = 0  # PyTorch's WorkResult


class DtypeNumbers(dict[object, int]):
    def __missing__(self, dtype: object) -> int:
        number: int = core.dtype(core.encoded(str(dtype).removeprefix("torch.")))
        self[dtype] = number
        return number


DTYPES = DtypeNumbers()


def size_of(tensors: Sequence[Any]) -> int:
    try:
        size: int = tensors[0].nbytes if len(tensors) == 1 else sum(tensor.nbytes for tensor in tensors)
    except RuntimeError:  # a sparse tensor
        return core.UNKNOWN
    return size


class Callback:
    """Run by the backend's thread when an operation ends. That thread needs the GIL until it has let go of this."""

    __slots__ = ("callbacks", "handle", "has_result")

    def __init__(self, handle: int, callbacks: set[int], has_result: bool) -> None:
        self.handle = handle
        self.callbacks = callbacks
        self.has_result = has_result
        callbacks.add(id(self))

    def __call__(self, future: Any) -> None:
        try:
            value = future.value()
            has_failed = self.has_result and value != SUCCESS
        except Exception:
            has_failed = True
        core.end(self.handle, core.FAILED if has_failed else core.ENDED)

    def __del__(self) -> None:
        self.callbacks.discard(id(self))


class Operations:
    def __init__(self, group: int, size: int) -> None:
        self.group = group
        self.size = size
        self.counts: dict[object, int] = {}
        self.callbacks: set[int] = set()
        self.has_result_futures = True

    def begin(self, kind: int, tensors: Sequence[Any], peer: int, received: Sequence[Any] | None) -> int:
        """`tensors` are the outputs for the kinds in SIZED_BY_OUTPUTS, and otherwise the inputs."""
        series: object = kind
        if kind in WITH_PEER:
            series = (kind, peer)
        elif kind not in ROOTED:
            peer = core.UNKNOWN
        seq = self.counts[series] = self.counts.get(series, -1) + 1
        if kind == RECV and peer < 0:
            seq = core.UNKNOWN
        size = size_of(tensors) * self.size if kind in SIZED_PER_RANK else size_of(tensors)
        received_size = core.UNKNOWN if received is None else size_of(received)
        dtype = DTYPES[tensors[0].dtype] if tensors else 0
        handle: int = core.op(core.pack_op(self.group, kind, dtype, seq, peer, size, received_size))
        return handle

    def follow(self, handle: int, kind: int, work: Any, is_on_cpu: bool, is_async: bool = True) -> bool:
        """Sees to the end of an operation that has been issued. Gives whether only waiting for it will tell."""
        if work is None:
            core.end(handle, core.ENDED if is_on_cpu else core.ENDED_UNSEEN)
            return False
        # A callback makes two threads contend for the GIL, which a caller that waits at once can be spared. On gloo a
        # send or receive ends only in wait(), on the program's thread, where a callback could swallow Ctrl-C.
        future = None if is_on_cpu and (not is_async or kind in WITH_PEER) else self.future_of(work, is_on_cpu)
        if future is not None:
            future.add_done_callback(Callback(handle, self.callbacks, self.has_result_futures))
        elif is_on_cpu:
            waits.follow(work, handle)
        else:
            core.end(handle, core.ENDED_UNSEEN)
        return future is None and is_on_cpu

    def future_of(self, work: Any, is_on_cpu: bool) -> Any:
        if self.has_result_futures:
            try:
                return work.get_future_result()
            except (RuntimeError, AttributeError):
                self.has_result_futures = False
        try:
            # On a device, this future is complete as soon as the operation is queued.
            return work.get_future() if is_on_cpu else None
        except RuntimeError:
            return None
