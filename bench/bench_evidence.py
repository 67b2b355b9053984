"""What sampling costs a rank, beside a rank that samples nothing, and what a dump costs beside `py-spy dump`."""

from __future__ import annotations

import bisect
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import harness
from harness import BUILD, PLUGIN, RANKSCOPE, ROOT, Options, Unavailable, print_table

# The tests' stand-ins for network ports.
sys.path.append(str(ROOT / "tests"))
from support import sysfs

FOLDER = harness.SCRATCH / "evidence"
PY_SPY = Path(sys.executable).with_name("py-spy")
PORTS = 8
WARM_UP_S = 5
TRAINING_S = 30
STALL_S = 10
LOOK_EVERY_S = 0.01
SOURCES = {"rankscope-stack": "Stacks", "rankscope-host": "Host", "rankscope-gpu": "GPU", "rankscope-net": "Ports"}


class Rank:
    def __init__(self, evidence: str) -> None:
        self.trace = FOLDER / evidence
        variables = json.loads(subprocess.check_output([RANKSCOPE, "env", "--format", "json"]))
        variables |= {"RANKSCOPE_DIR": str(self.trace), "RANKSCOPE_EVIDENCE": evidence, "FAKE_DEVICE": "0"}
        variables |= {"RANKSCOPE_SYSFS": str(FOLDER / "sys"), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        variables["LD_LIBRARY_PATH"] = str(FOLDER)
        python = os.environ.get("TORCH_PYTHON") or sys.executable
        self.process = subprocess.Popen(
            [python, str(ROOT / "bench" / "evidence_job.py"), str(PLUGIN)],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def await_line(self) -> None:
        if not (self.process.stdout and self.process.stdout.readline()):
            raise Unavailable("needs PyTorch, in build/venv or TORCH_PYTHON")

    def stall(self) -> None:
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        self.await_line()

    def threads(self) -> list[tuple[str, Path]]:
        named = [
            ((task / "comm").read_text().strip(), task) for task in Path(f"/proc/{self.process.pid}/task").iterdir()
        ]
        return [(name, task) for name, task in named if name.startswith("rankscope")]

    def usage(self) -> Counter[str]:
        """The CPU nanoseconds of the plugin's threads so far, and the trace's bytes."""
        used = Counter({"bytes": sum(path.stat().st_size for path in self.trace.glob("*.rsc"))})
        for name, task in self.threads():
            used[SOURCES.get(name, "Recording")] += cpu_ns(task)
        return used

    def dumps(self) -> list[dict[str, object]]:
        lines = subprocess.check_output([RANKSCOPE, "export", "--format", "ndjson", self.trace]).splitlines()
        return [record for record in map(json.loads, lines) if record.get("reason") == "dump"]


def cpu_ns(task: Path) -> int:
    return int((task / "schedstat").read_text().split()[0])


def lay_out_stand_ins() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    for number in range(PORTS):
        sysfs.infiniband(FOLDER / "sys", f"mlx5_{number}")
    (FOLDER / "sys" / "fs").symlink_to("/sys/fs")
    shutil.copy(BUILD / "tests" / "fake_vendor.so", FOLDER / "libcuda.so.1")
    shutil.copy(BUILD / "tests" / "fake_nvml.so", FOLDER / "libnvidia-ml.so.1")


def added_cost(sampled: Rank, bare: Rank, seconds: float) -> list[str]:
    began, added = time.monotonic(), bare.usage()
    added.subtract(sampled.usage())
    time.sleep(seconds)
    added.update(sampled.usage())
    added.subtract(bare.usage())
    seconds = time.monotonic() - began
    shares = [added[name] / 1e9 / seconds for name in (*SOURCES.values(), "Recording")]
    return [*(f"{share:.3%}" for share in (*shares, sum(shares))), f"{added['bytes'] / seconds:.0f}"]


def dump_costs_s(rank: Rank) -> list[float]:
    """The sampler's CPU time from the sleep before each dump to the sleep after it, so with an ordinary sample too."""
    task = dict(rank.threads())["rankscope-stack"]
    times_ns: list[int] = []
    used_ns: list[int] = []
    deadline = time.monotonic() + STALL_S
    while time.monotonic() < deadline:
        used, now_ns = cpu_ns(task), time.time_ns()
        if ") S " in (task / "stat").read_text() and cpu_ns(task) == used:
            times_ns.append(now_ns)
            used_ns.append(used)
        time.sleep(LOOK_EVERY_S)
    places = {bisect.bisect(times_ns, int(str(sample["ns"]))) for sample in rank.dumps()}
    return [(used_ns[place] - used_ns[place - 1]) / 1e9 for place in places if 0 < place < len(used_ns)]


def as_our_frame(frame: dict[str, str]) -> str:
    """py-spy puts a method's class before its name."""
    return f"{frame['filename']}:{frame['line']} in {frame['name'].rpartition('.')[2]}"


def compare_with_py_spy(rank: Rank, costs_s: list[float]) -> None:
    if not costs_s:
        raise Unavailable(f"no dump was seen in the first {STALL_S} s of the stall, so none can be set beside py-spy's")
    command = [str(PY_SPY), "dump", "--pid", str(rank.process.pid)]
    theirs = {
        thread["os_thread_id"]: "\n".join(map(as_our_frame, thread["frames"]))
        for thread in json.loads(subprocess.check_output([*command, "--json"]))
    }
    ours = {sample["thread"]: sample["stack"] for sample in rank.dumps()}
    same = sum(ours.get(thread) == stack for thread, stack in theirs.items())
    frames = sum(stack.count("\n") + 1 for stack in theirs.values())
    ours_s, theirs_s = statistics.median(costs_s), harness.measure(command, runs=5).cpu_s
    print_table(
        f"CPU time of a dump of {len(theirs)} threads and {frames} frames, in milliseconds",
        ["rankscope", "py-spy dump", "Ratio", "Stacks that are the same"],
        [[f"{ours_s * 1000:.2f}", f"{theirs_s * 1000:.1f}", f"{ours_s / theirs_s:.3f}", f"{same} of {len(theirs)}"]],
    )


def run(options: Options) -> None:
    lay_out_stand_ins()
    sampled, bare = Rank("stacks,host,gpu,net"), Rank("none")
    with sampled.process, bare.process:
        sampled.await_line()
        bare.await_line()
        time.sleep(WARM_UP_S)
        rows = [["Training", *added_cost(sampled, bare, TRAINING_S)]]
        bare.stall()
        sampled.stall()
        costs_s = dump_costs_s(sampled)
        rows.append(["Stalled", *added_cost(sampled, bare, STALL_S)])
        print_table(
            f"What sampling adds to a rank, in shares of a core. The GPU and the {PORTS} ports are stand-ins",
            ["", *SOURCES.values(), "Recording", "All", "Bytes a second"],
            rows,
        )
        compare_with_py_spy(sampled, costs_s)
