"""What `stats` costs on long and on wide jobs in .rsc, in windows and with the whole job held at once.

The jobs are simulated, with tensor, pipeline and data parallelism. Each figure is the least CPU time (user and system)
or the highest peak memory of two runs, with the files in the page cache.
"""

from __future__ import annotations

import json
import shutil
import subprocess

import harness

ALL_AT_ONCE = ["--window-ops", 1 << 40]
# Replicas of 32 ranks, microbatches, layers and steps.
JOBS = [(32, 6, 8, 12), (32, 6, 8, 48), (512, 4, 4, 8)]


def measure_job(data: int, microbatches: int, layers: int, steps: int) -> list[str]:
    folder = harness.SCRATCH / "windows"
    shutil.rmtree(folder, ignore_errors=True)
    shape = {"tensor": 8, "pipeline": 4, "data": data, "microbatches": microbatches, "layers": layers, "steps": steps}
    options = [word for name, value in shape.items() for word in (f"--{name}", str(value))]
    simulate = harness.BUILD / "tests" / "simulate"
    truth = json.loads(subprocess.check_output([simulate, *options, "--format", "rsc", "-o", folder]))
    row = [f"{truth['ranks']:,}", f"{truth['ops']:,}"]
    for arguments in [], ALL_AT_ONCE:
        cost = harness.measure([harness.RANKSCOPE, "stats", *arguments, folder], runs=2)
        row += [f"{cost.cpu_s / truth['ops'] * 1e9:.0f}", f"{cost.peak_mib:.0f}"]
    shutil.rmtree(folder)
    return row


def run(_: harness.Options) -> None:
    header = ["Ranks", "Operations", "In windows, ns each", "MiB", "Whole, ns each", "MiB"]
    harness.print_table("stats on long and wide jobs", header, [measure_job(*job) for job in JOBS])
