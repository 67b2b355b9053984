"""The whole of `why` on 10 million operations in .rsc, beside DuckDB merely counting last arrivers from Parquet.

The jobs are simulated, with tensor, pipeline and data parallelism and one slow GPU, which `why` must name. DuckDB gets
the same rows in one Parquet file that it wrote itself, and one thread, which is its least CPU time. Its figure covers
the query alone, without starting Python. Each figure is the least CPU time (user and system) or the highest peak memory
of several runs, which the two take in turn, with the files in the page cache.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import time
from pathlib import Path

import duckdb
import harness

SLOW = 10
RUNS = 7
# Replicas of 32 ranks, microbatches, layers and steps.
JOBS = [(32, 6, 8, 46), (32, 6, 8, 92), (512, 6, 8, 12), (32, 4, 2, 228), (512, 4, 2, 16)]
COLUMNS = "rank::INTEGER AS rank, comm, op, seq::BIGINT AS seq, start_ns::BIGINT AS start_ns, end_ns::BIGINT AS end_ns"
LAST_ARRIVERS = """
    SELECT last, count(*) FROM (SELECT arg_max(rank, start_ns) AS last FROM read_parquet(?) GROUP BY comm, op, seq)
    GROUP BY last ORDER BY 2 DESC
"""


def simulate(folder: Path, data: int, microbatches: int, layers: int, steps: int) -> tuple[int, int]:
    """Gives the job's ranks and operations, having checked that `why` names its culprit."""
    shape = {"tensor": 8, "pipeline": 4, "data": data, "microbatches": microbatches, "layers": layers, "steps": steps}
    options = [word for name, value in shape.items() for word in (f"--{name}", str(value))]
    command = [str(harness.BUILD / "tests" / "simulate"), *options, "--fault", "late_device", "--format", "rsc"]
    truth = json.loads(subprocess.check_output([*command, "-o", str(folder)]))
    verdict = json.loads(subprocess.run([harness.RANKSCOPE, "why", "--json", folder], stdout=subprocess.PIPE).stdout)
    assert verdict["culprits"] == truth["culprits"], verdict
    return truth["ranks"], truth["ops"]


def to_parquet(connection: duckdb.DuckDBPyConnection, folder: Path) -> Path:
    rows, parquet = folder.with_suffix(".csv"), folder.with_suffix(".parquet")
    subprocess.run([harness.RANKSCOPE, "export", "--format", "csv", "-o", rows, folder], check=True)
    table = connection.sql(f"SELECT {COLUMNS} FROM read_csv(?, all_varchar = true)", params=[str(rows)])
    table.to_parquet(str(parquet))
    rows.unlink()
    return parquet


def beside_duckdb(command: list[object], folder: Path) -> tuple[harness.Cost, float]:
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("SET enable_progress_bar = false")
    parquet = to_parquet(connection, folder)
    ours, theirs = [], []
    for _ in range(RUNS):
        ours.append(harness.measure(command, runs=1, ok=(SLOW,)))
        began = time.process_time()
        connection.execute(LAST_ARRIVERS, [str(parquet)]).fetchall()
        theirs.append(time.process_time() - began)
    parquet.unlink()
    return harness.best(ours), min(theirs)


def run(_: harness.Options) -> None:
    folder = harness.SCRATCH / "why"
    command: list[object] = [harness.RANKSCOPE, "why", folder]
    rows = []
    for job in JOBS:
        shutil.rmtree(folder, ignore_errors=True)
        ranks, ops = simulate(folder, *job)
        if job == JOBS[0]:
            cost, peer_s = beside_duckdb(command, folder)
            peer = [f"{peer_s:.2f}", f"{cost.cpu_s / peer_s:.2f}"]
        else:
            cost, peer = harness.measure(command, runs=RUNS, ok=(SLOW,)), ["-", "-"]
        shape = [f"{ranks:,}", f"{ops / ranks / job[-1]:.0f}", f"{ops:,}"]
        rows.append([*shape, f"{cost.cpu_s:.2f}", f"{cost.cpu_s / ops * 1e9:.0f}", f"{cost.peak_mib:.0f}", *peer])
    shutil.rmtree(folder)
    header = ["Ranks", "In a rank's step", "Operations", "CPU, s", "ns each", "MiB", "DuckDB CPU, s", "Ratio"]
    harness.print_table("why on long and wide jobs", header, rows)
