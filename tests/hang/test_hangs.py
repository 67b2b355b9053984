"""Each way for a job to stop, and each thing that only looks like one."""

import pytest
from support.records import MS, SECOND
from support.simulator import simulate
from support.stuck_jobs import STALL, Job, outcome

ALL = [0, 1, 2, 3]
OTHERS = [0, 1, 3]
GRID = {"tp0": [0, 1], "tp1": [2, 3], "dp0": [0, 2], "dp1": [1, 3]}
CASES = {}


def case(verdict, kind=None, culprits=()):
    def register(build):
        CASES[build.__name__] = build, (verdict, kind, list(culprits))
        return build

    return register


@case("hung", "never_enqueued", [2])
def one_rank_never_calls(job):
    return job(4).train().stick(OTHERS).queue(OTHERS, "all_gather").end()


@case("hung", "never_enqueued", range(2, 8))
def the_many_behind_are_blamed_and_not_the_few_ahead(job):
    return job(8).train().stick([0, 1]).end()


@case("hung", "never_enqueued", [3])
def a_rank_that_is_absent_because_it_waits_elsewhere_is_a_victim(job):
    return job(4, **GRID).train().stick([2], comm="tp1").stick([1], comm="dp1").stick([0], comm="dp0").end()


@case("hung", "never_enqueued", [2])
def it_hangs_in_the_first_collective_of_a_communicator(job):
    stuck = job(4).train()
    stuck.comms["new"] = [3, 2]
    return stuck.stick([3], comm="new").stick([0, 1]).end()


@case("hung", "never_enqueued", [0])
def a_host_stops_before_it_asks_for_the_end_of_a_send_that_arrived(job):
    stuck = job(4).train().stick([0], "send", peer=1, timing="host").call([1], "recv", peer=0, timing="host")
    return stuck.stick([1], "recv", peer=0, timing="host").end()


@case("hung", "never_enqueued", [2])
def a_receive_waits_for_a_send_that_never_comes(job):
    return job(4).train().call([1], "send", peer=2).stick([3], "recv", peer=2).end()


@case("hung", "never_enqueued", [2])
def a_timeout_ended_the_waiting_operations(job):
    stuck = job(4).train().call(OTHERS, took=STALL)
    return stuck.end(STALL + SECOND, kind="exit")


@case("hung", "never_enqueued", [2])
def victims_that_time_out_first_are_not_dead(job):
    return job(4).train().stick(OTHERS).end(900 * SECOND, early={0: 70 * SECOND})


@case("hung", "never_enqueued", [2])
def the_source_reports_calls_and_never_their_ends(job):
    stuck = job(4)
    for ranks in [ALL] * 5 + [OTHERS] * 2:
        stuck.queue(ranks, state="done", timing="none")
    return stuck.end()


@case("hung", "never_enqueued", [2])
def an_old_gap_is_no_excuse(job):
    return job(4).train().gap(2, 15 * MS, 16 * MS).stick(OTHERS).end()


@case("hung", "never_enqueued", [2])
def an_end_that_was_lost_long_ago_blames_nobody(job):
    stuck = job(4, pair=[0, 1]).stick([0], comm="pair").call([1], comm="pair")
    for _ in range(5):
        stuck.call(ALL)
    return stuck.stick(OTHERS).end()


@case("hung", "never_enqueued", [1])
def a_receive_posted_early_does_not_make_a_frozen_rank_a_victim(job):
    stuck = job(3, pair=[1, 2], outer=[0, 2])
    for _ in range(4):
        stuck.call([1], "recv", peer=0, took=35 * MS).call([1, 2], comm="pair")
        stuck.call([0, 2], comm="outer").call([0], "send", peer=1)
    return stuck.stick([1], "recv", peer=0).stick([2], comm="pair").stick([0], comm="outer").end()


@case("hung", "never_started", [2])
def a_gpu_never_starts(job):
    return job(4).train().stick(OTHERS).queue([2]).queue(ALL, "all_gather").end()


@case("hung", "never_started", [3])
def a_call_queued_behind_a_stuck_one_is_a_victim(job):
    stuck = job(4, **GRID).train().stick([2], comm="tp1").queue([3], comm="tp1").call([0, 1], comm="tp0")
    return stuck.stick([0], comm="dp0").queue([2], comm="dp0").stick([1], comm="dp1").queue([3], comm="dp1").end()


@case("hung", "stalled_transfer")
def all_start_and_none_finishes(job):
    return job(4).train().stick(ALL).end()


@case("hung", "stalled_transfer", [2])
def one_alone_never_finishes(job):
    return job(4).train().call(OTHERS).stick([2]).stick(OTHERS).end()


@case("hung", "stalled_transfer")
def a_gap_is_not_absence(job):
    stuck = job(4).train()
    return stuck.gap(2, stuck.now, stuck.now + STALL).stick(OTHERS).end()


@case("hung", "never_enqueued", [2])
def a_gap_on_another_rank_hides_nothing(job):
    stuck = job(4).train()
    return stuck.gap(1, stuck.now, stuck.now + STALL).stick([0, 3]).end()


@case("hung", "deadlock", [2])
def one_rank_swaps_two_communicators(job):
    return job(4, pair=[2, 3]).train().stick([3], comm="pair").stick([0, 1, 2]).queue([2], comm="pair").queue([3]).end()


@case("hung", "deadlock", [3])
def a_swap_in_the_first_step_is_outvoted(job):
    return job(4, twin=ALL).stick([0, 1, 2]).stick([3], comm="twin").end()


@case("hung", "deadlock", [0, 1, 2])
def a_ring_of_receives(job):
    stuck = job(4).train()
    for rank in range(3):
        stuck.stick([rank], "recv", peer=(rank + 1) % 3)
    return stuck.stick([3]).end()


@case("mismatch", "mismatch", [2])
def the_wrong_operation_is_the_only_one_that_finishes(job):
    return job(4).train().call([2], "all_gather").stick(OTHERS).end()


@case("mismatch", "mismatch", [2])
def the_wrong_operation_is_followed_by_the_right_one(job):
    return job(4).train().stick([2], "broadcast", root=0).queue([2]).stick(OTHERS).end()


@case("mismatch", "mismatch", [2])
def the_wrong_size_is_the_only_one_stuck(job):
    return job(4).train().stick([2], bytes=8192).call(OTHERS).stick(OTHERS).end()


@case("mismatch", "mismatch", [2])
def a_mismatch_needs_no_timer_once_the_job_has_aborted(job):
    return job(4).train().stick([2], "barrier", state="aborted").stick(OTHERS, state="aborted").end(SECOND, kind="exit")


@case("mismatch", "mismatch", [1])
def the_wrong_type(job):
    return job(4).train().stick([1], dtype="float16").stick([0, 2, 3], dtype="bfloat16").end()


@case("mismatch", "mismatch", [0])
def the_wrong_root(job):
    return job(4).train().stick([0], "broadcast", root=1).stick([1, 2, 3], "broadcast", root=0).end()


@case("mismatch", "mismatch", [0])
def without_a_majority_the_one_that_broke_its_pattern(job):
    stuck = job(2)
    for size in [100, 200, 300] * 4 + [100]:
        stuck.call([0, 1], bytes=size)
    return stuck.stick([0], bytes=300).stick([1], bytes=200).end()


@case("mismatch", "mismatch")
def without_a_majority_or_a_pattern_nobody(job):
    return job(2).stick([0], bytes=100).stick([1], bytes=200).end()


@case("mismatch", "mismatch", [1])
def a_receive_of_the_wrong_size(job):
    stuck = job(2)
    for _ in range(4):
        stuck.call([0], "send", peer=1).call([1], "recv", peer=0)
    return stuck.call([0], "send", peer=1).stick([1], "recv", peer=0, bytes=1).end()


@case("hung", "stalled_transfer")
def uneven_all_to_all_is_no_mismatch(job):
    return job(2).train().stick([0], "all_to_all", bytes=1).stick([1], "all_to_all", bytes=2).end()


@case("dead", "dead_rank", [2])
def the_launcher_kills_the_rest_before_the_timer(job):
    return job(4).train().stick(OTHERS).end(20 * SECOND, early={2: 0})


@case("dead", "dead_rank", [2])
def a_heartbeat_stops(job):
    return job(4).train().stick(OTHERS).end(early={2: 0})


@case("dead", "dead_rank", [2, 3])
def a_host_dies_inside_an_operation(job):
    return job(4).train().stick(ALL).end(early={2: 0, 3: 300 * MS})


@case("dead", "dead_rank", [2])
def it_was_last_seen_waiting_in_what_the_others_then_finished(job):
    stuck = job(4).train().queue([2])
    stuck.now += 40 * SECOND
    return stuck.call(OTHERS).stick(OTHERS).end(early={2: -20 * MS})


@case("hung", "stalled_transfer")
def the_others_went_on_with_a_rank_whose_record_had_ended(job):
    stuck = job(4).train()
    stuck.now += 5 * SECOND
    return stuck.call(OTHERS).stick(OTHERS).end(early={2: -5 * SECOND})


@case("hung", "never_enqueued", [1])
def a_record_that_ends_early_does_not_hide_the_culprit(job):
    stuck = job(4).train()
    stuck.now += 5 * SECOND
    return stuck.call(OTHERS).stick([0, 3]).end(early={2: -5 * SECOND})


@case("dead", "dead_rank", [2])
def a_neighbour_that_fails_in_turn_is_spared(job):
    return job(8).train().stick([0, 1, 3, 4, 5, 6, 7]).end(early={2: 0, 3: 4 * SECOND})


@case("dead", "dead_rank", [2])
def the_culprit_left_no_file(job):
    return job(4).train().stick(OTHERS).end().lose_file(2)


@case("dead", "dead_rank", [3])
def the_last_rank_left_no_file_and_no_communicator_has_all(job):
    stuck = job(4, **GRID).train().stick([2], comm="tp1").stick([1], comm="dp1").stick([0], comm="dp0")
    stuck.records = [record for record in stuck.records if record["comm"] != "world"]
    return stuck.end().lose_file(3)


@case("hung", "never_enqueued", [2])
def an_innocent_rank_left_no_file(job):
    return job(4).train().stick(OTHERS).end().lose_file(1)


@case("dead", "dead_rank", [0, 3])
def two_culprits_of_which_one_left_no_file(job):
    return job(4, **GRID).train().stick([1], comm="tp0").stick([2], comm="tp1").end().lose_file(3)


@case("hung", "stalled_transfer")
def most_files_are_missing(job):
    return job(8).train().stick([0, 1]).end().lose_file(*range(2, 8))


@pytest.mark.parametrize("skew", [0, 5 * SECOND, -200 * SECOND])
@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_found_whatever_the_clocks(rankscope, tmp_path, name, skew):
    build, expected = CASES[name]
    job = build(lambda size, **comms: Job(size, skew, **comms))
    assert outcome(rankscope.why(job.write(tmp_path))) == expected


@pytest.mark.parametrize("fault", ["never_enqueued", "never_started", "deadlock", "wrong_op", "dead_host"])
def test_a_long_trace_read_in_windows_gives_the_same_cause(rankscope, tmp_path, fault):
    shape = {"tensor": 4, "pipeline": 2, "data": 2, "world_reduce": True, "steps": 30, "onset": 25}
    truth = simulate(tmp_path / "job", build=rankscope, format="rsc", fault=fault, **shape)
    answer = rankscope.why("--window-ops", 1000, tmp_path / "job")
    assert outcome(answer) == (truth["verdict"], truth["kind"], truth["culprits"])


def kinds_of_hang(answer):
    return [finding["kind"] for finding in answer["findings"] if "stuck_ranks" in finding["evidence"]]


def test_a_job_that_was_only_stopped_is_not_hung(rankscope, tmp_path):
    answer = rankscope.why(Job(4, 5 * SECOND).train(40).stick(OTHERS).end(200 * MS, early={2: 0}).write(tmp_path))
    assert outcome(answer) == ("healthy", None, [])
    assert "3 operations are unfinished" in answer["coverage"]["notes"][0]


def test_hang_after_decides_what_is_stuck(rankscope, tmp_path):
    path = Job(4).train(40).stick(OTHERS).end(SECOND).write(tmp_path)
    assert rankscope.why(path)["verdict"] == "healthy"
    assert outcome(rankscope.why("--hang-after", "500ms", path)) == ("hung", "never_enqueued", [2])


def test_waiting_for_a_rank_that_is_still_working_is_no_verdict(rankscope, tmp_path):
    job = Job(4, pair=[2, 3]).train().stick([0, 1])
    job.now += STALL
    answer = rankscope.why(job.call([2, 3], comm="pair").end(0).write(tmp_path))
    assert outcome(answer) == ("inconclusive", None, [])
    assert "still making progress" in answer["summary"]


def test_a_last_barrier_that_waited_for_a_checkpoint_is_no_hang(rankscope, tmp_path):
    job = Job(4).train().stick([1, 2, 3], "barrier", state="aborted")
    job.now += STALL
    assert kinds_of_hang(rankscope.why(job.call([0], "barrier").end(0, kind="exit").write(tmp_path))) == []


def test_a_lost_end_in_a_job_that_then_sits_idle_is_no_hang(rankscope, tmp_path):
    job = Job(4).train().stick([2]).call(OTHERS).train().end()
    assert kinds_of_hang(rankscope.why(job.write(tmp_path))) == []


def test_without_heartbeats_unfinished_work_is_no_verdict(rankscope, tmp_path):
    answer = rankscope.why(Job(4).train(40).stick(OTHERS).write(tmp_path))
    assert outcome(answer) == ("inconclusive", None, [])
    assert "heartbeats" in answer["summary"]


def test_stuck_operations_without_numbers_are_never_healthy(rankscope, tmp_path):
    answer = rankscope.why(Job(4).train(40).stick([0], comm="world", op="recv").end().write(tmp_path))
    assert outcome(answer) == ("inconclusive", None, [])


def test_ranks_that_were_not_asked_for_are_not_blamed(rankscope, tmp_path):
    answer = rankscope.why("--ranks", "0-1,3", Job(4).train().stick(OTHERS).end().write(tmp_path))
    assert outcome(answer) == ("hung", "stalled_transfer", [])


@pytest.mark.parametrize(
    "job",
    [
        Job(4, twin=ALL).train().call(OTHERS).stick([2]).stick(OTHERS, comm="twin").queue([2], comm="twin").end(),
        Job(4).train().call(OTHERS).stick([2]).end(),
        Job(4, pair=[1, 2]).train().call([1], comm="pair").stick([2], comm="pair").end(early={1: 0}, kind="exit"),
    ],
    ids=["the others went on", "the others are idle", "the other exited"],
)
def test_ranks_that_finished_before_the_records_begin_are_not_blamed(rankscope, tmp_path, job):
    answer = rankscope.why("--since", "-30s", job.write(tmp_path))
    assert outcome(answer) == ("hung", "stalled_transfer", [])
    assert "begin too late" in answer["summary"]


def test_the_one_absent_rank_is_named_although_the_records_begin_in_the_hang(rankscope, tmp_path):
    answer = rankscope.why("--since", "-30s", Job(4).train().stick(OTHERS).end().write(tmp_path))
    assert outcome(answer) == ("hung", "never_enqueued", [2])


def test_the_chain_runs_from_the_furthest_victim_to_the_cause(rankscope, tmp_path):
    job = Job(4).train()
    for rank in range(3):
        job.stick([rank], "recv", peer=rank + 1)
    chain = rankscope.why(job.end().write(tmp_path))["findings"][0]["chain"]
    assert [(link["rank"], link["waits_for"]) for link in chain] == [(0, 1), (1, 2), (2, 3)]


def ring_stalled(waits):
    """`waits` gives what each rank's send and receive wait on; the ring runs from each rank to the next."""
    job = Job(6).train()
    for rank, (send, receive) in enumerate(waits):
        ends = [("send", (rank + 1) % 6, send), ("recv", (rank - 1) % 6, receive)]
        proxies = [
            {"start_ns": job.clock(rank, job.now), "dir": direction, "peer": peer, "waits_on": waits_on}
            for direction, peer, waits_on in ends
            if waits_on
        ]
        job.stick([rank], proxy_ops=proxies)
    return job.end()


STARVED = ("gpu", "wire")


@pytest.mark.parametrize(
    ("third", "fourth", "waits_on", "culprits"),
    [
        (("wire", "wire"), STARVED, "wire", [2, 3]),
        (("gpu", "gpu"), STARVED, "gpu", [2]),
        (("peer", "wire"), (None, None), "peer", [3]),
    ],
)
def test_a_stalled_transfer_names_its_edge(rankscope, tmp_path, third, fourth, waits_on, culprits):
    answer = rankscope.why(ring_stalled([STARVED, STARVED, third, fourth, STARVED, STARVED]).write(tmp_path))
    evidence = answer["findings"][0]["evidence"]
    assert outcome(answer) == ("hung", "stalled_transfer", culprits)
    assert (evidence["sender"], evidence["receiver"], evidence["waits_on"]) == (2, 3, waits_on)


def test_the_rank_whose_all_to_all_shares_disagree_with_everyone(rankscope, tmp_path):
    job = Job(4).train()
    for rank in ALL:
        peers = [
            {"dir": direction, "peer": peer, "index": 0, "bytes": 7 if (rank, direction) == (1, "recv") else 8}
            for peer in ALL
            for direction in ("send", "recv")
            if peer != rank
        ]
        job.stick([rank], "all_to_all", peers=peers)
    assert outcome(rankscope.why(job.end().write(tmp_path))) == ("mismatch", "mismatch", [1])
