"""How fast `ship` loads ClickHouse, in how much memory, and what a row costs there.

A private clickhouse-server on loopback takes the same simulated job three ways, each into a fresh copy of the same
table: `ship` from the .rsc files, `ship` from their NDJSON, and clickhouse-client from that NDJSON (only its `op`
lines, as JSONEachRow). Rates are by wall time, the best of three, with the server on the same cores.
Memory is the sender's peak, also on a job four times as long. Bytes on disk are
after a full merge, on this server and, through chdb, on a current engine, which has the schema's codecs.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import harness

# The tests' way of starting the engines.
sys.path.append(str(harness.ROOT / "tests"))
engines = import_module("support.clickhouse")

FOLDER = harness.SCRATCH / "ship"
SHAPE = ["--tensor", "8", "--pipeline", "2", "--data", "4", "--microbatches", "4", "--layers", "4"]
STEPS = 200
RUNS = 3
QUIET = ["sh", "-c", '"$@" 2>/dev/null', "sh"]


def write_job(name: str, steps: int) -> tuple[Path, Path]:
    """The same job as .rsc files and as NDJSON."""
    folder, records = FOLDER / name, FOLDER / f"{name}.ndjson"
    simulate = [str(harness.BUILD / "tests" / "simulate"), *SHAPE, "--steps", str(steps)]
    subprocess.run([*simulate, "--format", "rsc", "-o", str(folder)], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([harness.RANKSCOPE, "export", "--format", "ndjson", "-o", records, folder], check=True)
    return folder, records


def cpu_of(running: Any) -> float:
    fields = Path(f"/proc/{running.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def load(server: Any, command: Sequence[object], runs: int) -> tuple[int, harness.Cost, float]:
    """The rows that arrived, the best cost of loading them into empty tables, and the server's least CPU time."""
    costs, server_costs = [], []
    for _ in range(runs):
        server.sql("DROP DATABASE IF EXISTS rankscope")
        subprocess.run([*QUIET, str(harness.RANKSCOPE), "ship", server.url], check=True)
        before = cpu_of(server.running)
        costs.append(harness.measure_once(command, (0,), None))
        server_costs.append(cpu_of(server.running) - before)
    best = harness.Cost(min(c.cpu_s for c in costs), min(c.wall_s for c in costs), max(c.peak_mib for c in costs))
    return server.count("rankscope.ops"), best, min(server_costs)


def shipping(server: Any, path: Path) -> list[object]:
    return [*QUIET, harness.RANKSCOPE, "ship", server.url, path]


def inserting(server: Any, path: Path) -> list[object]:
    ops = path.with_suffix(".ops")
    with ops.open("w") as output:
        subprocess.run(["grep", '^{"type":"op"', path], stdout=output, check=True)
    client = [
        "clickhouse-client",
        "--host=127.0.0.1",
        f"--port={server.tcp_port}",
        "--input_format_skip_unknown_fields=1",
    ]
    return ["sh", "-c", '"$@" <"$0"', ops, *client, "--query=INSERT INTO rankscope.ops FORMAT JSONEachRow"]


def compare_senders(server: Any, short: tuple[Path, Path], long: tuple[Path, Path]) -> None:
    senders: list[tuple[str, Callable[[Any, Path], list[object]], int]] = [
        ("clickhouse-client, NDJSON", inserting, 1),
        ("ship, NDJSON", shipping, 1),
        ("ship, .rsc", shipping, 0),
    ]
    table, peer_rows, peer_rate = [], 0, 0.0
    for name, command, form in senders:
        long_peak = load(server, command(server, long[form]), 1)[1].peak_mib
        rows, cost, server_s = load(server, command(server, short[form]), RUNS)
        rate = rows / cost.wall_s
        peer_rows, peer_rate = peer_rows or rows, peer_rate or rate
        if rows != peer_rows:
            raise RuntimeError(f"{name} loaded {rows} rows of {peer_rows}")
        speed = [
            f"{rate:,.0f}",
            f"{rate / peer_rate:.2f}x",
            f"{cost.cpu_s / rows * 1e6:.2f}",
            f"{server_s / rows * 1e6:.2f}",
        ]
        table.append([name, *speed, f"{cost.peak_mib:.0f}", f"{long_peak:.0f}"])
    header = [
        "Sender",
        "Rows/s",
        "Against the client",
        "Sender CPU us/row",
        "Server CPU us/row",
        "Peak MiB",
        "Peak MiB, 4x the rows",
    ]
    harness.print_table(f"Loading {peer_rows:,} operations into ClickHouse", header, table)


def stored_bytes(engine: Any) -> int:
    engine.sql("OPTIMIZE TABLE rankscope.ops FINAL")
    parts = "system.parts WHERE active AND database = 'rankscope' AND table = 'ops'"
    return int(engine.sql(f"SELECT sum(bytes_on_disk) FROM {parts}"))


def compare_sizes(server: Any, folder: Path, records: Path) -> None:
    rows = server.count("rankscope.ops")
    sizes = {
        ".rsc files": sum(path.stat().st_size for path in folder.iterdir()),
        "NDJSON": records.stat().st_size,
        f"ClickHouse {server.sql('SELECT version()')}": stored_bytes(server),
    }
    with engines.current_engine(FOLDER) as current:
        subprocess.run(list(map(str, shipping(current, folder))), check=True)
        sizes[f"ClickHouse {current.sql('SELECT version()')}"] = stored_bytes(current)
    table = [[name, f"{size / rows:.1f}"] for name, size in sizes.items()]
    harness.print_table("What one operation takes", ["Where", "Bytes"], table)


def run(options: harness.Options) -> None:
    if engines.SERVER is None or shutil.which("clickhouse-client") is None:
        raise harness.Unavailable("needs clickhouse-server and clickhouse-client")
    os.environ["no_proxy"] = "127.0.0.1"
    shutil.rmtree(FOLDER, ignore_errors=True)
    [server] = engines.start_shards(FOLDER, 1)
    try:
        short, long = write_job("short", STEPS), write_job("long", 4 * STEPS)
        server.wait()
        compare_senders(server, short, long)
        compare_sizes(server, *short)
    finally:
        server.kill()
        shutil.rmtree(FOLDER)
