"""What other files add to a run: how its processes ended, and what other sources know of its ranks."""

import json

from support.records import EPOCH, MS, SECOND, job, write

BEGAN = [EPOCH, EPOCH + 10 * SECOND]


def two_attempts(folder):
    """Each has the same pids, as in a container. Rank 1 of the second left no record."""
    for attempt, began in enumerate(BEGAN):
        for rank in range(2 - attempt):
            own = [op | {"pid": 50 + rank} for op in job(at=began, host="h", attempt=attempt) if op["rank"] == rank]
            identity = {"type": "rank", "rank": rank, "host": "h", "pid": 50 + rank, "attempt": attempt}
            write(folder / f"{attempt}-{rank}", [identity | {"began_ns": began, "world_size": 2}, *own])


def ended(role, start, end, **keys):
    return {"type": "termination", "role": role, "host": "h", "start_ns": start, "end_ns": end, **keys}


def test_each_termination_goes_to_its_own_attempt(rankscope, tmp_path):
    two_attempts(tmp_path)
    workers = [
        [ended("worker", began - SECOND, began + 99 * MS, pid=50 + rank, rank=rank, status=rank) for rank in (0, 1)]
        for began in BEGAN
    ]
    workers[1][1]["end_ns"] = BEGAN[1] - 500 * MS
    command = ended("command", EPOCH - 2 * SECOND, BEGAN[1] + SECOND, pid=9, status=1)
    write(tmp_path / "launcher", [*workers[0], *workers[1], command])
    assert rankscope.records("--run", 1, tmp_path, kind="termination") == workers[0]
    assert rankscope.records("--run", 2, tmp_path, kind="termination") == [*workers[1], command]


def test_a_command_that_recorded_no_rank_is_inconclusive(rankscope, tmp_path):
    rankscope("run", "-o", tmp_path, "--", "false", status=1)
    assert json.loads(rankscope("why", "--json", tmp_path, status=3).stdout)["verdict"] == "inconclusive"
    assert "holds no rank" in rankscope("stats", tmp_path, status=1).stderr


def test_an_older_run_does_not_pass_for_a_launch_that_recorded_nothing(rankscope, tmp_path):
    write(tmp_path / "old", job(at=10**18))
    assert "no verdict" in rankscope("run", "-o", tmp_path, "--", "false", status=1).stderr
    assert any("not the last launch" in note for note in rankscope.why(tmp_path)["coverage"]["notes"])


def test_another_source_adds_to_the_same_rank(rankscope, tmp_path):
    rankscope("export", "--format", "rsc", "-o", tmp_path / "job", write(tmp_path / "records", job()))
    failure = {"type": "failure", "rank": 1, "host": "h1", "ns": EPOCH + 5 * MS, "exception": "KeyError"}
    write(tmp_path / "job" / "more", [failure, {"type": "alive", "rank": 1, "ns": EPOCH + 5 * MS}])
    assert [(r["rank"], r["exception"]) for r in rankscope.records(tmp_path / "job", kind="failure")] == [
        (1, "KeyError")
    ]
    assert [(rank["host"], rank["ops"]) for rank in rankscope.stats(tmp_path / "job")["ranks"]] == [
        (None, 3),
        ("h1", 3),
    ]
