"""Whether reading in windows changes the answer on large jobs, and what memory it saves.

The jobs are simulated, with one slow GPU. The first has about two steps in a window, and the second less than one. Each
cost is the CPU time (user and system) or the peak memory of one run, with the files in the page cache.
"""

from __future__ import annotations

import harness
import simulated

ALL_AT_ONCE = f"--window-ops {1 << 40}"
WIDE = {"tensor": 8, "pipeline": 4, "data": 256, "microbatches": 8, "layers": 3, "steps": 16, "culprit": 77, "cost": 30}
LONG_STEPS = {"tensor": 8, "pipeline": 8, "data": 16, "microbatches": 32, "layers": 10, "steps": 6, "cost": 20}
ASKING = {
    "why": simulated.WHY,
    "why, small windows": f"{simulated.WHY} --window-ops 200000",
    "why, whole": f"{simulated.WHY} {ALL_AT_ONCE}",
    **{command.split()[0]: command for command in simulated.FOLLOWERS},
}
CONVERTING = ("stats", "export --format perfetto")


def show(answer: simulated.Answer) -> str:
    return f"{answer.culprits}" + (f", {answer.slowdown:.3f}" if answer.slowdown else "")


def answers(shape: dict[str, int]) -> list[str]:
    with simulated.job(**shape) as truth:
        found = [simulated.Answer(truth["culprits"], truth["slowdown"]), *map(simulated.answer_of, ASKING.values())]
    return [f"{truth['ranks']:,}", *map(show, found)]


def costs(steps: int) -> list[list[str]]:
    rows = []
    with simulated.job(tensor=8, pipeline=4, data=32, microbatches=6, layers=8, steps=steps) as truth:
        for command in CONVERTING:
            rows.append([command, f"{truth['ops']:,}"])
            for line in command, f"{command} {ALL_AT_ONCE}":
                cost = harness.measure(simulated.command_line(line), runs=1)
                rows[-1] += [f"{cost.cpu_s / truth['ops'] * 1e9:.0f}", f"{cost.peak_mib:.0f}"]
    return rows


def run(_: harness.Options) -> None:
    harness.print_table("Culprits and slowdown", ["Ranks", "Truth", *ASKING], [answers(WIDE), answers(LONG_STEPS)])
    header = ["Command", "Operations", "In windows, ns each", "MiB", "Whole, ns each", "MiB"]
    harness.print_table("Long jobs of 1,024 ranks", header, sorted(costs(8) + costs(16)))
