"""Collectives on the copy engines, against a stand-in for CUDA's driver that ends the process on any harmful call."""

import shutil

import pytest
from support.builds import RELEASE, TSAN
from support.script import MS, Script

CAPTURING, BLOCKING, FOR_EVER = 1_000_001, 1_000_002, 999_999
FIRST_SEQ = 2 << 32
TIMERS = 256
CALL = {"func": "AllGather", "count": 1024, "datatype": "ncclInt8"}


def copy(script, stream, captured=False, stops=True):
    """`stream` is the milliseconds of work, or a trouble."""
    group = script.start("GroupApi", graphCaptured=captured)
    call = script.start("CollApi", group, graphCaptured=captured, **CALL)
    script.stop(call)
    collective = script.start("CeColl", call, stream=stream, **CALL)
    script.stop(script.start("CeSync", collective))
    script.stop(*([collective] if stops else []), group)


@pytest.fixture
def script():
    started = Script(6)
    started.init()
    return started


@pytest.fixture
def play(plugin_build, tmp_path):
    def finish(script, build=plugin_build, has_driver=True, finalizes=True, **env):
        if has_driver:
            shutil.copy(build.driver("fake_cuda.so"), tmp_path / "libcuda.so.1")
            script.lines.insert(0, f"0 0 library {tmp_path / 'libcuda.so.1'}")
        script.finalize() if finalizes else None
        output, finish.log = script.play(build, tmp_path, env=env)
        finish.events = [int(count) for count in output.split()]
        return sorted(RELEASE.records(tmp_path / "trace"), key=lambda op: op["seq"])

    return finish


@pytest.mark.parametrize("build", [RELEASE, TSAN], ids=["release", "tsan"])
def test_queued_copies_get_their_own_durations_in_turn(script, play, build):
    for ms in (20, 5, 40):
        copy(script, ms)
    script.sleep(1000)
    ops = play(script, build)
    assert [(op["seq"] - FIRST_SEQ, op["dur_ns"]) for op in ops] == [(0, 20 * MS), (1, 5 * MS), (2, 40 * MS)]
    assert {(op["op"], op["bytes"], op["algo"], op["timing"]) for op in ops} == {
        ("all_gather", 4096, "copy_engine", "cuda_event")
    }
    assert all(op["enqueue_ns"] <= op["start_ns"] for op in ops)
    assert all(before["end_ns"] <= after["start_ns"] + MS for before, after in zip(ops, ops[1:]))
    assert (play.events, play.log) == ([6, 6], "")


FUNCTIONS = "CtxGetCurrent StreamIsCapturing ThreadExchangeStreamCaptureMode EventCreate EventRecord EventQuery"
DOUBTS = [{"FAKE_CUDA_FAILS": f"cu{name}"} for name in [*FUNCTIONS.split(), "EventElapsedTime"]]


@pytest.mark.parametrize("doubt", [*DOUBTS, {"has_driver": False}, {"RANKSCOPE_LEVEL": "enqueue"}], ids=str)
def test_any_doubt_leaves_it_untimed(script, play, doubt):
    copy(script, 0)
    script.sleep(20)
    assert [(op["state"], op["timing"], op["algo"]) for op in play(script, **doubt)] == [
        ("done", "none", "copy_engine")
    ]


def test_nothing_is_recorded_into_a_capture(script, play):
    copy(script, CAPTURING, captured=True)
    copy(script, CAPTURING)
    copy(script, 0)
    script.sleep(20)
    assert [op["timing"] for op in play(script)] == ["none", "cuda_event"]


def test_a_lost_stop_costs_only_that_time(script, play):
    copy(script, 0, stops=False)
    copy(script, 0)
    assert [(op["state"], op["timing"]) for op in play(script)] == [("done", "none"), ("done", "cuda_event")]


def test_events_are_bounded_and_numbers_stay_in_order_behind_a_stuck_copy(script, play):
    copy(script, FOR_EVER)
    for _ in range(TIMERS + 9):
        copy(script, 0)
    script.sleep(1500)
    ops = play(script, RANKSCOPE_HANG_AFTER="300ms")
    assert [op["seq"] - FIRST_SEQ for op in ops] == list(range(TIMERS + 10))
    assert [op["state"] for op in ops] == ["aborted"] + ["enqueued"] * (TIMERS - 1) + ["done"] * 10
    assert play.events == [2 * TIMERS] * 2
    assert "is stuck" in play.log and "all_gather" in play.log


def test_a_driver_that_blocks_stops_neither_the_trace_nor_the_job(script, play):
    copy(script, BLOCKING)
    script.sleep(20)
    script.kernel(script.coll(0))
    assert [(op["state"], op["timing"]) for op in play(script, PLAY_FREE_CLOCK=1)] == [
        ("done", "gpu"),
        ("done", "none"),
    ]


def test_events_are_made_anew_for_each_communicator(script, play):
    for comm in range(1, 4):
        copy(script, 0)
        script.finalize()
        script.init(comm)
    assert [op["timing"] for op in play(script)] == ["cuda_event"] * 3
    assert play.events == [6, 6]


def test_an_exit_keeps_what_has_finished(script, play):
    copy(script, 0)
    assert [op["timing"] for op in play(script, finalizes=False)] == ["cuda_event"]
