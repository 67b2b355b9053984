"""Sees operations through kernels of our own in PyTorch's dispatcher, for releases that have no hooks."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import core, waits
from .guards import guarded, hide_this_frame
from .operations import BARRIER, WITH_PEER, Operations

# The last key before the backend's. Overriding the backend's own kernel is not safe: the call that forwards to it keeps
# the GIL, and deadlocks with a gloo thread that frees a tensor. redispatch() lets the GIL go.
KEY = "BackendSelect"


class Operator(NamedTuple):
    """The places of its arguments."""

    kind: bytes
    group: int
    sized_by: int
    peer: int | None = None
    received: int | None = None


OPERATORS = {
    "allreduce_": Operator(b"all_reduce", group=1, sized_by=0),
    "allreduce_coalesced_": Operator(b"all_reduce", group=1, sized_by=0),
    "allgather_": Operator(b"all_gather", group=2, sized_by=0),
    "_allgather_base_": Operator(b"all_gather", group=2, sized_by=0),
    "allgather_coalesced_": Operator(b"all_gather", group=2, sized_by=0),
    "allgather_into_tensor_coalesced_": Operator(b"all_gather", group=2, sized_by=0),
    "reduce_scatter_": Operator(b"reduce_scatter", group=2, sized_by=1),
    "_reduce_scatter_base_": Operator(b"reduce_scatter", group=2, sized_by=1),
    "reduce_scatter_tensor_coalesced_": Operator(b"reduce_scatter", group=2, sized_by=1),
    "alltoall_": Operator(b"all_to_all", group=2, sized_by=1, received=0),
    "alltoall_base_": Operator(b"all_to_all", group=2, sized_by=1, received=0),
    "broadcast_": Operator(b"broadcast", group=1, sized_by=0, peer=2),
    "reduce_": Operator(b"reduce", group=1, sized_by=0, peer=3),
    "gather_": Operator(b"gather", group=2, sized_by=1, peer=3),
    "scatter_": Operator(b"scatter", group=2, sized_by=0, peer=3),
    "barrier": Operator(b"barrier", group=1, sized_by=0),
    "send": Operator(b"send", group=1, sized_by=0, peer=2),
    "recv_": Operator(b"recv", group=1, sized_by=0, peer=2),
    "recv_any_source_": Operator(b"recv", group=1, sized_by=0),
}

_groups: dict[str, Operations] = {}
# A kernel lasts as long as its library.
_libraries: list[Any] = []


def flattened(tensors: Any) -> list[Any]:
    if not isinstance(tensors, (list, tuple)):
        return [tensors]
    return [tensor for item in tensors for tensor in flattened(item)]


class Call(NamedTuple):
    operations: Operations
    handle: int
    kind: int
    is_on_cpu: bool


def begin(operator: Operator, arguments: tuple[Any, ...]) -> Call | None:
    group = sys.modules["torch"].distributed.ProcessGroup.unbox(arguments[operator.group])
    operations = _groups.get(group.group_name)
    tensors = flattened(arguments[operator.sized_by])
    # The compiler traces with tensors that have no data.
    if operations is None or tensors[0].is_meta:
        return None
    kind = core.kind(operator.kind)
    peer = core.UNKNOWN if operator.peer is None else arguments[operator.peer]
    received = None if operator.received is None else flattened(arguments[operator.received])
    return Call(
        operations, operations.begin(kind, [] if kind == BARRIER else tensors, peer, received), kind, tensors[0].is_cpu
    )


def follow(call: Call, arguments: tuple[Any, ...], result: Any) -> bool:
    boxed = result[-1] if isinstance(result, tuple) else result
    work = None if boxed is None else sys.modules["torch"].distributed.Work.unbox(boxed)
    if call.operations.follow(call.handle, call.kind, work, call.is_on_cpu) and call.kind not in WITH_PEER:
        waits.follow_tensor(flattened(arguments[0])[0], call.handle)
    return True


def hide_kernel_frames(error: BaseException) -> None:
    """Ours, and that of redispatch()."""
    hide_this_frame(error)
    hide_this_frame(error)


def recording_kernel(operator: Operator, overload: Any, key: Any) -> Callable[..., Any]:
    guarded_begin, guarded_follow = guarded(begin), guarded(follow)

    def kernel(keys: Any, *arguments: Any, **keywords: Any) -> Any:
        call = guarded_begin(operator, arguments)
        try:
            result = overload.redispatch(keys.remove(key), *arguments, **keywords)
        except BaseException as error:
            if call is not None:
                core.end(call.handle, core.FAILED)
            hide_kernel_frames(error)
            raise
        if call is not None and not guarded_follow(call, arguments, result):
            core.end(call.handle, core.ENDED_UNSEEN)
        return result

    return kernel


def waiting_kernel(overload: Any, key: Any) -> Callable[..., Any]:
    handle_of = guarded(waits.handle_of_tensor)

    def kernel(keys: Any, tensor: Any) -> Any:
        handle = handle_of(tensor) or core.NO_HANDLE
        try:
            result = overload.redispatch(keys.remove(key), tensor)
        except BaseException as error:
            core.end(handle, core.FAILED)
            hide_kernel_frames(error)
            raise
        core.end(handle, core.ENDED)
        return result

    return kernel


def add_kernels(namespace: str, makers: dict[str, Callable[[Any, Any], Callable[..., Any]]]) -> None:
    torch = sys.modules["torch"]
    library = torch.library.Library(namespace, "IMPL")
    _libraries.append(library)
    for name, make in makers.items():
        overload = getattr(getattr(torch.ops, namespace), name).default
        library.impl(name, make(overload, getattr(torch._C.DispatchKey, KEY)), KEY, with_keyset=True)


def register(process_group: Any, operations: Operations) -> None:
    _groups[process_group.group_name] = operations
    if not _libraries:
        add_kernels(
            "c10d", {name: functools.partial(recording_kernel, operator) for name, operator in OPERATORS.items()}
        )
        add_kernels("_c10d_functional", {"wait_tensor": waiting_kernel})


def unregister(name: str) -> None:
    _groups.pop(name, None)
