"""The simulator examines the analyses, so its own claims are checked here from its records alone."""

from collections import defaultdict

import pytest
from support.simulator import read_records, simulate

SHAPES = {
    "ddp": dict(tensor=1, data=4),
    "fsdp": dict(tensor=2, data=8, sharded=True),
    "hsdp": dict(tensor=1, data=8, shard=4),
    "ring": dict(tensor=1, data=4, context=2),
    "rl": dict(workload="rl", tensor=2, data=4, layers=2),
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


def matched(records):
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
    for (_, kind, _), members in matched(records).items():
        assert len(members) == (members[0]["comm_size"] if isinstance(kind, str) else 2)
        assert max(op["start_ns"] for op in members) < min(op["end_ns"] for op in members)
        assert all(op["enqueue_ns"] < op["start_ns"] for op in members)


def test_a_seed_always_gives_the_same_job(job):
    assert job(seed=4, fault="garbage") == job(seed=4, fault="garbage")
    assert job(seed=4)[1] != job(seed=5)[1]


@pytest.mark.parametrize("fault", ["late_enqueue", "late_device", "slow_comm"])
def test_the_cost_is_that_of_the_same_seed_without_the_fault(job, fault):
    def duration(records):
        return max(op["end_ns"] for op in ops_of(records)) - min(op["start_ns"] for op in ops_of(records))

    truth, faulty = job(fault=fault, cost=20, steps=12)
    _, healthy = job(steps=12)
    assert duration(faulty) - duration(healthy) == pytest.approx(truth["lost_ns"], rel=0.05)
    assert 1 - 1 / truth["slowdown"] == pytest.approx(0.2, abs=0.02)


def test_a_hidden_rank_is_late_and_costs_nothing(job):
    truth, records = job(fault="hidden", tensor=1, data=4, layers=8, culprit=2)
    waits = defaultdict(int)
    for members in matched(records).values():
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


def of_type(records, kind):
    return [record for record in records if record["type"] == kind]


def test_a_profile_has_only_its_own_steps(job):
    _, whole = job(tensor=1, data=2, steps=5)
    _, records = job(tensor=1, data=2, steps=5, unrecorded=2, marks=True)
    assert [step["number"] for step in of_type(records, "step")] == [2, 3, 4] * 2
    assert 5 * len(ops_of(records)) == 3 * len(ops_of(whole))


@pytest.mark.parametrize(("pattern", "slow_steps"), [("periodic", [5, 9, 13]), ("episode", [2, 3, 4, 5])])
def test_a_pattern_slows_only_its_own_steps(job, pattern, slow_steps):
    _, records = job(fault="late_enqueue", pattern=pattern, period=4, onset=2, steps=14, cost=30, marks=True, culprit=0)
    times = {
        step["number"]: step["end_ns"] - step["start_ns"] for step in of_type(records, "step") if step["rank"] == 0
    }
    assert [number for number in range(1, 14) if times[number] > 1.5 * times[1]] == slow_steps


def test_a_hot_expert_receives_more_and_is_no_culprit(job):
    truth, records = job(fault="hot_expert", tensor=1, data=8, expert=4, culprit=1)
    received = defaultdict(int)
    for op in ops_of(records):
        if op["op"] == "all_to_all" and op["seq"] % 2 == 0:
            received[op["rank"]] += sum(peer["bytes"] for peer in op["peers"] if peer["dir"] == "recv")
    assert [rank for rank in range(8) if received[rank] > 1.2 * received[0]] == truth["affected"] == [1, 5]
    assert truth["kind"] == "uneven_load" and truth["culprits"] == []


def test_a_ring_waits_only_for_its_neighbours(job):
    _, records = job(fault="late_enqueue", tensor=1, data=8, context=8, culprit=0, cost=50, unrecorded=1)
    first = {op["rank"]: op for op in ops_of(records) if op["op"] == "sendrecv" and op["seq"] == 0}
    assert [rank for rank in range(8) if first[rank]["end_ns"] > first[0]["start_ns"]] == [0, 1, 7]


def test_gloo_times_an_operation_from_its_call(job):
    _, records = job(gloo=True, tensor=1, data=2, traffic=2000)
    ops = [op for op in ops_of(records) if op["rank"] == 0]
    assert all(op["timing"] == "host" and op["start_ns"] == op["enqueue_ns"] for op in ops)
    assert ops[1]["start_ns"] < ops[0]["end_ns"]


def test_an_idle_server_has_waited_longer_before(job):
    truth, records = job(fault="idle", workload="serving", data=1, steps=20, onset=17, period=5, lull_time="3m")
    waits = [op for op in ops_of(records) if op["op"] == "broadcast" and op["rank"] == 1]
    assert sum(op["dur_ns"] > truth["spec"]["hang-time"] for op in waits[:-1]) == 3
    assert waits[-1]["state"] == "started" and truth["verdict"] == "healthy"


@pytest.mark.parametrize(("fault", "more_calls"), [("skipped_call", False), ("extra_call", True)])
def test_a_call_too_few_or_too_many_leaves_the_job_stuck(job, fault, more_calls):
    truth, records = job(fault=fault, tensor=1, data=4, culprit=2)
    calls = [sum(op["rank"] == rank for op in ops_of(records)) for rank in range(4)]
    assert calls[0] == calls[1] == calls[3] != calls[2] and (calls[2] > calls[0]) == more_calls
    assert any(op["state"] == "started" for op in ops_of(records)) and truth["culprits"] == [2]


def test_the_launcher_stops_the_rest_after_an_exception(job):
    _, records = job(fault="exception", culprit=3, killed=True, hang_time="1s", endings=True)
    (failure,) = of_type(records, "failure")
    workers = {record["rank"]: record for record in of_type(records, "termination") if record["role"] == "worker"}
    assert failure["rank"] == 3 and workers.pop(3)["status"] == 1
    assert len(workers) == 15 and all(worker["stopped_ns"] > failure["ns"] + 10**9 for worker in workers.values())
    assert [rank for rank, worker in workers.items() if worker.get("parent_signal")] == list(range(8, 16))


def test_a_rank_that_never_joins_is_alive_and_outside_the_set_up(job):
    _, records = job(fault="never_joined", tensor=1, data=4, culprit=1, endings=True)
    assert [setup["rank"] for setup in of_type(records, "activity") if setup.get("end_ns") is None] == [0, 2, 3]
    assert len(of_type(records, "alive")) == 4 and not ops_of(records)


def test_late_files_are_an_innocent_hosts(job):
    truth, records = job(fault="never_enqueued", culprit=9, late_files="45s")
    alive = {record["rank"]: record["ns"] for record in of_type(records, "alive")}
    assert [rank for rank in alive if alive[rank] < alive[9] - 40 * 10**9] == list(range(8))
    assert truth["culprits"] == [9]


def test_a_host_on_another_disk_leaves_nothing(job):
    truth, records = job(other_disk=True, endings=True, culprit=0)
    assert {record["host"] for record in records if "host" in record} == {"gpu-000"}
    assert truth["verdict"] == "inconclusive" and truth["culprits"] == []
