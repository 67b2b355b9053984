"""The checks. Each takes the machine, asserts, and gives a line on what it saw."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from statistics import median

from gpu.jobs import PATIENCE_S, PROGRAM
from support.builds import RELEASE

REPEATS = 20  # as in the jobs
KINDS = ("all_reduce", "all_gather", "reduce_scatter", "reduce", "broadcast", "sendrecv", "all_to_all")
FIRST_WITH_GPU_TIMES = 22700
FIRST_WITH_LAUNCH_EVENTS = 22800
FIRST_WITH_SOUND_STAMPS = 23100
FIRST_WITH_LISTS = 23207
WITH_BROADCAST_TRAP = range(22900, 23200)
GRAPHS = {"RANKSCOPE_CUDA_EVENTS": "graphs"}
# Two CUDA events also enclose the gaps before and after the kernel.
TOLERANCE = 0.1
SLACK_US = 100
HANG_AFTER_S = 3
OVERHEAD_ROUNDS = 5
READ_GPU_EVERY_S = 5
OF_EVERY_GPU = {"gpu_clock_mhz", "gpu_max_clock_mhz", "gpu_temperature_c", "gpu_throttle_reasons", "gpu_lost"}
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


def version_of(job):
    return int(job.printed(0)["version"][0])


def needs(job, version):
    if version_of(job) < version:
        raise Skipped(f"needs NCCL 2.{version // 100 % 100}" + (f".{version % 100}" if version % 100 else ""))


def is_trusted(op):
    return op["timing"] in ("gpu", "cuda_event") and not op.get("suspect")


def compare_with_events(machine, job, timed_since=FIRST_WITH_GPU_TIMES, only_replays=False):
    """Before the release `timed_since` an operation may be untimed or suspect, but it is never wrong."""
    needs(job, FIRST_WITH_GPU_TIMES)
    must_be_timed = version_of(job) >= timed_since
    records = [op for op in RELEASE.records(job.trace) if op.get("graph") or not only_replays]
    ratios = []
    for rank in range(machine.size):
        ops = ops_of(records, rank, "all_reduce")[-REPEATS:]
        assert [op["state"] for op in ops] == ["done"] * REPEATS, f"rank {rank} has unfinished or missing operations"
        for op, event_us in zip(ops, job.printed(rank)["event_us"]):
            if is_trusted(op):
                assert agrees(op, event_us), f"rank {rank} seq {op['seq']}: {op['dur_ns']} ns, events {event_us} us"
                ratios.append(op["dur_ns"] / 1000 / event_us)
    seen = f"{len(ratios)} of {REPEATS * machine.size} timed"
    assert not must_be_timed or len(ratios) == REPEATS * machine.size, f"only {seen}"
    return f"{seen}, at {median(ratios):.3f} of the events' time" if ratios else seen


def assert_last_is_named(machine, verdict, expected):
    found = (verdict["verdict"], verdict["culprits"])
    assert found == (expected, [machine.size - 1]), f"the verdict is {found}"


def verdict_on_hang(machine, scenario):
    with machine.running(scenario) as job:
        assert job.wait_until(lambda: job.all_printed("hanging")), f"{scenario} never came to hang"
        needs(job, FIRST_WITH_LAUNCH_EVENTS)
        time.sleep(3 * HANG_AFTER_S)
        return RELEASE.why("--hang-after", f"{HANG_AFTER_S}s", job.trace)


def python_with_torch():
    python = os.environ.get("TORCH_PYTHON", sys.executable)
    probe = subprocess.run([python, "-c", "import torch; assert torch.cuda.is_available()"], capture_output=True)
    if probe.returncode != 0:
        raise Skipped("needs PyTorch with CUDA; TORCH_PYTHON names a Python that has it")
    return python


@check
def loading(machine):
    job = machine.run("timed", RANK=0, WORLD_SIZE=machine.size)
    assert job.trace.is_dir(), "NCCL did not load the plugin; NCCL_DEBUG=INFO says why"
    ranks = RELEASE.records(job.trace, kind="rank")
    version = version_of(job)
    library = f"NCCL {version // 10000}.{version // 100 % 100}.{version % 100}"
    found = sorted((rank["rank"], rank.get("library")) for rank in ranks)
    assert found == [(rank, library) for rank in range(machine.size)], f"the ranks are {found}"
    return library


@check
def plugin_list(machine):
    job = machine.run("timed", NCCL_PROFILER_PLUGIN=f"libnccl-profiler-absent.so,{RELEASE.plugin.name}")
    needs(job, FIRST_WITH_LISTS)
    assert job.trace.is_dir(), "NCCL did not load the plugin from a list"
    return compare_with_events(machine, job)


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
    assert_last_is_named(machine, verdict, "slow")
    return f"rank {machine.size - 1} is named, for a slowdown of {verdict['slowdown']:.1f}"


@check
def killed_rank(machine):
    with machine.running("last_is_killed") as job:
        assert job.wait_until(lambda: job.ranks[-1].poll() is not None), "the last rank never came to be killed"
        time.sleep(3 * HANG_AFTER_S)
        verdict = RELEASE.why("--hang-after", f"{HANG_AFTER_S}s", job.trace)
    assert_last_is_named(machine, verdict, "dead")
    return f"rank {machine.size - 1} is named while the others wait"


@check
def all_to_all(machine):
    return compare_with_events(machine, machine.run("after_all_to_all"), FIRST_WITH_LAUNCH_EVENTS)


@check
def uneven_send(machine):
    return compare_with_events(machine, machine.run("after_uneven_send"), FIRST_WITH_LAUNCH_EVENTS)


@check
def graphs(machine):
    job = machine.run("graph_replays")
    seen = compare_with_events(machine, job, FIRST_WITH_SOUND_STAMPS)
    found = [op["seq"] for op in ops_of(RELEASE.records(job.trace), 0, "all_reduce")]
    assert found == list(range(2 + REPEATS)), f"two calls and {REPEATS} replays are numbered {found}"
    return seen


@check
def graph_events(machine):
    job = machine.run("replays_after_direct_call", **GRAPHS)
    return compare_with_events(machine, job, FIRST_WITH_LAUNCH_EVENTS, only_replays=True)


@check
def capture(machine):
    job = machine.run("capture_beside_timing")
    needs(job, FIRST_WITH_LAUNCH_EVENTS)
    ops = ops_of(RELEASE.records(job.trace), 0, "all_reduce")
    assert sum(map(is_trusted, ops)) == REPEATS, f"only {sum(map(is_trusted, ops))} of {REPEATS} are timed"
    return f"{REPEATS} captures in the global mode succeed while operations are timed"


@check
def overrun(machine):
    with machine.running("after_overrun") as job:
        assert job.wait_until(lambda: job.all_printed("stopping")), "the job never came to stop"
        time.sleep(HANG_AFTER_S)
        for process in job.ranks:
            process.send_signal(signal.SIGCONT)
        assert job.wait_until(job.has_ended), "the job has not ended"
    return compare_with_events(machine, job)


@check
def experts(machine):
    for scenario in ("experts_late_host", "experts_late_device"):
        job = machine.run(scenario)
        needs(job, FIRST_WITH_LAUNCH_EVENTS)
        assert_last_is_named(machine, RELEASE.why(job.trace), "slow")
    assert_last_is_named(machine, verdict_on_hang(machine, "experts_stuck_device"), "hung")
    return f"rank {machine.size - 1} is named when its host is late, its stream is late, and its stream sticks"


@check
def inference(machine):
    job = machine.run("server_late_device", **GRAPHS)
    needs(job, FIRST_WITH_LAUNCH_EVENTS)
    assert_last_is_named(machine, RELEASE.why(job.trace), "slow")
    assert_last_is_named(machine, RELEASE.why(machine.run("server_late_host").trace), "slow")
    unasked = RELEASE.why(machine.run("server_late_device").trace)
    if unasked["verdict"] != "inconclusive":
        assert_last_is_named(machine, unasked, "slow")
    return f"rank {machine.size - 1} is named; without the setting a late stream is {unasked['verdict']}"


@check
def first_send(machine):
    assert_last_is_named(machine, verdict_on_hang(machine, "last_never_connects"), "hung")
    return f"rank {machine.size - 1} is named while rank 0 waits to connect to it"


@check
def broadcasts(machine):
    for scenario in ("after_broadcast", "after_grouped_broadcasts"):
        job = machine.run(scenario)
        lines = job.log(0).count("set NCCL_ALLGATHERV_ENABLE=0")
        assert lines == (version_of(job) in WITH_BROADCAST_TRAP), f"the switch is told of {lines} times"
        seen = compare_with_events(machine, job)
    return seen


@check
def broadcast_trap(machine):
    for scenario in ("after_broadcast", "after_grouped_broadcasts"):
        seen = compare_with_events(machine, machine.run(scenario, NCCL_ALLGATHERV_ENABLE=1))
    return seen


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
    python = python_with_torch()
    job = machine.run("torch", program=[python, Path(__file__).with_name("torch_job.py")], TORCH_FR_BUFFER_SIZE=2000)
    ours, theirs, _ = (
        assert_counts(machine, job.folder / name, ("all_reduce", "sendrecv")) for name in ("trace", "kineto", "dumps")
    )
    for rank in range(machine.size):
        for op, kernel in zip(ops_of(ours, rank, "all_reduce"), ops_of(theirs, rank, "all_reduce")):
            assert not is_trusted(op) or agrees(op, kernel["dur_ns"] / 1000), f"{op} is not the profiler's {kernel}"
    return "the plugin, the profiler and Flight Recorder agree"


@check
def recorder(machine):
    program = [python_with_torch(), Path(__file__).with_name("recorder_job.py")]
    variables = json.loads(RELEASE("env", "--format", "json").stdout)
    with machine.running("recorder", program=program, **variables) as job:
        assert job.wait_until(lambda: job.all_printed("finished")), "the job has not finished its steps"
        for process in job.ranks:
            process.wait(PATIENCE_S)
    ops = assert_counts(machine, job.trace, ["all_reduce"])
    found = {(op.get("comm_name"), op["timing"] == "host") for op in ops}
    assert found == {("gradients", False)}, f"the collectives are not NCCL's own, on the named group: {found}"
    records = RELEASE.records(job.trace, kind=None)
    for rank in range(machine.size):
        own = [record for record in records if record.get("rank") == rank]
        types = Counter(record["type"] for record in own)
        assert types["step"] == REPEATS, f"rank {rank} has {types['step']} steps"
        assert any(record.get("kind") == "setup" for record in own), f"rank {rank} has no set-up"
        assert any("on purpose" in str(record) for record in own), f"rank {rank} has no exception"
    return "steps, the group's name, set-up and the exception are recorded, and each collective once"


@check
def evidence(machine):
    with machine.running("last_never_connects") as job:
        assert job.wait_until(lambda: job.all_printed("hanging")), "the job never came to hang"
        time.sleep(2 * READ_GPU_EVERY_S)
        counters = RELEASE.records(job.trace, kind="counter")
    for rank in range(machine.size):
        gpu = machine.gpus[machine.device_of(rank)]
        own = [counter for counter in counters if counter["rank"] == rank and counter["metric"].startswith("gpu_")]
        assert all(
            gpu.pci.lower().endswith(counter["part"].lower()) for counter in own
        ), f"rank {rank} read another GPU"
        values = {counter["metric"]: counter["value"] for counter in own}
        assert set(values) >= OF_EVERY_GPU, f"rank {rank} lacks {OF_EVERY_GPU - set(values)}"
        assert (values["gpu_max_clock_mhz"], values["gpu_lost"]) == (gpu.max_clock_mhz(), 0), f"rank {rank}: {values}"
        assert 0 < values["gpu_clock_mhz"] <= values["gpu_max_clock_mhz"], f"rank {rank}: {values}"
    ports = {counter["part"] for counter in counters if counter["metric"] == "port_up"}
    return f"each rank reads {len(values)} counters of its own GPU, and {len(ports)} network ports"


def sweep_times(machine, scenario, variants):
    """The median time at each size, for each variant. They take turns, so that drift touches all alike."""
    times_us = defaultdict(lambda: [[] for _ in variants])
    for _ in range(OVERHEAD_ROUNDS):
        for place, options in enumerate(variants):
            for key, values in machine.run(scenario, **options).printed(0).items():
                if key.startswith(("direct:", "graph:")):
                    times_us[key][place] += values
    return {key: list(map(median, runs)) for key, runs in times_us.items()}


@check
def overhead(machine):
    """The figures are given and not judged."""
    bare = {"level": None}
    tables = {
        "sweep": {"enqueue": {"level": "enqueue"}, "gpu": {}, "graphs": GRAPHS},
        "sweep_after_all_to_all": {"off": {"RANKSCOPE_CUDA_EVENTS": "off"}, "direct": {}},
    }
    lines = [f"all_reduce, median of {OVERHEAD_ROUNDS} runs"]
    for scenario, variants in tables.items():
        lines.append(f"{scenario:>24}{'no plugin':>14}" + "".join(f"{name:>10}" for name in variants))
        for key, (bare_us, *traced) in sweep_times(machine, scenario, [bare, *variants.values()]).items():
            lines.append(f"{key:>24}{bare_us:>11.1f} us" + "".join(f"{us / bare_us - 1:>+10.1%}" for us in traced))
    return "\n".join(lines)
