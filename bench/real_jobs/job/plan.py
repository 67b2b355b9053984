"""Everything that one job is told."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

# In the job's working folder.
PLAN_FILE = "plan.json"
PROFILE_FOLDER = "profile"
DUMP_FOLDER = "dumps"


@dataclass(frozen=True)
class Plan:
    layout: str
    fault: str
    seed: int
    ranks: int
    steps: int
    step_s: float  # of sleep in a step without faults
    jitter: float  # the standard deviation of a rank's time for a step, as a share of it
    logs_loss: bool  # whether each step ends with an all-reduce of the loss
    profiled_steps: int  # the last ones; 0 for no profile
    timeout_s: float
    faulty_rank: int
    severity: float  # the time that a slowness adds to each step, as a share of step_s
    period: int  # steps from one pause to the next
    fault_step: int  # for a fault that happens once: in which step,
    fault_kernel: int  # and before which of its kernels

    @staticmethod
    def read(folder: Path) -> Plan:
        return Plan(**json.loads((folder / PLAN_FILE).read_text()))
