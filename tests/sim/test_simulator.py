"""The simulator examines the analyses, so its own claims are checked here from its records alone."""

from collections import defaultdict

import pytest
from support.simulator import read_records, simulate

SHAPES = {
    "ddp": dict(tensor=1, data=4),
    "fsdp": dict(tensor=2, data=8, sharded=True),
    "experts": dict(tensor=1, data=4, expert=2),
    "1f1b-fused": dict(tensor=2, data=2, pipeline=4, microbatches=6, layers=1),
    "1f1b-lone": dict(tensor=1, data=2, pipeline=3, microbatches=2, layers=1, p2p="lone"),
    "gpipe-pairs": dict(tensor=1, data=2, pipeline=4, microbatches=4, layers=2, p2p="pairs", schedule="gpipe"),
}


@pytest.fixture
def job(tmp_path):
    def make(**options):
        path = tmp_path / "job.ndjson"
        truth = simulate(path, **{"steps": 6, "clock_spread": 0, **options})
        return truth, read_records(path)

    return make


def ops_of(records):
    return [record for record in records if record["type"] == "op"]


def meetings(records):
    found = defaultdict(list)
    for op in ops_of(records):
        if op["op"] not in ("send", "recv", "sendrecv"):
            found[op["comm"], op["op"], op["seq"]].append(op)
            continue
        halves = op.get("peers") or [{"dir": op["op"], "peer": op["peer"], "index": op["seq"]}]
        for half in halves:
            ends = (op["comm_rank"], half["peer"])
            found[op["comm"], ends if half["dir"] == "send" else ends[::-1], half["index"]].append(op)
    return found


@pytest.mark.parametrize("shape", SHAPES)
def test_members_meet_and_none_ends_before_all_have_started(job, shape):
    _, records = job(**SHAPES[shape])
    for (_, kind, _), members in meetings(records).items():
        assert len(members) == (members[0]["comm_size"] if isinstance(kind, str) else 2)
        assert max(op["start_ns"] for op in members) < min(op["end_ns"] for op in members)
        assert all(op["enqueue_ns"] < op["start_ns"] for op in members)


def test_a_seed_always_gives_the_same_job(job):
    assert job(seed=4, fault="garbage") == job(seed=4, fault="garbage")
    assert job(seed=4)[1] != job(seed=5)[1]


@pytest.mark.parametrize("fault", ["late_enqueue", "late_device", "slow_comm"])
def test_the_cost_is_that_of_the_same_seed_without_the_fault(job, fault):
    def duration(records):
        return max(op["end_ns"] for op in ops_of(records)) - truth["spec"]["start-ns"]

    truth, faulty = job(fault=fault, cost=20, steps=12)
    _, healthy = job(steps=12)
    assert duration(faulty) - duration(healthy) == pytest.approx(truth["lost_ns"], rel=0.05)
    assert 1 - 1 / truth["slowdown"] == pytest.approx(0.2, abs=0.02)


def test_a_hidden_rank_is_late_and_costs_nothing(job):
    truth, records = job(fault="hidden", tensor=1, data=4, layers=8, culprit=2)
    waits = defaultdict(int)
    for members in meetings(records).values():
        starts = sorted((op["start_ns"], op["rank"]) for op in members)
        waits[starts[-1][1]] += (starts[-1][0] - starts[0][0]) * (members[0]["seq"] > 0)
    assert waits[2] > 0.8 * sum(waits.values())
    assert truth["verdict"] == "healthy" and truth["slowdown"] < 1.01


@pytest.mark.parametrize(("fault", "states"), [("never_enqueued", set()), ("never_started", {"enqueued"})])
def test_a_stuck_rank_has_started_nothing_while_others_wait(job, fault, states):
    truth, records = job(fault=fault, tensor=4, data=1, culprit=1)
    unfinished = [op for op in ops_of(records) if op["state"] != "done"]
    assert truth["culprits"] == [1]
    assert {op["state"] for op in unfinished if op["rank"] == 1} == states
    assert {op["rank"] for op in unfinished if op["state"] == "started"} == {0, 2, 3}


def test_renumbering_moves_the_truth_with_the_rank(job):
    truth, records = job(fault="late_device", culprit=11, renumber=True)
    (who,) = [record for record in records if record["type"] == "rank" and [record["rank"]] == truth["culprits"]]
    assert (who["host"], who["device"]) == ("gpu-001", 3) and who["rank"] != 11


def test_gradients_wait_for_their_backward_pass_when_the_host_runs_far_ahead(job):
    _, records = job(tensor=2, data=3, layers=8, host_syncs=False, world_reduce=False, traffic=150)
    main_stream_end = 0
    for op in sorted((op for op in ops_of(records) if op["rank"] == 0), key=lambda op: op["enqueue_ns"]):
        assert op["start_ns"] > main_stream_end
        main_stream_end = op["end_ns"] if op["comm_size"] == 2 else main_stream_end
