"""rankscope stacks."""

import json

import pytest
from support import builds, records
from support.evidence import BARRIER, LOADING, LOCKED, TORCH, asleep, python, stay
from support.stuck_jobs import Job


def hang_outside_nccl():
    job = stay(stay(Job(6).train().end(), [0, 1, 3, 4], BARRIER), [2], LOCKED)
    return stay(job, [2], LOADING, role="child", reason="dump")


def groups(rankscope, *arguments):
    return json.loads(rankscope("stacks", "--json", *arguments).stdout)["groups"]


def test_the_odd_rank_comes_first(rankscope, tmp_path):
    assert rankscope("stacks", hang_outside_nccl().write(tmp_path)).stdout.splitlines() == [
        "rank 2 on gpu-01: waiting for a lock or another thread",
        "    /job/cache.py:31 in refresh",
        "    /job/train.py:90 in main",
        "",
        "ranks 0-1, 3-4: waiting for other ranks",
        f"    {TORCH}/distributed/distributed_c10d.py:4800 in barrier",
        "    /job/sync.py:7 in meet",
        "    /job/train.py:90 in main",
        "",
        "No stack: rank 5.",
    ]


def test_other_threads_and_the_frames_of_libraries_are_shown_on_request(rankscope, tmp_path):
    job = hang_outside_nccl().write(tmp_path)
    listed = groups(rankscope, "--all-threads", job)
    assert [(group["thread"], group["ranks"]) for group in listed] == [
        ("main", [2]),
        ("main", [0, 1, 3, 4]),
        ("child", [2]),
    ]
    assert listed[2]["frames"][0] == {"file": "/job/shards.py", "line": 106, "function": "decode"}
    assert "    (2 frames in libraries)\n" in rankscope("stacks", "--all-threads", job).stdout
    assert "fetch.py:52 in fetch" in rankscope("stacks", "--all-threads", "--full", job).stdout


@pytest.mark.parametrize(("timing", "words"), [("host", ""), ("gpu", ", perhaps waiting for the GPU")])
def test_a_gpu_is_mentioned_only_if_the_job_has_one(rankscope, tmp_path, timing, words):
    backward = asleep("futex_wait", f"{TORCH}/autograd/graph.py:825 in _engine_run_backward")
    job = stay(Job(2).call([0, 1], timing=timing).end(), [0, 1], backward)
    assert rankscope("stacks", job.write(tmp_path)).stdout.splitlines()[0].endswith(f": in native code{words}")


def test_a_rank_that_failed_is_shown_where_it_raised(rankscope, tmp_path):
    job = hang_outside_nccl().fail([2], "ValueError", stack="/job/a.py:1 in f").write(tmp_path)
    first = groups(rankscope, job)[0]
    assert (first["source"], first["frames"][0]["file"]) == ("exception", "/job/a.py")


def test_dumps_give_the_stacks_of_unfinished_calls(rankscope, tmp_path):
    job = Job(3).train().stick([0, 2], stack="/job/a.py:1 in f").stick([1], stack="/job/a.py:2 in g").write(tmp_path)
    assert [(group["source"], group["ranks"]) for group in groups(rankscope, job)] == [
        ("unfinished_call", [1]),
        ("unfinished_call", [0, 2]),
    ]


def test_a_log_gives_its_tracebacks(rankscope):
    assert groups(rankscope, builds.DATA / "cases" / "logs" / "same-error-everywhere")[0]["source"] == "log"


def test_a_frame_cannot_steer_the_terminal(rankscope, tmp_path):
    job = stay(Job(2).train().end(), [0], python("/job/\x1b[2J.py:1 in f")).write(tmp_path)
    assert "/job/?[2J.py:1 in f" in rankscope("stacks", job).stdout


def test_input_without_stacks(rankscope, tmp_path):
    assert "no Python stack" in rankscope("stacks", records.write(tmp_path / "job", records.job()), status=1).stderr
