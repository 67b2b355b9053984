"""A real PyTorch job with a small quota, under `watch`, `metrics` and `ship`, whose ranks are killed from time to time.

The first attempt lasts half of the time, so that a rank's own growth can be seen. It fails if memory or open files
grow, or if `watch` reports anything but the kills.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import harness
from real_jobs import catalogue, launch
from real_jobs.job.plan import PLAN_FILE

# The tests' way of starting servers.
sys.path.append(str(harness.ROOT / "tests"))
clickhouse = import_module("support.clickhouse")
servers = import_module("support.servers")

FOLDER = harness.SCRATCH / "soak"
TRACE = FOLDER / launch.TRACE_FOLDER
PLAN = replace(catalogue.make_plan(catalogue.FAULTS["none"], "ddp", 0), steps=10**9, step_s=0.3, profiled_steps=0)
QUOTA = "256K"
KILLS = 5
SAMPLE_EVERY_S = 5
ALLOWED_GROWTH_MIB = 2
ALLOWED_GROWTH_SHARE = 0.1


@dataclass
class Usage:
    mib: list[float] = field(default_factory=list)
    files: list[float] = field(default_factory=list)

    def sample(self, pid: int) -> None:
        """Only the process's own memory counts: pages of code come and go as the kernel likes."""
        status = Path(f"/proc/{pid}/status").read_text()
        self.mib.append(sum(map(int, re.findall(r"^(?:RssAnon|VmSwap):\s+(\d+)", status, re.M))) / 1024)
        self.files.append(len(os.listdir(f"/proc/{pid}/fd")))


def early_and_late(values: list[float]) -> tuple[float, float]:
    """The medians of the second quarter and the last. The first is warm-up."""
    quarter = len(values) // 4
    return statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])


def wait_for_attempt(attempt: int) -> dict[int, int]:
    """Each rank's pid, once it trains."""
    servers.wait_for(lambda: launch.console_of(FOLDER).count("step 0 done") > attempt, "the job", seconds=300, pause=1)
    return {int(rank): int(pid) for rank, pid in re.findall(r"rank (\d+) has pid (\d+)", launch.console_of(FOLDER))}


def start_job(stack: ExitStack, python: str) -> subprocess.Popen[bytes]:
    (FOLDER / PLAN_FILE).write_text(json.dumps(asdict(PLAN)))
    restarting = replace(PLAN, fault="restart")
    torchrun = [re.sub(r"(?<=--max-restarts=)\d+", str(KILLS), word) for word in launch.torchrun(python, restarting)]
    variables = launch.environment(restarting) | {"RANKSCOPE_MAX_BYTES": QUOTA}
    console = stack.enter_context((FOLDER / launch.CONSOLE_FILE).open("wb"))
    command = [str(harness.RANKSCOPE), "run", "-o", str(TRACE), "--", *torchrun]
    job = stack.enter_context(subprocess.Popen(command, cwd=FOLDER, env=variables, stdout=console, stderr=console))
    stack.callback(job.terminate)
    return job


def start_followers(stack: ExitStack, database_url: str, port: int) -> dict[str, Any]:
    commands = {"watch": [], "metrics": ["--serve", str(port)], "ship": ["--follow", "--to", database_url]}
    return {
        name: stack.enter_context(servers.Background(FOLDER / f"{name}.log", harness.RANKSCOPE, name, *options, TRACE))
        for name, options in commands.items()
    }


def observe(seconds: float, pids: dict[str, int], usages: dict[str, Usage], port: int) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(SAMPLE_EVERY_S)
        servers.fetch(f"http://127.0.0.1:{port}/metrics")
        for name, pid in pids.items():
            usages[name].sample(pid)


def opened_findings(log: Path) -> list[tuple[str, list[int]]]:
    lines = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
    return [(line["kind"], line["ranks"]) for line in lines if line["event"] == "open"]


def report_growth(usages: dict[str, Usage]) -> bool:
    rows, is_flat = [], True
    for name, usage in usages.items():
        (early_mib, late_mib), (early_files, late_files) = early_and_late(usage.mib), early_and_late(usage.files)
        is_flat &= late_mib - early_mib <= max(ALLOWED_GROWTH_MIB, ALLOWED_GROWTH_SHARE * early_mib)
        is_flat &= late_files <= early_files + 1
        rows.append([name, f"{early_mib:.1f}", f"{late_mib:.1f}", f"{early_files:.0f}", f"{late_files:.0f}"])
    header = ["Process", "MiB, early", "MiB, late", "Files, early", "Files, late"]
    harness.print_table("Medians of the second quarter and of the last", header, rows)
    return is_flat


def soak(minutes: float, python: str) -> bool:
    usages: dict[str, Usage] = defaultdict(Usage)
    planted = []
    with ExitStack() as stack:
        (database,) = clickhouse.start_shards(FOLDER / "clickhouse", 1)
        stack.callback(database.kill)
        database.wait()
        (port,) = servers.free_ports(1)
        followers = start_followers(stack, database.url, port)
        follower_pids = {name: follower.process.pid for name, follower in followers.items()}
        start_job(stack, python)
        for attempt in range(KILLS + 1):
            ranks = wait_for_attempt(attempt)
            watched = follower_pids | ({"a rank": ranks[0]} if attempt == 0 else {})
            observe(minutes * 30 / (1 if attempt == 0 else KILLS), watched, usages, port)
            if attempt < KILLS:
                planted.append(("dead_rank", [attempt % PLAN.ranks]))
                with suppress(ProcessLookupError):
                    os.kill(ranks[attempt % PLAN.ranks], signal.SIGKILL)
        shipped = database.count("rankscope.ops")
    found = opened_findings(FOLDER / "watch.log")
    is_flat = report_growth(usages)
    print(f"\n{shipped:,} operations shipped\nplanted:  {planted}\nreported: {found}")
    return is_flat and found == planted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    arguments = parser.parse_args()
    shutil.rmtree(FOLDER, ignore_errors=True)
    TRACE.mkdir(parents=True)
    sys.exit(0 if soak(arguments.minutes, os.environ.get("TORCH_PYTHON") or sys.executable) else 1)


if __name__ == "__main__":
    main()
