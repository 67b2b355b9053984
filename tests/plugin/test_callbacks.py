"""Sequences that the recordings lack: other ABIs and vendors, wrong stamps, and handles that are not ours."""

import shutil
import subprocess

import pytest
from support.builds import RELEASE
from support.script import BITS, GPU_EPOCH, MS, PHASE_STOP, Script

V1_NAMES = {"func": 4, "datatype": 7, "algo": 1, "proto": 2}


@pytest.fixture
def play(plugin_build, tmp_path):
    """Finalizes and plays a script, and gives its operations in the order of enqueuing."""

    def finish(script, kind="op", **env):
        script.finalize()
        finish.output, finish.log = script.play(plugin_build, tmp_path, env=env)
        records = RELEASE.records(tmp_path / "trace", kind=kind)
        return sorted(records, key=lambda record: record.get("enqueue_ns", 0))

    return finish


def started(abi=6, **comm):
    script = Script(abi)
    script.init(**comm)
    return script


def load_fake(script, build, folder, name):
    shutil.copy(build.driver("fake_vendor.so"), folder / name)
    script.lines.insert(0, f"0 0 library {folder / name}")


def test_needs_libc_alone_and_exports_only_its_entry_points():
    def tool(*arguments):
        return subprocess.run([*arguments, RELEASE.plugin], capture_output=True, text=True, check=True).stdout

    exported = [line.split()[-1] for line in tool("nm", "-D", "--defined-only").splitlines()]
    for_nccl = [name for name in exported if not name.startswith("rankscope_")]
    assert for_nccl == [f"ncclProfiler_v{abi}" for abi in range(1, 8)]
    dynamic = tool("readelf", "-d")
    needed = {line.split("[")[1].rstrip("]") for line in dynamic.splitlines() if "(NEEDED)" in line}
    assert {name for name in needed if not name.startswith("ld-linux")} == {"libc.so.6"}
    assert "NODELETE" in dynamic


@pytest.mark.parametrize("abi", range(1, 8))
def test_every_version_gives_the_same_record(play, abi):
    script = started(abi, comm=0xABC, rank=3)
    task = script.coll(57, count=1 << 20, name="world", commHash=0xABC, **(V1_NAMES if abi == 1 else {}))
    script.kernel(task) if abi >= 3 else None
    (op,) = play(script)
    expected = {"rank": 3, "comm": "0xabc", "comm_name": "world", "op": "all_reduce", "seq": 57, "bytes": 4 << 20}
    expected |= {"dtype": "float32", "algo": "ring", "proto": "simple", "state": "done"}
    assert {key: op[key] for key in expected} == expected
    assert op["timing"] == {1: "none", 2: "none", 3: "kernel_host"}.get(abi, "gpu")


def test_duration_is_the_span_of_all_channels(play):
    script = started()
    task = script.coll(0)
    for channel, (start, end) in enumerate([(0, 2), (98, 99)]):
        script.end_channel(script.begin_channel(task, channel, GPU_EPOCH + start), GPU_EPOCH + end)
    assert play(script)[0]["dur_ns"] == 99


def test_events_before_and_long_after_the_stop_are_harmless(play):
    script = started()
    task = script.coll(0)
    channels = [script.begin_channel(task, channel) for channel in (0, 1)]
    script.sleep(2)
    for _ in range(2):
        for channel in channels:
            script.end_channel(channel, GPU_EPOCH + 2 * MS)
        script.stop(task)
        script.sleep(450)
    script.kernel(task)
    script.kernel(script.coll(1), ms=3)
    assert [(op["seq"], op["dur_ns"]) for op in play(script)] == [(0, 2 * MS), (1, 3 * MS)]


def test_foreign_and_stale_handles_are_never_followed(play):
    script = Script(obeys_mask=False)
    gone = script.init(comm=1)
    script.init(comm=2)
    script.finalize(gone)
    foreign = [0x7F0000001000, 0xFFFFFFFFFFFFFFFF, 0x8000000000000008, 0]
    for pointer in foreign:
        for kind in BITS:
            script.start(kind, pointer, context=pointer or gone, func="AllReduce", count=8, pid=1)
        script.state(pointer, 22, 5)
        script.stop(pointer)
        script.finalize(pointer or gone)
    task = script.coll(0)
    proxied = script.start("ProxyOp", task, pid=1)
    script.stop(script.start("ProxyStep", proxied), proxied)
    script.kernel(task)
    (op,) = play(script, RANKSCOPE_LEVEL="step")
    assert (op["comm"], op["dur_ns"], "proxy_ops" in op, play.log) == ("0x2", MS, False, "")


def test_a_stop_before_its_start_and_a_start_long_before_the_enqueue_are_rejected(play):
    script = started()
    for seq, (start, end) in enumerate([(0, 1), (1, 0), (-5000, -4999), (0, 1)]):
        script.sleep(5)
        task = script.coll(seq, nChannels=1)
        script.end_channel(script.begin_channel(task, 0, script.stamp() + start * MS), script.stamp() + end * MS)
    outcomes = [(op["state"], op.get("dur_ns"), op.get("suspect")) for op in play(script)]
    assert outcomes == [("done", MS, None), ("done", None, True), ("done", None, True), ("done", MS, None)]


def test_stamps_are_judged_only_by_those_before_them(play):
    """All are noticed at once, so the last shows that the first was taken long before it was enqueued."""
    script = started()
    replay = script.group({"nChannels": 1}, captured=True)
    for seq in range(50):
        start = GPU_EPOCH + seq * 100 * MS
        script.end_channel(script.begin_channel(replay(seq)[0], 0, start), start + MS)
    assert [op.get("dur_ns") for op in play(script)] == [MS] * 50


def test_one_wild_stamp_does_not_spoil_the_rest(play):
    script = started()
    for seq in range(20):
        task = script.coll(seq, nChannels=1)
        wild = 10**15 if seq == 3 else 0
        script.end_channel(script.begin_channel(task, 0, script.stamp() + wild), script.stamp() + wild + 1000)
        script.sleep(1)
    assert [op.get("dur_ns") for op in play(script)[10:]] == [1000] * 10


@pytest.mark.parametrize("self_send", ["never", "after", "before"])
def test_stamps_overwritten_in_the_ring_are_rejected(play, self_send):
    """The poller wakes after 100 kernels, when the first 36 slots hold the stamps of the last 36."""
    script = started()
    own = [{"func": func, "peer": 0, "nChannels": 1} for func in ("Send", "Recv")]
    if self_send == "before":
        script.group(*own)
        for seq in range(3):
            script.end_channel(script.begin_channel(script.coll(seq, func="AllGather", nChannels=1), 1, GPU_EPOCH))
        script.sleep(500)
    tasks = [script.coll(seq, nChannels=1) for seq in range(100)]
    if self_send == "after":
        script.group(*own)
    first = script.stamp()
    script.sleep(11)
    for seq, task in enumerate(tasks):
        shown = seq + 64 if seq < 36 else seq
        start = first + shown * 100_000
        script.end_channel(script.begin_channel(task, 0, start), start + 1000 + shown)
    durations = [op.get("dur_ns") for op in play(script) if op["op"] == "all_reduce"]
    # Once some channel lags, one that goes back cannot be told from another that lags.
    sound = [None] * 64 if self_send == "before" else [1000 + seq for seq in range(36, 100)]
    assert durations == [None] * 36 + sound


def test_a_lagging_channel_is_caught_when_the_host_runs_ahead(play):
    """Channel 0 reports the previous operation's stamps, all of which are later than every enqueue."""
    script = started()
    own, peer = ({"func": "Send", "peer": peer, "nChannels": 1} for peer in (0, 1))
    exchange = script.group(own, own | {"func": "Recv"}, peer)[2]
    tasks = [script.coll(seq) for seq in range(5)]
    spans = [(script.stamp() + i * 3 * MS, script.stamp() + i * 3 * MS + MS + i) for i in range(6)]
    script.sleep(20)
    script.end_channel(script.begin_channel(exchange, 1, spans[0][0]), spans[0][1])
    for i, task in enumerate(tasks):
        for channel, (start, end) in enumerate(spans[i : i + 2]):
            script.end_channel(script.begin_channel(task, channel, start), end)
    assert [op["dur_ns"] for op in play(script)] == [MS + i for i in range(6)]


@pytest.mark.parametrize("ns_per_tick", [10, 40])
@pytest.mark.parametrize("is_identified", [True, False])
def test_rccl_ticks_become_nanoseconds(play, plugin_build, tmp_path, ns_per_tick, is_identified):
    script = started(abi=4)
    if is_identified:
        load_fake(script, plugin_build, tmp_path, "librccl.so.1")
    script.sleep(300)
    for seq in range(8):
        task = script.coll(seq, nChannels=112)
        running = [script.begin_channel(task, c, 10**9 + script.now // ns_per_tick) for c in range(112)]
        script.sleep(120)
        for handle in running:
            script.end_channel(handle, 10**9 + script.now // ns_per_tick)
        script.sleep(1)
    assert [(op["dur_ns"], op["channels"]) for op in play(script, FAKE_NCCL_VERSION=22707)] == [(120 * MS, 112)] * 8


@pytest.mark.parametrize(
    ("driver", "library", "uuid"),
    [
        ("libcuda.so.1", "nccl", "GPU-30313233-3435-3637-3839-3a3b3c3d3e3f"),
        ("libamdhip64.so.7", "rccl", "GPU-" + "d" * 16),
    ],
)
def test_it_knows_where_it_is(play, plugin_build, tmp_path, driver, library, uuid):
    script = started(rank=1)
    load_fake(script, plugin_build, tmp_path, driver)
    load_fake(script, plugin_build, tmp_path, f"lib{library}.so.2")
    launcher = {"RANK": 11, "WORLD_SIZE": 16, "SLURM_PROCID": 1, "SLURM_JOB_ID": 4711, "RANKSCOPE_HOST": "gpu-01"}
    (who,) = play(script, kind="rank", FAKE_DEVICE=3, FAKE_NCCL_VERSION=22809, **launcher)
    expected = {"rank": 11, "world_size": 16, "host": "gpu-01", "job": "4711", "library": f"{library.upper()} 2.28.9"}
    expected |= {"device": 3, "gpu_pci": "0000:1B:00.0", "gpu_uuid": uuid}
    assert {key: who[key] for key in expected} == expected


def test_a_mig_instance_has_its_own_uuid(play, plugin_build, tmp_path):
    script = started()
    load_fake(script, plugin_build, tmp_path, "libcuda.so.1")
    (who,) = play(script, kind="rank", FAKE_DEVICE=3, FAKE_MIG=1)
    assert who["gpu_uuid"] == "MIG-30313233-3435-3637-3839-3a3b3c3d3e3f"


@pytest.mark.parametrize(
    ("launcher", "rank"),
    [
        ({"OMPI_COMM_WORLD_RANK": 9, "OMPI_COMM_WORLD_SIZE": 16}, 9),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 1}, 2),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 4}, 2),
        ({"RANK": "banana"}, 2),
        ({"RANK": 1, "WORLD_SIZE": 4}, 2),
        ({"RANK": 1}, 2),
        ({"RANK": 5}, 5),
        ({"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 4}, 1),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 16}, 2),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 16, "SLURM_STEP_ID": 4294967290}, 2),
        ({"SLURM_PROCID": 9, "SLURM_NTASKS": 16, "SLURM_STEP_ID": 0}, 9),
        ({"SLURM_PROCID": 9, "SLURM_NTASKS": 16, "SLURM_STEP_ID": 0, "RAY_RAYLET_PID": 77}, 2),
    ],
)
def test_a_launcher_is_believed_only_when_it_numbers_gpus(play, launcher, rank):
    assert play(started(rank=2), kind="rank", **launcher)[0]["rank"] == rank


def test_a_hundred_replays_are_a_hundred_records(play):
    script = started()
    replay = script.group({}, captured=True)
    for seq in range(100):
        script.kernel(replay(seq)[0], ms=0.5)
    assert [(op["seq"], op["dur_ns"], op["graph"]) for op in play(script)] == [(s, MS // 2, True) for s in range(100)]


def call_only(script, **fields):
    api = script.start("GroupApi")
    call = script.start("CollApi", api, **({"func": "AllReduce", "count": 8, "datatype": "ncclFloat16"} | fields))
    script.stop(call, api)
    return call


def test_an_operation_seen_only_at_the_api_is_never_stuck(plugin_build, tmp_path):
    script = started()
    call_only(script)
    script.kernel(script.coll(0))
    call_only(script)
    script.sleep(900)
    script.line("kill")
    _, log = script.play(plugin_build, tmp_path, status=-9, env={"RANKSCOPE_HANG_AFTER": "200ms"})
    ops = sorted(RELEASE.records(tmp_path / "trace"), key=lambda op: op["enqueue_ns"])
    assert [(op["state"], op["timing"]) for op in ops] == [("done", "none"), ("done", "gpu"), ("done", "none")]
    assert len({op["seq"] for op in ops}) == 3 and log == ""


def test_a_task_that_comes_long_after_its_call_is_one_record(play):
    script = started()
    call = call_only(script)
    script.sleep(1400)
    script.kernel(script.launch(["Coll"], [{"func": "AllReduce", "nChannels": 2}], [call])[0])
    assert [(op["seq"], op["bytes"], op["timing"]) for op in play(script)] == [(0, 16, "gpu")]


def test_a_call_that_never_returns_is_unfinished(play):
    script = started()
    script.kernel(script.coll(0))
    script.start("CollApi", script.start("GroupApi"), func="AllReduce", count=8, datatype="ncclInt8")
    assert [(op["seq"], op["state"]) for op in play(script)] == [(0, "done"), (1, "enqueued")]


def test_a_group_split_over_launches_is_one_operation(play):
    script = started(ranks=8)
    api = script.start("GroupApi")
    tasks = [
        {"func": f, "peer": p, "count": 10, "datatype": "Unknown", "nChannels": 1}
        for p in range(1, 8)
        for f in ("Send", "Recv")
    ]
    calls = [script.start("P2pApi", api, **task) for task in tasks]
    for half in (slice(0, 7), slice(7, 14)):
        for channel, handle in enumerate(script.launch(["P2p"] * 7, tasks[half], calls[half])):
            script.kernel(handle, channels=[channel])
        script.sleep(300)
    script.stop(api)
    (op,) = play(script)
    assert (op["op"], op["bytes"], op["dtype"], len(op["peers"])) == ("all_to_all", 80, "uint8", 14)


def test_unknown_names_are_kept(play):
    script = started()
    script.kernel(script.coll(0, func="AllToAllPivot", algo="AGxLL_R", proto="", datatype=None))
    (op,) = play(script)
    assert (op["op"], op["algo"], op.get("proto"), op.get("bytes")) == ("AllToAllPivot", "AGxLL_R", None, None)


def test_version_7_gives_phases_tags_and_symmetric_operations(play):
    script = started(abi=7)
    first, _ = script.group({"nChannels": 1, "userTag": 2**64 - 1}, {"seqNumber": 1, "nChannels": 0})
    channel = script.begin_channel(first)
    for phase in range(3):
        handle = script.start("KernelPhase", channel, phaseId=phase, pTimer=script.stamp())
        script.sleep(1 + phase)
        script.state(handle, PHASE_STOP, script.stamp())
        script.stop(handle)
    script.end_channel(channel)
    timed, untimed = play(script, RANKSCOPE_LEVEL="channel")
    phases = [(phase["index"], phase["end_ns"] - phase["start_ns"]) for phase in timed["phases"]]
    assert phases == [(0, MS), (1, 2 * MS), (2, 3 * MS)]
    assert (timed["user_tag"], len(timed["channel_spans"])) == (2**64 - 1, 1)
    assert (untimed["state"], untimed["timing"]) == ("done", "none")


@pytest.mark.parametrize("bit", [15, None])
def test_kernel_steps_need_their_bit_named(play, bit):
    script = Script(obeys_mask=False)
    script.init()
    task = script.coll(0, nChannels=1)
    channel = script.begin_channel(task)
    times = {"startTs": script.stamp() + 100, "readyTs": script.stamp() + 400}
    step = script.start("KernelStep", task, bit=1 << 15, channelId=1, isSend=1, peer=3, step=7, size=4096, **times)
    script.state(step, 31, script.stamp() + 1000)
    script.stop(step)
    script.sleep(1)
    script.end_channel(channel)
    (op,) = play(script, RANKSCOPE_LEVEL="step", RANKSCOPE_KERNEL_STEP_BIT=bit or "")
    steps = [
        {key: step[key] for key in step if key not in ("start_ns", "end_ns")} for step in op.get("kernel_steps", [])
    ]
    expected = {"dir": "send", "bytes": 4096, "peer": 3, "channel": 1, "index": 7, "peer_wait_ns": 300, "wire_ns": 600}
    assert steps == ([expected] if bit else [])


def test_a_stalled_step_says_what_it_waits_on(play):
    script = started()
    task = script.coll(0)
    script.begin_channel(task)
    step = script.start("ProxyStep", script.start("ProxyOp", task, peer=1, isSend=1, nSteps=4))
    for state in (8, 20, 20, 9):
        script.state(step, state, 512)
    script.stop(script.start("NetPlugin", step, id=0x10001))
    (op,) = play(script, RANKSCOPE_LEVEL="step")
    assert (op["state"], op["steps"][0]["waits_on"], op["steps"][0]["peer"]) == ("aborted", "wire", 1)
    assert op["net_events"][0]["index"] == 0x10001


def test_the_enqueue_level_asks_for_no_kernel_events(play):
    script = started()
    script.line("say", "mask")
    script.kernel(script.coll(0))
    (op,) = play(script, RANKSCOPE_LEVEL="enqueue")
    assert not int(play.output.split()[1]) & (BITS["KernelCh"] | BITS["ProxyOp"])
    assert (op["state"], op["timing"]) == ("done", "none")


@pytest.mark.parametrize(
    ("version", "setting", "value", "lines", "has_kernel_events"),
    [
        (22902, None, "0", 1, True),
        (23102, "", "0", 1, True),
        (23007, "0", "0", 0, True),
        (23007, "1", "1", 1, False),
        (22809, None, "unset", 0, True),
        (23203, "1", "1", 0, True),
    ],
)
def test_grouped_broadcasts_are_switched_off_unless_the_user_switched_them_on(
    play, plugin_build, tmp_path, version, setting, value, lines, has_kernel_events
):
    script = started()
    script.init(comm=2)
    script.line("getenv", "NCCL_ALLGATHERV_ENABLE")
    script.line("say", "mask")
    load_fake(script, plugin_build, tmp_path, "libnccl.so.2")
    play(script, FAKE_NCCL_VERSION=version, **({} if setting is None else {"NCCL_ALLGATHERV_ENABLE": setting}))
    *variable, _, mask = play.output.split()
    assert (variable, bool(int(mask) & BITS["KernelCh"])) == ([value, "intact"], has_kernel_events)
    assert play.log.count("NCCL_ALLGATHERV_ENABLE=0") == play.log.count("\n") == lines


def test_a_wild_stamp_through_a_newer_version_spoils_no_other_record(play):
    script = started(3, comm=0xABC)
    old_context = script.context
    wild, sound = (script.coll(seq, commHash=0xABC) for seq in range(2))
    script.kernel(sound)
    script.abi = 6
    script.init(comm=0xDEF)
    script.end_channel(script.begin_channel(wild, channel=5, stamp=(1 << 63) - 9), stamp=(1 << 63) - 5)
    script.finalize(old_context)
    assert [op["seq"] for op in play(script)] == [0, 1]
