"""10 million operations into DuckDB and Polars: as an Arrow stream from the Python module, and through NDJSON.

Each way reads all the columns of the CSV into a table in memory, and its count is checked against `stats`. The figures
are the CPU time of the whole process and its children. PYTHONPATH may name an installed module.
"""

from __future__ import annotations

import importlib
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import harness
import polars
import simulated

JOB = {"tensor": 8, "pipeline": 4, "data": 32, "microbatches": 6, "layers": 8, "steps": 46}


def cpu_s(work: Callable[[], int], expected: int) -> float:
    before = sum(os.times()[:4])
    assert work() == expected
    return sum(os.times()[:4]) - before


def duckdb_count(source: str, ops: object = None) -> int:
    with duckdb.connect() as database:
        if ops is not None:
            database.register("ops", ops)
        database.execute(f"CREATE TABLE loaded AS {source}")
        return int(database.execute("SELECT count(*) FROM loaded").fetchall()[0][0])


def compare(trace: Path, text: Path) -> None:
    sys.path.append(str(harness.PLUGIN.parent / "python"))
    rankscope: Any = importlib.import_module("rankscope")
    count: int = sum(rank.ops for rank in rankscope.stats(trace).ranks)
    schema = polars.DataFrame(rankscope.operations(trace, ranks=0)).cast({polars.Categorical: polars.String}).schema

    def export() -> int:
        subprocess.run([harness.RANKSCOPE, "export", "-o", text, trace], check=True)
        return count

    def polars_from_text() -> int:
        rows = polars.scan_ndjson(text, schema={"type": polars.String, **schema})
        return len(rows.filter(type="op").collect())

    types = {polars.String: "VARCHAR", polars.Int64: "BIGINT", polars.Float64: "DOUBLE"}
    columns = {"type": "VARCHAR"} | {name: types[kind.base_type()] for name, kind in schema.items()}
    from_text = f"SELECT * EXCLUDE (type) FROM read_ndjson('{text}', columns = {columns}) WHERE type = 'op'"
    export_s = cpu_s(export, count)
    ways: dict[str, tuple[Callable[[], int], Callable[[], int]]] = {
        "DuckDB": (lambda: duckdb_count("FROM ops", rankscope.operations(trace)), lambda: duckdb_count(from_text)),
        "Polars": (lambda: len(polars.DataFrame(rankscope.operations(trace))), polars_from_text),
    }
    rows = []
    for name, (by_arrow, by_text) in ways.items():
        arrow_s, text_s = cpu_s(by_arrow, count), export_s + cpu_s(by_text, count)
        rows.append([name, f"{arrow_s:.1f} s", f"{text_s:.1f} s", f"{text_s / arrow_s:.1f}"])
    text.unlink()
    harness.print_table(f"{count:,} operations, in CPU time", ["Into", "Arrow", "export and NDJSON", "Ratio"], rows)


def run(_: harness.Options) -> None:
    with simulated.job(**JOB):
        compare(simulated.FOLDER, harness.SCRATCH / "ops.ndjson")
