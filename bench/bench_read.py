"""Reading PyTorch traces, beside Python's json.load, simdjson, bare ISA-L and HolisticTraceAnalysis.

The trace is a real one (rank 0 of a DDP job) repeated 20 times, 198 MB in all, and read from the page cache.
`rankscope stats` does its whole job; json.load only parses; simdjson's on-demand parser, compiled for this processor,
loads the file and sums the NCCL kernels; HolisticTraceAnalysis builds its tables, from one copy, since it is slow.
For the split of the GPU's time it loads each real set and gives its temporal breakdown and overlap.
Each figure is the best of several runs, taken in turn with its peer's. Wall times are on two cores.
"""

from __future__ import annotations

import gzip
import importlib.metadata
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import harness
from harness import RANKSCOPE, measure, measure_in_turn

FOLDER = harness.SCRATCH / "read"
COPIES = 20
RUNS = 7
WALL_RUNS = 25
JSON_LOAD = "import json, sys; json.load(open(sys.argv[1]))"
GZIP_LOAD = "import gzip, json, sys; json.load(gzip.open(sys.argv[1]))"
HTA_LOAD = (
    "import logging, sys; logging.disable(); from hta.trace_analysis import TraceAnalysis; "
    "TraceAnalysis(trace_dir=sys.argv[1])"
)
HTA_SPLIT = """
import logging, os, sys, warnings
logging.disable()
warnings.simplefilter("ignore")
from hta.trace_analysis import TraceAnalysis
before = sum(os.times()[:4])
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
analysis.get_temporal_breakdown(visualize=False)
analysis.get_comm_comp_overlap(visualize=False)
print(sum(os.times()[:4]), before)
"""
SPLIT_SETS = [
    "amd-4rank-split",
    "nvidia-2of128-sampled",
    "nvidia-2rank-llama-coalesced",
    "nvidia-8rank-dlrm-alltoall",
    "nvidia-8rank-nanogpt",
    "nvidia-b200-vllm-symmetric-memory",
    "nvidia-rank0-ddp",
    "nvidia-rank1-large",
    "nvidia-world-size-1",
]
INCONCLUSIVE = 3


def repeat(source: Path, copies: int, rank: int, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as out:
        tool = harness.shared("tools/repeat_trace.py")
        subprocess.run([sys.executable, str(tool), str(source), str(copies), str(rank)], stdout=out, check=True)
    return path


def pack(path: Path) -> Path:
    packed = path.with_suffix(".json.gz")
    with path.open("rb") as plain, gzip.open(packed, "wb", compresslevel=6) as out:
        shutil.copyfileobj(plain, out)
    return packed


def build_simdjson() -> tuple[Path, str]:
    program = FOLDER / "simdjson_kernels"
    source = harness.ROOT / "bench" / "peers" / "simdjson_kernels.cpp"
    flags = ["-O3", "-march=native", "-DNDEBUG", "-std=c++17"]
    subprocess.run(["g++", *flags, str(source), "-lsimdjson", "-o", str(program)], check=True)
    return program, subprocess.check_output([program], text=True).strip()


def stats(path: Path) -> list[object]:
    return [RANKSCOPE, "stats", "--json", path]


def on_cores(count: int, command: Sequence[object]) -> list[object]:
    cores = sorted(os.sched_getaffinity(0))[:count]
    return ["taskset", "-c", ",".join(map(str, cores)), *command]


def compare_cpu(one: Path, trace: Path, packed: Path) -> None:
    simdjson, simdjson_version = build_simdjson()
    tenfold = repeat(one, 10 * COPIES, 0, FOLDER / "tenfold.json")
    size = trace.stat().st_size
    commands: list[list[object]] = [[RANKSCOPE, "why", trace], stats(trace), stats(packed), [simdjson, trace]]
    why, plain, gzipped, peer = measure_in_turn(commands, RUNS, ok=(0, INCONCLUSIVE))
    readers = [
        ("rankscope why", size, why),
        ("rankscope stats", size, plain),
        ("rankscope stats, gzipped", size, gzipped),
        ("rankscope stats, ten times the size", tenfold.stat().st_size, measure(stats(tenfold))),
        (f"simdjson {simdjson_version}", size, peer),
        ("json.load, gzipped", size, measure([sys.executable, "-c", GZIP_LOAD, packed], 1)),
        ("json.load", size, loading := measure([sys.executable, "-c", JSON_LOAD, trace], 2)),
        (
            f"HolisticTraceAnalysis {importlib.metadata.version('HolisticTraceAnalysis')}, one copy",
            one.stat().st_size,
            measure([sys.executable, "-c", HTA_LOAD, one.parent], 1),
        ),
    ]
    tenfold.unlink()
    rows = [
        (
            name,
            f"{read / 1e6:,.0f}",
            f"{read / 1e6 / cost.cpu_s:,.0f}",
            f"{read / cost.cpu_s / (size / loading.cpu_s):.2f}",
            f"{cost.peak_mib:,.0f}",
        )
        for name, read, cost in readers
    ]
    header = ["reader", "MB", "MB per CPU second", "speed over json.load's", "peak MiB"]
    harness.print_table("Reading a PyTorch trace", header, rows)


def compare_split() -> None:
    rows = []
    for name in SPLIT_SETS:
        folder = harness.shared(f"data/traces/{name}")
        printed = subprocess.check_output([sys.executable, "-c", HTA_SPLIT, folder], text=True)
        theirs, imports = map(float, printed.split())
        ours = measure(stats(folder), RUNS).cpu_s
        rows.append(
            (name, f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:,.0f}", f"{(theirs - imports) / ours:,.0f}")
        )
    header = ["set", "rankscope stats, CPU s", "HolisticTraceAnalysis", "ratio", "without its imports"]
    harness.print_table("Splitting the GPU's time", header, rows)


def compare_wall(one: Path, packed: Path) -> None:
    ranks = FOLDER / "ranks"
    for rank in range(4):
        repeat(one, COPIES // 2, rank, ranks / f"rank{rank}.json")
    comparisons = [
        ("one gzipped trace", stats(packed), "bare ISA-L", on_cores(2, [harness.BUILD / "bench" / "inflate", packed])),
        ("four traces", stats(ranks), "one core", on_cores(1, stats(ranks))),
    ]
    rows = []
    for name, command, baseline_name, baseline_command in comparisons:
        ours, baseline = (cost.wall_s for cost in measure_in_turn([on_cores(2, command), baseline_command], WALL_RUNS))
        rows.append((name, f"{ours:.3f}", baseline_name, f"{baseline:.3f}", f"{ours / baseline:.2f}"))
    header = ["input", "wall s", "baseline", "its wall s", "ratio"]
    harness.print_table("`rankscope stats` on two cores", header, rows)


def run(options: harness.Options) -> None:
    source = harness.shared("data/traces/nvidia-rank0-ddp/nccl_data.json.gz")
    one = FOLDER / "one" / "rank0.json"
    one.parent.mkdir(parents=True, exist_ok=True)
    try:
        one.write_bytes(gzip.decompress(source.read_bytes()))
        trace = repeat(one, COPIES, 0, FOLDER / "trace.json")
        packed = pack(trace)
        compare_cpu(one, trace, packed)
        compare_split()
        compare_wall(one, packed)
    finally:
        shutil.rmtree(FOLDER)
