"""Prints the calling thread's CPU time, in microseconds, for a collective and for a step's other work, as JSON.

One rank on gloo. Each is measured bare and instrumented, in turn, within this process.
"""

from __future__ import annotations

import functools
import gc
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

ROUNDS = 31
CALLS = 500


def cpu_us(call: Callable[[], object]) -> float:
    began = time.thread_time_ns()
    for _ in range(CALLS):
        call()
    return (time.thread_time_ns() - began) / CALLS / 1000


def medians(measures: dict[str, Callable[[], float]]) -> dict[str, float]:
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(costs[name] for costs in rounds) for name in measures}


def collectives() -> dict[str, float]:
    """All on one group, since where its threads happen to run matters more than any hook."""
    from rankscope._recorder import core, hooks, operations

    c10d: Any = dist.distributed_c10d
    group = c10d.GroupMember.WORLD
    c10d._remove_flight_recorder_hook(group)
    all_reduce = functools.partial(dist.all_reduce, torch.ones(16))
    # The recorder leaves a group of one rank alone, so it is attached by hand.
    recorded = operations.Operations(core.group(b"bench", None, 0, 1), 1)

    def with_flight_recorder() -> float:
        hook = c10d.FlightRecorderHook.attach(group, [0])
        cost = cpu_us(all_reduce)
        hook.remove()
        return cost

    def with_recorder() -> float:
        hooks.register(group, recorded)
        cost = cpu_us(all_reduce)
        hooks.unregister(group)
        return cost

    return medians(
        {"bare": lambda: cpu_us(all_reduce), "flight_recorder": with_flight_recorder, "recorder": with_recorder}
    )


def steps() -> dict[str, float]:
    """A batch from a loader, an optimizer step and a young collection."""
    iterator: Any = sys.modules["torch.utils.data.dataloader"]._BaseDataLoaderIter
    step_hooks = sys.modules["torch.optim.optimizer"]._global_optimizer_post_hooks
    batches = iter(torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.ones(2 * ROUNDS * CALLS))))
    optimizer = torch.optim.SGD([torch.ones(1, requires_grad=True)], lr=0.1)

    def step(next_batch: Callable[[Any], object], hooks: dict[int, object], callbacks: list[Any]) -> None:
        step_hooks.clear()
        step_hooks.update(hooks)
        gc.callbacks[:] = callbacks
        next_batch(batches)
        optimizer.step()
        gc.collect(0)

    recorded = functools.partial(step, iterator.__next__, dict(step_hooks), list(gc.callbacks))
    bare = functools.partial(step, iterator.__next__.__wrapped__, {}, [])
    return medians({"bare": lambda: cpu_us(bare), "recorder": lambda: cpu_us(recorded)})


if __name__ == "__main__":
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    print(json.dumps({"version": torch.__version__, "collective": collectives(), "step": steps()}))
    dist.destroy_process_group()
