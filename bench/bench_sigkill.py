"""What SIGKILL loses. A process that finishes 2,000 operations a second is killed at seeded moments, and its trace is
compared with its own unbuffered log of when each operation finished.
"""

from __future__ import annotations

import array
import json
import os
import random
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import harness

POINTS = 200
SIDE_BY_SIDE = 4
PROMISED_MS = 300


def kill_once(seed: int) -> tuple[bool, float]:
    """Whether the trace opened, and how long before the kill the oldest missing operation had finished, in ms."""
    folder = harness.SCRATCH / f"sigkill-{seed}"
    folder.mkdir(exist_ok=True)
    log = folder / "finished"
    command = [harness.BUILD / "tests" / "load", harness.PLUGIN, "ops=1000000000", "rate=2000", f"log={log}"]
    process = subprocess.Popen(list(map(str, command)), env=os.environ | {"RANKSCOPE_DIR": str(folder / "trace")})
    time.sleep(random.Random(seed).uniform(0.15, 1.5))
    killed_ns = time.time_ns()
    process.kill()
    process.wait()
    export = subprocess.run([harness.RANKSCOPE, "export", "--format", "ndjson", folder / "trace"], capture_output=True)
    kept = {record["seq"] for record in map(json.loads, export.stdout.splitlines()) if record.get("state") == "done"}
    missing = [ns for seq, ns in enumerate(array.array("q", log.read_bytes())) if seq not in kept]
    shutil.rmtree(folder)
    return export.returncode == 0, (killed_ns - min(missing, default=killed_ns)) / 1e6


def run(options: harness.Options) -> None:
    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        opened, lost_ms = zip(*pool.map(kill_once, range(POINTS)))
    row = [POINTS, sum(opened), sum(ms <= PROMISED_MS for ms in lost_ms), f"{max(lost_ms):.0f} ms"]
    header = ["Kills", "Traces that open", f"Hold all that finished {PROMISED_MS} ms earlier", "Most lost"]
    harness.print_table("SIGKILL at seeded moments", header, [row])
