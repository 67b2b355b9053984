"""The providers, against a real LTTng daemon, real bpftrace, and an NVTX tool built on NVIDIA's headers."""

import ast
import copy
import json
import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from contextlib import contextmanager

import pytest
from support.builds import RELEASE, ROOT, TSAN, environment
from support.load import start_load
from support.recordings import RECORDINGS, Replay
from support.script import MS, Script
from support.servers import wait_for

REPLAYED = ["2.23.4/collectives", "2.26.6/p2p", "2.30.7/collectives", "2.30.7/graph", "2.30.7/hang"]
SCRIPTS = ROOT / "deploy" / "bpftrace"
EVENTS = {"op_begin": 8, "op_end": 12, "task_begin": 8, "task_end": 8, "function_entry": 1, "function_exit": 1}


def started(abi=6):
    script = Script(abi)
    script.init(0xABC, rank=3)
    return script


def replay(build, name, folder, env):
    replaying = Replay(build, RECORDINGS / name, folder, env, silence=5 * MS)
    replaying.outputs = [process.communicate(timeout=120)[0] for process in replaying.processes]
    assert [process.returncode for process in replaying.processes] == [0] * len(replaying.processes)
    return replaying


def key_of_event(event):
    return hex(event["comm"]), event["comm_rank"], event["op"], event["seq"]


def task_keys(ops):
    """One for each collective, send and receive."""
    tasks = [(op, peer) for op in ops for peer in op.get("peers", [{"dir": op["op"], "index": op.get("seq", -1)}])]
    return Counter((op["comm"], op["comm_rank"], peer["dir"], peer["index"]) for op, peer in tasks)


def assert_paired(events, pair):
    """Each id has a begin and then an end. Gives the ends."""
    by_id = defaultdict(list)
    for event in events:
        if event["name"].startswith(pair):
            by_id[event["pid"], event["id"]].append(event)
    assert {tuple(event["name"] for event in both) for both in by_id.values()} == {(f"{pair}_begin", f"{pair}_end")}
    return [end for _, end in by_id.values()]


class Lttng:
    """A session daemon that shares nothing with the machine's own: it and its clients see private /run and /dev/shm."""

    def __init__(self, home):
        self.home = home
        self.env = {"LTTNG_HOME": home, "RANKSCOPE_PROVIDERS": "lttng", "LTTNG_UST_REGISTER_TIMEOUT": 30_000}
        # LTTng's events must be on the daemon's clock.
        self.env["PLAY_FREE_CLOCK"] = 1
        (home / "run").mkdir()
        (home / "shm").mkdir()

    def private(self, program):
        """A launcher of the program."""
        mounts = f"mount --bind {self.home}/run /run && mount --bind {self.home}/shm /dev/shm"
        as_root = "--map-root-user" if os.getuid() != 0 else ""
        launcher = self.home / os.path.basename(program)
        launcher.write_text(
            f'#!/bin/sh\nexec unshare {as_root} --mount sh -c \'{mounts} && exec "$@"\' - {program} "$@"\n'
        )
        launcher.chmod(0o755)
        return launcher

    def build(self, original):
        build = copy.copy(original)
        launcher = self.private(original.driver("play"))
        build.driver = lambda name: launcher
        return build

    def __call__(self, *arguments, check=True):
        command = [self.private("lttng"), "--no-sessiond", *arguments]
        return subprocess.run(command, env=environment(**self.env), capture_output=True, check=check)

    @contextmanager
    def session(self, folder):
        """Gives a list that holds the events once the block has ended."""
        self("create", folder.name, f"--output={folder}")
        self("enable-event", "--userspace", "rankscope:*")
        self("add-context", "--userspace", "--type=vpid")
        self("start")
        events = []
        yield events
        self("destroy")
        for line in subprocess.check_output(["babeltrace2", folder], text=True).splitlines():
            fields = {name: ast.literal_eval(value) for name, value in re.findall(r"(\w+) = ([^ ,]+)", line)}
            events.append(fields | {"name": re.search(r"rankscope:(\w+):", line)[1], "pid": fields["vpid"]})


@pytest.fixture(scope="module")
def lttng(tmp_path_factory):
    client = Lttng(tmp_path_factory.mktemp("lttng"))
    trial = subprocess.run([client.private("true")], capture_output=True, text=True, check=False)
    if trial.returncode != 0:
        pytest.skip(f"a private LTTng daemon needs a mount namespace: {trial.stderr.strip()}")
    daemon = subprocess.Popen(
        [client.private("lttng-sessiond"), "--no-kernel", "--quiet"], env=environment(**client.env)
    )
    try:
        wait_for(lambda: client("list", check=False).returncode == 0, "the LTTng daemon")
        yield client
    finally:
        daemon.terminate()
        daemon.wait(30)


@pytest.mark.parametrize("name", REPLAYED)
def test_lttng_gets_one_begin_and_one_end_for_each_operation(lttng, plugin_build, tmp_path, name):
    with lttng.session(tmp_path / "session") as events:
        replayed = replay(lttng.build(plugin_build), name, tmp_path, lttng.env)
    ops = RELEASE.records(replayed.trace)
    told = [
        (*key_of_event(e), e["start_ns"], e["dur_ns"], e["state"], e["timing"]) for e in assert_paired(events, "op")
    ]
    keys = ("comm", "comm_rank", "op", "seq", "start_ns", "dur_ns", "state", "timing")
    assert sorted(told) == sorted(tuple(op.get(key, -1) for key in keys) for op in ops)
    assert Counter(map(key_of_event, assert_paired(events, "task"))) == task_keys(ops)


def test_lttng_gets_the_ends_at_an_exit_without_finalize(lttng, plugin_build, tmp_path):
    script = started()
    script.begin_channel(script.coll(7))
    with lttng.session(tmp_path / "session") as events:
        script.play(lttng.build(plugin_build), tmp_path, env=lttng.env)
    assert [(end["seq"], end["bytes"], end["state"]) for end in assert_paired(events, "op")] == [(7, 4096, "started")]
    assert len(assert_paired(events, "task")) == 1


def test_a_missing_lttng_module_is_one_warning(plugin_build, tmp_path):
    moved = copy.copy(plugin_build)
    moved.plugin = shutil.copy(plugin_build.plugin, tmp_path)
    script = started()
    script.init(0xDEF)
    script.kernel(script.coll(0))
    _, log = script.play(moved, tmp_path, env={"RANKSCOPE_PROVIDERS": "usdt,nvtx,lttng"})
    assert log.count("\n") == 1 and f"{tmp_path}/librankscope-lttng.so" in log
    assert len(RELEASE.records(tmp_path / "trace")) == 1


def nvtx_settings(build):
    return {"RANKSCOPE_PROVIDERS": "nvtx", "NVTX_INJECTION64_PATH": build.driver("nvtx_tool.so")}


def ranges_in(output):
    """Each start, with its one end under "end"."""
    calls = [json.loads(line) for line in output.splitlines() if line.startswith('{"call"')]
    starts, ends = ([call for call in calls if call["call"] == name] for name in ("start", "end"))
    assert sorted((end["range"], end["domain"]) for end in ends) == sorted((s["range"], s["domain"]) for s in starts)
    end_of = {end["range"]: end for end in ends}
    return [start | {"end": end_of[start["range"]]} for start in starts]


@pytest.mark.parametrize("name", REPLAYED)
def test_nvtx_ranges_are_balanced_and_say_what_the_trace_says(plugin_build, tmp_path, name):
    replayed = replay(plugin_build, name, tmp_path, nvtx_settings(plugin_build))
    ranges = [found for output in replayed.outputs for found in ranges_in(output)]
    ops = RELEASE.records(replayed.trace)
    assert Counter(map(key_of_event, ranges)) == task_keys(ops)
    assert all(found["domain"].endswith(f"{found['comm']:#x} rank {found['comm_rank']}") for found in ranges)
    told = {key_of_event(found): (found["bytes"], found["enqueue_ns"]) for found in ranges}
    for op in ops:
        if "peers" not in op and name >= "2.27":
            assert told[op["comm"], op["comm_rank"], op["op"], op["seq"]] == (op["bytes"], op["enqueue_ns"])


def test_nvtx_ranges_overlap_and_end_on_the_thread_that_sees_the_last_channel_stop(plugin_build, tmp_path):
    script = started()
    first, second = script.coll(0), script.coll(1, func="AllGather")
    script.thread = 1
    script.kernel(first, channels=[0])
    script.line("say", "one channel of two")
    script.kernel(first, channels=[1])
    script.line("say", "both")
    script.kernel(second)
    script.finalize()
    output, _ = script.play(plugin_build, tmp_path, env=nvtx_settings(plugin_build))
    order = [json.loads(line)["call"] if line[0] == "{" else line.split()[0] for line in output.splitlines()]
    assert order == ["start", "start", "one", "end", "both", "end"]
    ranges = ranges_in(output)
    assert [(r["domain"], r["op"], r["seq"], r["bytes"], r["thread"]) for r in ranges] == [
        ("rankscope world 0xabc rank 3", "all_reduce", 0, 4096, 0),
        ("rankscope world 0xabc rank 3", "all_gather", 1, 16384, 0),
    ]
    assert all(found["end"]["thread"] != 0 for found in ranges)


def test_a_tool_without_schemas_gets_the_sequence_number(plugin_build, tmp_path):
    script = started()
    script.kernel(script.coll(57))
    output, _ = script.play(plugin_build, tmp_path, env=nvtx_settings(plugin_build) | {"NVTX_TOOL_IS_OLD": 1})
    assert [(found["op"], found["number"]) for found in ranges_in(output)] == [("all_reduce", 57)]


@pytest.mark.parametrize("env", [{"RANKSCOPE_PROVIDERS": "usdt"}, {"RANKSCOPE_LEVEL": "off"}], ids=str)
def test_nvtx_is_silent_unless_chosen_and_recording(plugin_build, tmp_path, env):
    script = started()
    script.kernel(script.coll(0))
    assert script.play(plugin_build, tmp_path, env=nvtx_settings(plugin_build) | env) == ("", "")


def test_ranges_stay_balanced_when_threads_race_and_stops_are_lost(tmp_path):
    load = start_load(TSAN, tmp_path, env=nvtx_settings(TSAN), ops=1000, comms=4, groups="true", lost_stops="1%")
    output, log = load.communicate(timeout=200)
    assert load.returncode == 0, log
    assert len(ranges_in(output)) == 4 * (500 + 2 * 500)


def test_every_usdt_probe_is_behind_a_semaphore():
    notes = subprocess.check_output(["readelf", "-n", RELEASE.plugin], text=True)
    probes = re.findall(r"Provider: rankscope\s+Name: (\w+)\s+.*Semaphore: (\w+)\s+Arguments: (.*)", notes)
    assert {name: len(arguments.split()) for name, _, arguments in probes} == EVENTS
    assert len({int(semaphore, 16) for _, semaphore, _ in probes} - {0}) == len(EVENTS)


@pytest.fixture(scope="module")
def bpftrace():
    trial = subprocess.run(["bpftrace", "-e", "BEGIN { exit(); }"], capture_output=True, text=True, check=False)
    if trial.returncode != 0:
        pytest.skip(f"bpftrace cannot attach here: {trial.stderr.strip()}")

    def trace(script, folder, *arguments, env=None):
        """Attaches to a process that has its communicator and waits, and gives what bpftrace printed."""
        # The collector looks at the semaphores once a round.
        script.lines[1:1] = ["0 0 say ready", "0 0 await", "0 0 flush"]
        script.finalize()
        job = script.spawn(RELEASE, folder, env=env)
        job.stdout.readline()
        command = ["bpftrace", "-B", "none", "-p", str(job.pid), *arguments]
        attached = {"__BPFTRACE_NOTIFY_PROBES_ATTACHED": 1}
        tracer = subprocess.Popen(
            command, env=environment(**attached), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        try:
            while "PROBES_ATTACHED" not in (line := tracer.stderr.readline()):
                assert line, "bpftrace did not attach"
            job.communicate("\n", timeout=60)
            return tracer.communicate(timeout=60)[0]
        finally:
            tracer.kill()
            job.kill()

    return trace


def operations_of(*milliseconds):
    script = started()
    for seq, ms in enumerate(milliseconds):
        script.kernel(script.coll(seq), ms)
    return script


def test_bpftrace_prints_a_histogram(bpftrace, tmp_path):
    output = bpftrace(operations_of(3, 3, 3, 20), tmp_path, SCRIPTS / "latency.bt")
    assert "@microseconds[all_reduce]" in output
    assert re.findall(r"\[(\w+), \w+\) +([1-9]\d*) \|", output) == [("2K", "3"), ("16K", "1")]


def test_bpftrace_lists_slow_operations(bpftrace, tmp_path):
    script = operations_of(3, 20, 3)
    script.begin_channel(script.coll(3))
    assert [line for line in bpftrace(script, tmp_path, SCRIPTS / "slow.bt", "10").splitlines() if "seq" in line] == [
        "all_reduce seq 1 on 0xabc: 4096 bytes in 20000 us",
    ]


def test_a_probed_function_is_seen_to_leave_by_every_return(bpftrace, tmp_path):
    script = operations_of(1, 1)
    script.coll(2, count=0)
    script.start("CollApi", context=0x7F0012345678)
    output = bpftrace(script, tmp_path, SCRIPTS / "functions.bt")
    counts = dict(re.findall(r"@nanoseconds\[(\w+)\]: count (\d+)", output))
    assert (counts["rs_on_coll_api"], counts["rs_on_coll"], counts["rs_plugin_close_comm"]) == ("4", "3", "1")


def test_usdt_is_silent_unless_chosen(bpftrace, tmp_path):
    program = 'usdt:*:rankscope:op_end, usdt:*:rankscope:function_entry { printf("fired\\n"); }'
    assert "fired" not in bpftrace(operations_of(1), tmp_path, "-e", program, env={"RANKSCOPE_PROVIDERS": "none"})
