"""What each level, each provider and a chained plugin cost per collective, by ../shared/tools/plugin_cost.c.

The tool plays all-reduces of 8 channels, each with a send and a receive of 2 network steps. Both figures cover every
thread, the plugin's own included, less those of a plugin that does nothing with the same events. Instructions are
callgrind's count for a long run less that for a short one, which leaves out start-up. CPU time is the least of
several runs, start-up included, which weighs more in the shorter, paced ones.
CUDA's driver, the NVTX tool and the chained plugin do nothing; LTTng writes all four events to a ring in memory, and
bpftrace counts `op_end`. What bpftrace costs is spent in the kernel, where callgrind does not count.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import harness

SHORT_RUN, LONG_RUN, TIMED_RUN = 2_000, 12_000, 100_000
RUNS = 5
# Flat out, the deeper levels and bpftrace can outrun the collector, and events are dropped.
PACED_RATE = 10_000
MOST_ADDED_BY_IDLE_PROVIDERS = 0.05
FOLDER = harness.SCRATCH / "plugin-levels"
TOOL = FOLDER / "plugin_cost"
TRACE = FOLDER / "trace"
# A copy, so that bpftrace attaches to no other process.
PROBED = FOLDER / "probed.so"
LAGGING = harness.BUILD / "bench" / "libcuda.so.1"
SHIMS = harness.BUILD / "tests"

# A daemon of its own, which no other process can see.
WITH_LTTNG = """
mount -t tmpfs none /run && mount -t tmpfs none /dev/shm || exit 1
lttng-sessiond --no-kernel --quiet & daemon=$!
trap 'kill $daemon; wait $daemon' EXIT
for _ in $(seq 100); do lttng -n list >/dev/null 2>&1 && break; sleep 0.1; done
{ lttng -n create --snapshot && lttng -n enable-event -u 'rankscope:*' && lttng -n start; } >/dev/null && "$@"
"""


@dataclass(frozen=True)
class Case:
    name: str
    settings: Mapping[str, object] = field(default_factory=dict)
    plugin: object = harness.PLUGIN
    listener: str = ""
    rate: int = 0  # operations a second; 0 for flat out
    mask: int = 0  # of the plugin that does nothing


def provider(names: str, **settings: object) -> dict[str, object]:
    return {"RANKSCOPE_PROVIDERS": names, **settings}


WITHOUT_PROVIDERS = Case("gpu, built without providers", plugin=harness.BUILD / "bench" / "libwithout-providers.so")
ALL_IDLE = Case("gpu, all three providers, nobody listening", provider("usdt,nvtx,lttng"))
CASES = [
    WITHOUT_PROVIDERS,
    *(Case(level, {"RANKSCOPE_LEVEL": level}) for level in ("off", "enqueue", "gpu")),
    *(
        Case(f"{level}, at {PACED_RATE:,} a second", {"RANKSCOPE_LEVEL": level}, rate=PACED_RATE)
        for level in ("channel", "net", "step")
    ),
    Case(f"gpu, at {PACED_RATE:,} a second", rate=PACED_RATE),
    Case(
        f"gpu by CUDA events, at {PACED_RATE:,} a second", {"LAGGING_PLUGIN": harness.PLUGIN}, LAGGING, rate=PACED_RATE
    ),
    ALL_IDLE,
    Case("gpu, NVTX with a tool", provider("nvtx", NVTX_INJECTION64_PATH=SHIMS / "nvtx_tool.so", NVTX_TOOL_IS_QUIET=1)),
    Case("gpu, LTTng with a session", provider("lttng"), listener="lttng"),
    Case(f"gpu, USDT with bpftrace, at {PACED_RATE:,} a second", plugin=PROBED, listener="bpftrace", rate=PACED_RATE),
    Case("gpu, chained", {"RANKSCOPE_CHAIN": SHIMS / "guest_v5.so", "GUEST_QUIET": 1, "GUEST_MASK": 0x46}),
]


@contextmanager
def bpftrace_counting(ops: int) -> Iterator[None]:
    command = ["bpftrace", "-e", f"usdt:{PROBED}:rankscope:op_end {{ @ends = count(); }}"]
    env = os.environ | {"__BPFTRACE_NOTIFY_PROBES_ATTACHED": "1"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as tracer:
        assert tracer.stdout is not None
        try:
            if not any("PROBES_ATTACHED" in line for line in tracer.stdout):
                raise harness.Unavailable("bpftrace cannot attach here")
            yield
        finally:
            tracer.send_signal(signal.SIGINT)
        if f"@ends: {ops}" not in tracer.stdout.read():
            raise harness.Unavailable("bpftrace missed events")


def play(case: Case, ops: int, wrapper: Sequence[object] = ()) -> dict[str, Any]:
    shutil.rmtree(TRACE, ignore_errors=True)
    if case.listener == "lttng":
        as_root = ["--map-root-user"] if os.getuid() != 0 else []
        wrapper = ["unshare", *as_root, "--mount", "sh", "-c", WITH_LTTNG, "-", *wrapper]
    command = [
        str(word) for word in (*wrapper, TOOL, "-n", ops, "-r", case.rate, "-p", 2, "-M", case.mask, case.plugin)
    ]
    settings = {"RANKSCOPE_DIR": TRACE, "LTTNG_HOME": FOLDER, "NCCL_ALLGATHERV_ENABLE": 0, **case.settings}
    env = os.environ | {name: str(value) for name, value in settings.items()}
    with bpftrace_counting(ops) if case.listener == "bpftrace" else nullcontext():
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    # A warning means that events were dropped or went nowhere, and so that the figure is too low.
    if result.returncode != 0 or "rankscope: " in result.stderr:
        raise harness.Unavailable((result.stderr.strip() or "it failed").splitlines()[-1])
    report: dict[str, Any] = json.loads(result.stdout)
    return report


def instructions(case: Case) -> float:
    def total(ops: int) -> int:
        counts = FOLDER / "callgrind.out"
        play(case, ops, ["valgrind", "-q", "--tool=callgrind", "--fair-sched=yes", f"--callgrind-out-file={counts}"])
        return int(re.findall(r"^totals: (\d+)", counts.read_text(), re.MULTILINE)[0])

    return (total(LONG_RUN) - total(SHORT_RUN)) / (LONG_RUN - SHORT_RUN)


@dataclass(frozen=True)
class Cost:
    instructions: float | None
    cpu_ns: float
    mask: int


def measure(case: Case) -> Cost:
    reports = [play(case, case.rate or TIMED_RUN) for _ in range(RUNS)]
    counted = instructions(case) if case.listener != "bpftrace" else None
    return Cost(counted, min(r["cpu_ns"] for r in reports), reports[0]["mask"])


def above_null(case: Case, nulls: dict[tuple[int, int], Cost]) -> Cost:
    cost = measure(case)
    if (cost.mask, case.rate) not in nulls:
        nulls[cost.mask, case.rate] = measure(Case("null", plugin="null", rate=case.rate, mask=cost.mask))
    null = nulls[cost.mask, case.rate]
    counted = cost.instructions - null.instructions if cost.instructions and null.instructions else None
    return Cost(counted, cost.cpu_ns - null.cpu_ns, cost.mask)


def prepare(source: Path) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-O2", "-pthread", source, "-o", TOOL, "-ldl"], check=True)
    baseline = ["cmake", "--build", str(harness.BUILD), "--target", "rs_plugin_without_providers"]
    subprocess.run(baseline, stdout=subprocess.DEVNULL, check=True)
    shutil.copy(harness.PLUGIN, PROBED)


def run(_: harness.Options) -> None:
    prepare(harness.shared("tools/plugin_cost.c"))
    nulls: dict[tuple[int, int], Cost] = {}
    counts: dict[str, float | None] = {}
    rows = []
    for case in CASES:
        try:
            cost = above_null(case, nulls)
        except harness.Unavailable as reason:
            rows.append([case.name, f"not measured: {reason}", ""])
            continue
        counts[case.name] = cost.instructions
        counted = f"{cost.instructions:,.0f}" if cost.instructions else ""
        rows.append([case.name, counted, f"{cost.cpu_ns:,.0f}"])
    header = ["Level and listener", "Instructions", "CPU, ns"]
    harness.print_table("The plugin's cost per collective, by level and provider", header, rows)
    idle, without = counts.get(ALL_IDLE.name), counts.get(WITHOUT_PROVIDERS.name)
    if idle and without:
        print(f"\nProviders that nobody listens to add {idle / without - 1:.1%} to the instructions", end=" ")
        print(f"(target: under {MOST_ADDED_BY_IDLE_PROVIDERS:.0%}).")
    shutil.rmtree(FOLDER)
