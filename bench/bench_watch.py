"""How soon `watch` reports a fault in `demo`, whose processes call the real plugin, and its memory on a long trace.

A hang's delay runs from when the oldest stuck operation passes --hang-after. A late rank's runs from the job's first
operation. Each is measured through the folder and through the socket. Memory is the peak for one simulated job at two
lengths, both far longer than the window.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from typing import Any

import harness

SECOND = 10**9
HANG_AFTER_S = 3
HANGS = ("never_enqueued", "never_started", "mismatch", "dead_rank")
LATE = ("late_rank", "late_enqueue")
STEP_COUNTS = (5_000, 20_000)
FOLDER = harness.SCRATCH / "watch"


def rankscope(*arguments: object, **settings: str) -> str:
    command = [harness.RANKSCOPE, *map(str, arguments)]
    return subprocess.run(command, cwd=FOLDER, env=os.environ | settings, capture_output=True, text=True).stdout


def watch_demo(fault: str, by_socket: bool) -> list[dict[str, Any]]:
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "trace").mkdir(parents=True)
    path = "live.sock" if by_socket else "trace"
    command = [str(harness.RANKSCOPE), "watch", "--hang-after", f"{HANG_AFTER_S}s", path]
    with subprocess.Popen(command, cwd=FOLDER, stdout=subprocess.PIPE, text=True) as watch:
        times = ("--duration", "1s", "--hang-time", f"{HANG_AFTER_S + 3}s") if fault in HANGS else ("--duration", "12s")
        rankscope("demo", "--fault", fault, "-o", "trace", *times, RANKSCOPE_SOCKET="live.sock" if by_socket else "")
        watch.terminate()
        lines = map(json.loads, watch.communicate()[0].splitlines())
    return [line for line in lines if line["event"] == "open"]


def due_ns(fault: str) -> int:
    records = map(json.loads, rankscope("export", "trace").splitlines())
    started = [record for record in records if record["type"] == "op" and "start_ns" in record]
    if fault in LATE:
        return int(min(op["start_ns"] for op in started))
    return int(min(op["start_ns"] for op in started if "end_ns" not in op)) + HANG_AFTER_S * SECOND


def delay_row(fault: str, by_socket: bool) -> list[object]:
    opened = watch_demo(fault, by_socket)
    findings = "; ".join(f"{line['kind']} {line['culprits']}" for line in opened) or "none"
    delay = f"{(opened[0]['ns'] - due_ns(fault)) / SECOND:.2f}" if opened and fault != "none" else "-"
    return [fault, "socket" if by_socket else "folder", findings, delay]


def memory_row(steps: int) -> list[object]:
    shutil.rmtree(FOLDER, ignore_errors=True)
    simulate = [harness.BUILD / "tests" / "simulate", "--steps", str(steps), "--format", "rsc", "-o", FOLDER]
    ops = json.loads(subprocess.run(list(map(str, simulate)), check=True, capture_output=True).stdout)["ops"]
    cost = harness.measure([harness.RANKSCOPE, "watch", "--until-end", FOLDER], runs=1)
    shutil.rmtree(FOLDER)
    return [f"{ops:,}", f"{cost.cpu_s:.2f}", f"{cost.peak_mib:.0f}"]


def run(options: harness.Options) -> None:
    harness.print_table(
        "watch on demo, with the fault on rank 2",
        ["Fault", "Follows", "Findings opened", "Delay, s"],
        [delay_row(fault, by_socket) for fault in (*HANGS, *LATE, "none") for by_socket in (False, True)],
    )
    harness.print_table(
        "watch on a long trace", ["Operations", "CPU, s", "Peak, MiB"], [memory_row(steps) for steps in STEP_COUNTS]
    )
