"""A job ends as it does without the recorder, and its trace says how."""

import json
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs" / "endings.py"


@pytest.fixture(scope="module")
def endings(python_job, torch_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("endings")
    results = [python_job(torch_python, PROGRAM, folder / str(traced), traced=traced) for traced in (False, True)]
    assert [result.returncode for result in results] == [0, 0], [result.stderr for result in results]
    return *(json.loads(result.stdout) for result in results), folder / "True"


def test_status_and_output_are_the_same(endings):
    plain, traced, _ = endings
    assert {ranks[0][0] for ranks in plain.values()} == {0, 1, 3, 4, -6, -9, -15}
    for name in plain:
        for before, after in zip(plain[name], traced[name]):
            # An older Python shows a wrapper's frame in a traceback.
            shown = 3 if sys.version_info >= (3, 11) else 2
            assert after[:shown] == before[:shown], name


def failures(rankscope, folder):
    return [record for record in rankscope.records(folder / "trace", kind="failure") if record["rank"] == 0]


def test_an_exception_is_recorded_without_its_secret(rankscope, endings):
    folder = endings[2] / "raises"
    raised, exited = failures(rankscope, folder)
    assert (raised["exception"], raised["message"]) == ("ValueError", "cannot read shard 7 with token=*******")
    assert raised["stack"].startswith(f"{PROGRAM}:") and raised["stack"].splitlines()[0].endswith(" in raises")
    assert exited["status"] == 1
    assert not any(b"hunter2" in path.read_bytes() for path in (folder / "trace").iterdir())


def test_an_exception_is_recorded_under_the_programs_own_hook(rankscope, endings):
    assert failures(rankscope, endings[2] / "has_hooks_of_its_own")[0]["exception"] == "KeyError"


def test_the_programs_exception_is_recorded_and_not_pytorchs_wrapper(rankscope, endings):
    raised = failures(rankscope, endings[2] / "raises_under_a_wrapper")[0]
    frames = raised["stack"].splitlines()
    assert raised["exception"] == "MemoryError" and frames[0].endswith(" in forward")
    assert any(frame.endswith(" in raises_under_a_wrapper") for frame in frames)


def test_a_worker_s_exception_has_its_own_message_and_frames(rankscope, endings):
    raised = failures(rankscope, endings[2] / "raises_in_a_worker")[0]
    frames = raised["stack"].splitlines()
    assert (raised["exception"], raised["message"]) == ("KeyError", "'label'")
    assert frames[0].endswith(" in collate_badly") and any(frame.endswith(" in raises_in_a_worker") for frame in frames)


def test_an_exit_status_is_recorded(rankscope, endings):
    assert [failure["status"] for failure in failures(rankscope, endings[2] / "exits_with_a_status")] == [3]


def test_a_failed_setup_is_recorded(rankscope, endings):
    activities = rankscope.records(endings[2] / "raises_in_setup" / "trace", kind="activity")
    assert [(a["name"], a["members"]) for a in activities if a["kind"] == "failed_setup"] == [("new_group", "0,7")] * 2


@pytest.mark.parametrize("name", ["forks_workers", "spawns_workers"])
def test_loader_workers_are_not_ranks(endings, name):
    assert len(list((endings[2] / name / "trace").iterdir())) == 2


@pytest.mark.parametrize("name", ["aborts", "leaves_a_collective_in_flight", "makes_a_second_world"])
def test_the_last_operations_are_kept(rankscope, endings, name):
    ops = rankscope.records(endings[2] / name / "trace")
    assert [op["state"] for op in ops] == ["done"] * (2 if name == "aborts" else 4)
    assert len({(op["rank"], op["comm"], op["op"], op["seq"]) for op in ops}) == len(ops)


def test_the_caller_of_spawn_records_which_signal_ended_a_rank(rankscope, python_job, torch_python, tmp_path):
    trace = tmp_path / "trace"
    python_job(torch_python, PROGRAM.with_name("spawned.py"), tmp_path / "store", RANKSCOPE_DIR=trace)
    answer = rankscope.why(trace)
    assert (answer["verdict"], answer["culprits"]) == ("dead", [1])
    assert answer["findings"][0]["cause"]["summary"] == "killed by SIGKILL"
