"""What each command costs for a rank of a very wide job, and what --since reads.

The jobs are simulated, with one slow GPU that every command must name. A wide one has 10 steps of about 20 operations.
Each figure is the CPU time (user and system) or the peak memory of one run, with the files in the page cache.
Bytes read are the kernel's count for the whole process.
"""

from __future__ import annotations

import json
import os
import subprocess

import harness
import simulated

WIDTHS = (10_240, 102_400)
COMMANDS = (simulated.WHY, *simulated.FOLLOWERS)
LONG_JOBS = ({"tensor": 2, "data": 1, "steps": 1000}, {"tensor": 8, "data": 4, "steps": 46})


def costs_at(ranks: int) -> list[harness.Cost]:
    with simulated.job(tensor=8, data=ranks // 8, layers=4, steps=10, cost=30) as truth:
        os.sync()
        runs = list(map(simulated.answer_and_cost, COMMANDS))
    assert all(answer.culprits == truth["culprits"] for answer, _ in runs)
    return [cost for _, cost in runs]


def bytes_read(command: str) -> int:
    script = '"$@" >/dev/null; grep rchar /proc/$$/io'
    return int(subprocess.check_output(["sh", "-c", script, "sh", *simulated.command_line(command)]).split()[1])


def length_ns() -> int:
    records = [json.loads(line) for line in simulated.output_of("export --since -1ms").splitlines()]
    return int(max(record.get("ns", 0) for record in records) - records[0]["began_ns"])


def since_row(shape: dict[str, int]) -> list[str]:
    with simulated.job(pipeline=4, microbatches=6, layers=8, **shape) as truth:
        size = sum(path.stat().st_size for path in simulated.FOLDER.iterdir())
        read = bytes_read(f"why --since -{length_ns() // 100}ns")
    return [f"{truth['ranks']:,}", f"{size / 1e6:.0f}", f"{read / size:.1%}"]


def run(_: harness.Options) -> None:
    narrow, wide = map(costs_at, WIDTHS)
    rows = []
    for command, *costs in zip(COMMANDS, narrow, wide):
        each = [cost.cpu_s / ranks * 1e6 for cost, ranks in zip(costs, WIDTHS)]
        rows.append(
            [command.split()[0], *(f"{us:.0f}" for us in each), f"{each[1] / each[0]:.2f}", f"{costs[1].peak_mib:,.0f}"]
        )
    header = ["Command", *(f"us a rank, of {ranks:,}" for ranks in WIDTHS), "Ratio", "Peak, MiB"]
    harness.print_table("Very wide jobs", header, rows)
    harness.print_table("why --since, on the last 1%", ["Ranks", "Trace, MB", "Read"], list(map(since_row, LONG_JOBS)))
