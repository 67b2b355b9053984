"""RANKSCOPE_CHAIN, with a second plugin that prints every call it gets."""

import copy
import json
import shutil

import pytest
from support import recordings
from support.builds import RELEASE, TSAN
from support.load import account, run_load
from support.script import BITS, GPU_EPOCH, KERNEL_STOP, MS, Script, layout

EVERYTHING = sum(BITS.values())
TASKS = BITS["Coll"] | BITS["P2p"]
KERNELS = TASKS | BITS["KernelCh"]
KINDS = {bit: kind for kind, bit in BITS.items()}
LINKS = 1 << 17


def guest_settings(abi, mask):
    fields = {bit: "".join(f"{at}{code}" for at, code, _ in layout(kind, abi)) for kind, bit in BITS.items()}
    return {"GUEST_MASK": mask} | {f"GUEST_FIELDS_{bit}": text for bit, text in fields.items()}


class Calls(list):
    """What the guest printed. `said` has NCCL's mask wherever the script asked for it."""

    def __init__(self, output, abi):
        lines = output.splitlines()
        super().__init__(json.loads(line) for line in lines if line.startswith("["))
        self.said = [int(line.split()[-1]) for line in lines if not line.startswith("[")]
        self.starts = []
        for _, context, handle, *values in self.named("start"):
            names = [name for _, _, name in layout(KINDS[values[0]], abi)]
            self.starts.append(dict(zip(names, values), kind=KINDS[values[0]], context=context, handle=handle))

    def named(self, name):
        return [call for call in self if call[0] == name]

    def of(self, kind):
        return [start for start in self.starts if start["kind"] == kind]

    def kinds(self):
        return [start["kind"] for start in self.starts]


@pytest.fixture
def play(plugin_build, tmp_path):
    def finish(script, abi=None, mask=EVERYTHING, **env):
        abi = abi or script.abi
        script.finalize()
        env = {"RANKSCOPE_CHAIN": plugin_build.driver(f"guest_v{abi}.so")} | guest_settings(abi, mask) | env
        output, finish.log = script.play(plugin_build, tmp_path, env=env)
        finish.ops = sorted(RELEASE.records(tmp_path / "trace"), key=lambda op: op["enqueue_ns"])
        return Calls(output, abi)

    return finish


def started(abi=6, **options):
    script = Script(abi, **options)
    script.init(0xABC, rank=3)
    return script


def transfer(script, task):
    proxy = script.start("ProxyOp", task, channelId=1, peer=2, nSteps=3, chunkSize=4, isSend=1)
    step = script.start("ProxyStep", proxy, step=5)
    script.state(step, 9, 4096)
    if script.abi >= 4:
        script.state(step, 20, 4096)
    script.stop(step, proxy)


def pick(start, names):
    return [start[name] for name in names.split()]


@pytest.mark.parametrize("nccl,abi", [(nccl, abi) for nccl in range(1, 8) for abi in range(1, nccl + 1)])
def test_every_version_under_every_nccl_as_new(play, nccl, abi):
    def spelt(version, codes, texts):
        return codes if version == 1 else texts.split()

    coll_names = ([2, 9, 1, 1], "AllGather ncclBfloat16 RING LL128")
    p2p_names = ([7, 2], "Recv ncclInt32")
    script = started(nccl)
    common = {"name": "world", "commHash": 0xABC, "count": 1 << 33}
    names = dict(zip(("func", "datatype", "algo", "proto"), spelt(nccl, *coll_names)))
    task = script.coll(57, sendBuff=11, recvBuff=12, root=1, nWarps=16, **common, **names)
    transfer(script, task)
    script.kernel(task) if nccl >= 3 else None
    script.sleep(1)
    names = dict(zip(("func", "datatype"), spelt(nccl, *p2p_names)))
    script.launch(["P2p"], [{"buff": 13, "peer": 2, "nChannels": 4, **common, **names}], [0])
    calls = play(script, abi)

    (coll,), (p2p,), (proxy,), (step,) = map(calls.of, ("Coll", "P2p", "ProxyOp", "ProxyStep"))
    assert pick(coll, "seqNumber sendBuff recvBuff count root nChannels nWarps rank") == [
        57,
        11,
        12,
        1 << 33,
        1,
        2,
        16,
        3,
    ]
    assert pick(coll, "func datatype algo proto") == spelt(abi, *coll_names)
    assert pick(p2p, "buff count peer func datatype") == [13, 1 << 33, 2, *spelt(abi, *p2p_names)]
    assert pick(proxy, "parent pid channelId peer nSteps chunkSize isSend") == [coll["handle"], 1, 1, 2, 3, 4, 1]
    assert pick(step, "parent step") == [proxy["handle"], 5]
    launch = calls.of("Group")[0]["handle"]
    if abi >= 5:
        assert pick(coll, "parent parentGroup") == [calls.of("CollApi")[0]["handle"], launch]
    else:
        assert coll["parent"] == launch and not calls.of("CollApi")
    states = [call[2:] for call in calls.named("state")]
    if abi >= 4:
        assert calls[0] == ["identity", "world", 0xABC, 1, 4, 3] and p2p["nChannels"] == 4
        assert states == [[9, 4096], [20, 4096]] + [[KERNEL_STOP, GPU_EPOCH + MS]] * 2
    else:
        assert pick(coll, "name commHash") == pick(p2p, "name commHash") == ["world", 0xABC]
        assert states[0] == [9, 4096 if nccl < 4 else 0] and (nccl < 4 or len(states) == 1)
    assert [pick(channel, "parent channelId") for channel in calls.of("KernelCh")] == [
        [coll["handle"], channel] for channel in (0, 1) if abi >= 3
    ]
    assert sorted(call[1] for call in calls.named("stop")) == [start["handle"] for start in calls.starts]
    assert {start["context"] for start in calls.starts} == {1} and calls[-1] == ["finalize", 1]
    assert [op["op"] for op in play.ops] == ["all_gather", "recv"] and play.log == ""
    assert nccl < 4 or play.ops[0]["dur_ns"] == MS


@pytest.mark.parametrize("mask", [KERNELS, BITS["ProxyStep"], EVERYTHING], ids=hex)
@pytest.mark.parametrize(
    "name", ["2.23.4/collectives", "2.26.6/p2p", "2.27.7/collectives", "2.30.7/graph", "2.30.7/lifecycle"]
)
def test_on_a_recording_it_gets_what_it_would_get_alone(plugin_build, tmp_path, name, mask):
    file = recordings.read(min((recordings.RECORDINGS / name).glob("*.jsonl.xz")))
    recordings.note_gpu_offsets(file)
    script = recordings.make_script(file, recordings.make_timeline([file], 0), obeys_mask=True, kills=False)
    alone = copy.copy(plugin_build)
    alone.plugin = plugin_build.driver(f"guest_v{script.abi}.so")
    env = guest_settings(script.abi, mask)
    expected, _ = script.play(alone, tmp_path, env=env)
    output, _ = script.play(
        plugin_build, tmp_path, env=env | {"RANKSCOPE_CHAIN": alone.plugin, "RANKSCOPE_LEVEL": "step"}
    )
    assert output.splitlines() == expected.splitlines()
    assert Calls(output, script.abi).of("Coll")


@pytest.mark.parametrize(
    "wanted,kinds",
    [
        ("", ""),
        ("Group", "GroupApi Group"),
        ("P2p", "GroupApi Group"),
        ("CeSync", "GroupApi CollApi"),
        ("Coll", "GroupApi CollApi Group Coll"),
        ("KernelCh", "GroupApi CollApi Group Coll KernelCh"),
        ("NetPlugin", "GroupApi CollApi Group Coll ProxyOp ProxyStep"),
    ],
)
def test_it_gets_its_own_types_and_their_ancestors(play, wanted, kinds):
    script = started()
    task = script.coll(0, nChannels=1)
    transfer(script, task)
    script.kernel(task, channels=[0])
    assert play(script, mask=BITS.get(wanted, 0), RANKSCOPE_LEVEL="step").kinds() == kinds.split()
    assert [len(op["steps"]) for op in play.ops] == [1]


def test_a_change_of_mask_reaches_nccl_and_spares_what_is_in_flight(play):
    script = started()
    script.line("say", "first")
    early = script.coll(0)
    script.coll(1, func="SetMask", count=BITS["ProxyOp"])
    late = script.coll(2)
    script.line("say", "changed")
    for task in (early, late):
        transfer(script, task)
        script.kernel(task, channels=[0])
    calls = play(script, mask=KERNELS)
    first, _, last = (coll["handle"] for coll in calls.of("Coll"))
    assert [pick(start, "kind parent") for start in calls.starts[-2:]] == [["KernelCh", first], ["ProxyOp", last]]
    assert len(calls.of("KernelCh") + calls.of("ProxyOp")) == 2
    assert calls.said[1] == calls.said[0] | BITS["ProxyOp"] != calls.said[0]
    assert not any("proxy_ops" in op for op in play.ops)


@pytest.mark.parametrize("abi,first_mask,has_bit", [(6, TASKS, True), (7, TASKS, False), (7, KERNELS, True)])
def test_the_kernel_bit_is_never_cleared_nor_on_2_31_set_late(play, abi, first_mask, has_bit):
    script = started(abi)
    for seq, mask in enumerate((KERNELS, TASKS, TASKS)):
        script.coll(seq, func="SetMask", count=mask)
    script.line("say", "mask")
    calls = play(script, mask=first_mask, RANKSCOPE_LEVEL="enqueue")
    assert bool(calls.said[0] & BITS["KernelCh"]) == has_bit
    assert play.log.count("\n") == play.log.count("cannot be switched on") == (not has_bit)


def test_captured_calls_and_stuck_operations_outlast_any_number_of_others(play):
    script = started(obeys_mask=False)
    replay = script.group({}, captured=True)
    waiting, running = script.coll(0), script.coll(1, nChannels=1)
    channel = script.begin_channel(running)
    forgotten = script.start("Group")
    script.stop(forgotten)
    script.stop(script.start("ProxyCtrl"))
    script.lines += script.lines[-2:] * (LINKS + 1000)
    script.kernel(waiting)
    script.end_channel(channel)
    script.kernel(*replay(2))
    script.start("Coll", 0, parentGroup=forgotten)
    calls = play(script, mask=KERNELS)
    first, second, replayed, orphan = calls.of("Coll")
    assert replayed["parent"] == calls.of("CollApi")[0]["handle"] and orphan["parentGroup"] == 0
    parents = [second, first, first, replayed, replayed]
    assert [channel["parent"] for channel in calls.of("KernelCh")] == [coll["handle"] for coll in parents]
    assert len(calls.named("state")) == 5
    assert [op["state"] for op in play.ops if op["op"] == "all_reduce"] == ["done"] * 3


def test_foreign_and_stale_tokens_never_reach_it(play):
    script = started(obeys_mask=False)
    gone = script.context
    old_task = script.coll(0)
    old_channel = script.begin_channel(old_task)
    script.init(0xDEF)
    script.finalize(gone)
    task = script.coll(0)
    script.line("say", "from here on")
    for foreign in (0x7F0012345678, 0xFFFF_FFFF_FFFF_FFFF, gone):
        script.stop(script.start("ProxyOp", task, context=foreign, pid=1))
        script.finalize(foreign)
    for handle in (0x7F0012345678, old_channel, task):
        script.end_channel(handle)
    script.start("KernelCh", old_task)
    script.start("KernelCh", 0x7F0012345678)
    calls = play(script)
    assert [call[0] for call in calls[-4:]] == ["stop", "start", "start", "finalize"]
    assert [channel["parent"] for channel in calls.of("KernelCh")[1:]] == [0, 0]
    assert len(calls.named("finalize")) == 2 and not calls.named("state") and not calls.of("ProxyOp")


@pytest.mark.parametrize("abi,kinds", [(4, "Group"), (5, "GroupApi CollApi Group Coll KernelCh KernelCh")])
def test_declining_a_launch_has_the_effect_that_it_has_in_that_nccl(play, abi, kinds):
    script = started(abi)
    script.kernel(script.coll(0))
    assert play(script, GUEST_DECLINES=BITS["Group"]).kinds() == kinds.split()
    assert [op["dur_ns"] for op in play.ops] == [MS]


def test_it_is_unloaded_with_the_last_communicator(play):
    script = started()
    script.finalize()
    script.init()
    assert play(script).named("init") == [["init", 1]] * 2


@pytest.mark.parametrize("name", ["other", "libnccl-profiler-other.so"])
def test_it_is_found_by_name(play, plugin_build, tmp_path, name):
    shutil.copy(plugin_build.driver("guest_v6.so"), tmp_path / "libnccl-profiler-other.so")
    assert play(started(), RANKSCOPE_CHAIN=name, LD_LIBRARY_PATH=tmp_path).named("init")


@pytest.mark.parametrize("trouble", ["missing", "short name", "itself", "a copy", "no profiler", "too new", "init"])
def test_each_trouble_is_one_warning(play, plugin_build, tmp_path, trouble):
    env, words = {
        "missing": ({"RANKSCOPE_CHAIN": tmp_path / "absent.so"}, "absent.so: cannot open"),
        "short name": ({"RANKSCOPE_CHAIN": "absent"}, "libnccl-profiler-absent.so: cannot open"),
        "itself": ({"RANKSCOPE_CHAIN": plugin_build.plugin}, "is rankscope itself"),
        "a copy": ({"RANKSCOPE_CHAIN": shutil.copy(plugin_build.plugin, tmp_path)}, "is rankscope itself"),
        "no profiler": ({"RANKSCOPE_CHAIN": plugin_build.driver("fake_vendor.so")}, "exports no ncclProfiler_v6"),
        "too new": ({"RANKSCOPE_CHAIN": plugin_build.driver("guest_v7.so")}, "exports no ncclProfiler_v6"),
        "init": ({"GUEST_INIT": 3}, "failed with code 3"),
    }[trouble]
    script = started()
    script.init(0xDEF)
    script.kernel(script.coll(0))
    calls = play(script, **env)
    assert play.log.count("\n") == 1 and words in play.log
    assert not calls.starts and not calls.named("finalize")
    assert [op["dur_ns"] for op in play.ops] == [MS]


@pytest.mark.parametrize("name", ["", "none"])
def test_no_chain_is_no_trouble(play, name):
    script = started()
    script.kernel(script.coll(0))
    assert (play(script, RANKSCOPE_CHAIN=name), play.log, len(play.ops)) == ([], "", 1)


def test_under_load_with_lost_stops_nothing_races_or_goes_missing(tmp_path):
    env = {"RANKSCOPE_CHAIN": TSAN.driver("guest_v4.so"), "GUEST_QUIET": 1, "GUEST_MASK": KERNELS}
    report = run_load(TSAN, tmp_path, env=env, ops=15_000, groups="true", lost_stops="1%")
    assert account(tmp_path) == (report["issued"], 0)
