"""What `why` makes of slow jobs whose truth is known by construction."""

import random

import pytest
from support import paced_jobs as jobs
from support import records
from support.records import EPOCH, MS, SECOND

SHAPES = [jobs.data_parallel, jobs.overlapped, jobs.tensor_and_data, jobs.pipeline]


@pytest.fixture
def why(rankscope, tmp_path):
    return lambda job, *options: rankscope.why(*options, records.write(tmp_path / "job.ndjson", job))


def slow(*culprits, ms=20, since=0, until=1 << 30):
    return lambda rank, step: ms * (rank in culprits and since <= step < until)


def outcome(verdict):
    return verdict["verdict"], [finding["kind"] for finding in verdict["findings"]], verdict["culprits"]


def late(*culprits):
    return "slow", ["late_rank"], list(culprits)


HEALTHY = ("healthy", [], [])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("jitter", [0, 0.01, 0.03])
def test_jitter_is_healthy(why, shape, jitter):
    assert outcome(why(shape(jitter=jitter)[0])) == HEALTHY


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ms", [12, 60])
def test_a_late_rank_is_named_and_priced(why, shape, ms):
    job, taken = shape(delay=slow(5, ms=ms))
    verdict = why(job)
    assert outcome(verdict) == late(5)
    assert verdict["slowdown"] == pytest.approx(taken / shape()[1], rel=0.04)


def test_the_wait_in_the_first_call_counts_in_a_short_job_s_slowdown(why):
    def recorded_ns(job):
        return max(op["end_ns"] for op in job) - min(op["start_ns"] for op in job)

    job, sound = (jobs.tensor_and_data(steps=4, layers=2, delay=slow(5, ms=ms))[0] for ms in (100, 0))
    assert why(job)["slowdown"] == pytest.approx(recorded_ns(job) / recorded_ns(sound), rel=0.03)


def test_several_late_ranks_and_a_whole_host(why):
    assert outcome(why(jobs.tensor_and_data(delay=slow(1, 14))[0])) == late(1, 14)
    verdict = why(jobs.tensor_and_data(delay=slow(4, 5, 6, 7), host_ranks=4)[0])
    assert outcome(verdict) == late(4, 5, 6, 7)
    assert "host host-1" in verdict["summary"]


def test_the_chain_leads_back_through_the_victims(why):
    chain = why(jobs.tensor_and_data(delay=slow(5))[0])["findings"][0]["chain"]
    assert (chain[-1]["waits_for"], chain[-1]["comm"], chain[-1]["waiters"]) == (5, "tensor1", 3)
    assert chain[0]["comm"].startswith("data") and chain[0]["waits_for"] in (4, 5, 6, 7)


def test_onset_and_end(why):
    job, _ = jobs.data_parallel(delay=slow(2, ms=40, since=15, until=35))
    began, ended = (next(op["end_ns"] for op in job if op["seq"] == seq) for seq in (14, 34))
    finding = why(job)["findings"][0]
    assert abs(finding["onset_ns"] - began) < 150 * MS and abs(finding["evidence"]["ended_ns"] - ended) < 150 * MS
    assert why(jobs.data_parallel(delay=slow(2))[0])["findings"][0]["onset_ns"] is None


def test_a_rank_that_is_late_now_and_then(why):
    assert outcome(why(jobs.data_parallel(delay=lambda rank, step: 80 * (rank == 3 and step % 4 == 1))[0])) == late(3)


def test_one_stall_makes_a_suspect(why):
    verdict = why(jobs.data_parallel(delay=slow(3, ms=5000, since=20, until=21))[0])
    assert outcome(verdict) == ("inconclusive", [], []) and verdict["suspects"] == [3]
    assert "only once" in verdict["summary"]


@pytest.mark.parametrize("steps", [50, 400])
def test_one_stop_of_the_whole_job_is_one_pause(why, steps):
    """One host stops amid its work. The other, a second later, is by then waiting for it, and so shows no own time."""
    job, _ = jobs.data_parallel(steps=steps, delay=slow(0, 1, 2, 3, ms=11_000, since=20, until=21), host_ranks=4)
    verdict = why(job)
    assert outcome(verdict) == ("inconclusive", [], []) and verdict["suspects"] == []
    assert "the job paused once, for 11." in verdict["summary"]


def test_a_delay_before_a_call_that_its_peers_had_queued(why):
    job, taken = jobs.reduced_then_gathered(delay=slow(5, ms=40))
    verdict = why(job)
    assert outcome(verdict) == late(5)
    assert verdict["slowdown"] == pytest.approx(taken / jobs.reduced_then_gathered()[1], rel=0.04)


def test_a_slow_rank_that_works_unseen_behind_a_slower_one(why):
    job, _ = jobs.overlapped(delay=lambda rank, step: {2: 90, 6: 30}.get(rank, 0))
    assert outcome(why(job)) == late(2, 6)


@pytest.mark.parametrize("shape", [jobs.data_parallel, jobs.overlapped, jobs.tensor_and_data])
def test_enqueue_times_alone_name_a_rank_whose_host_is_late(why, shape):
    def enqueues(job):
        return [op | {"enqueue_ns": op["start_ns"], "start_ns": None, "end_ns": None, "state": "done"} for op in job]

    verdict = why(enqueues(shape(delay=slow(5, ms=40), host_ranks=8)[0]))
    assert outcome(verdict) == late(5) and verdict["findings"][0]["evidence"]["where"] == "host"
    assert outcome(why(enqueues(shape(host_ranks=8)[0]))) == ("inconclusive", [], [])


@pytest.mark.parametrize("seed", range(12))
def test_the_budget_adds_up_and_more_delay_never_makes_a_slow_job_healthy(why, seed):
    chance = random.Random(seed)
    shape, culprit, every = SHAPES[seed % len(SHAPES)], chance.randrange(8), chance.choice([1, 1, 3])
    options = {"steps": chance.choice([4, 6, 12, 25]), "jitter": chance.uniform(0, 0.08), "seed": seed}
    verdicts = []
    for ms in [*sorted(chance.uniform(0, 40) for _ in range(3)), 100, 1000]:
        job, taken_ms = shape(delay=lambda rank, step, ms=ms: ms * (rank == culprit and step % every == 0), **options)
        answer = why(job)
        total_ns, ranks = answer["budget"].pop("total_ns"), answer["coverage"]["ranks_seen"]
        assert sum(answer["budget"].values()) == total_ns and min(answer["budget"].values()) >= 0
        first_ns, last_ns = {}, {}
        for op in job:
            first_ns.setdefault(op["rank"], op["start_ns"])
            last_ns[op["rank"]] = op["end_ns"]
        assert total_ns == sum(last_ns.values()) - sum(first_ns.values()) <= ranks * taken_ms * MS
        assert answer["culprits"] in ([], [culprit])
        verdicts.append(answer["verdict"])
    assert verdicts[-1] != "healthy"
    assert "slow" not in verdicts or "healthy" not in verdicts[verdicts.index("slow") :]


def test_min_loss(why):
    job, _ = jobs.data_parallel(delay=slow(1, ms=2), jitter=0.002)
    assert outcome(why(job)) == HEALTHY
    assert outcome(why(job, "--min-loss", "1")) == late(1)


def test_waiting_that_overlaps_work_is_not_lost(why):
    job, taken = jobs.overlapped(late_launch=slow(2, ms=8))
    assert taken == pytest.approx(jobs.overlapped()[1], rel=0.001)
    assert outcome(why(job)) == HEALTHY


def test_a_late_first_bucket_that_the_second_queues_behind_names_nobody(why):
    job, taken = jobs.overlapped(late_launch=slow(2, ms=19), buckets=4, jitter=0.0002)
    assert taken == pytest.approx(jobs.overlapped(buckets=4, jitter=0.0002)[1], rel=0.001)
    assert why(job)["culprits"] == []


def test_a_late_first_bucket_that_costs_nothing_is_healthy_in_a_step_of_three(why):
    job, taken = jobs.overlapped(late_launch=slow(2, ms=25), buckets=3, jitter=0.0002)
    assert taken == pytest.approx(jobs.overlapped(buckets=3, jitter=0.0002)[1], rel=0.001)
    assert outcome(why(job)) == HEALTHY


def test_a_late_host_is_not_priced_as_a_slow_gpu(why):
    """Its peers' buckets all queue, so only the gap before the first can be compared, and enqueue times decide."""
    job, taken = jobs.overlapped(late_start=slow(2, ms=70))
    first_ns = {}
    for op in job:
        op["enqueue_ns"] = first_ns.setdefault((op["rank"], op["seq"] // 6), op["start_ns"] - 35 * MS)
    verdict = why(job)
    assert outcome(verdict) == late(2) and verdict["findings"][0]["evidence"]["where"] == "host"
    assert verdict["slowdown"] == pytest.approx(taken / jobs.overlapped()[1], rel=0.04)


def test_a_gpu_that_slows_down_behind_overlap_is_priced(why):
    job, taken = jobs.overlapped(ranks=2, delay=lambda rank, step: 2 * step * rank)
    verdict = why(job)
    assert outcome(verdict) == late(1)
    assert verdict["slowdown"] == pytest.approx(taken / jobs.overlapped(ranks=2)[1], rel=0.06)


def test_a_slow_gpu_that_only_ever_waits_for_a_slower_one(why):
    job, _ = jobs.tensor_and_data(tensor=2, delay=lambda rank, step: {4: 80, 5: 40}.get(rank, 0))
    assert outcome(why(job)) == late(4, 5)


def test_an_early_episode_is_no_warm_up(why):
    assert outcome(why(jobs.data_parallel(steps=14, delay=slow(3, ms=60, since=3, until=6))[0])) == late(3)


def test_a_rank_that_is_always_behind_does_not_take_turns_with_others_stalls(why):
    job, _ = jobs.data_parallel(
        16, steps=24, jitter=0.005, delay=lambda rank, step: 7 * (rank == 15) + 18 * (step == 2 * rank + 1)
    )
    assert why(job)["culprits"] == [15]


def test_a_slight_loss_in_a_few_noisy_steps_makes_a_suspect(why):
    stalls = {(0, 2), (1, 1), (3, 3)}
    job, _ = jobs.data_parallel(
        4, steps=4, jitter=0.002, delay=lambda rank, step: 7 * (rank == 2) + 3.4 * ((rank, step) in stalls)
    )
    verdict = why(job)
    assert outcome(verdict) == ("inconclusive", [], []) and verdict["suspects"] == [2]


@pytest.mark.parametrize("sizes_vary", [False, True])
def test_servers_that_wait_for_requests_are_healthy(why, sizes_vary):
    assert outcome(why(jobs.serving(sizes_vary=sizes_vary))) == HEALTHY


def test_a_worker_that_is_late_for_each_batch_is_not_idle(why):
    assert outcome(why(jobs.serving(delay=slow(3)))) == late(3)


def test_the_trainer_that_alone_sends_the_weights_is_compared_with_the_others(why):
    assert outcome(why(jobs.rollouts()[0])) == HEALTHY
    assert outcome(why(jobs.rollouts(delay=lambda rank, step: 400 * (rank == 0 and step % 5 == 4))[0])) == late(0)


@pytest.mark.parametrize("culprits", [[1, 2], [1, 6]])
def test_trainers_have_more_to_do_than_engines_and_remain_peers(why, culprits):
    verdict = why(jobs.rollouts(slower=lambda rank: 1 + (0.4 + rank / 10) * (rank in culprits))[0])
    assert verdict["culprits"] == culprits


@pytest.mark.parametrize("slower_by", [0.1, 0.15])
def test_peers_that_work_while_they_wait_do_not_make_another_ring_slow(why, slower_by):
    job, _ = jobs.rings(slower=lambda rank: 1 + slower_by * (rank == 2), jitter=0.005)
    assert outcome(why(job)) == late(2)


def test_work_behind_a_prefetch_is_priced(why):
    job, taken = jobs.sharded(slower=lambda rank: 1 + 0.8 * (rank == 2))
    assert why(job)["slowdown"] == pytest.approx(taken / jobs.sharded()[1], rel=0.05)


def test_calls_without_any_time_do_not_hide_a_late_rank(why):
    job, _ = jobs.data_parallel(2, delay=slow(1))
    untimed = {"seq": 50, "start_ns": None, "end_ns": None, "state": "enqueued"}
    assert outcome(why(job + [record | untimed for record in job[-2:]])) == late(1)


def test_steps_are_found_though_the_first_one_s_buckets_queue(why):
    job, _ = jobs.overlapped(steps=4, buckets=4, late_launch=lambda rank, step: 200 * (step == 0))
    assert why(job)["steps"]["count"] == 4


def test_a_stage_that_never_kept_pace_has_no_culprit(why):
    job, _ = jobs.pipeline(data=1, delay=lambda rank, step: (rank == 3) * (50 if step >= 5 else 18))
    assert outcome(why(job)) == ("slow", ["slow_stage"], [])


def test_a_rank_far_beyond_chance_does_not_take_turns_for_being_early_at_times(why):
    delays = random.Random(1).choices([100, -25, 0], k=60)
    job, _ = jobs.data_parallel(steps=60, delay=lambda rank, step: (rank == 2) * delays[step])
    assert outcome(why(job)) == late(2)


def test_a_wholly_slow_replica_is_suspected_and_a_busier_one_is_not(why):
    verdict = why(jobs.serving(slower=lambda rank: 1.5 if rank in (2, 3) else 1))
    assert outcome(verdict) == ("inconclusive", [], []) and verdict["suspects"] == [2, 3]
    assert outcome(why(jobs.serving(load=lambda replica: 3 if replica == 1 else 1))) == HEALTHY


@pytest.mark.parametrize(
    ("size", "host_ranks", "verdict"), [(1 << 26, 4, "inconclusive"), (1 << 31, 4, "healthy"), (1 << 26, 8, "healthy")]
)
def test_a_network_that_always_crawled_is_not_healthy(why, size, host_ranks, verdict):
    job, _ = jobs.data_parallel(transfer=lambda step: 80, host_ranks=host_ranks)
    answer = why([op | {"bytes": size} for op in job])
    assert answer["verdict"] == verdict and ("GB/s" in answer["summary"]) == (verdict != "healthy")


def test_a_loss_that_a_scheduler_could_cause_makes_a_suspect(why):
    verdict = why(jobs.data_parallel(steps=6, delay=slow(2, ms=17, since=4), jitter=0.001)[0])
    assert outcome(verdict) == ("inconclusive", [], []) and verdict["suspects"] == [2]


def test_a_host_that_was_always_slow_and_is_in_most_transfers(why):
    job = jobs.Job(8, host_ranks=2)
    for _ in range(30):
        for rank in range(8):
            job.work(rank, 100)
        for members in [1, 2], [3, 4], [5, 6]:
            job.meet(f"pair{members[0]}", members, 5 if members == [5, 6] else 25, bytes=1 << 26)
        job.meet("world", list(range(8)), 1, bytes=4)
    verdict = why(job.records)
    assert outcome(verdict) == ("slow", ["slow_transfer"], [2, 3]) and "host-1" in verdict["summary"]


def test_a_heavy_stage_has_no_culprit(why):
    job, taken = jobs.pipeline(delay=slow(9, 10, 11, ms=40))
    verdict = why(job)
    assert outcome(verdict) == ("slow", ["slow_stage"], [])
    assert verdict["findings"][0]["ranks"] == [9, 10, 11]
    assert verdict["slowdown"] == pytest.approx(taken / jobs.pipeline()[1], rel=0.04)


def test_a_stage_whose_host_takes_longer_to_send_is_not_heavy(why):
    def on_host(**options):
        return [op | {"timing": "host"} for op in jobs.pipeline(data=2, **options)[0]]

    assert outcome(why(on_host(send_ms=lambda rank: 4.5 if rank in (2, 3) else 0.2))) == HEALTHY
    assert why(on_host(send_ms=lambda rank: 8 if rank in (2, 3) else 0.2))["verdict"] == "slow"
    assert outcome(why(on_host(delay=slow(2, 3, ms=36)))) == ("slow", ["slow_stage"], [])


def test_a_rank_alone_in_its_stage_is_named_only_if_it_changed(why):
    assert outcome(why(jobs.pipeline(data=1, delay=slow(2, ms=40))[0])) == ("slow", ["slow_stage"], [])
    assert outcome(why(jobs.pipeline(data=1, delay=slow(2, ms=40, since=12))[0])) == late(2)


def test_the_pauses_of_a_rank_alone_in_its_stage_are_judged_against_its_other_steps(why):
    job, taken = jobs.pipeline(data=1, delay=lambda rank, step: 400 * (rank == 2 and step % 5 == 4))
    verdict = why(job)
    assert outcome(verdict) == late(2)
    assert verdict["slowdown"] == pytest.approx(taken / jobs.pipeline(data=1)[1], rel=0.1)


@pytest.mark.parametrize("ranks", [2, 4, 32])
def test_pauses_that_move_have_no_culprit(why, ranks):
    turns = random.Random(ranks).choices(range(ranks), k=50)
    job, _ = jobs.data_parallel(ranks, delay=lambda rank, step: 50 * (rank == turns[step]))
    assert outcome(why(job)) == ("slow", ["rotating"], [])


def test_spells_that_move_have_no_culprit(why):
    job, _ = jobs.data_parallel(16, delay=lambda rank, step: 50 * (rank == step // 10))
    assert outcome(why(job)) == ("slow", ["rotating"], [])


def test_a_host_that_turns_slow_in_a_short_run(why):
    job, _ = jobs.tensor_and_data(steps=20, delay=slow(4, 5, 6, 7, since=10), host_ranks=4)
    assert outcome(why(job)) == late(4, 5, 6, 7)


def test_uneven_work_has_no_culprit(why):
    assert outcome(why(jobs.data_parallel(16, jitter=0.15)[0])) == ("slow", ["rotating"], [])


def test_a_late_rank_stands_out_among_moving_pauses(why):
    turns = random.Random(1).choices(range(16), k=50)
    job, _ = jobs.data_parallel(16, delay=lambda rank, step: 40 * (rank == turns[step]) + 60 * (rank == 7))
    assert why(job)["culprits"] == [7]


def test_transfers_against_their_like_and_their_past(why):
    verdict = why(jobs.tensor_and_data(transfer=lambda group, step: 8 if group == 2 else 2)[0])
    assert outcome(verdict) == ("slow", ["slow_transfer"], [])
    assert verdict["findings"][0]["evidence"]["comm"] == "tensor2"
    verdict = why(jobs.data_parallel(transfer=lambda step: 25 if step >= 25 else 5)[0])
    assert outcome(verdict) == ("slow", ["slow_transfer"], [])
    assert verdict["findings"][0]["evidence"]["compared_with"] == "past"


def test_a_link_of_a_ring_that_slows_down(why):
    """Each call sends to one neighbour and receives from the other, and its two parts are timed apart."""
    ring = []
    for step in range(40):
        start_ns = EPOCH + (step * 105 + max(step - 20, 0) * 40) * MS
        ends = [start_ns + (45 if sender == 2 and step >= 20 else 5) * MS + sender * 1000 for sender in range(4)]
        for rank in range(4):
            parts = [
                {"dir": way, "peer": peer % 4, "bytes": 1 << 26, "index": step, "start_ns": start_ns, "end_ns": end_ns}
                for way, peer, end_ns in [("send", rank + 1, ends[rank]), ("recv", rank - 1, ends[rank - 1])]
            ]
            call = {"type": "op", "op": "sendrecv", "rank": rank, "comm": "ring", "comm_rank": rank, "comm_size": 4}
            end_ns = max(ends[rank], ends[rank - 1])
            ring.append(call | {"seq": step, "start_ns": start_ns, "end_ns": end_ns, "peers": parts})
    verdict = why(ring)
    assert ("slow_transfer", [2, 3]) in [(finding["kind"], finding["ranks"]) for finding in verdict["findings"]]


def test_a_changed_algorithm_is_named(why):
    job, _ = jobs.data_parallel(transfer=lambda step: 25 if step >= 25 else 5)
    verdict = why([op | {"algo": "tree" if op["seq"] >= 25 else "ring"} for op in job])
    assert "tree instead of ring" in verdict["summary"]


def test_connection_set_up_is_not_lateness(why):
    assert outcome(why(jobs.tensor_and_data(delay=slow(3, ms=8, until=1), steps=4)[0])) == HEALTHY
    verdict = why(jobs.data_parallel(delay=slow(3, ms=9000, until=1), transfer=lambda step: 5 if step else 4000)[0])
    assert outcome(verdict) == HEALTHY and verdict["coverage"]["notes"] == []


@pytest.mark.parametrize(("where", "early_ms"), [("host", 0), ("device", 500), ("unknown", 110)])
def test_enqueue_times_say_where(why, where, early_ms):
    job, _ = jobs.data_parallel(delay=slow(2))
    verdict = why([op | {"enqueue_ns": op["start_ns"] - early_ms * MS - 10_000} for op in job])
    assert verdict["findings"][0]["evidence"]["where"] == where


def test_a_few_starts_before_their_enqueues_do_not_move_the_place(why):
    job, _ = jobs.data_parallel(delay=slow(2))
    lead_ms = [-900 if op["rank"] == 2 and op["seq"] < 3 else 500 for op in job]
    verdict = why([op | {"enqueue_ns": op["start_ns"] - ms * MS} for op, ms in zip(job, lead_ms, strict=True)])
    assert verdict["findings"][0]["evidence"]["where"] == "device"


def test_waiting_for_a_rank_that_is_left_out_is_no_slow_transfer(why):
    job, _ = jobs.tensor_and_data(delay=slow(5, since=20), host_ranks=4)
    assert outcome(why(job, "--ranks", "0-4,6-15")) == ("inconclusive", [], [])


def test_leaving_a_victim_out_does_not_hide_the_culprit(why):
    job, _ = jobs.tensor_and_data(tensor=2, delay=slow(2))
    assert outcome(why(job, "--ranks", "0-6")) == late(2)


@pytest.mark.parametrize("shape", SHAPES)
def test_clocks_do_not_matter(why, shape):
    def skewed(op, key):
        return op[key] + (op["rank"] % 3 - 1) * (5 * SECOND + (op[key] - EPOCH) // 20_000)

    job, _ = shape(delay=slow(5))
    plain = why(job)
    apart = why([op | {key: skewed(op, key) for key in ("start_ns", "end_ns")} for op in job])
    assert outcome(apart) == outcome(plain) == late(5)
    assert apart["slowdown"] == pytest.approx(plain["slowdown"], rel=0.01)


@pytest.mark.parametrize("shape", SHAPES)
def test_lost_records_and_absent_ranks_blame_no_victim(why, shape):
    job, _ = shape(delay=slow(5, ms=60))
    assert why([op for op in job if op["rank"] != 5])["culprits"] == []
    assert why([op for op in job if op["rank"] != 1 or op["seq"] % 7 != 3])["culprits"] == [5]
    assert why([op | {"suspect": True} if op["rank"] == 1 and op["seq"] % 2 else op for op in job])["culprits"] == [5]


def test_groups_that_share_no_communicator_are_judged_apart(why):
    job, _ = jobs.tensor_and_data(delay=slow(5, ms=60))
    assert why([op for op in job if op["comm"].startswith("tensor")])["culprits"] == [5]


def test_too_little_is_inconclusive(why):
    assert why(jobs.data_parallel(steps=2)[0])["verdict"] == "inconclusive"
    untimed = [op | {"start_ns": None, "end_ns": None, "state": "done"} for op in jobs.data_parallel()[0]]
    assert why(untimed)["verdict"] == "inconclusive"


@pytest.mark.parametrize("seed", range(4))
def test_nonsense_does_no_harm(why, seed):
    chance = random.Random(seed)
    extremes = [1, EPOCH, EPOCH + 1, (1 << 62) - 1]
    job = jobs.pipeline(steps=8)[0] + jobs.overlapped(steps=20)[0]
    for op in chance.sample(job, len(job) // (3 if seed % 2 else 100)):
        times = sorted(chance.choices(extremes + [op["start_ns"], op["end_ns"]], k=2))
        op |= chance.choice([{"seq": chance.choice(extremes)}, {"seq": 2}, {"start_ns": times[0], "end_ns": times[1]}])
    assert why(job)["coverage"]["ops"] > 0
