"""Sees a group's operations through its hooks, which PyTorch has from 2.14."""

from __future__ import annotations

import sys
from threading import get_ident
from typing import Any

from . import core
from .guards import report
from .operations import ALL_TO_ALL, BARRIER, RECV, SIZED_BY_OUTPUTS, Operations

HOOK_ID = int.from_bytes(b"rankscp", "big")
# The start of a hook's name for an operation, and ours. The longer of two alike comes first.
KINDS_BY_PREFIX = {
    "ALLREDUCE": b"all_reduce",
    "ALLGATHER": b"all_gather",
    "REDUCE_SCATTER": b"reduce_scatter",
    "ALLTOALL": b"all_to_all",
    **{name.upper(): name.encode() for name in ("reduce", "broadcast", "gather", "scatter", "barrier", "send", "recv")},
}


def kinds_by_name() -> dict[int, int]:
    names = sys.modules["torch"]._C._distributed_c10d.HookOpName.__members__
    found = {
        value: [kind for prefix, kind in KINDS_BY_PREFIX.items() if name.startswith(prefix)]
        for name, value in names.items()
    }
    return {int(value): core.kind(kinds[0]) for value, kinds in found.items() if kinds}


def register(process_group: Any, operations: Operations) -> None:
    kinds = kinds_by_name()
    issuing: dict[int, tuple[int, int, bool]] = {}  # by thread

    # An exception from a hook would fail the program's collective. These run for each, so they guard themselves.
    def before(call: Any) -> None:
        try:
            # No second hook follows an operation that raised an exception.
            if issuing and get_ident() in issuing:
                core.end(issuing.pop(get_ident())[0], core.FAILED)
            kind = kinds.get(int(call.name))
            if kind is None:
                return
            tensors = call.output_tensors if kind in SIZED_BY_OUTPUTS else call.input_tensors
            if not tensors and kind == RECV:
                tensors = call.input_tensors
            is_on_cpu = tensors[0].is_cpu if tensors else kind != BARRIER or is_cpu(getattr(call, "device", None))
            handle = operations.begin(kind, tensors, call.root, call.output_tensors if kind == ALL_TO_ALL else None)
            issuing[get_ident()] = (handle, kind, is_on_cpu)
        except Exception as error:
            report(error)

    def after(call: Any) -> None:
        issued = issuing.pop(get_ident(), None)
        if issued is not None:
            try:
                operations.follow(issued[0], issued[1], call.work, issued[2], call.async_op)
            except Exception as error:
                core.end(issued[0], core.ENDED_UNSEEN)
                report(error)

    process_group.register_pre_hook(HOOK_ID, before)
    process_group.register_post_hook(HOOK_ID, after)


def is_cpu(device: Any) -> bool:
    return device is None or device.type == "cpu"


def unregister(process_group: Any) -> None:
    process_group.unregister_pre_hook(HOOK_ID)
    process_group.unregister_post_hook(HOOK_ID)
