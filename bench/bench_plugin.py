"""What the plugin costs a job, by ../shared/tools/plugin_cost.c, beside its two baselines and any peer.

That tool plays all-reduces into a plugin from an application and a proxy thread, flat out, and counts the CPU time of
both and of the plugin's own threads, start-up included. `null` does nothing, and `floor` reads a clock and stores a
cache line in each callback. The plugin has its default settings, and so samples. Each figure is the median of
interleaved runs. A peer's records are the lines that it wrote; NCCL Inspector is switched on, and told to write every
500 us. The calls that reach the trace's file system are counted by strace.
"""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness

OPS = 300_000
RUNS = 9
IDLE_S = 20
TARGET_CHANNELS, MOST_TIMES_FLOOR = 8, 1.25
JOB_SIZES = (1024, 16_384)
# The largest job's calls repeat after this long.
START_UP_S, COUNTED_S = 2, 32
TRACE = harness.SCRATCH / "plugin-trace"
TOOL = harness.SCRATCH / "plugin_cost"
SETTINGS = {
    "RANKSCOPE_DIR": str(TRACE),
    "NCCL_ALLGATHERV_ENABLE": "0",
    "NCCL_INSPECTOR_ENABLE": "1",
    "NCCL_INSPECTOR_DUMP_DIR": str(TRACE),
    "NCCL_INSPECTOR_DUMP_THREAD_INTERVAL_MICROSECONDS": "500",
    "NCCL_PROFILER_LATENCY_FILE": str(TRACE / "latency"),
}


@dataclass(frozen=True)
class Run:
    cpu_ns: float
    enqueue_ns: float
    peak_mib: float
    records: int
    size: int


def play(plugin: str, *options: object) -> dict[str, Any]:
    shutil.rmtree(TRACE, ignore_errors=True)
    TRACE.mkdir()
    command = [str(TOOL), *map(str, options), plugin]
    output = subprocess.run(command, env=os.environ | SETTINGS, cwd=TRACE, stdout=subprocess.PIPE, check=True).stdout
    report: dict[str, Any] = json.loads(output.splitlines()[-1])
    return report


def trace_files() -> list[Path]:
    return [path for path in TRACE.rglob("*") if path.is_file()]


def trace_size() -> int:
    return sum(path.stat().st_size for path in trace_files())


def our_records() -> int:
    stats = json.loads(subprocess.check_output([harness.RANKSCOPE, "stats", "--json", TRACE]))
    return sum(rank["ops"] for rank in stats["ranks"])


def run_once(plugin: str, channels: int) -> Run:
    report = play(plugin, "-n", OPS, "-c", channels)
    is_ours = plugin == str(harness.PLUGIN)
    records = our_records() if is_ours else sum(path.read_bytes().count(b"\n") for path in trace_files())
    return Run(report["cpu_ns"], report["app"]["cpu_ns"], report["peak_rss_kb"] / 1024, records, trace_size())


def compare(plugins: list[str], channels: int) -> None:
    rounds = [{plugin: run_once(plugin, channels) for plugin in plugins} for _ in range(RUNS)]

    def above_null(plugin: str, field: str) -> float:
        return float(statistics.median(getattr(r[plugin], field) - getattr(r["null"], field) for r in rounds))

    rows = []
    for plugin in plugins[1:]:
        worst = min((r[plugin] for r in rounds), key=lambda run: run.records)
        cpu_ns = above_null(plugin, "cpu_ns")
        rows.append(
            [
                "rankscope" if plugin == str(harness.PLUGIN) else Path(plugin).name,
                f"{cpu_ns:,.0f} ns",
                f"{cpu_ns / above_null('floor', 'cpu_ns'):.2f}",
                f"{above_null(plugin, 'enqueue_ns'):,.0f} ns",
                f"{worst.records / OPS:.1%}" if worst.records else "",
                f"{worst.size / worst.records:.1f}" if worst.records else "",
                f"{max(r[plugin].peak_mib for r in rounds):.0f}",
            ]
        )
    header = ["Plugin", "CPU above null", "Times floor", "Enqueuing thread", "Kept", "Bytes each", "Peak MiB"]
    harness.print_table(f"Cost of a collective: {channels} channels, {OPS:,} flat out", header, rows)
    if channels == TARGET_CHANNELS:
        ours = str(harness.PLUGIN)
        ratios = [(r[ours].cpu_ns - r["null"].cpu_ns) / (r["floor"].cpu_ns - r["null"].cpu_ns) for r in rounds]
        print(f"\nThe median of {RUNS} runs is {statistics.median(ratios):.2f} times floor", end=" ")
        print(f"({min(ratios):.2f} to {max(ratios):.2f}; target: at most {MOST_TIMES_FLOOR}).")


def file_system_calls(world_size: int) -> list[str]:
    """What one running process asks of the trace's file system, times the size of its job."""
    folder, log = TRACE / str(world_size), TRACE / f"{world_size}.calls"
    strace = ["strace", "-f", "--seccomp-bpf", "-ttt", "-y", "-e", "trace=%file,%desc", "-o", log]
    rate = 100
    command = [*strace, TOOL, "-r", rate, "-n", rate * (COUNTED_S + 2 * START_UP_S), harness.PLUGIN]
    job = {"RANKSCOPE_DIR": str(folder), "RANK": "0", "WORLD_SIZE": str(world_size)}
    subprocess.run(list(map(str, command)), env=os.environ | SETTINGS | job, stdout=subprocess.DEVNULL, check=True)
    calls = [line.split(maxsplit=2)[1:] for line in log.read_text().splitlines() if f"{folder}/" in line]
    began = float(calls[0][0]) + START_UP_S
    counted = [call for at, call in calls if began <= float(at) < began + COUNTED_S]
    writes = sum(call.startswith("write(") for call in counted)
    looks = sum(".rankscope-request" in call for call in counted)
    counts = (writes, looks, len(counted) - writes - looks)
    return [f"{world_size:,}", *(f"{count * world_size / COUNTED_S:,.0f}" for count in counts)]


def on_a_shared_file_system() -> None:
    TRACE.mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool:
        rows = list(pool.map(file_system_calls, JOB_SIZES))
    header = ["Ranks", "Writes", "Failed lookups", "Other calls"]
    harness.print_table("Calls a second on the trace's file system", header, rows)


def in_a_job() -> None:
    shutil.rmtree(TRACE, ignore_errors=True)
    demo = [harness.RANKSCOPE, "demo", "--fault", "none", "--duration", "20s", "-o", TRACE]
    subprocess.run(list(map(str, demo)), capture_output=True, check=True)
    bytes_each = trace_size() / our_records()
    busy, idle = (play(str(harness.PLUGIN), "-n", 1, "-l", s * 1000)["background_cpu_ns"] for s in (0, IDLE_S))
    rows = [
        ["Bytes an operation in `demo --fault none`, heartbeats included", f"{bytes_each:.1f}"],
        [f"Share of a core while idle, over {IDLE_S} s", f"{(idle - busy) / (IDLE_S * 1e9):.3%}"],
    ]
    harness.print_table("The plugin at a real pace", ["Measure", "rankscope"], rows)


def run(options: harness.Options) -> None:
    source = harness.shared("tools/plugin_cost.c")
    subprocess.run(["cc", "-O2", "-pthread", source, "-o", TOOL, "-ldl"], check=True)
    plugins = ["null", "floor", str(harness.PLUGIN), *(str(peer.resolve()) for peer in options.peers)]
    for channels in (TARGET_CHANNELS, 32):
        compare(plugins, channels)
    in_a_job()
    on_a_shared_file_system()
    shutil.rmtree(TRACE)
