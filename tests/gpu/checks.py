"""The checks. Each takes the machine, asserts, and gives a line on what it saw."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

from gpu.jobs import PROGRAM
from support.builds import RELEASE

REPEATS = 20  # as in the jobs
KINDS = ("all_reduce", "all_gather", "reduce_scatter", "reduce", "broadcast", "sendrecv", "all_to_all")
FIRST_WITH_GPU_TIMES = 22700
# Two CUDA events also enclose the gaps before and after the kernel.
TOLERANCE = 0.1
SLACK_US = 100
HANG_AFTER_S = 3
DESTROY_PATIENCE_S = 15
OVERHEAD_ROUNDS = 5
CHECKS = []


class Skipped(Exception):
    pass


def check(function):
    CHECKS.append(function)
    return function


def ops_of(records, rank, kind):
    return sorted((op for op in records if (op["rank"], op["op"]) == (rank, kind)), key=lambda op: op["enqueue_ns"])


def assert_counts(machine, path, kinds):
    records = RELEASE.records(path)
    counts = Counter((op["rank"], op["op"], op["state"]) for op in records)
    expected = Counter({(rank, kind, "done"): REPEATS for rank in range(machine.size) for kind in kinds})
    assert counts == expected, f"{path.name}: extra {dict(counts - expected)}, missing {dict(expected - counts)}"
    return records


def agrees(op, reference_us):
    return abs(op["dur_ns"] / 1000 - reference_us) <= TOLERANCE * reference_us + SLACK_US


def compare_with_events(machine, job, must_be_timed=True):
    """An operation may be untimed or suspect where NCCL's stamps are known to go wrong, but never wrong."""
    if job.printed(0)["version"][0] < FIRST_WITH_GPU_TIMES:
        raise Skipped("needs NCCL 2.27")
    records = RELEASE.records(job.trace)
    ratios = []
    for rank in range(machine.size):
        ops = ops_of(records, rank, "all_reduce")[-REPEATS:]
        assert [op["state"] for op in ops] == ["done"] * REPEATS, f"rank {rank} has unfinished or missing operations"
        for op, event_us in zip(ops, job.printed(rank)["event_us"]):
            if op["timing"] == "gpu" and not op.get("suspect"):
                assert agrees(op, event_us), f"rank {rank} seq {op['seq']}: {op['dur_ns']} ns, events {event_us} us"
                ratios.append(op["dur_ns"] / 1000 / event_us)
    seen = f"{len(ratios)} of {REPEATS * machine.size} timed"
    assert not must_be_timed or len(ratios) == REPEATS * machine.size, f"only {seen}"
    return f"{seen}, at {median(ratios):.3f} of the events' time" if ratios else seen


@check
def loading(machine):
    job = machine.run("timed")
    assert job.trace.is_dir(), "NCCL did not load the plugin; NCCL_DEBUG=INFO says why"
    ranks = RELEASE.records(job.trace, kind="rank")
    version = int(job.printed(0)["version"][0])
    library = f"NCCL {version // 10000}.{version // 100 % 100}.{version % 100}"
    found = sorted((rank["rank"], rank.get("library")) for rank in ranks)
    assert found == [(rank, library) for rank in range(machine.size)], f"the ranks are {found}"
    return library


@check
def identity(machine):
    ranks = RELEASE.records(machine.run("timed").trace, kind="rank")
    assert len(ranks) == machine.size, f"{len(ranks)} ranks were recorded"
    for rank in ranks:
        device = machine.device_of(rank["rank"])
        gpu = machine.gpus[device]
        assert (rank.get("device"), rank.get("gpu_uuid")) == (device, gpu.uuid), f"{rank} is not {gpu}"
        # nvidia-smi gives the domain eight digits, and the driver four.
        assert gpu.pci.lower().endswith(rank.get("gpu_pci", "?").lower()), f"{rank} is not {gpu}"
    return "device, UUID and PCI address agree with nvidia-smi"


@check
def counts(machine):
    return f"{len(assert_counts(machine, machine.run('every_kind').trace, KINDS))} operations, each once"


@check
def times(machine):
    return compare_with_events(machine, machine.run("timed"))


@check
def healthy(machine):
    verdict = RELEASE.why(machine.run("steady").trace)
    assert verdict["verdict"] == "healthy", f"the verdict is {verdict['verdict']}, on {verdict['culprits']}"
    return "nobody is named"


@check
def late_rank(machine):
    verdict = RELEASE.why(machine.run("last_is_late").trace)
    found = (verdict["verdict"], verdict["culprits"])
    assert found == ("slow", [machine.size - 1]), f"the verdict is {found}"
    return f"rank {machine.size - 1} is named, for a slowdown of {verdict['slowdown']:.1f}"


@check
def killed_rank(machine):
    with machine.running("last_is_killed") as job:
        assert job.wait_until(lambda: job.ranks[-1].poll() is not None), "the last rank never came to be killed"
        time.sleep(3 * HANG_AFTER_S)
        verdict = RELEASE.why("--hang-after", f"{HANG_AFTER_S}s", job.trace)
    found = (verdict["verdict"], verdict["culprits"])
    assert found == ("dead", [machine.size - 1]), f"the verdict is {found}"
    return f"rank {machine.size - 1} is named while the others wait"


@check
def all_to_all(machine):
    return compare_with_events(machine, machine.run("after_all_to_all"), must_be_timed=False)


@check
def uneven_send(machine):
    return compare_with_events(machine, machine.run("after_uneven_send"), must_be_timed=False)


@check
def graphs(machine):
    job = machine.run("graph_replays")
    seen = compare_with_events(machine, job, must_be_timed=False)
    found = [op["seq"] for op in ops_of(RELEASE.records(job.trace), 0, "all_reduce")]
    assert found == list(range(2 + REPEATS)), f"two calls and {REPEATS} replays are numbered {found}"
    return seen


@check
def broadcasts(machine):
    return compare_with_events(machine, machine.run("after_grouped_broadcasts"))


@check
def broadcast_trap(machine):
    """Without the setting that avoids it. A destroy that blocks is NCCL's doing, so it is told and not failed."""
    seen = []
    for scenario in ("after_broadcast", "after_grouped_broadcasts"):
        with machine.running(scenario, NCCL_ALLGATHERV_ENABLE=1) as job:
            finished = job.wait_until(lambda job=job: all(job.printed(r)["finished"] for r in range(machine.size)))
            assert finished, f"{scenario} is stuck before its destroy"
            blocks = not job.wait_until(job.has_ended, DESTROY_PATIENCE_S)
        assert not blocks or "NCCL_ALLGATHERV_ENABLE=0" in job.log(0), "the destroy blocks, and nothing warned of it"
        timed = compare_with_events(machine, job, must_be_timed=False)
        seen.append(f"{scenario}: {timed}{', and the destroy blocks' if blocks else ''}")
    return "; ".join(seen)


@check
def nvtx(machine):
    if shutil.which("nsys") is None:
        raise Skipped("needs nsys")
    profile = ["nsys", "profile", "--trace=nvtx", "--sample=none", "--export=sqlite", "--output=nsys-%p", PROGRAM]
    job = machine.run("timed", program=profile, RANKSCOPE_PROVIDERS="nvtx")
    query = (
        "SELECT count(*) FROM NVTX_EVENTS LEFT JOIN StringIds ON textId = id "
        "WHERE coalesce(text, value) = 'all_reduce' AND \"end\" > start"
    )
    ranges = []
    for path in job.folder.glob("nsys-*.sqlite"):
        with closing(sqlite3.connect(path)) as report:
            ranges.append(report.execute(query).fetchone()[0])
    assert ranges == [1 + REPEATS] * machine.size, f"the reports have {ranges} ranges"
    return "Nsight Systems has a range for each operation"


@check
def pytorch(machine):
    python = os.environ.get("TORCH_PYTHON", sys.executable)
    probe = subprocess.run([python, "-c", "import torch; assert torch.cuda.is_available()"], capture_output=True)
    if probe.returncode != 0:
        raise Skipped("needs PyTorch with CUDA; TORCH_PYTHON names a Python that has it")
    job = machine.run("torch", program=[python, Path(__file__).with_name("torch_job.py")], TORCH_FR_BUFFER_SIZE=2000)
    ours, theirs, _ = (
        assert_counts(machine, job.folder / name, ("all_reduce", "sendrecv")) for name in ("trace", "kineto", "dumps")
    )
    for rank in range(machine.size):
        for op, kernel in zip(ops_of(ours, rank, "all_reduce"), ops_of(theirs, rank, "all_reduce")):
            is_trusted = op["timing"] == "gpu" and not op.get("suspect")
            assert not is_trusted or agrees(op, kernel["dur_ns"] / 1000), f"{op} is not the profiler's {kernel}"
    return "the plugin, the profiler and Flight Recorder agree"


@check
def overhead(machine):
    """The levels take turns, so that drift touches all alike. The figures are given and not judged."""
    levels = (None, "enqueue", "gpu")
    times_us = defaultdict(lambda: defaultdict(list))
    for level in levels * OVERHEAD_ROUNDS:
        for key, values in machine.run("sweep", level=level).printed(0).items():
            if key.startswith(("direct:", "graph:")):
                times_us[key][level] += values
    lines = [f"all_reduce, median of {OVERHEAD_ROUNDS} runs"]
    lines.append(f"{'':>14}{'bytes':>10}{'no plugin':>14}{'enqueue':>10}{'gpu':>10}")
    for key, runs in times_us.items():
        launch, size = key.split(":")
        bare, *traced = (median(runs[level]) for level in levels)
        lines.append(f"{launch:>14}{size:>10}{bare:>11.1f} us" + "".join(f"{us / bare - 1:>+10.1%}" for us in traced))
    return "\n".join(lines)
