"""How soon `watch URL` names a fault that four hosts ship, and what following through ClickHouse costs.

A private clickhouse-server runs on loopback. The job is simulated: 32 processes call the real plugin, and each host's
eight files have a folder and a `ship --follow` to themselves, with the default interval. A hang's delay runs from when
the oldest stuck operation passes --hang-after, and a late rank's from the job's first operation. Reading is measured by
`why` on a long job and on a wide one, against the same on their files.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import harness
from bench_ship import QUIET, cpu_of, engines

hosts = import_module("support.hosts")
servers = import_module("support.servers")

FOLDER = harness.SCRATCH / "follow-url"
SECOND = 10**9
HANG_AFTER_S = 3
HANG = {"steps": 16, "onset": 14, "hang-time": "300s"}
FAULTS: dict[str, dict[str, object]] = {
    "never_enqueued": HANG,
    "never_started": HANG,
    "late_device": {"steps": 1000, "onset": 0, "cost": 25},
}
STORED_JOBS = {"long": ["--data", "8", "--steps", "300"], "wide": ["--data", "512", "--steps", "1", "--layers", "1"]}
VERDICTS = (0, 3, 10)


def findings_in(log: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in log.read_text().split("\n")[:-1] if line.startswith("{")]


def due_ns(trace: Path, is_hang: bool) -> int:
    exported = subprocess.run([harness.RANKSCOPE, "export", trace], capture_output=True, text=True).stdout
    started = [op for op in map(json.loads, exported.splitlines()) if op["type"] == "op" and "start_ns" in op]
    first_ns = int(min(op["start_ns"] for op in started if not is_hang or "end_ns" not in op))
    return first_ns + is_hang * HANG_AFTER_S * SECOND


def inserts_into(server: Any) -> int:
    return int(server.sql("SELECT sum(value) FROM system.events WHERE event = 'InsertQuery'") or 0)


def delay_row(server: Any, fault: str) -> list[object]:
    folder, url = FOLDER / fault, f"{server.url}/{fault}?job=live"
    subprocess.run([*QUIET, harness.RANKSCOPE, "ship", url], check=True)
    folder.mkdir()
    command = [harness.RANKSCOPE, "watch", "--hang-after", f"{HANG_AFTER_S}s", url]
    began, server_s, inserts = time.monotonic(), cpu_of(server.running), inserts_into(server)
    with (
        servers.Background(folder / "watch.log", *command) as watch,
        hosts.Hosts(folder, [harness.RANKSCOPE, "ship", url], fault=fault, culprit=13, **FAULTS[fault]) as job,
    ):
        job.run()
        [first, *_] = servers.wait_for(lambda: findings_in(watch.log), "a finding", pause=0.2)
        used_s = [
            sum(map(cpu_of, job.ships.values())) / len(job.ships),
            cpu_of(watch),
            cpu_of(server.running) - server_s,
        ]
        wall_s = time.monotonic() - began
    delay_s = (first["ns"] - due_ns(job.trace, FAULTS[fault] is HANG)) / SECOND
    shares = [f"{seconds / wall_s:.1%}" for seconds in used_s]
    rate = (inserts_into(server) - inserts) / wall_s / len(job.ships)
    return [fault, f"{first['kind']} {first['culprits']}", f"{delay_s:.1f}", *shares, f"{rate:.1f}"]


def reading_row(server: Any, name: str) -> list[object]:
    simulate = [str(harness.BUILD / "tests" / "simulate"), "--tensor", "8", *STORED_JOBS[name], "--format", "rsc"]
    truth = json.loads(subprocess.check_output([*simulate, "--job", name, "-o", FOLDER / name]))
    url = f"{server.url}/{name}?job={name}"
    subprocess.run([*QUIET, harness.RANKSCOPE, "ship", url, FOLDER / name], check=True)
    server.sql(f"OPTIMIZE TABLE {name}.ops FINAL")
    files_s = harness.measure([harness.RANKSCOPE, "why", FOLDER / name], 1, VERDICTS).cpu_s
    before_s = cpu_of(server.running)
    cost = harness.measure([harness.RANKSCOPE, "why", url], 1, VERDICTS)
    used_s = (files_s, cost.cpu_s, cpu_of(server.running) - before_s)
    unit, count = ("operation", truth["ops"]) if name == "long" else ("rank", truth["ranks"])
    costs = [f"{seconds / count * 1e6:.2f}" for seconds in used_s]
    return [f"{truth['ranks']:,}", f"{truth['ops']:,}", unit, *costs, f"{cost.peak_mib:.0f}"]


def insert_row(server: Any) -> list[object]:
    """What the server spends on one small insert and its merges, since each host makes a few in each round."""
    count, before_s = 300, cpu_of(server.running)
    for ordinal in range(count):
        server.sql(f"INSERT INTO long.ops (job, ordinal) SELECT 'small', {ordinal} * 1000 + number FROM numbers(1000)")
    return [1000, f"{(cpu_of(server.running) - before_s) / count * 1e3:.1f}"]


def run(options: harness.Options) -> None:
    if engines.SERVER is None:
        raise harness.Unavailable("needs clickhouse-server")
    os.environ["no_proxy"] = "127.0.0.1"
    shutil.rmtree(FOLDER, ignore_errors=True)
    with engines.one_server(FOLDER) as server:
        harness.print_table(
            "watch URL on four hosts, with the fault on rank 13; CPU as a share of one core",
            ["Fault", "Finding", "Delay, s", "One ship", "watch", "Server", "Inserts/s of a host"],
            [delay_row(server, fault) for fault in FAULTS],
        )
        harness.print_table(
            "CPU of why, in microseconds",
            ["Ranks", "Operations", "For each", "On files", "On the URL", "In the server", "Peak MiB on the URL"],
            [reading_row(server, name) for name in STORED_JOBS],
        )
        harness.print_table("A small insert", ["Rows", "Server CPU, ms"], [insert_row(server)])
    shutil.rmtree(FOLDER)
