import json
import socket
import subprocess
from pathlib import Path

import pytest
from support.builds import RELEASE, environment
from support.records import MS
from support.script import Script
from support.servers import wait_for

PROGRAMS = Path(__file__).parent / "programs"


def announced(rank, count):
    return dict(json.loads(rank.process.stdout.readline()) for _ in range(count))


def wait_for_stacks(rank, expected, reason="dump"):
    """Gives each thread's last sample, once that has the stack that Python itself saw."""

    def last_samples(samples):
        last = {sample["thread"]: sample for sample in samples if sample["reason"] == reason}
        return all(last.get(thread, {}).get("stack") == stack for thread, stack in expected.items()) and last

    return rank.wait_for("sample", last_samples)


def test_a_quiet_rank_leaves_every_thread_s_exact_stack_after_sigkill(start_python, python):
    rank = start_python("threads", python)
    expected = announced(rank, 6)
    wait_for_stacks(rank, expected)
    rank.process.kill()
    found = wait_for_stacks(rank, expected)
    roles = {thread: "main" if thread == rank.process.pid else "other" for thread in expected}
    assert {thread: sample["role"] for thread, sample in found.items()} == roles
    assert rank.process.communicate()[1] == ""
    assert not any(b"hunter2" in path.read_bytes() for path in rank.trace.glob("*.rsc"))


def test_the_recorder_s_own_frames_are_left_out(start_python):
    rank = start_python("under_the_recorder")
    ((thread, stack),) = announced(rank, 1).items()
    frames = [frame for frame in stack.splitlines() if not frame.startswith("/lib/rankscope/")]
    assert len(frames) == len(stack.splitlines()) - 2
    wait_for_stacks(rank, {thread: "\n".join(frames)})


def test_a_rank_that_steps_without_communicating_is_not_taken_for_stalled(start_python):
    rank = start_python("steps_without_operations")
    wait_for_stacks(rank, announced(rank, 1))
    rank.finish()
    steps = [step["end_ns"] for step in rank.records("step")]
    dumps = [sample["ns"] for sample in rank.records("sample") if sample["reason"] == "dump"]
    assert len(steps) == 100 and not any(0 < dump - step < 100 * MS for dump in dumps for step in steps)


def test_a_thread_that_keeps_the_gil_in_a_c_call_is_sampled(start_python, python):
    if "t/bin" in str(python):
        pytest.skip("it has no GIL")
    rank = start_python("gil_held", python)
    ((holder, stack),) = announced(rank, 1).items()
    found = wait_for_stacks(rank, {holder: stack}, "periodic")
    assert (found[holder]["gil"], found[rank.process.pid]["gil"]) == ("held", "elsewhere")
    assert rank.finish() == []


def test_stuck_workers_are_dumped_however_they_were_started(start_python, python):
    rank = start_python("workers", python)
    expected = announced(rank, 4)
    found = wait_for_stacks(rank, expected)
    assert sorted(found[thread]["role"] for thread in expected) == ["child", "child", "child", "main"]
    rank.finish()


def test_workers_are_sampled_in_turn_while_the_rank_waits_for_its_loader(start_python):
    rank = start_python("awaits_a_loader")
    expected = announced(rank, 3)
    found = wait_for_stacks(rank, expected, "periodic")
    assert sorted(found[thread]["role"] for thread in expected) == ["child", "child", "main"]
    rank.finish()


@pytest.mark.parametrize(("scenario", "state"), [("one_thread", "sleeping"), ("uninterruptible", "uninterruptible")])
def test_a_blocked_thread_has_its_state_and_kernel_function(start_python, tmp_path, scenario, state):
    rank = start_python(scenario)
    try:
        sample = wait_for_stacks(rank, announced(rank, 1))[rank.process.pid]
        wchan = Path(f"/proc/{rank.process.pid}/wchan").read_text()
        assert (sample["thread_state"], sample.get("wchan", "0")) == (state, wchan)
    finally:
        (tmp_path / "pipe").write_text("")


def test_forked_children_end_well_and_may_become_ranks(start_python):
    rank = start_python("forks")
    expected = announced(rank, 2)
    (child,) = set(expected) - {rank.process.pid}
    wait_for_stacks(rank, expected, "periodic")
    assert rank.finish() == []
    sampled = {(sample["rank"], sample["thread"]) for sample in rank.records("sample") if sample["role"] == "main"}
    assert sampled == {(0, rank.process.pid), (1, child)}


def test_a_job_that_reuses_every_descriptor_keeps_its_file_and_its_trace(start_python, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(content := "999999999999999 999999999999999")
    monkeypatch.chdir(tmp_path)
    with socket.create_server("live", family=socket.AF_UNIX) as server:
        server.settimeout(60)
        rank = start_python("reuses_descriptors", RANKSCOPE_SOCKET="live", RANKSCOPE_NDJSON_FILE="lines")
        with server.accept()[0]:
            rank.wait_for("sample", bool)
            wait_for((tmp_path / "lines").read_text, "the file of lines")
            print(file=rank.process.stdin, flush=True)
            changed_ns = wait_for_stacks(rank, announced(rank, 1), "periodic")[rank.process.pid]["ns"]
            server.accept()[0].close()
    wait_for(lambda: " in stall" in (tmp_path / "lines").read_text(), "later lines")
    assert RELEASE("ctl", rank.trace, "--level", "enqueue").stdout == "rank 0: now at level enqueue\n"
    rank.wait_for("alive", lambda beats: beats[-1]["ns"] > changed_ns + 10**9)
    assert rank.finish() == [] and (tmp_path / "own").read_text() == content
    assert max(rank.counters()["cpu_ns"]) < 10**12


def test_stacks_need_none_of_a_debugger_s_calls(start_python):
    rank = start_python("no_debugging")
    wait_for_stacks(rank, announced(rank, 1))
    assert rank.finish() == []


def test_a_forbidden_call_costs_one_warning_and_only_the_stacks(start_python):
    rank = start_python("no_writev")
    assert "cannot read Python's memory" in rank.process.stderr.readline()
    rank.wait_for("counter", bool)
    assert (rank.finish(), rank.records("sample")) == ([], [])


@pytest.mark.parametrize("version", ["3.8.20", "3.13.1", "3.16.0", "4.0.0"])
def test_an_unknown_interpreter_costs_one_warning(watch, rankscope, tmp_path, version):
    """One that says 3.13 lacks that version's table of offsets."""
    script = Script()
    script.line("library", rankscope.driver("fake_python.so"))
    script.init()
    script.line("await")
    script.kernel(script.coll(0))
    rank = watch(script.spawn(rankscope, tmp_path, env={"FAKE_PYTHON": version}))
    assert "this Python is not CPython 3.9 to 3.15" in rank.process.stderr.readline()
    assert (rank.finish(), len(rank.records("op")), rank.records("sample")) == ([], 1, [])


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ({"RANKSCOPE_EVIDENCE": "stacks"}, {"sample"}),
        ({"RANKSCOPE_EVIDENCE": "host,gpu"}, {"counter"}),
        ({"RANKSCOPE_EVIDENCE": "none"}, set()),
        ({"RANKSCOPE_LEVEL": "off"}, set()),
    ],
    ids=str,
)
def test_only_what_is_asked_for_is_sampled(start_python, settings, kinds):
    rank = start_python("one_thread", **settings)
    for kind in kinds:
        rank.wait_for(kind, bool)
    rank.wait_for_heartbeats(3)
    assert rank.finish() == []
    assert {record["type"] for record in rank.records()} & {"sample", "counter"} == kinds


def test_sampling_follows_the_level_of_a_running_job(start_python):
    rank = start_python("one_thread")
    rank.wait_for("sample", bool)
    RELEASE("ctl", rank.trace, "--level", "off")
    rank.wait_for_heartbeats(4)
    count = len(rank.records("sample"))
    rank.wait_for_heartbeats(3)
    assert len(rank.records("sample")) == count
    RELEASE("ctl", rank.trace, "--level", "enqueue")
    rank.wait_for("sample", lambda samples: len(samples) > count)


def test_samples_stay_within_the_quota_and_each_segment_has_whole_stacks(start_python):
    rank = start_python("ever_new_stacks", RANKSCOPE_MAX_BYTES="16K")
    rank.wait_for("gap", lambda gaps: any(gap["cause"] == "rotated" for gap in gaps))
    assert rank.finish() == []
    segments = sorted(rank.trace.glob("*.rsc"))
    assert sum(path.stat().st_size for path in segments) <= 16 << 10
    samples = RELEASE.records(segments[len(segments) // 2], kind="sample")
    assert {sample["stack"].rpartition(" in ")[2] for sample in samples} == {"<module>"}


def test_no_frame_is_false_while_threads_and_code_come_and_go(python, tmp_path):
    command = [python, PROGRAMS / "churn.py", RELEASE.driver("stack_reader.so"), "3000", tmp_path / "stacks"]
    counts = json.loads(subprocess.run(command, env=environment(), capture_output=True, check=True).stdout)
    assert counts["false_frame"] == 0 and counts["true"] + counts["false_call"] == 3000, counts
