"""Why a job has stopped, on hand-made jobs with GPUs."""

from dataclasses import replace
from signal import SIGKILL

import pytest
from support.evidence import BARRIER, FETCH, LOADING, LOCKED, ON_GPU, STDLIB, TORCH, asleep, count, late, python, stay
from support.records import EPOCH, MS, SECOND
from support.stuck_jobs import STALL, Job

ALL = [0, 1, 2, 3]
OTHERS = [0, 1, 3]
NAPPING = asleep("hrtimer_nanosleep", "/job/retry.py:9 in back_off")
ON_STORAGE = asleep("rpc_wait_bit_killable", "/job/index.py:15 in look_up", state="uninterruptible")
AWAITING_WORKER = asleep("futex_wait_queue", f"{STDLIB}/queue.py:180 in get", FETCH[1])
AWAITING_REQUEST = asleep("futex_wait_queue", f"{STDLIB}/queue.py:171 in get", "/job/serve.py:20 in next_request")
FOLLOWING = asleep("futex_wait_queue", f"{TORCH}/distributed/distributed_c10d.py:2700 in broadcast")
CASES = {}


def case(verdict, culprits, cause, line=None, drains=()):
    def register(build):
        CASES[build.__name__] = build, (verdict, culprits, cause, line, list(drains))
        return build

    return register


def absent(doing):
    return stay(stay(Job(4).train().stick(OTHERS).end(), OTHERS, ON_GPU), [2], doing)


def stalled():
    return Job(6).train().stick(range(6)).end()


def silent(usual, odd=None):
    return stay(stay(Job(4).train().end(), OTHERS, usual), [2], odd or usual)


@case("hung", [2], "lock", 31)
def a_lock():
    return absent(LOCKED)


@case("hung", [2], "io", 15)
def storage_that_does_not_answer():
    return absent(ON_STORAGE)


@case("hung", [2], "data_loading", 106)
def a_loader_s_worker():
    return stay(absent(AWAITING_WORKER), [2], LOADING, role="child", reason="dump")


@case("hung", [2], "data_loading")
def a_loader_and_no_stacks():
    job = Job(4).train().stick(OTHERS).end()
    job.add(2, "activity", kind="data_loading", start_ns=job.clock(2, job.now))
    return job


def beside_the_gil_s_holder(doing):
    job = Job(4).train().stick(OTHERS).end()
    for ago in range(10, 0, -1):
        ns = job.clock(2, job.now + STALL - ago * 100 * MS)
        job.add(2, "sample", **replace(doing, gil="elsewhere").sample(ns))
        job.add(2, "sample", **python("/job/upload.py:3 in compress").sample(ns, role="other"))
    return job


@case("hung", [2], "user_code", 3)
def another_thread_holds_the_gil():
    return beside_the_gil_s_holder(LOCKED)


@case("hung", [2], "user_code", 3)
def a_thread_keeps_the_gil_from_its_start():
    starting = asleep("futex_wait_queue", f"{STDLIB}/threading.py:355 in wait", f"{STDLIB}/threading.py:999 in start")
    return beside_the_gil_s_holder(starting)


@case("hung", [2], "lock", 20)
def a_busy_thread_is_not_why_a_queue_is_empty():
    return beside_the_gil_s_holder(AWAITING_REQUEST)


@case("hung", [2], "unknown", 40)
def spinning_may_be_a_wait_for_the_gpu():
    return absent(ON_GPU)


@case("hung", [2], "unknown")
def samples_from_before_the_last_call_say_nothing():
    return stay(Job(4), [2], LOCKED).wait(STALL).train().stick(OTHERS).end()


@case("hung", [2], "gpu_error", drains=["gpu-01"])
def a_gpu_falls_off_the_bus():
    return count(absent(ON_GPU), [2], "gpu_xid", 79)


@case("hung", [4], "gpu_error", drains=["gpu-02"])
def an_ecc_error_names_the_rank_of_a_stalled_transfer():
    return count(stalled(), [4], "gpu_ecc_errors", 1)


@case("hung", [], "unknown")
def an_xid_of_the_program_s_own():
    return count(stalled(), [4], "gpu_xid", 31)


@case("hung", [], "unknown")
def an_xid_long_before():
    return count(stalled(), [4], "gpu_xid", 79, after=-600 * SECOND)


def lose_port(ranks, after=2 * SECOND):
    return count(
        count(stalled(), range(6), "port_up", 1, -3600 * SECOND, "mlx5_0:1"), ranks, "port_up", 0, after, "mlx5_0:1"
    )


@case("hung", [4, 5], "network_error", drains=["gpu-02"])
def a_port_goes_down():
    return lose_port([4, 5])


@case("hung", [], "unknown")
def a_port_that_was_down_all_along():
    return count(lose_port([4, 5], -600 * SECOND), [4, 5], "port_up", 0, part="mlx5_0:1")


@case("hung", [], "unknown")
def every_host_loses_a_port():
    return lose_port(range(6))


@case("hung", [], "unknown")
def timeouts_follow_a_dead_peer_too():
    return count(stalled(), [4, 5], "port_timeouts", 5000, part="mlx5_0:1")


def fails_with(exception, message):
    job = Job(4).train().fail([2], exception, message).reap(OTHERS, 100 * MS, stopped=True).end(0)
    return count(job, [2], "gpu_xid", 48)


@case("dead", [2], "gpu_error", drains=["gpu-01"])
def a_cuda_error_from_the_hardware():
    return fails_with("RuntimeError", "CUDA error: uncorrectable ECC error encountered")


@case("dead", [2], "exception")
def an_exception_of_the_program_s_own_stays_so():
    return fails_with("KeyError", "label")


@case("dead", [2], "out_of_memory")
def a_neighbour_saw_the_kernel_kill_it():
    job = Job(4).train().reap([2], signal=SIGKILL).reap(OTHERS, 500 * MS, stopped=True).end(0)
    return count(job, [3], "oom_kills", 1, after=300 * MS)


@case("hung", [2], "user_code", 9)
def one_rank_never_comes_to_a_cpu_barrier():
    return silent(BARRIER, NAPPING)


@case("hung", [2], "lock", 31)
def the_others_spin_in_a_custom_all_reduce():
    return silent(ON_GPU, LOCKED)


@case("hung", [2], "user_code", 9)
def the_others_wait_at_a_barrier_of_multiprocessing():
    frames = "multiprocessing/synchronize.py:268 in wait", "threading.py:722 in _wait", "threading.py:687 in wait"
    return silent(asleep("futex_wait_queue", *(f"{STDLIB}/{frame}" for frame in frames)), NAPPING)


@case("hung", [2], "lock", 31)
def the_others_poll_on_one_line():
    return silent(NAPPING, LOCKED)


@case("inconclusive", [], "unknown", 20)
def an_idle_server_whose_workers_poll():
    return silent(NAPPING, AWAITING_REQUEST)


@case("hung", [], "unknown", 15)
def storage_blocks_most_ranks_and_a_lock_the_other():
    return silent(ON_STORAGE, LOCKED)


@case("hung", [], "io", 15)
def every_rank_is_blocked_on_storage():
    return silent(ON_STORAGE)


@case("inconclusive", [], "unknown", 9)
def every_rank_sleeps():
    return silent(NAPPING)


@case("inconclusive", [], "unknown", 40)
def every_rank_computes():
    return silent(ON_GPU)


@case("inconclusive", [], "unknown", 90)
def an_idle_server():
    return silent(FOLLOWING, AWAITING_REQUEST)


@pytest.mark.parametrize("name", CASES)
def test_cause(rankscope, tmp_path, name):
    build, expected = CASES[name]
    job = build().write(tmp_path)
    answer = rankscope.why(job)
    cause = answer["findings"][0]["cause"]
    line = cause["frames"][0]["line"] if cause["frames"] else None
    drains = [row.split("\t")[0] for row in rankscope("why", "-f", "drain", job, status=None).stdout.splitlines()]
    assert (answer["verdict"], answer["culprits"], cause["kind"], line, drains) == expected
    assert line is None or "py-spy" not in answer["findings"][0]["advice"]
    if cause["kind"] != "unknown" or answer["findings"][0]["kind"] == "silent":
        assert rankscope("why", "-f", "hostlist", job, status=None).stdout.split() == drains


@pytest.mark.parametrize("ns", [None, 0, 2**62 - 1])
def test_evidence_with_extreme_times_and_values(rankscope, tmp_path, ns):
    for job in (absent(LOCKED), late(LOADING)):
        keys = {"host": "gpu-01", "rank": 2, "ns": ns, "start_ns": 1, "end_ns": ns}
        job.records[:0] = [
            *({"type": "counter", "metric": m, "value": 2**63 - 1, **keys} for m in ("cpu_ns", "gpu_ecc_errors") * 2),
            {"type": "activity", "kind": "garbage_collection", **keys},
            {"type": "sample", "stack": "\n:1 in \n", **keys},
        ]
        path = job.write(tmp_path)
        assert rankscope.why(path)["culprits"] == [2]
        rankscope("stacks", path)
        rankscope("report", "-o", tmp_path / "report.html", path)


def test_a_slowness_does_not_hide_that_the_job_failed(rankscope, tmp_path):
    job = late(LOADING)
    job.records.append({"type": "termination", "role": "command", "end_ns": EPOCH + job.now, "status": 1})
    answer = rankscope.why(job.write(tmp_path))
    assert answer["verdict"] == "slow"
    assert "the job failed (exit status 1), and its records do not show a rank at fault" in answer["coverage"]["notes"]
