"""Sequences that follow from NCCL's source and that no recording has."""

import pytest
from support.builds import RELEASE
from support.load import wait_for_segment
from support.script import MS, Script

UNEVEN_BYTES = 2 * 1024 * 1024 + 4096  # the last of 32 channels gets none of it, as shares are rounded up to 4 KiB


def started(abi=6, **comm):
    script = Script(abi)
    script.init(**comm)
    return script


@pytest.fixture
def play(plugin_build, tmp_path):
    def finish(script, **env):
        script.finalize()
        finish.log = script.play(plugin_build, tmp_path, env=env)[1]
        return sorted(RELEASE.records(tmp_path / "trace"), key=lambda record: record["enqueue_ns"])

    return finish


def test_a_replayed_symmetric_kernel_is_not_stuck(play):
    """NCCL 2.31 announces its channels, and then launches a kernel that stamps nothing."""
    script = started(7)
    script.kernel(script.coll(0))
    replay = script.group({"isSymColl": 1, "algo": "AGxLL_R", "proto": ""}, captured=True)
    for seq in (1, 2):
        replay(seq)
    script.sleep(700)
    ops = play(script, RANKSCOPE_HANG_AFTER="100ms")
    assert [(op["seq"], op["state"], op["timing"]) for op in ops[1:]] == [(1, "done", "none"), (2, "done", "none")]
    assert "stuck" not in play.log


def test_a_graph_captured_without_kernel_events_never_gets_them(rankscope, plugin_build, tmp_path):
    """Across nodes its replays are still reported, each under the number that the next collective will have."""
    script = started(nodes=2)
    replay = script.group({}, captured=True)
    script.line("say", "mask")
    script.line("await")
    for _ in range(2):
        replay(0)
    script.kernel(script.coll(0))
    replay(1)
    script.finalize()
    process = script.spawn(plugin_build, tmp_path, env={"RANKSCOPE_LEVEL": "enqueue"})
    process.stdout.readline()
    wait_for_segment(tmp_path / "trace", process)
    rankscope("ctl", tmp_path / "trace", "--level", "gpu")
    process.communicate("\n", timeout=60)
    ops = RELEASE.records(tmp_path / "trace")
    assert [op["state"] for op in ops] == ["done"] * 4
    assert [op["timing"] for op in ops if op.get("seq") == 0 and not op.get("graph")] == ["gpu"]
    assert len({op["seq"] for op in ops if "seq" in op}) == sum("seq" in op for op in ops)


def test_a_batch_is_one_operation_though_nested_groups_split_its_calls(play):
    """PyTorch wraps each call of batch_isend_irecv in a group, and NCCL then ends its GroupApi after every second."""
    script = started(ranks=8)
    tasks = [
        {"func": func, "peer": peer, "count": 10, "datatype": "ncclInt8", "nChannels": 1}
        for peer in (1, 7)
        for func in ("Send", "Recv")
    ]
    calls = []
    for pair in (tasks[:2], tasks[2:]):
        api = script.start("GroupApi")
        calls += [script.start("P2pApi", api, **task) for task in pair]
        script.stop(api)
    rounds = (0, 3, 2, 1)
    handles = script.launch(["P2p"] * 4, [tasks[i] for i in rounds], [calls[i] for i in rounds])
    for channel, handle in enumerate(handles):
        script.kernel(handle, channels=[channel])
    assert [(op["op"], len(op["peers"])) for op in play(script)] == [("sendrecv", 4)]


def test_a_channel_that_a_send_leaves_empty_lags_from_then_on(play):
    """Up to 2.30 the GPU counts the empty share and the host does not."""
    script = started(ranks=2)
    send = {"func": "Send", "peer": 1, "count": UNEVEN_BYTES, "datatype": "ncclInt8", "nChannels": 32}
    tasks = [script.group(send)[0], *(script.coll(seq) for seq in range(3))]
    spans = [(script.stamp() + i * 3 * MS, script.stamp() + i * 3 * MS + MS) for i in range(4)]
    script.sleep(20)
    for i, task in enumerate(tasks):
        for channel, (start, end) in ({0: spans[i]} | ({31: spans[i - 1]} if i else {})).items():
            script.end_channel(script.begin_channel(task, channel, start), end)
    assert [op["dur_ns"] for op in play(script)] == [MS] * 4


def test_starts_reported_out_of_order_spoil_no_later_replay(play):
    """The poller of 2.31 walks all that is in flight, so if it is descheduled it can see a later start first."""
    script = started(7)
    replay = script.group({"nChannels": 1}, captured=True)
    first, second = (replay(seq)[0] for seq in range(2))
    began = script.stamp()
    script.sleep(4)
    for task, start in ((second, began + 2 * MS), (first, began)):
        script.end_channel(script.begin_channel(task, 0, start), start + MS)
    for seq in range(2, 5):
        script.kernel(replay(seq)[0], channels=[0])
    assert [op.get("dur_ns") for op in play(script)[2:]] == [MS] * 3


def test_a_lone_broadcast_spoils_the_stamps_of_2_31(play):
    """The GPU counts it and the host does not, so the next operation hears nothing and later ones hear of others."""
    script = started(7)
    script.kernel(script.coll(0))
    api = script.start("GroupApi")
    script.stop(script.start("CollApi", api, func="Broadcast", count=8, datatype="ncclInt8"), api)
    script.sleep(1)
    script.coll(1)
    script.kernel(script.coll(2))
    script.coll(3)
    ops = play(script)
    assert [(op["state"], op["timing"]) for op in ops] == [("done", "gpu")] + [("done", "none")] * 4
    assert play.log.count("NCCL_ALLGATHERV_ENABLE=0") == 1


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_batch_that_is_never_launched_is_stuck_unless_the_rank_goes_on(play, goes_on):
    """Its nested groups have ended the GroupApi, as a copy to self in place would, which NCCL drops."""
    script = started()
    api = script.start("GroupApi")
    script.stop(*(script.start("P2pApi", api, func=func, count=8) for func in ("Send", "Recv")), api)
    script.init(comm=2)
    if goes_on:
        script.kernel(script.coll(0))
    script.sleep(1000)
    unfinished = [op["op"] for op in play(script, RANKSCOPE_HANG_AFTER="500ms") if op["state"] != "done"]
    assert unfinished == ([] if goes_on else ["sendrecv"])
