"""What is recorded of a real job under torchrun."""

import json
import socket
from pathlib import Path

import pytest
from support.builds import RELEASE

PROGRAM = Path(__file__).parent / "programs" / "every_call.py"


@pytest.fixture(scope="module")
def job(python_job, torch_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    torchrun = [torch_python, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", port]
    live = {"RANKSCOPE_NDJSON_FILE": folder / "live-%p"}
    result = python_job(
        RELEASE.command,
        "run",
        "-o",
        folder / "trace",
        "--",
        *torchrun,
        "--nproc-per-node",
        2,
        PROGRAM,
        traced=False,
        **live,
    )
    assert (
        result.returncode == 0 and "rankscope: warning" not in result.stderr and "_recorder" not in result.stderr
    ), result.stderr
    return folder


def of_rank(records, rank):
    return [record for record in records if record.get("rank") == rank]


def test_each_call_is_recorded_once_with_its_size(rankscope, job):
    ops = [op for op in of_rank(rankscope.records(job / "trace"), 1) if op["comm_name"] == "pair"]
    assert [(op["op"], op["seq"], op["bytes"] // 4, op.get("root", op.get("peer"))) for op in ops] == [
        ("all_reduce", 0, 1, None),
        ("all_gather", 0, 4, None),
        ("reduce_scatter", 0, 6, None),
        ("broadcast", 0, 4, 1),
        ("reduce", 0, 5, 0),
        ("gather", 0, 12, 1),
        ("scatter", 0, 14, 0),
        ("all_to_all", 0, 4, None),
        ("barrier", 0, 0, None),
        ("recv", 0, 8, 0),
        ("send", 0, 9, 0),
        ("recv", 1, 9, 0),
        ("reduce_scatter", 1, 20, None),
        ("all_reduce", 1, 11, None),
        ("barrier", 1, 0, None),
    ]
    assert ops[7]["peers"] == [{"dir": "send", "bytes": 16}, {"dir": "recv", "bytes": 24}]


def test_every_operation_has_its_times(rankscope, job):
    assert {(op["state"], op["timing"], op["dur_ns"] > 0) for op in rankscope.records(job / "trace")} == {
        ("done", "host", True)
    }


def test_ddp_and_fsdp_are_seen_in_each_step(rankscope, job):
    steps = of_rank(rankscope.records(job / "trace", kind="step"), 0)
    assert [step["number"] for step in steps] == [0, 1, 2]
    ops = of_rank(rankscope.records(job / "trace"), 0)
    in_last = [op["op"] for op in ops if steps[2]["start_ns"] < op["start_ns"] < steps[2]["end_ns"]]
    assert in_last == ["all_gather", "reduce_scatter", "all_reduce"]


def test_what_the_host_did(rankscope, job):
    activities = of_rank(rankscope.records(job / "trace", kind="activity"), 0)
    named = sorted((a["kind"], a["name"], a.get("members")) for a in activities if "name" in a)
    assert named == [("phase", "calls", None), ("setup", "init_process_group", None), ("setup", "new_group", "0-1")]
    waits = [a["end_ns"] - a["start_ns"] for a in activities if a["kind"] == "data_loading"]
    assert len([wait for wait in waits if wait >= 10_000_000]) >= 3
    assert any(a["kind"] == "garbage_collection" for a in activities)


def test_parents_say_how_their_children_ended(rankscope, job):
    ended = rankscope.records(job / "trace", kind="termination")
    assert sorted((t["role"], t.get("rank"), t["status"]) for t in ended) == [
        ("command", None, 0),
        ("worker", 0, 0),
        ("worker", 1, 0),
    ]


def test_the_live_stream_has_the_same_records(rankscope, job):
    for kind in "op", "step", "activity":
        live, kept = (rankscope.records(*paths, kind=kind) for paths in (job.glob("live-*"), [job / "trace"]))
        assert sorted(map(json.dumps, live)) == sorted(map(json.dumps, kept))
