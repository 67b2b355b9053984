"""The faults, the right verdict for each, and the jobs that a set of seeds makes of them."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass
from enum import Enum, auto

from real_jobs.job.plan import Plan

FIRST_SEED = {"tuning": 0, "held-out": 5000}
TUNING_SHARE = 1 / 3  # of the held-out set's jobs

SHORT_TIMEOUT_S = 5.0
LONG_TIMEOUT_S = 120.0
USUAL_STEP_S = (0.12, 0.18)
STEP_S = {"fsdp": (0.18, 0.24), "tpdp": (0.24, 0.32)}  # longer where PyTorch's own CPU time would swamp the sleeps
KERNELS = 4  # that every layout runs in a step, at least

REPLICATED = ("ddp", "fsdp", "tpdp", "experts")
EVERY_LAYOUT = (*REPLICATED, "pipeline")


class Course(Enum):
    STEADY = auto()  # it finishes, and every step is alike
    UNEVEN = auto()  # it finishes, with pauses or an uneven load
    RESTARTS = auto()
    CRASHES = auto()
    STALLS = auto()  # until a timeout, or an error from gloo
    CANCELLED = auto()


class Blame(Enum):
    """What a right verdict says of the plan's faulty rank."""

    NOTHING = auto()
    CULPRIT = auto()
    INVOLVED = auto()  # a finding is about it alone, and it is no culprit


@dataclass(frozen=True)
class Fault:
    name: str
    jobs: int  # in the held-out set
    course: Course
    verdicts: str  # any of these is right
    blame: Blame = Blame.CULPRIT
    cause: str | None = None
    line: str | None = None  # the name in the `planted:` comment on its line
    layouts: tuple[str, ...] = EVERY_LAYOUT
    severity: tuple[float, float] = (0.25, 1.0)

    @property
    def is_slight(self) -> bool:
        return self.severity == SLIGHT

    @property
    def finishes(self) -> bool:
        return self.course in (Course.STEADY, Course.UNEVEN, Course.RESTARTS)


SLIGHT = (0.05, 0.07)
STEADY, UNEVEN, RESTARTS, CRASHES, STALLS, CANCELLED = Course
NOTHING, CULPRIT, INVOLVED = Blame
FAILURES = (CRASHES, STALLS)

FAULTS = {
    fault.name: fault
    for fault in [
        Fault("none", 15, STEADY, "healthy", NOTHING),
        Fault("all_loaders", 3, STEADY, "healthy slow", NOTHING, layouts=REPLICATED),
        Fault("all_checkpoint", 3, UNEVEN, "healthy", NOTHING, layouts=REPLICATED),
        Fault("slow_loader", 9, STEADY, "slow", CULPRIT, "data_loading", "loader", REPLICATED),
        Fault("slow_compute", 9, STEADY, "slow", CULPRIT, "user_code", "compute", REPLICATED),
        Fault("slight_loader", 3, STEADY, "slow", CULPRIT, "data_loading", "loader", ("ddp", "experts"), SLIGHT),
        Fault("slight_compute", 3, STEADY, "slow", CULPRIT, "user_code", "compute", ("ddp", "experts"), SLIGHT),
        Fault("garbage", 3, STEADY, "slow", CULPRIT, "garbage_collection", "garbage", REPLICATED),
        Fault("competing_process", 3, STEADY, "slow", CULPRIT, "cpu_starved", None, REPLICATED),
        Fault("cpu_quota", 3, STEADY, "slow", CULPRIT, "cpu_starved", None, REPLICATED),
        Fault("slow_stage", 3, UNEVEN, "slow", INVOLVED, layouts=("pipeline",), severity=(0.5, 1.0)),
        Fault("hot_expert", 3, UNEVEN, "slow", INVOLVED, layouts=("experts",), severity=(0.3, 0.8)),
        Fault("checkpoint", 6, UNEVEN, "slow", CULPRIT, "checkpoint", "checkpoint"),
        Fault("evaluation", 6, UNEVEN, "slow", CULPRIT, "user_code", "evaluation"),
        Fault("rotating", 3, UNEVEN, "slow", NOTHING, "garbage_collection", "garbage", REPLICATED),
        Fault("exception", 6, CRASHES, "dead", CULPRIT, "exception", "exception"),
        Fault("out_of_memory", 3, CRASHES, "dead", CULPRIT, "out_of_memory", "out_of_memory"),
        Fault("sigkill", 6, CRASHES, "dead", CULPRIT, "signal"),
        Fault("all_raise", 3, CRASHES, "dead", NOTHING, "exception", "exception", ("ddp", "fsdp", "experts")),
        Fault("restart", 3, RESTARTS, "dead", CULPRIT, "exception", "exception"),
        Fault("lock", 6, STALLS, "hung", CULPRIT, "lock", "lock"),
        Fault("blocked_read", 3, STALLS, "hung", CULPRIT, "io", "read"),
        Fault("held_gil", 3, STALLS, "hung", CULPRIT, "user_code", "gil"),
        Fault("skipped", 6, STALLS, "mismatch hung"),
        Fault("mis_sized", 3, STALLS, "mismatch"),
        Fault("extra_batch", 3, STALLS, "mismatch hung", layouts=REPLICATED),
        Fault("missing_batch", 3, STALLS, "mismatch hung dead", layouts=REPLICATED),
        Fault("absent", 3, STALLS, "hung", CULPRIT, "io", "read"),
        Fault("absent_from_group", 2, STALLS, "hung", CULPRIT, "lock", "lock", ("experts",)),
        Fault("interrupted", 3, CANCELLED, "inconclusive", NOTHING),
        Fault("terminated", 3, CANCELLED, "inconclusive", NOTHING),
    ]
}


def step_count(fault: Fault, draw: random.Random) -> int:
    if fault.course == CANCELLED:
        return 10_000
    if fault.course not in (STEADY, UNEVEN):
        return draw.randint(12, 14)
    return draw.randint(40, 50) if fault.is_slight else draw.randint(16, 22)


def make_plan(fault: Fault, layout: str, seed: int) -> Plan:
    draw = random.Random(f"{fault.name}/{seed}")
    ranks = 4 if layout == "tpdp" else 3
    is_profiled = fault.course in (STEADY, UNEVEN) and not fault.is_slight
    return Plan(
        layout=layout,
        fault=fault.name,
        seed=seed,
        ranks=ranks,
        steps=step_count(fault, draw),
        step_s=round(draw.uniform(*STEP_S.get(layout, USUAL_STEP_S)), 3),
        jitter=round(draw.uniform(0.005, 0.02), 4),
        logs_loss=draw.random() < 0.5 or fault.name in ("skipped", "mis_sized"),
        profiled_steps=draw.randint(3, 5) if is_profiled else 0,
        timeout_s=SHORT_TIMEOUT_S if fault.course == STALLS else LONG_TIMEOUT_S,
        faulty_rank=draw.randrange(ranks),
        severity=round(draw.uniform(*fault.severity), 3),
        period=draw.randint(4, 6),
        fault_step=draw.randint(4, 9),
        fault_kernel=draw.randrange(KERNELS),
    )


def name_of(plan: Plan) -> str:
    return f"{plan.fault}-{plan.layout}-{plan.seed}"


def plans(seeds: str) -> list[Plan]:
    """Ordered by seed, so that a run that is cut short has tried every fault."""
    made = []
    for fault in FAULTS.values():
        layouts = random.Random(f"{fault.name}/{seeds}").sample(fault.layouts, len(fault.layouts))
        count = math.ceil(fault.jobs * TUNING_SHARE) if seeds == "tuning" else fault.jobs
        made += [make_plan(fault, layouts[i % len(layouts)], FIRST_SEED[seeds] + i) for i in range(count)]
    return sorted(made, key=lambda plan: plan.seed)
