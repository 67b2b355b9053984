"""Whatever goes wrong around it, the job finishes, with one warning for each cause, and the counts add up."""

import random
import shutil
import signal

import pytest
from support.builds import RELEASE, TSAN
from support.load import account, account_so_far, finish_load, run_load, start_load, wait_for_recorded, wait_for_segment
from support.script import MS, Script
from support.servers import wait_for

TABLE_SLOTS = 65_536
FLAT_KB = 4096


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "trace"


@pytest.mark.parametrize("ending", ["finalize", "exit"])
def test_everything_is_written_when_the_job_ends(trace, ending):
    report = run_load(RELEASE, trace, ending=ending, groups=1)
    assert (account(trace), report["log"]) == ((1000, 0), [])
    assert len(RELEASE.records(trace, kind="exit")) == 1


def test_everything_is_written_unasked_before_a_crash(trace):
    process = start_load(RELEASE, trace, ending="crash", groups=1)
    wait_for_recorded(trace, 1000)
    assert finish_load(process, -signal.SIGABRT)["log"] == []
    assert account(trace) == (1000, 0) and RELEASE.records(trace, kind="exit") == []


@pytest.mark.parametrize("seed", range(4))
def test_sigkill_leaves_all_that_was_written_and_nothing_twice(trace, seed):
    """How much of the last moment is lost is measured by bench/bench_sigkill.py."""
    process = start_load(RELEASE, trace, ops=10**9, rate=2000)
    count = random.Random(seed).randrange(500, 2500)
    wait_for_recorded(trace, count)
    process.kill()
    process.communicate()
    numbers = sorted(op["seq"] for op in RELEASE.records(trace))
    assert numbers[:count] == list(range(count)) and len(set(numbers)) == len(numbers)


def test_operations_in_flight_outlive_sigkill(plugin_build, tmp_path, trace):
    script = Script()
    script.init()
    script.kernel(script.coll(0))
    stuck = script.coll(1)
    script.end_channel(script.begin_channel(stuck, 0))
    script.begin_channel(stuck, 1)
    script.coll(2)
    script.line("await")
    process = script.spawn(plugin_build, tmp_path)
    wait_for_recorded(trace, 3)
    enqueued_ns = RELEASE.records(trace)[-1]["enqueue_ns"]
    wait_for(lambda: RELEASE.records(trace, kind="alive")[-1]["ns"] > enqueued_ns + 300 * MS, "later heartbeats")
    process.kill()
    process.communicate()
    ops = RELEASE.records(trace)
    assert [(op["seq"], op["state"]) for op in ops] == [(0, "done"), (1, "started"), (2, "enqueued")]
    assert [span["channel"] for span in ops[1]["channel_spans"]] == [1]


def test_the_watchdog_speaks_once_each_way(plugin_build, tmp_path, trace):
    script = Script()
    script.init()
    script.kernel(script.coll(0), ms=1500)
    script.kernel(script.coll(1))
    script.sleep(500)
    script.finalize()
    _, log = script.play(plugin_build, tmp_path, env={"RANKSCOPE_HANG_AFTER": "300ms"})
    stuck, recovered = log.splitlines()
    assert "rank 0" in stuck and "is stuck" in stuck and "all_reduce seq 0" in stuck and "has recovered" in recovered
    assert [(op["state"], op.get("suspect")) for op in RELEASE.records(trace)] == [("done", None)] * 2


@pytest.mark.parametrize(("timer", "state"), [("300ms", "aborted"), ("60s", "done")])
def test_a_stall_that_ends_with_its_communicator_is_not_trusted(plugin_build, tmp_path, trace, timer, state):
    script = Script()
    script.init()
    script.kernel(script.coll(0), ms=900)
    script.finalize()
    script.play(plugin_build, tmp_path, env={"RANKSCOPE_HANG_AFTER": timer})
    (op,) = RELEASE.records(trace)
    assert (op["state"], op.get("suspect", False)) == (state, state == "done")


def bad_disk(tmp_path, mode):
    flag = tmp_path / "is-bad"
    flag.touch()
    return flag, {"LD_PRELOAD": RELEASE.driver("bad_disk.so"), "BAD_DISK": mode, "BAD_DISK_WHILE": flag}


def test_a_full_disk_is_one_warning_and_a_counted_gap(tmp_path, trace):
    flag, env = bad_disk(tmp_path, "full")
    process = start_load(RELEASE, trace, env=env, ops=10**9, rate=5000, until_input_ends=1)
    assert "No space left" in process.stderr.readline()
    wait_for(lambda: flag.stat().st_size >= 4, "several writes to fail")
    flag.unlink()
    wait_for_recorded(trace)
    report = finish_load(process)
    recorded, dropped = account(trace)
    assert recorded > 0 and dropped > 0 and recorded + dropped == report["issued"] and report["log"] == []
    assert "damaged" not in RELEASE("stats", trace).stderr


def test_a_write_that_never_returns_holds_nothing_up(tmp_path, trace):
    _, env = bad_disk(tmp_path, "stuck")
    report = run_load(RELEASE, trace, env=env, ops=3_000_000)
    assert report["final_kb"] - report["halfway_kb"] < FLAT_KB
    assert 1 <= len(report["log"]) == len(set(report["log"])) <= 3


def test_what_a_stuck_disk_lost_is_counted_when_it_comes_back(tmp_path, trace):
    flag, env = bad_disk(tmp_path, "stuck")
    process = start_load(RELEASE, trace, env=env, ops=10**9, until_input_ends=1)
    assert "dropped, and counted" in process.stderr.readline()
    flag.unlink()
    wait_for(lambda: account_so_far(trace)[1] > 0, "the gap to be written", pause=0.5)
    report = finish_load(process)
    recorded, dropped = account(trace)
    assert dropped > 0 and recorded + dropped == report["issued"]


@pytest.mark.parametrize("limit", [0, 40_000])
def test_a_file_size_limit_does_not_kill_the_job(trace, limit):
    report = run_load(RELEASE, trace, wrapper=["prlimit", f"--fsize={limit}"], ops=20_000)
    assert len(report["log"]) == (limit == 0)
    assert limit == 0 or account(trace) == (20_000, 0)


def test_an_unwritable_folder_is_one_warning(plugin_build, tmp_path):
    (tmp_path / "file").touch()
    (warning,) = run_load(plugin_build, tmp_path / "file" / "trace", reloads=2)["log"]
    assert "cannot create" in warning and str(tmp_path / "file") in warning


def test_nonsense_settings_fall_back_with_a_warning_each(plugin_build, trace):
    nonsense = {"LEVEL": "loud", "HANG_AFTER": "-1", "MAX_BYTES": "9" * 40, "PROVIDERS": "\x1b[2J", "SOCKET": "s" * 200}
    nonsense |= {"LEVL": "gpu", "KERNEL_STEP_BIT": "6"}
    report = run_load(plugin_build, trace, env={f"RANKSCOPE_{name}": value for name, value in nonsense.items()})
    log = "\n".join(report["log"])
    assert len(report["log"]) == len(nonsense) and "did you mean RANKSCOPE_LEVEL" in log and "\x1b" not in log
    assert account(trace) == (1000, 0)


def test_a_forked_child_records_nothing_of_its_parents(trace):
    assert run_load(RELEASE, trace, forks=20)["log"] == []
    assert account(trace) == (1000, 0) and len(list(trace.iterdir())) == 1


@pytest.mark.parametrize("churn", [{"reloads": 9, "ops": 100}, {"comms": 1000, "ops": 1}, {"threads": 1}], ids=str)
@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
def test_nothing_is_lost_to_churn(plugin_build, trace, churn, sanitizer):
    assert run_load(TSAN if sanitizer == "tsan" else plugin_build, trace, **churn)["log"] == []
    assert account(trace) == (1000, 0)


def test_short_lived_communicators_leave_memory_flat(trace):
    report = run_load(RELEASE, trace, comms=10_000, ops=10, flush_every=1000)
    assert report["final_kb"] - report["halfway_kb"] < FLAT_KB and account(trace) == (100_000, 0)


def test_missing_stops_leak_nothing(trace):
    """A table that kept these would be full, and drop operations, after half as many."""
    ops = 4 * TABLE_SLOTS
    assert run_load(RELEASE, trace, ops=ops, lost_stops=50, flush_every=4096)["log"] == []
    assert account(trace) == (ops, 0)


def test_a_full_table_drops_counts_and_recovers(trace):
    report = run_load(RELEASE, trace, ops=100_000, lost_stops=100, groups=1)
    recorded, dropped = account(trace)
    assert dropped > 0 and recorded + dropped == 100_000 and len(report["log"]) == 1


def test_the_quota_keeps_the_newest_and_each_segment_reads_alone(plugin_build, trace):
    run_load(plugin_build, trace, ops=100_000, flush_every=10_000, env={"RANKSCOPE_MAX_BYTES": "128K"})
    segments = sorted(trace.iterdir())
    assert len(segments) > 2 and sum(segment.stat().st_size for segment in segments) <= 128 * 1024
    kept = sorted(op["seq"] for op in RELEASE.records(trace))
    assert kept[0] > 0 and kept == list(range(kept[0], 100_000))
    assert {gap["cause"] for gap in RELEASE.records(trace, kind="gap")} == {"rotated"}
    assert {(op["rank"], op["comm_name"]) for op in RELEASE.records(segments[1])} == {(0, "world")}


@pytest.mark.parametrize("ends_at_once", [False, True])
def test_a_removed_folder_is_one_warning_and_a_new_segment(plugin_build, trace, ends_at_once):
    process = start_load(plugin_build, trace, ops=10**9, rate=200, until_input_ends=1)
    wait_for_recorded(trace)
    shutil.rmtree(trace)
    if not ends_at_once:
        wait_for_segment(trace, process)
        assert RELEASE("ctl", trace, "--level", "channel").stdout == "rank 0: now at level channel\n"
    report = finish_load(process)
    assert len(report["log"]) == 1 and f"{trace} was removed" in report["log"][0]
    (segment,) = trace.iterdir()
    kept = sorted(op["seq"] for op in RELEASE.records(segment))
    assert kept == list(range(report["issued"] - len(kept), report["issued"])) and len(kept) < report["issued"]
    assert [gap["cause"] for gap in RELEASE.records(segment, kind="gap")] == ["rotated"]
    assert len(RELEASE.records(segment, kind="exit")) == 1


def test_a_restart_neither_overwrites_nor_mixes(trace):
    for ops in (30, 20):
        run_load(RELEASE, trace, ops=ops)
    assert len(list(trace.iterdir())) == 2 and account(trace) == (20, 0)
    assert RELEASE.stats("--run", "1", trace)["ranks"][0]["ops"] == 30
