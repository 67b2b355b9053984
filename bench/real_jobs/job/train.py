"""One rank's training loop."""

from __future__ import annotations

import gc
import os
import sys
import zlib
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch.profiler import ProfilerActivity, profile, schedule
from torch.utils.data import DataLoader

from real_jobs.job.dumps import dumping
from real_jobs.job.faults import Faults
from real_jobs.job.layouts import LAYOUTS
from real_jobs.job.model import Batches, Device
from real_jobs.job.plan import PROFILE_FOLDER, Plan

STALL_SHARE = 0.6  # of the timeout, so that ranks dump before the first of them fails


def profiler_of_last_steps(plan: Plan, rank: int) -> profile:
    """It exports after the job's last collective, so that no rank waits for another's export."""

    def export(profiler: profile) -> None:
        Path(PROFILE_FOLDER).mkdir(exist_ok=True)
        profiler.export_chrome_trace(f"{PROFILE_FOLDER}/rank{rank}.json")

    # Starting takes time, so the profiler does it before the first step, as its warm-up.
    steps = schedule(wait=0, warmup=plan.steps - plan.profiled_steps, active=plan.profiled_steps, repeat=1)
    return profile(activities=[ProfilerActivity.CPU], schedule=steps, record_shapes=True, on_trace_ready=export)


def train(faults: Faults, after_step: Callable[[], None]) -> None:
    device = Device(faults)
    layout = LAYOUTS[faults.plan.layout](device)
    optimizer = torch.optim.SGD(layout.parameters, lr=0.01)
    faults.before_training()
    for step, batch in enumerate(DataLoader(Batches(faults), batch_size=None)):
        device.begin_step()
        faults.before_forward(step)
        layout.forward_and_backward(batch)
        optimizer.step()
        optimizer.zero_grad()
        if faults.metric_count() > 0:
            dist.all_reduce(torch.ones(faults.metric_count()))
        if faults.rank == 0:
            print(f"step {step} done", flush=True)
        faults.after_step()
        after_step()


def main() -> None:
    plan = Plan.read(Path.cwd())
    rank = int(os.environ["RANK"])
    sys.stdout.write(f"rank {rank} has pid {os.getpid()}\n")
    torch.manual_seed(zlib.crc32(f"{plan.fault}/{plan.seed}/{rank}".encode()))
    faults = Faults(plan, rank)
    gc.freeze()
    gc.enable()
    faults.before_setup()
    dist.init_process_group("gloo", timeout=timedelta(seconds=plan.timeout_s))
    with dumping(rank, STALL_SHARE * plan.timeout_s) as note_progress:
        if plan.profiled_steps > 0:
            with profiler_of_last_steps(plan, rank) as profiler:
                train(faults, profiler.step)
        else:
            train(faults, note_progress)
    dist.destroy_process_group()
