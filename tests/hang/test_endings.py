"""Jobs that ended before --hang-after, with the recorder's endings and with only what the plugin writes."""

from signal import SIGABRT, SIGINT, SIGKILL, SIGSEGV, SIGTERM

import pytest
from support.records import MS, SECOND
from support.stuck_jobs import STALL, Job, outcome

ALL = [0, 1, 2, 3]
OTHERS = [0, 1, 3]
CLOSED = "RuntimeError", "[gloo/transport/tcp/pair.cc:547] Connection closed by peer [127.0.0.1]:5000"
TIMED_OUT = "RuntimeError", "[gloo/transport/tcp/unbound_buffer.cc:78] Timed out waiting 5000ms for recv operation"
TIMEOUT = 5 * SECOND
CASES = {}


def case(verdict, kind=None, culprits=(), suspects=(), cause="unknown", hosts=()):
    def register(build):
        CASES[build.__name__] = build, (verdict, kind, list(culprits), list(suspects), kind and cause, list(hosts))
        return build

    return register


def lose_peer(job, ranks):
    return job.abort(ranks).fail(ranks, *CLOSED)


def time_out(job, ranks):
    return job.abort(ranks).fail(ranks, *TIMED_OUT, after=TIMEOUT)


@case("dead", "dead_rank", [2], cause="exception")
def an_exception(job):
    return lose_peer(job(4).train().fail([2], "ValueError"), OTHERS).end(100 * MS)


@case("dead", "dead_rank", [2], cause="exception")
def the_peers_fail_before_the_exception_is_reported(job):
    return lose_peer(job(4).train(), OTHERS).fail([2], "ValueError", after=300 * MS).end(400 * MS)


@case("dead", "dead_rank", [2], cause="exception")
def an_exception_while_its_own_call_is_in_flight(job):
    return job(4).train().abort(ALL).fail([2], "ValueError").fail(OTHERS, *CLOSED).end(100 * MS)


@case("dead", "dead_rank", [2], cause="exception")
def a_connection_error_of_the_program_s_own(job):
    failed = job(4).train().fail([2], "ConnectionResetError", "Connection reset by peer")
    return failed.reap(OTHERS, 100 * MS, stopped=True).end(0)


@case("dead", "dead_rank", [2], cause="out_of_memory")
def out_of_memory(job):
    return job(4).train().stick(ALL).fail([2], "OutOfMemoryError", "CUDA out of memory.").end(SECOND)


@case("dead", "dead_rank", [2], cause="signal")
def a_signal_and_the_rest_are_stopped_at_once(job):
    return job(4).train().reap([2], signal=SIGKILL).reap(OTHERS, 100 * MS, stopped=True).end(0)


@case("dead", "dead_rank", [2])
def it_exits_in_a_call_and_its_launcher_is_slow_to_say_so(job):
    failed = job(4).train().stick([2]).abort(OTHERS).fail(OTHERS, *CLOSED, after=300 * MS)
    return failed.reap([2], 3 * SECOND, status=3).end(400 * MS, early={2: 50 * MS})


@case("dead", "dead_rank", [2], cause="signal")
def the_scheduler_then_cancels_the_other_hosts(job):
    failed = job(4).train().reap([2], signal=SIGSEGV).reap([3], 100 * MS, stopped=True)
    return failed.reap([0, 1], SECOND, stopped=True, parent_signal=SIGTERM).end(0)


@case("dead", "dead_rank", [2])
def an_exit_status(job):
    return job(4).train().fail([2], None).reap(OTHERS, 100 * MS, stopped=True).end(0)


@case("dead", "dead_rank", [2], cause="exception")
def a_signal_handler_that_raises_is_no_second_death(job):
    failed = job(4).train().fail([2], "ValueError").reap(OTHERS, 100 * MS, stopped=True)
    return failed.fail([1], "Preempted", after=200 * MS).end(200 * MS)


@case("dead", "dead_rank", [2])
def the_peers_fail_for_want_of_a_rank_that_no_launcher_reports(job):
    return lose_peer(job(4).train(), OTHERS).end(100 * MS, early={2: -100 * MS})


@case("dead", "dead_rank", [2], cause="signal")
def it_died_before_it_recorded_anything(job):
    failed = job(4).set_up(OTHERS).end(SECOND).reap(OTHERS, SECOND, stopped=True).reap([2], signal=SIGKILL)
    failed.records = [record for record in failed.records if record["rank"] != 2 or record["type"] == "termination"]
    return failed


@case("dead", "dead_rank", cause="exception")
def all_raise_though_the_launcher_stops_some_first(job):
    failed = job(4).train().fail([1], "KeyError").reap([0, 2, 3], 100 * MS, stopped=True)
    return failed.fail([0, 2], "KeyError", after=150 * MS).end(200 * MS)


@case("inconclusive")
def ctrl_c(job):
    stopped = job(4).train(40).abort([0]).fail([0], *CLOSED).fail([1, 2], "KeyboardInterrupt")
    return stopped.reap(ALL, SECOND, stopped=True, parent_signal=SIGINT).end(SECOND)


@case("inconclusive")
def scancel_kills_one_worker_before_its_launcher_knows(job):
    stopped = job(4).train(40).stick(OTHERS).reap([2], signal=SIGTERM)
    return stopped.reap(OTHERS, 3 * SECOND, stopped=True, parent_signal=SIGTERM).end(3 * SECOND, early={2: 0})


@case("hung", "never_enqueued", [2], hosts=["gpu-01"])
def a_hung_job_is_cancelled(job):
    return job(4).train().stick(OTHERS).reap(ALL, STALL, stopped=True, parent_signal=SIGINT).end()


@case("inconclusive")
def the_command_failed_and_nothing_else_shows(job):
    return job(4).train(40).end(0, kind="exit").command_ends(status=1)


@case("healthy")
def the_command_succeeded(job):
    return job(4).train(40).end(0, kind="exit").command_ends(status=0)


@case("hung", "never_enqueued", [2])
def victims_time_out_after_five_seconds(job):
    return time_out(job(4).train(), OTHERS).reap([2], TIMEOUT + SECOND, stopped=True).end(TIMEOUT + SECOND)


@case("hung", "never_enqueued", [3])
def one_victim_times_out_and_the_next_loses_it(job):
    stuck = job(4).train().abort([2], "recv", peer=3).abort([1], "recv", peer=2).stick([0], "recv", peer=1)
    stuck.fail([2], *TIMED_OUT, after=TIMEOUT).fail([1], *CLOSED, after=TIMEOUT + 300 * MS)
    return stuck.reap([0, 3], TIMEOUT + SECOND, stopped=True).end(TIMEOUT + SECOND)


@case("hung", "never_enqueued", [2])
def a_watchdog_aborts_the_first_victim(job):
    stuck = job(4).train().stick(OTHERS).reap([0], TIMEOUT, signal=SIGABRT)
    return stuck.reap([1, 2, 3], TIMEOUT + 100 * MS, stopped=True).end(TIMEOUT)


@case("mismatch", "mismatch", [2])
def a_wrong_size_aborts_an_innocent_rank(job):
    stuck = job(4).train().stick(OTHERS).stick([2], bytes=8).reap([1], signal=SIGABRT)
    return stuck.reap([0, 2, 3], 100 * MS, stopped=True).end(0)


@case("dead", "dead_rank", suspects=[1, 2], cause="signal")
def the_wrong_call_is_lost_when_its_rank_is_stopped(job):
    stuck = job(4).train().stick(OTHERS).reap([1], signal=SIGABRT)
    return stuck.reap([0, 2, 3], 100 * MS, stopped=True).end(0)


@case("dead", "dead_rank", [1], cause="signal")
def an_abort_is_its_own_if_the_absent_member_is_seen_idle_after_it(job):
    stuck = job(4).train().stick(OTHERS).reap([1], signal=SIGABRT)
    return stuck.reap([0, 2, 3], SECOND, stopped=True).end(SECOND, early={1: 0})


@case("mismatch", "mismatch", [2])
def a_wrong_size_aborts_a_rank_with_no_launcher_to_report_it(job):
    stuck = job(4).train().stick([1]).abort([0, 3]).abort([2], bytes=8)
    return stuck.fail([0, 2, 3], *CLOSED).end(100 * MS, early={1: -50 * MS})


@case("hung", "never_enqueued", [3])
def a_timeout_is_reported_after_the_connection_that_it_closed(job):
    stuck = job(4).train().abort([2], "recv", peer=3).abort([0, 1], "recv", peer=2)
    stuck.fail([0, 1], *CLOSED, after=TIMEOUT).fail([2], *TIMED_OUT, after=TIMEOUT + 10 * MS)
    return stuck.end(TIMEOUT + 300 * MS, early={3: TIMEOUT - 100 * MS})


@case("inconclusive", suspects=[2])
def the_others_time_out_in_a_wait_that_is_not_on_record(job):
    stuck = job(4).train(40).fail(OTHERS, "DistStoreError", "wait timeout after 5000ms", after=TIMEOUT)
    return stuck.reap([2], TIMEOUT + SECOND, stopped=True).end(TIMEOUT)


@case("hung", "never_joined", [2])
def absent_from_set_up(job):
    stuck = job(4).set_up(OTHERS, took=TIMEOUT, failed=True).fail(OTHERS, "DistStoreError", "timeout", after=TIMEOUT)
    return stuck.end(TIMEOUT)


@case("hung", "never_joined", [2])
def absent_from_a_group(job):
    stuck = job(4).set_up(ALL, took=MS).train().set_up([0, 1], "new_group", MS, members="2-3")
    return stuck.set_up([3], "new_group", members="2-3").stick([0, 1]).end()


@case("hung", "never_joined", [2])
def it_skips_new_group_and_goes_on_to_a_collective(job):
    return job(4).set_up(ALL, took=MS).train().set_up(OTHERS, "new_group").stick([2]).end()


@case("hung", "never_joined", [2])
def absent_from_set_up_with_no_record(job):
    return job(4).set_up(OTHERS).end().lose_file(2)


@case("hung", "never_joined", [2])
def the_absent_rank_s_heartbeats_are_slow(job):
    return job(4).set_up(OTHERS).end(early={2: STALL - 900 * MS})


@case("hung", "never_joined")
def everyone_is_in_set_up(job):
    return job(4).set_up(ALL).end()


@case("inconclusive")
def a_slow_start_is_not_yet_a_hang(job):
    return job(4).set_up(OTHERS).end(20 * SECOND)


@case("hung", "never_joined", [2])
def absent_from_a_first_transfer(job):
    stuck = job(4).train().call([0], "send", peer=1).call([1], "recv", peer=0)
    return stuck.queue([1], "send", seq=None, timing="none").queue([3], "recv", seq=None, timing="none").end()


@case("mismatch", "mismatch", [0])
def one_of_two_repeats_a_call_after_the_other_has_ended_well(job):
    return lose_peer(job(2).train(), [0]).exit([1]).reap([1], status=0).end(0)


# The rest have only operations, heartbeats and exits.


@case("dead", "dead_rank", [2])
def the_rest_are_killed_a_second_later(job):
    return job(4).train().stick(OTHERS).end(800 * MS, early={2: 0})


@case("dead", "dead_rank", [2])
def it_takes_seconds_to_exit(job):
    return job(4).train().stick(OTHERS).exit([2], 3 * SECOND).end(4 * SECOND, early={2: 3 * SECOND})


@case("dead", "dead_rank", [2])
def its_launcher_kills_its_host_and_the_other_hosts_wait_on(job):
    return job(4).train().stick(OTHERS).end(30 * SECOND, early={2: 0, 3: SECOND})


@case("mismatch", "mismatch", [2])
def a_wrong_size_crashes_an_innocent_rank(job):
    return job(4).train().stick(OTHERS).stick([2], bytes=8).end(2 * SECOND, early={1: 0})


@case("dead", "dead_rank")
def most_ranks_go_at_once(job):
    return job(4).train().stick([0]).end(30 * SECOND, early={1: 0, 2: 0, 3: 0})


@case("hung", "never_enqueued", [2])
def victims_abort_after_five_seconds(job):
    return job(4).train().abort(OTHERS).end(TIMEOUT)


@case("hung", "never_enqueued", [2])
def victims_vanish_after_five_seconds(job):
    return job(4).train().stick(OTHERS).end(TIMEOUT, early={2: TIMEOUT + 3 * SECOND})


@case("inconclusive", suspects=[2])
def all_are_killed_together_in_an_odd_wait(job):
    return job(4).train(40).stick(OTHERS).end(20 * SECOND)


@case("inconclusive", suspects=[2])
def a_receive_is_left_unmatched_when_all_exit(job):
    return job(4).train(40).abort([1], "recv", peer=2).end(TIMEOUT, kind="exit")


@case("mismatch", "mismatch", [0])
def one_call_too_many(job):
    return job(4).train().stick([0]).exit([1, 2, 3], SECOND).end(early=dict.fromkeys([1, 2, 3], SECOND))


@case("mismatch", "mismatch", [0])
def one_call_too_many_for_a_rank_that_exits_after_its_neighbour(job):
    stuck = job(6, pair=[0, 3]).train().stick([0], comm="pair")
    exits = {1: SECOND, 2: SECOND, 3: 4 * SECOND, 4: SECOND, 5: SECOND}
    for rank, after in exits.items():
        stuck.exit([rank], after)
    return stuck.end(early=exits)


def wait_long_in_every_step(job):
    for _ in range(8):
        job.call(ALL, took=10 * SECOND).wait(10 * SECOND)
    return job


@case("dead", "dead_rank", [2])
def it_dies_alone_in_a_usual_wait(job):
    return wait_long_in_every_step(job(4)).wait(3 * SECOND).stick(OTHERS).end(SECOND, early={2: -3 * SECOND})


@case("inconclusive")
def rare_heartbeats_end_at_scattered_times(job):
    stuck = job(8).train(40).stick([0, 1, 3, 4, 6, 7])
    return stuck.end(3 * SECOND, early={2: 0, 5: 200 * MS})


@case("inconclusive")
def a_whole_host_ends_early_in_a_usual_wait(job):
    return wait_long_in_every_step(job(4)).stick([0, 1]).end(4 * SECOND, early={2: 0, 3: 0})


@case("mismatch", "mismatch", [0])
def one_of_two_makes_a_call_that_is_new(job):
    return job(2).train().stick([0], "barrier").exit([1], SECOND).end(early={1: SECOND})


@case("dead", "dead_rank", [2], hosts=["gpu-01"])
def one_call_too_few(job):
    return job(4).train().stick(OTHERS).exit([2], SECOND).end(early={2: SECOND})


def lose_last_seconds(job, losses):
    """The others finish collectives with them for half a minute more, and then wait."""
    for second in range(30, 0, -1):
        job.call([rank for rank in range(job.size) if losses.get(rank, 0) < second]).wait(SECOND - 10 * MS)
    job.stick([rank for rank in range(job.size) if rank not in losses])
    return job.end(early={rank: -lost * SECOND for rank, lost in losses.items()})


@case("dead", "dead_rank", [2, 3], cause="host_down", hosts=["gpu-01"])
def a_host_crashes_and_loses_its_last_seconds(job):
    return lose_last_seconds(job(6).train(), {2: 28, 3: 6})


@case("dead", "dead_rank", [2, 3], cause="host_down", hosts=["gpu-01"])
def only_one_of_its_files_loses_them(job):
    return lose_last_seconds(job(6).train(), {2: 0, 3: 12})


@case("dead", "dead_rank", [2, 3], hosts=["gpu-01"])
def one_crash_and_a_launcher_that_kills_the_rest_of_its_host(job):
    return job(6).train().stick([0, 1, 4, 5]).end(early={2: 0, 3: 0})


@case("dead", "dead_rank", [2, 3], cause="host_down", hosts=["gpu-01"])
def only_one_host_s_launcher_says_nothing(job):
    return job(6).train().stick([0, 1, 4, 5]).end(early={2: 0, 3: 0}).reap([0, 1, 4, 5], STALL, stopped=True)


@case("hung", "never_enqueued", [2], hosts=["gpu-01"])
def the_culprit_s_own_host_has_late_files(job):
    return job(6).train().stick([0, 1, 3, 4, 5]).end(early={2: 20 * SECOND, 3: 20 * SECOND})


@case("hung", "stalled_transfer", suspects=[2, 3])
def one_node_s_own_disk(job):
    return job(4).train().stick([0, 1]).end().lose_file(2, 3)


def checkpoint_twice(job):
    for _ in range(2):
        job.train(20).call(OTHERS, "barrier", took=100 * SECOND).wait(100 * SECOND - 11 * MS).call([2], "barrier")
    return job.train(20).stick(OTHERS, "barrier")


@pytest.mark.parametrize("skew", [0, -200 * SECOND])
@pytest.mark.parametrize("name", CASES)
def test_who_stopped_first(rankscope, tmp_path, name, skew):
    build, expected = CASES[name]
    path = build(lambda size, **comms: Job(size, skew, **comms)).write(tmp_path)
    answer = rankscope.why(path)
    cause = answer["findings"][0]["cause"]["kind"] if answer["findings"] else None
    hosts = rankscope("why", "--format", "hostlist", path, status=None).stdout.split() if cause else []
    assert (*outcome(answer), answer["suspects"], cause, hosts) == expected


def test_the_exception_is_shown_from_the_user_s_own_frame(rankscope, tmp_path):
    stack = "/env/site-packages/torch/nn/linear.py:9 in forward\ntrain.py:42 in step\ntrain.py:80 in <module>"
    path = Job(4).train().fail([2], "ValueError", "bad \x1b[2Jbatch\nmore", stack=stack).end(0).write(tmp_path)
    lines = rankscope("why", path, status=13).stdout.splitlines()
    assert lines[0] == "DEAD      Rank 2 died first, with ValueError."
    assert lines[3].startswith("Why       ValueError: bad ") and "\x1b" not in lines[3]
    assert lines[4:6] == ["Stack     train.py:42 in step", "          train.py:80 in <module>"]
    answer = rankscope.why(path)
    assert answer["action"] == answer["findings"][0]["action"] == "fix_program"
    assert answer["findings"][0]["cause"]["frames"][1] == {"file": "train.py", "line": 42, "function": "step"}


def test_a_process_with_no_rank_is_never_a_culprit(rankscope, tmp_path):
    job = Job(4).train().stick(OTHERS).end()
    job.records.append({"type": "rank", "host": "gpu-09"})
    answer = rankscope.why(job.write(tmp_path))
    assert (answer["verdict"], answer["culprits"]) == ("hung", [2])


def test_a_dead_host_is_to_be_drained(rankscope, tmp_path):
    assert rankscope.why(only_one_host_s_launcher_says_nothing(Job).write(tmp_path))["action"] == "drain"


@pytest.mark.parametrize(("waited", "is_hung"), [(90, False), (150, False), (250, True)])
def test_a_wait_that_is_usual_at_that_point_is_no_hang(rankscope, tmp_path, waited, is_hung):
    answer = rankscope.why(checkpoint_twice(Job(4)).end(waited * SECOND).write(tmp_path))
    assert (answer["verdict"] == "hung") == is_hung


def test_an_idle_replica_is_not_blamed_beside_one_that_hangs(rankscope, tmp_path):
    job = Job(4, idle=[0, 1], hung=[2, 3])
    for lull in (0, 0, 0, 2 * STALL, 0):
        job.call([1], "broadcast", "idle", took=lull + 11 * MS, root=0).wait(lull)
        job.call([0], "broadcast", "idle", root=0).call([0, 1], comm="idle")
    for _ in range(5):
        job.call([2, 3], comm="hung")
    job.stick([1], "broadcast", "idle", root=0).stick([3], comm="hung")
    answer = rankscope.why(job.end().write(tmp_path))
    assert (*outcome(answer), answer["suspects"]) == ("hung", "never_enqueued", [2], [])


@pytest.mark.parametrize("skew", [0, -200 * SECOND])
@pytest.mark.parametrize(("culprit", "lost", "named"), [(4, [], [4]), (4, [4], [4]), (5, [5], [])])
def test_a_trainer_that_awaits_its_rollouts_is_not_blamed(rankscope, tmp_path, culprit, lost, named, skew):
    """Nothing gives the job's size, so with no file the last rank has no known number."""
    job = Job(6, skew, train=[0, 1], weights=[0, 2, 3, 4, 5], first=[2, 3], second=[4, 5])
    for _ in range(4):
        for _ in range(5):
            job.call([2, 3], comm="first").call([4, 5], comm="second")
        job.call([0, 1], comm="train").call([0, 2, 3, 4, 5], "broadcast", "weights", root=0)
    for _ in range(5):
        job.call([2, 3], comm="first")
    job.stick([2, 3], "broadcast", "weights", root=0).stick([9 - culprit], comm="second").end()
    answer = rankscope.why(job.lose_file(*lost).write(tmp_path))
    assert answer["culprits"] == named and answer["verdict"] in ("hung", "dead")


def test_a_long_wait_elsewhere_in_the_step_excuses_nothing(rankscope, tmp_path):
    job = checkpoint_twice(Job(4))
    job.records = [record for record in job.records if record["end_ns"]]
    assert outcome(rankscope.why(job.stick(OTHERS, "all_gather").end().write(tmp_path)))[0] == "hung"


def test_a_long_wait_in_warm_up_excuses_nothing(rankscope, tmp_path):
    job = Job(4).train(2).call(OTHERS, took=STALL).wait(STALL - 11 * MS).call([2]).train(40)
    assert outcome(rankscope.why(job.stick(OTHERS).end().write(tmp_path))) == ("hung", "never_enqueued", [2])


def test_all_ranks_alive_and_silent(rankscope, tmp_path):
    answer = rankscope.why(Job(4).train(40).end().write(tmp_path))
    assert (*outcome(answer), answer["action"]) == ("inconclusive", "silent", [], "investigate")


def test_silence_after_one_rank_has_gone_makes_it_a_suspect(rankscope, tmp_path):
    answer = rankscope.why(Job(4).train(40).end(early={2: 0}).write(tmp_path))
    assert (*outcome(answer), answer["suspects"]) == ("inconclusive", "silent", [], [2])


@pytest.mark.parametrize("gone", [[2, 3], [1, 2, 3]])
def test_silence_after_ranks_went_in_a_call_of_their_own_is_not_healthy(rankscope, tmp_path, gone):
    job = Job(4, engine=gone).train(40).queue(gone, comm="engine")
    answer = rankscope.why(job.end(early=dict.fromkeys(gone, 0)).write(tmp_path))
    assert (*outcome(answer), answer["suspects"]) == ("inconclusive", "silent", [], gone)


def test_a_lull_like_earlier_ones_is_not_silence(rankscope, tmp_path):
    answer = rankscope.why(Job(4).train(40).wait(STALL).train(40).end().write(tmp_path))
    assert outcome(answer)[1] != "silent"


def test_operations_whose_ends_may_never_be_reported_are_no_hang(rankscope, tmp_path):
    job = Job(4).train(40).queue(ALL, timing="none", suspect=True)
    assert outcome(rankscope.why(job.end().write(tmp_path)))[1] is None
    assert outcome(rankscope.why(job.queue(OTHERS, timing="none", suspect=True).write(tmp_path)))[2] == [2]


@pytest.mark.parametrize("skipper", [2, 3])
def test_a_skip_is_named_although_the_job_stops_calls_later(rankscope, tmp_path, skipper):
    job = Job(4, pair=[2, 3])
    for _ in range(4):
        for _ in range(5):
            job.call([2, 3], comm="pair")
        job.call(ALL, "all_gather").call(ALL)
    for _ in range(4):
        job.call([2, 3], comm="pair")
    job.stick([5 - skipper], comm="pair").queue([5 - skipper], "all_gather").stick([0, 1, skipper], "all_gather")
    answer = rankscope.why(job.queue(ALL).end().write(tmp_path))
    assert outcome(answer) == ("hung", "deadlock", [skipper])
    assert answer["summary"] == f"Rank {skipper} skipped a call of all_reduce on pair."


def test_a_job_killed_in_a_long_wait_says_how_to_judge_it(rankscope, tmp_path):
    job = Job(4).train(40).stick(OTHERS).end(9 * SECOND).command_ends(signal=SIGKILL).write(tmp_path)
    assert "It ended in a wait of 9.01 s." in rankscope("why", job, status=3).stdout
