"""Why a rank is late, on hand-made jobs with GPUs."""

import json
import re

import pytest
from support import evidence, paced_jobs, records
from support.evidence import FORWARD, LOADING, LOCKED, ON_GPU, STDLIB, TORCH, SlowJob, asleep, late, python
from support.records import EPOCH, MS, SECOND

SAVING = asleep("folio_wait_bit", f"{TORCH}/serialization.py:900 in _save", "/job/state.py:8 in persist")
READING = asleep("rpc_wait_bit_killable", "/job/index.py:15 in look_up", state="uninterruptible")
QUEUED = asleep("futex_wait_queue", f"{STDLIB}/threading.py:355 in wait", "/job/log.py:5 in flush")
RECOMPUTING = python("/job/model.py:70 in block", f"{TORCH}/utils/checkpoint.py:488 in checkpoint")
SCORING = python("/job/metrics.py:21 in score")
CASES = {}


def case(cause, line=None, action="fix_program", hosts=""):
    def register(build):
        CASES[build.__name__] = build, (cause, line, action, hosts)
        return build

    return register


def unexplained(line=None):
    return case("unknown", line, "investigate", "gpu-01\n")


@case("data_loading", 106)
def a_loader_that_only_samples_show():
    return late(LOADING)


@case("data_loading", 106)
def a_measured_loader_that_costs_five_percent():
    return late(LOADING.measured("data_loading"), 6 * MS, steps=100)


@case("data_loading", 106)
def hosts_whose_clocks_are_an_hour_apart():
    return late(LOADING, skew=3600 * SECOND)


@case("data_loading", 106)
def a_loader_that_turns_slow_near_the_end():
    return SlowJob(lambda rank, step: [(LOADING, 80 * MS)] if rank == 2 and step >= 80 else [], steps=100)


@case("checkpoint", 8)
def a_checkpoint_on_one_rank():
    return late(SAVING, 500 * MS, every=6)


@case("user_code", 70)
def activation_checkpointing_is_no_checkpoint():
    return late(RECOMPUTING)


@case("garbage_collection", 21)
def a_collection_has_no_frame_of_its_own():
    return late(SCORING.measured("garbage_collection"))


@case("lock", 31)
def a_lock():
    return late(LOCKED)


@case("lock", 5)
def a_wait_for_another_thread():
    return late(QUEUED)


@case("io", 15, "investigate")
def storage():
    return late(READING)


@case("user_code", 21)
def more_python():
    return late(SCORING)


@case("user_code", 50)
def many_lines_under_one_call():
    def extra(rank, _step):
        lines = [python(f"/job/metrics.py:{line} in score", "/job/train.py:50 in validate") for line in range(8)]
        return [(doing, 10 * MS) for doing in lines if rank == 2]

    return SlowJob(extra)


@case("checkpoint", 21)
def a_phase_that_says_what_it_is():
    return late(SCORING.measured("phase", "Write ckpt"))


@case("cpu_starved", None, "investigate")
def another_process_on_its_core():
    return late(FORWARD).share("cpu_ns", 0.98, r2=0.62).share("run_queue_ns", 0.01, r2=0.38)


@case("user_code", 21)
def more_work_on_a_busy_host_is_not_starving():
    return late(SCORING).share("cpu_ns", 0.3, r2=0.5).share("run_queue_ns", 0.3, r2=0.5)


@case("user_code", 21)
def more_work_without_a_gpu_on_a_host_so_busy_that_it_is_mostly_queueing():
    job = late(SCORING).share("cpu_ns", 0.004, r2=0.02).share("run_queue_ns", 0.15, r2=0.6)
    for record in job.records:
        if record["type"] == "op":
            record["timing"] = "host"
        elif ON_GPU.frames[0] in record.get("stack", ""):
            record |= evidence.BARRIER.sample(record["ns"])
    return job


@case("data_loading", 106)
def the_commonest_line_of_a_loader_s_workers():
    job = late(asleep("do_poll", f"{STDLIB}/selectors.py:415 in select", evidence.FETCH[1]).measured("data_loading"))
    for tenth in range(10, 40):
        doing = python("/job/shards.py:50 in pad", *evidence.FETCH) if tenth % 3 == 0 else LOADING
        job.add(2, "sample", **doing.sample(tenth * 100 * MS, role="child"))
    return job


@case("memory_pressure", None, "investigate")
def a_host_that_swaps():
    return late(FORWARD).share("memory_pressure_ns", 0, r2=0.35)


@case("gpu_throttled", None, "drain", "gpu-01\n")
def a_hot_gpu():
    return late(ON_GPU, on_device=True).level("gpu_clock_mhz", 1980, r2=1200).level("gpu_throttle_reasons", 4, r2=0x40)


@case("gpu_throttled", None, "drain", "gpu-01\n")
def a_low_clock_with_no_reason_given():
    return late(ON_GPU, on_device=True).level("gpu_clock_mhz", 2100, r2=1300)


@case("data_loading", 106)
def a_gpu_that_idles_has_a_low_clock_too():
    return late(LOADING).level("gpu_clock_mhz", 2100, r2=1300)


@unexplained()
def a_stack_does_not_explain_a_slow_gpu():
    return late(SCORING.measured("data_loading"), on_device=True)


@unexplained(55)
def a_host_that_spins_may_be_waiting_for_its_own_gpu():
    return late(evidence.Doing(("/job/router.py:55 in count_tokens",), "running"))


@unexplained()
def every_line_is_slower():
    usual = [(python(f"/job/model.py:{line} in forward"), 20 * MS) for line in range(5)]
    return SlowJob(lambda rank, _: [(doing, 6 * MS) for doing, _ in usual if rank == 2], usual=usual)


@pytest.mark.parametrize("name", CASES)
def test_cause(rankscope, tmp_path, name):
    build, expected = CASES[name]
    job = build().write(tmp_path)
    answer = rankscope.why(job)
    assert (answer["verdict"], answer["culprits"]) == ("slow", [2])
    cause = answer["findings"][0]["cause"]
    line = cause["frames"][0]["line"] if cause["frames"] else None
    hosts = rankscope("why", "--format", "hostlist", job, status=10).stdout
    assert (cause["kind"], line, answer["action"], hosts) == expected


def test_the_text_gives_the_line_and_advice_that_fits(rankscope, tmp_path):
    text = " ".join(rankscope("why", late(LOADING.measured("data_loading")).write(tmp_path), status=10).stdout.split())
    assert re.search(
        r"Why rank 2 spends 60(\.0)? ms a step more than its peers waiting for its DataLoader, at sh", text
    )
    assert "Stack /job/shards.py:106 in decode" in text
    assert "Next fix_program: See what that rank reads" in text
    assert "GPU" not in text and "py-spy" not in text


def test_the_pauses_of_a_rank_alone_in_its_stage(rankscope, tmp_path):
    pause_ms = 200
    receiving = asleep(
        "futex_wait_queue", f"{TORCH}/distributed/distributed_c10d.py:2400 in recv", "/job/pipe.py:3 in run"
    )
    job = paced_jobs.Job(3)
    samples = []

    def spend(rank, doing, since_ms):
        for tick in range(int(since_ms // 50) + 1, int(job.now[rank] // 50) + 1):
            samples.append({"type": "sample", "rank": rank} | doing.sample(EPOCH + tick * 50 * MS))

    def work(rank, doing, ms):
        since_ms = job.now[rank]
        job.work(rank, ms)
        spend(rank, doing, since_ms)

    def wait(call, *arguments):
        before = list(job.now)
        call("pipe", [0, 1, 2], *arguments)
        for rank in range(3):
            spend(rank, receiving, before[rank])

    for step in range(50):
        work(0, SCORING, pause_ms * (step % 8 == 7))
        for order in [[0, 1, 2]] * 6 + [[2, 1, 0]] * 6:
            for place, rank in enumerate(order):
                work(rank, FORWARD, 12)
                if place < 2:
                    wait(job.hand_over, rank, order[place + 1])
        wait(job.meet, 1)
    answer = rankscope.why(records.write(tmp_path / "job.ndjson", job.records + samples))
    cause = answer["findings"][0]["cause"]
    assert (answer["culprits"], cause["kind"], cause["frames"][0]["line"]) == ([0], "user_code", 21)


def test_ranks_that_take_turns_to_collect_garbage(rankscope, tmp_path):
    collecting = SCORING.measured("garbage_collection")
    answer = rankscope.why(
        SlowJob(lambda rank, step: [(collecting, 200 * MS)] * (step % 8 == 2 * rank)).write(tmp_path)
    )
    first = answer["findings"][0]
    assert (first["kind"], first["cause"]["kind"], answer["action"]) == (
        "rotating",
        "garbage_collection",
        "fix_program",
    )


def test_ranks_that_take_turns_to_wait_for_a_cpu_need_no_rebalancing(rankscope, tmp_path):
    job = SlowJob(lambda rank, step: [(FORWARD.measured("phase"), (0, 10, 14, 45)[(rank + step) % 4] * MS)], steps=60)
    for work in [record for record in job.records if record["type"] == "activity"]:
        ns = work["end_ns"] - work["start_ns"]
        job.records.append(work | {"type": "counter", "metric": "run_queue_ns", "value": ns})
    answer = rankscope.why(job.share("cpu_ns", 0.5).write(tmp_path))
    first = answer["findings"][0]
    assert (first["kind"], first["cause"]["kind"], answer["action"]) == ("rotating", "cpu_starved", "investigate")


def test_a_hot_gpu_does_not_drain_another_late_host(rankscope, tmp_path):
    job = SlowJob(lambda rank, _: [(ON_GPU, {2: 60 * MS, 5: 55 * MS}.get(rank, 0))], size=8, on_device=True)
    path = job.level("gpu_clock_mhz", 1980, r2=1200).write(tmp_path)
    assert rankscope.why(path)["culprits"] == [2, 5]
    assert "gpu-02" not in rankscope("why", "--format", "drain", path, status=10).stdout


def test_every_rank_waits_for_its_loader(rankscope, tmp_path):
    answer = rankscope.why(SlowJob(lambda *_: [(LOADING.measured("data_loading"), 99 * MS)]).write(tmp_path))
    assert answer["verdict"] == "healthy"
    assert answer["summary"].endswith("but every rank spends about 49% of its time waiting for its DataLoader.")
    assert answer["loading_share"] == pytest.approx(0.49, abs=0.01) and "more workers" in answer["advice"]
    assert rankscope.why(late(LOADING).write(tmp_path))["loading_share"] is None


def test_watch_gives_the_cause(rankscope, tmp_path):
    late(LOADING).write(tmp_path)
    event = json.loads(rankscope("watch", "--until-end", tmp_path, status=None).stdout.splitlines()[0])
    assert (event["cause"]["kind"], event["action"]) == ("data_loading", "fix_program")


def test_metrics_give_the_cause_and_none_of_the_job_s_text(rankscope, tmp_path):
    late(LOADING).write(tmp_path)
    text = rankscope("metrics", "--keep", "36500d", tmp_path).stdout
    assert re.findall(r"^rankscope_(\w*cause)\{job_id=\"[^\"]*\",(.*)\} 1$", text, re.M) == [
        ("cause", 'cause="data_loading",action="fix_program"'),
        ("rank_cause", 'rank="2",Hostname="gpu-01",cause="data_loading",action="fix_program"'),
    ]
    assert "shards" not in text
