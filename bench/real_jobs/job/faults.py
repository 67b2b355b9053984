"""The faults, planted at the points where the training loop calls in.

A comment `planted: NAME` marks the line that a verdict's stack should have.
"""

from __future__ import annotations

import ctypes
import gc
import io
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.profiler import record_function

from real_jobs.job.plan import Plan

FOR_EVER_S = 3600
METRICS = 8
# A process that only sleeps does not mind having no CPU, so where CPU time is the fault all ranks also use some.
AUGMENT_CPU_SHARE = 0.12
STARVED_NICENESS = 8


def check_batch() -> None:
    raise ValueError("the batch has a label outside the vocabulary")  # planted: exception


def allocate_cache() -> None:
    torch.empty(1 << 48)  # planted: out_of_memory


def get_killed() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def update_cache() -> None:
    lock = threading.Lock()
    lock.acquire()
    lock.acquire()  # planted: lock


def read_index() -> None:
    reader, _writer = os.pipe()
    os.read(reader, 1)  # planted: read


def call_extension() -> None:
    """Unlike CDLL, PyDLL keeps the GIL."""
    ctypes.PyDLL(None).sleep(FOR_EVER_S)  # planted: gil


STOPS: dict[str, Callable[[], None]] = {
    "exception": check_batch,
    "all_raise": check_batch,
    "restart": check_batch,
    "out_of_memory": allocate_cache,
    "sigkill": get_killed,
    "lock": update_cache,
    "blocked_read": read_index,
    "held_gil": call_extension,
}


class SlowFile(io.BytesIO):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds

    def flush(self) -> None:
        time.sleep(self.seconds)
        self.seconds = 0


def save_checkpoint(seconds: float) -> None:
    with record_function("save_checkpoint"):
        torch.save({"weights": torch.zeros(256)}, SlowFile(seconds))  # planted: checkpoint


def evaluate(seconds: float) -> None:
    with record_function("evaluate"):
        time.sleep(seconds)  # planted: evaluation


def decode_remote_shard(seconds: float) -> None:
    time.sleep(seconds)  # planted: loader


def free_memory() -> None:
    gc.collect()  # planted: garbage


def augment(cpu_s: float) -> None:
    until = time.thread_time() + cpu_s
    while time.thread_time() < until:
        sum(range(1000))


def share_core_with_busy_process() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    subprocess.Popen(["sh", "-c", "while kill -0 $PPID; do :; done"], stderr=subprocess.DEVNULL)
    os.nice(STARVED_NICENESS)


class Faults:
    def __init__(self, plan: Plan, rank: int) -> None:
        self.plan = plan
        self.rank = rank
        self.extra_s = plan.severity * plan.step_s
        is_faulty = rank == plan.faulty_rank or plan.fault.startswith("all_")
        is_first_attempt = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
        self.own = plan.fault if is_faulty and is_first_attempt else None
        self.step = 0

    def strikes_now(self, fault: str) -> bool:
        return self.own == fault and self.step == self.plan.fault_step

    def before_setup(self) -> None:
        if self.own == "absent":
            read_index()

    def before_new_group(self) -> None:
        if self.own == "absent_from_group":
            update_cache()

    def before_training(self) -> None:
        if self.own == "competing_process":
            share_core_with_busy_process()
        if self.own == "cpu_quota":
            Path(os.environ["LIMITED_CGROUP"], "cgroup.procs").write_text(str(os.getpid()))
        if self.own == "garbage" or self.plan.fault == "rotating":
            gc.unfreeze()

    def batches(self) -> int:
        return self.plan.steps + (self.own == "extra_batch") - (self.own == "missing_batch")

    def in_loader(self) -> None:
        if self.own in ("slow_loader", "slight_loader", "all_loaders"):
            decode_remote_shard(self.extra_s)

    def before_forward(self, step: int) -> None:
        self.step = step
        has_turn = (step + self.plan.faulty_rank) % self.plan.ranks == self.rank
        if self.own == "garbage" or (self.plan.fault == "rotating" and has_turn):
            free_memory()
        if self.plan.fault in ("competing_process", "cpu_quota"):
            augment(AUGMENT_CPU_SHARE * self.plan.step_s)

    def before_kernel(self, number: int) -> None:
        if self.own in STOPS and self.strikes_now(self.own) and number == self.plan.fault_kernel:
            STOPS[self.own]()

    def compute_factor(self) -> float:
        return 1 + self.plan.severity if self.own in ("slow_compute", "slight_compute", "slow_stage") else 1

    def metric_count(self) -> int:
        """How many values this rank all-reduces after this step; with none it makes no call."""
        if self.strikes_now("skipped") or not self.plan.logs_loss:
            return 0
        return 2 * METRICS if self.strikes_now("mis_sized") else METRICS

    def after_step(self) -> None:
        # Counted back from the last step but one, so that the profile has a pause and the wait for it.
        if (self.plan.steps - 2 - self.step) % self.plan.period == 0:
            if self.own in ("checkpoint", "all_checkpoint"):
                save_checkpoint(self.extra_s * self.plan.period)
            if self.own == "evaluation":
                evaluate(self.extra_s * self.plan.period)
