"""What each command costs for a rank of a very wide job, and what --since reads.

The jobs are simulated, with one slow GPU that every command must name. A wide one has 10 steps of about 20 operations.
Each figure is the least CPU time (user and system) or the highest peak memory of two runs, with the files in the page
cache. Bytes read are the kernel's count for the whole process.
"""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import harness

SLOW = 10
WIDTHS = (10_240, 102_400)
COMMANDS = ("why", "watch --until-end", "top --once", "metrics --keep 100000h")
LONG_JOBS = ({"tensor": 2, "data": 4, "steps": 1000}, {"tensor": 8, "data": 32, "steps": 46})
FOLDER = harness.SCRATCH / "scale"


def simulate(**shape: object) -> dict[str, Any]:
    shutil.rmtree(FOLDER, ignore_errors=True)
    options = [word for name, value in shape.items() for word in (f"--{name}", str(value))]
    command = [str(harness.BUILD / "tests" / "simulate"), *options, "--fault", "late_device", "--format", "rsc"]
    truth: dict[str, Any] = json.loads(subprocess.check_output([*command, "-o", str(FOLDER)]))
    return truth


def output_of(*arguments: object) -> str:
    return subprocess.run([harness.RANKSCOPE, *map(str, arguments)], stdout=subprocess.PIPE, text=True).stdout


def names_the_culprit(command: str, rank: int) -> bool:
    text = output_of(*command.split(), FOLDER)
    if command.startswith("metrics"):
        return any(
            line.startswith("rankscope_culprit") and f'rank="{rank}"' in line and line.endswith(" 1")
            for line in text.splitlines()
        )
    return f"Rank {rank} holds" in text


def costs_at(ranks: int) -> list[harness.Cost]:
    (culprit,) = simulate(tensor=8, data=ranks // 8, layers=4, steps=10, cost=30)["culprits"]
    assert all(names_the_culprit(command, culprit) for command in COMMANDS)
    commands = [[harness.RANKSCOPE, *command.split(), FOLDER] for command in COMMANDS]
    return harness.measure_in_turn(commands, runs=2, ok=(0, SLOW))


def bytes_read(*arguments: object) -> int:
    script = '"$@" >/dev/null; grep rchar /proc/$$/io'
    return int(subprocess.check_output(["sh", "-c", script, "sh", harness.RANKSCOPE, *map(str, arguments)]).split()[1])


def length_ns(folder: Path) -> int:
    records = [json.loads(line) for line in output_of("export", "--since", "-1ms", folder).splitlines()]
    return int(max(record.get("ns", 0) for record in records) - records[0]["began_ns"])


def since_row(shape: dict[str, int]) -> list[str]:
    truth = simulate(pipeline=4, microbatches=6, layers=8, **shape)
    size = sum(path.stat().st_size for path in FOLDER.iterdir())
    read = bytes_read("why", "--since", f"-{length_ns(FOLDER) // 100}ns", FOLDER)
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
    shutil.rmtree(FOLDER)
