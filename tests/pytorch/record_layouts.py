"""Profiles small real gloo jobs in which each operation has a size of its own, so that its true partners are known.

Run it with a Python that has PyTorch: record_layouts.py FOLDER [SEED]. Seed 1 wrote tests/data/gloo-layouts.
"""

import collections
import gzip
import json
import os
import pathlib
import random
import sys
import tempfile
import time

import torch
import torch._inductor.config  # the profiler imports it, and this way only once for all ranks
import torch.distributed as dist

WORLD = 4
STEPS = 3
ROWS = [[0, 1], [2, 3]]
COLUMNS = [[0, 2], [1, 3]]
made = collections.Counter()


def tensor_for(*ranks, times=1):
    """Its second dimension tells these ranks, in this order, from others. Its third counts their operations."""
    made[ranks] += 1
    return torch.zeros(times, int("".join(str(rank + 1) for rank in ranks)), made[ranks])


def work():
    time.sleep(0.004 + 0.002 * random.random() * (1 + 2 * (dist.get_rank() == 2)))


def all_reduce(group=None, **options):
    return dist.all_reduce(tensor_for(*dist.get_process_group_ranks(group)), group=group, **options)


def all_gather(group):
    part = tensor_for(*dist.get_process_group_ranks(group))
    dist.all_gather_into_tensor(torch.cat([part] * group.size()), part, group=group)


def reduce_scatter(group):
    whole = tensor_for(*dist.get_process_group_ranks(group), times=group.size())
    dist.reduce_scatter_tensor(whole.chunk(group.size())[0].clone(), whole, group=group)


def exchange(group, send_to=None, receive_from=None):
    rank = dist.get_rank()
    sends = [] if send_to is None else [dist.isend(tensor_for(rank, send_to), send_to, group)]
    receives = [] if receive_from is None else [dist.irecv(tensor_for(receive_from, rank), receive_from, group)]
    return sends + receives


def wait(works):
    for pending in works:
        pending.wait()


def ddp(rows, columns):
    wait([work() or all_reduce(async_op=True) for _ in range(5)])


def hsdp(shards, replicas):
    pending = []
    for _ in range(3):
        all_gather(shards)
        work()
        reduce_scatter(shards)
        pending.append(all_reduce(replicas, async_op=True))
    wait(pending)


def tpdp(tensor, data):
    for _ in range(3):
        all_gather(data)
        work()
        all_reduce(tensor)
        reduce_scatter(data)
    all_reduce()


def run_pipeline(group):
    """One forward, one backward. A send is awaited only at the end of the step."""
    ranks, stage, batches, sends = dist.get_process_group_ranks(group), group.rank(), 4, []
    before, after = ([None, *ranks, None][stage + offset] for offset in (0, 2))
    ahead = group.size() - 1 - stage
    for turn in range(batches + ahead):
        for source, target, is_due in [(before, after, turn < batches), (after, before, turn >= ahead)]:
            if is_due:
                wait(exchange(group, receive_from=source))
                work()
                sends += exchange(group, send_to=target)
    wait(sends)


def pipeline(rows, columns):
    run_pipeline(dist.group.WORLD)
    all_reduce()


def ppdp(stages, data):
    run_pipeline(stages)
    all_reduce(data)
    all_reduce()


def ring(rows, columns):
    for _ in range(3):
        pending = exchange(dist.group.WORLD, (dist.get_rank() + 1) % WORLD, (dist.get_rank() - 1) % WORLD)
        work()
        wait(pending)
    all_reduce()


def experts(rows, data):
    for _ in range(2):
        tokens = tensor_for(*range(WORLD), times=WORLD)
        dist.all_to_all_single(torch.empty_like(tokens), tokens)
        work()
    all_reduce(data)


def save(profile, path):
    """Keeps only what bears on communication."""
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profile.export_chrome_trace(file.name)
        trace = json.loads(pathlib.Path(file.name).read_text())
    events = [event for event in trace["traceEvents"] if event["name"].startswith(("c10d::", "gloo:", "ProfilerStep"))]
    kept = {key: trace[key] for key in ("distributedInfo", "baseTimeNanoseconds")} | {"host_name": "node"}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(json.dumps(kept | {"traceEvents": events}).encode()))


def run_rank(rank, layout, folder, seed, store):
    random.seed(seed * WORLD + rank)
    dist.init_process_group("gloo", init_method=f"file://{store}/store", rank=rank, world_size=WORLD)
    groups = [dist.new_subgroups_by_enumeration(ranks)[0] for ranks in ([ROWS, COLUMNS], [COLUMNS, ROWS])[seed % 2]]
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=STEPS, repeat=1)
    with torch.profiler.profile(record_shapes=True, schedule=schedule) as profile:
        for _ in range(1 + STEPS):
            layout(*groups)
            profile.step()
    save(profile, folder / layout.__name__ / f"rank{rank}.json.gz")
    dist.barrier()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    for layout in (ddp, hsdp, tpdp, pipeline, ppdp, ring, experts):
        with tempfile.TemporaryDirectory() as store:
            arguments = (layout, pathlib.Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0, store)
            torch.multiprocessing.start_processes(run_rank, arguments, WORLD, start_method="fork")
