"""The whole of `why` on 10 million operations in .rsc, beside DuckDB merely counting last arrivers from Parquet.

The jobs are simulated, with tensor, pipeline and data parallelism and one slow GPU, which `why` must name. DuckDB gets
the same rows in one Parquet file that it wrote itself, and one thread, which is its least CPU time. Its figure covers
the query alone, without starting Python. Each figure is the least CPU time (user and system) or the highest peak memory
of several runs, which the two take in turn, with the files in the page cache. Wall time on two cores against one
means something only on a quiet machine.
"""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path

import duckdb
import harness
import simulated

RUNS = 3
RANKS = (1_024, 16_384)
# Microbatches and layers, and how many steps each width runs for.
SHAPES = {"long": (6, 8, (46, 5)), "short": (4, 2, (228, 16))}
COLUMNS = "rank::INTEGER AS rank, comm, op, seq::BIGINT AS seq, start_ns::BIGINT AS start_ns, end_ns::BIGINT AS end_ns"
LAST_ARRIVERS = """
    SELECT last, count(*) FROM (SELECT arg_max(rank, start_ns) AS last FROM read_parquet(?) GROUP BY comm, op, seq)
    GROUP BY last ORDER BY 2 DESC
"""


def to_parquet(connection: duckdb.DuckDBPyConnection, folder: Path) -> Path:
    rows, parquet = folder.with_suffix(".csv"), folder.with_suffix(".parquet")
    subprocess.run([harness.RANKSCOPE, "export", "--format", "csv", "-o", rows, folder], check=True)
    table = connection.sql(f"SELECT {COLUMNS} FROM read_csv(?, all_varchar = true)", params=[str(rows)])
    table.to_parquet(str(parquet))
    rows.unlink()
    return parquet


def on_cores(count: int) -> list[str]:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
    return ["taskset", "-c", cores, *simulated.command_line("why")]


def compare() -> tuple[harness.Cost, list[list[str]]]:
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("SET enable_progress_bar = false")
    parquet = to_parquet(connection, simulated.FOLDER)
    commands = [simulated.command_line("why"), on_cores(1), on_cores(2)]
    rounds, peer = [], []
    for _ in range(RUNS):
        rounds.append(harness.measure_in_turn(commands, runs=1, ok=(simulated.SLOW,)))
        began = time.process_time()
        connection.execute(LAST_ARRIVERS, [str(parquet)]).fetchall()
        peer.append(time.process_time() - began)
    parquet.unlink()
    cost, one, two = map(harness.best, zip(*rounds))
    return cost, [
        ratio("CPU against DuckDB's, s", cost.cpu_s, min(peer)),
        ratio("CPU on one core against DuckDB's, s", one.cpu_s, min(peer)),
        ratio("Wall time on two cores against one, s", two.wall_s, one.wall_s),
    ]


def ratio(what: str, ours: float, baseline: float) -> list[str]:
    return [what, f"{ours:.3g}", f"{baseline:.3g}", f"{ours / baseline:.2f}"]


def run(_: harness.Options) -> None:
    rows: list[list[str]] = []
    ratios: list[list[str]] = []
    for name, (microbatches, layers, lengths) in SHAPES.items():
        each_ns = []
        for ranks, steps in zip(RANKS, lengths):
            shape = {"tensor": 8, "pipeline": 4, "data": ranks // 32, "microbatches": microbatches, "layers": layers}
            with simulated.job(steps=steps, **shape) as truth:
                assert simulated.answer_of(simulated.WHY).culprits == truth["culprits"]
                if rows:
                    cost = harness.measure(simulated.command_line("why"), runs=RUNS, ok=(simulated.SLOW,))
                else:
                    cost, ratios = compare()
            ops = truth["ops"]
            each_ns.append(cost.cpu_s / ops * 1e9)
            size = [f"{ranks:,}", f"{ops / ranks / steps:.0f}", f"{ops:,}"]
            rows.append([*size, f"{cost.cpu_s:.2f}", f"{each_ns[-1]:.0f}", f"{cost.peak_mib:.0f}"])
        ratios.append(ratio(f"{RANKS[1]:,} ranks against {RANKS[0]:,}, {name} steps, ns each", each_ns[1], each_ns[0]))
    header = ["Ranks", "In a rank's step", "Operations", "CPU, s", "ns each", "MiB"]
    harness.print_table("why on long and wide jobs", header, rows)
    harness.print_table("why, in ratios", ["What", "This", "That", "Ratio"], ratios)
