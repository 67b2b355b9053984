"""Times from CUDA events and from the network, once NCCL's stamps lag. CUDA's driver is a stand-in."""

import shutil

import pytest
from support.builds import RELEASE, TSAN
from support.script import BITS, MS, Script

CAPTURING, FOR_EVER = 2_000_000, 999_999
GRAPHS = {"RANKSCOPE_CUDA_EVENTS": "graphs"}


def started(abi=6, **comm):
    script = Script(abi)
    script.init(**({"ranks": 2} | comm))
    return script


def all_to_all(script, ms=0, **options):
    """With a copy to self, which makes one channel lag. Gives the handles of the other send and receive."""
    tasks = [{"func": func, "peer": peer, "nChannels": 1} for peer in (0, 1) for func in ("Send", "Recv")]
    return script.group(*tasks, stream=ms, **options)[2:]


def all_reduce(script, seq, ms):
    return script.group({"seqNumber": seq}, stream=ms)[0]


@pytest.fixture
def play(plugin_build, tmp_path):
    def finish(script, build=plugin_build, has_driver=True, ending="finalize", **env):
        if has_driver:
            shutil.copy(build.driver("fake_cuda.so"), tmp_path / "libcuda.so.1")
            script.lines.insert(0, f"0 0 library {tmp_path / 'libcuda.so.1'}")
        script.finalize() if ending == "finalize" else script.line(ending)
        output, finish.log = script.play(build, tmp_path, env=env)
        finish.printed = [int(word) for word in output.split() if word.isdigit()]
        return sorted(RELEASE.records(tmp_path / "trace"), key=lambda op: op["enqueue_ns"])

    return finish


def times(ops):
    return [(op["timing"], op.get("dur_ns", 0) // MS) for op in ops]


@pytest.mark.parametrize("build", [RELEASE, TSAN], ids=["release", "tsan"])
@pytest.mark.parametrize("abi", [5, 6])
def test_events_take_over_from_the_first_all_to_all(play, build, abi):
    script = started(abi)
    script.kernel(all_reduce(script, 0, 9), ms=2)
    all_to_all(script, 30)
    all_reduce(script, 1, 50)
    all_to_all(script, 40)
    script.line("await", "fake_cuda_synchronize")
    ops = play(script, build)
    assert times(ops) == [("gpu", 2), ("cuda_event", 30), ("cuda_event", 50), ("cuda_event", 40)]
    assert all(before["end_ns"] <= after["start_ns"] + MS for before, after in zip(ops[1:], ops[2:]))
    assert (play.printed, play.log) == ([6, 6], "")


@pytest.mark.parametrize(("abi", "setting"), [(7, "graphs"), (6, "off")])
def test_no_event_is_made_on_2_31_or_when_switched_off(play, abi, setting):
    script = started(abi)
    all_to_all(script)
    all_reduce(script, 0, 1)
    script.group({}, captured=True, stream=CAPTURING)
    play(script, RANKSCOPE_CUDA_EVENTS=setting)
    assert play.printed == [0, 0]


def test_sound_stamps_cost_no_event_and_no_further_callback(play):
    script = started()
    for seq in range(3):
        script.kernel(all_reduce(script, seq, 9))
    script.line("say", "mask")
    assert times(play(script)) == [("gpu", 1)] * 3
    assert play.printed[1:] == [0, 0] and not play.printed[0] & (BITS["KernelLaunch"] | BITS["ProxyOp"])


def test_the_end_event_waits_until_the_proxy_has_the_launch(play):
    """Before that, a CUDA call that blocked would keep the kernel from ever finishing."""
    script = started()
    all_to_all(script)
    api = script.start("GroupApi")
    call = script.start("CollApi", api, func="AllReduce", count=8)
    script.stop(call, script.start("KernelLaunch", api, stream=0))
    launch = script.start("Group")
    script.stop(script.start("Coll", call, func="AllReduce", parentGroup=launch))
    script.line("call", "fake_cuda_print_records")
    script.stop(launch)
    script.line("call", "fake_cuda_print_records")
    play(script)
    assert play.printed[:2] == [3, 4]


def test_a_launch_behind_a_graph_is_timed_and_makes_no_call_in_the_host_function(play):
    script = started()
    all_to_all(script)
    api = script.start("GroupApi")
    call = script.start("CollApi", api, func="AllReduce", count=8)
    script.stop(call, script.start("KernelLaunch", api, stream=300))
    script.thread = 1
    script.line("call", "fake_cuda_enter_host_function")
    script.launch(["Coll"], [{"func": "AllReduce", "nChannels": 2}], [call])
    script.thread = 0
    script.stop(api)
    script.line("await", "fake_cuda_synchronize")
    assert times(play(script))[1] == ("cuda_event", 300)


def test_a_stuck_kernel_stays_in_flight_whatever_its_channels_say(play):
    script = started()
    all_to_all(script)
    for seq, ms in enumerate([FOR_EVER, 0]):
        script.kernel(all_reduce(script, seq, ms))
    script.sleep(1500)
    ops = play(script, ending="exit", RANKSCOPE_HANG_AFTER="300ms")
    assert [(op["state"], op.get("suspect")) for op in ops[1:]] == [("started", None), ("enqueued", None)]
    assert "is stuck" in play.log


def serve(script, replays=3):
    """A graph of two all-reduces, and a direct call among its replays."""
    graph = [script.group({}, captured=True, stream=CAPTURING + ms) for ms in (10, 20)]
    script.kernel(all_reduce(script, 0, 0))
    for replay in range(replays):
        script.line("call", "fake_cuda_launch_graph")
        script.thread = 1
        script.line("call", "fake_cuda_enter_host_function")
        tasks = [launch(1 + 2 * replay + i)[0] for i, launch in enumerate(graph)]
        for task in tasks:
            script.kernel(task, ms=0)
        script.thread = 0
        yield


@pytest.mark.parametrize("build", [RELEASE, TSAN], ids=["release", "tsan"])
def test_replays_are_timed_when_that_is_asked_for(play, build):
    script = started()
    for _ in serve(script):
        script.line("await", "fake_cuda_run_graph")
    assert times(play(script, build, **GRAPHS))[1:] == [("cuda_event", 10), ("cuda_event", 20)] * 3
    assert play.printed == [4, 4]


def test_nothing_is_added_to_a_graph_unasked(play):
    script = started()
    list(serve(script))
    ops = play(script)
    assert play.printed == [0, 0] and [op.get("suspect") for op in ops] == [None] + [True] * 6


def test_a_replay_whose_events_are_reset_unread_has_no_time(play):
    script = started()
    list(serve(script))
    script.line("await", "fake_cuda_run_graph")
    ops = play(script, **GRAPHS)[1:]
    assert all(op["suspect"] for op in ops[:4]) and times(ops[4:]) == [("cuda_event", 10), ("cuda_event", 20)]


def test_graphs_alone_keep_their_stamps(play):
    script = started()
    script.kernel(all_reduce(script, 0, 0))
    replay = script.group({}, captured=True, stream=CAPTURING)
    for seq in range(1, 4):
        script.kernel(replay(seq)[0], ms=2)
    assert [(op["timing"], op.get("suspect")) for op in play(script)] == [("gpu", None)] * 4


def lag_channel_0(script):
    """Gives the stamp that it repeats from now on."""
    repeated = script.stamp()
    script.kernel(script.coll(0))
    for task in all_to_all(script):
        script.kernel(task, channels=[1])
    script.end_channel(script.begin_channel(task := script.coll(1), 0, repeated), repeated + 1)
    script.kernel(task, channels=[1])
    # The collector then learns that the one channel that lags has been caught.
    script.sleep(1000)
    return repeated


def test_an_operation_that_lost_a_channels_end_is_suspect_and_one_that_did_not_is_trusted(play):
    script = started()
    repeated = lag_channel_0(script)
    script.end_channel(script.begin_channel(task := script.coll(2), 0, repeated), repeated + 1)
    script.kernel(task, channels=[1])
    script.kernel(script.coll(3, nChannels=1), channels=[1])
    ops = play(script, has_driver=False)
    assert [(op["state"], op.get("suspect")) for op in ops[-2:]] == [("done", True), ("done", None)]


@pytest.mark.parametrize("abi", [4, 6])
def test_between_hosts_the_network_gives_the_end_that_a_channel_lost(play, abi):
    script = started(abi, nodes=2)
    repeated = lag_channel_0(script)
    receives = []
    for seq in (2, 3):
        script.end_channel(script.begin_channel(task := script.coll(seq), 0, repeated), repeated + 1)
        receives.append(script.start("ProxyOp", task, channelId=0, peer=1))
        script.kernel(task, channels=[1])
        script.sleep(600)
        script.stop(*receives[: seq == 2])
    script.sleep(1000)
    ended, stuck = play(script, has_driver=False, ending="exit")[-2:]
    assert (ended["timing"], ended.get("suspect"), "proxy_ops" in ended) == ("proxy", None, False)
    assert ended["dur_ns"] > 500 * MS and (stuck["state"], stuck.get("suspect")) == ("started", None)


@pytest.mark.parametrize(("later_ms", "suspect"), [(0.5, None), (4, True), (80, None)])
def test_a_network_end_that_may_only_have_been_noticed_late_is_suspect(play, later_ms, suspect):
    script = started(nodes=2)
    repeated = lag_channel_0(script)
    send, receive = all_to_all(script)
    script.end_channel(script.begin_channel(receive, 0, repeated), repeated + 1)
    network = script.start("ProxyOp", receive, channelId=0, peer=1)
    script.kernel(send, channels=[1])
    script.sleep(later_ms)
    script.stop(network)
    last = play(script, has_driver=False)[-1]
    assert (last["timing"], last["dur_ns"] // MS, last.get("suspect")) == ("proxy", int(1 + later_ms), suspect)


def test_with_grouped_broadcasts_switched_on_events_take_the_place_of_stamps(play):
    script = started()
    script.line("say", "mask")
    all_reduce(script, 0, 30)
    script.line("await", "fake_cuda_synchronize")
    assert times(play(script, NCCL_ALLGATHERV_ENABLE=1)) == [("cuda_event", 30)]
    assert not play.printed[0] & BITS["KernelCh"] and play.log.count("NCCL_ALLGATHERV_ENABLE=0") == 1
