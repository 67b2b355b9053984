"""Changing what a running job records."""

import json
import os
import time
from collections import Counter

import pytest
from support.builds import RELEASE, TSAN
from support.load import account, finish_load, start_load, wait_for_recorded, wait_for_segment
from support.script import BITS, Script
from support.servers import wait_for

NOBODY = 65534
REQUEST = ".rankscope-request"
SMALL_JOB, LARGE_JOB = 4, 100_000


def pause(script):
    """Prints the mask, and waits for the test."""
    script.line("say", "mask")
    script.line("await")


def wait_for_pause(process):
    return int(process.stdout.readline().split()[1])


def resume(process):
    process.stdin.write("\n")
    process.stdin.flush()


def finish(process):
    log = process.communicate(timeout=60)[1]
    assert process.returncode == 0, log
    return log


def test_the_gate_acts_at_an_operations_start_and_the_kernel_bit_stays(rankscope, plugin_build, tmp_path):
    script = Script()
    script.init()
    send = {"func": "Send", "peer": 1}
    in_flight = script.coll(0)
    pause(script)
    script.kernel(in_flight)
    script.kernel(script.group(send)[0])
    unrecorded = script.coll(1)
    pause(script)
    script.kernel(unrecorded)
    script.kernel(script.group(send)[0])
    script.finalize()
    process = script.spawn(plugin_build, tmp_path)
    trace = tmp_path / "trace"
    wait_for_pause(process)
    wait_for_segment(trace, process)
    assert rankscope("ctl", trace, "--level", "off").stdout == "rank 0: now at level off\n"
    resume(process)
    assert wait_for_pause(process) & BITS["KernelCh"]
    rankscope("ctl", trace, "--level", "channel")
    assert finish(process) == ""
    ops = [(op["op"], op["seq"], op["state"], "channel_spans" in op) for op in RELEASE.records(trace)]
    assert sorted(ops) == [("all_reduce", 0, "done", False), ("send", 1, "done", True)]
    gaps = RELEASE.records(trace, kind="gap")
    assert {gap["cause"] for gap in gaps} == {"off"} and sum(gap["count"] for gap in gaps) == 2


def paused_rank(build, folder, rank=0, abi=6, pauses=1, **env):
    script = Script(abi)
    script.init(rank=rank)
    for _ in range(pauses):
        pause(script)
    process = script.spawn(build, folder, f"script{rank}", env=env)
    process.first_mask = wait_for_pause(process)
    wait_for_segment(folder / "trace", process)
    return process


def test_it_reaches_the_chosen_ranks_and_names_the_silent(rankscope, plugin_build, tmp_path):
    processes = [paused_rank(plugin_build, tmp_path, rank) for rank in range(4)]
    trace = tmp_path / "trace"
    processes[3].kill()
    processes.pop().communicate()
    chosen = rankscope("ctl", trace, "--on", "proxy", "--off", "kernel", "--ranks", "1-2")
    assert chosen.stdout == "ranks 1-2: now recording collective, proxy\n"
    answers = json.loads(rankscope("ctl", trace, "--on", "step", "--json", status=1).stdout)["ranks"]
    assert [(answer["answered"], answer.get("level")) for answer in answers] == [
        (True, "gpu"),
        (True, None),
        (True, None),
        (False, None),
    ]
    assert answers[1]["details"] == ["collective", "proxy", "step"]
    assert "no such rank" in rankscope("ctl", trace, "--level", "gpu", "--ranks", "9", status=1).stderr
    for process in processes:
        finish(process)
    assert all(path.suffix == ".rsc" for path in trace.iterdir())


def test_a_timed_change_goes_back(rankscope, plugin_build, tmp_path):
    def mask():
        resume(process)
        return wait_for_pause(process)

    process = paused_rank(plugin_build, tmp_path, pauses=2000)
    rankscope("ctl", tmp_path / "trace", "--level", "net", "--for", "1h")
    assert mask() == process.first_mask | BITS["ProxyOp"]
    rankscope("ctl", tmp_path / "trace", "--level", "net", "--for", "100ms")
    wait_for(lambda: mask() == process.first_mask, "the level to go back")
    finish(process)


def test_a_large_job_looks_for_requests_less_often(rankscope, tmp_path):
    def start(size):
        strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=%file", "-o", tmp_path / f"{size}.calls"]
        env = {"RANK": 0, "WORLD_SIZE": size}
        return start_load(RELEASE, tmp_path / str(size), env, strace, ops=10**9, rate=10, until_input_ends=1)

    def lookups(size, name):
        return (tmp_path / f"{size}.calls").read_text().count(f'"{tmp_path}/{size}/{name}')

    def wait_for_looks(count):
        wanted = lookups(SMALL_JOB, REQUEST) + count
        wait_for(lambda: lookups(SMALL_JOB, REQUEST) >= wanted, "the small job to look")

    processes = [start(size) for size in (SMALL_JOB, LARGE_JOB)]
    for size in (SMALL_JOB, LARGE_JOB):
        wait_for_recorded(tmp_path / str(size))
    wait_for_looks(2)
    before = lookups(LARGE_JOB, "")
    wait_for_looks(2)
    assert lookups(LARGE_JOB, "") == before > 0
    # On its own host it does not have to look.
    rankscope("ctl", tmp_path / str(LARGE_JOB), "--level", "off", "--wait", "10s")
    for process in processes:
        finish_load(process)


def test_a_request_from_another_host_is_found_by_looking(plugin_build, tmp_path):
    """A new link, like another host's write, is no event that the plugin watches for."""
    process = paused_rank(plugin_build, tmp_path)
    answers = tmp_path / "trace" / ".rankscope-answers"
    answers.mkdir()
    (tmp_path / "request").write_text(f"id={time.time_ns()}\nturn_on=31\n")
    (tmp_path / "request").chmod(0o600)
    os.link(tmp_path / "request", tmp_path / "trace" / REQUEST)
    wait_for(lambda: any("details=31" in answer.read_text() for answer in answers.iterdir()), "the answer")
    assert finish(process) == ""


@pytest.mark.parametrize(("abi", "status"), [(6, 0), (7, 1)])
def test_kernel_events_start_late_only_where_that_is_safe(rankscope, plugin_build, tmp_path, abi, status):
    process = paused_rank(plugin_build, tmp_path, abi=abi, pauses=2, RANKSCOPE_LEVEL="off")
    result = rankscope("ctl", tmp_path / "trace", "--level", "gpu", status=status)
    resume(process)
    assert not process.first_mask & BITS["KernelCh"]
    assert bool(wait_for_pause(process) & BITS["KernelCh"]) == (status == 0) == ("2.31" not in result.stdout)
    finish(process)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's files")
def test_only_the_owner_can_do_it(rankscope, plugin_build, tmp_path):
    process = paused_rank(plugin_build, tmp_path, pauses=2)
    trace = tmp_path / "trace"
    request = tmp_path / "request"
    request.write_text(f"id={time.time_ns()}\nturn_on=31\n")
    os.chown(request, NOBODY, NOBODY)
    request.rename(trace / REQUEST)
    assert "not the job's owner's" in process.stderr.readline()
    resume(process)
    assert wait_for_pause(process) == process.first_mask
    os.chown(next(trace.glob("*.rsc")), NOBODY, NOBODY)
    assert "only its owner" in rankscope("ctl", trace, "--level", "off", status=1).stderr
    finish(process)


def test_mistakes_are_named(rankscope, tmp_path):
    assert "--level" in rankscope("ctl", tmp_path, status=2).stderr
    assert "not among off" in rankscope("ctl", tmp_path, "--level", "loud", status=2).stderr
    assert "not a list" in rankscope("ctl", tmp_path, "--level", "off", "--ranks", "3-1", status=2).stderr
    assert "no running job" in rankscope("ctl", tmp_path, "--level", "off", status=1).stderr
    assert "No such file" in rankscope("ctl", tmp_path / "absent", "--level", "off", status=1).stderr


def test_a_thousand_flips_leave_no_operation_half_recorded(tmp_path):
    process = start_load(TSAN, tmp_path, ops=10**9, rate=2000, groups=1, until_input_ends=1)
    wait_for_segment(tmp_path, process)
    levels = ["off", "step", "enqueue", "channel", "gpu", "net", "off", "gpu"]
    for flip in range(1000):
        RELEASE("ctl", tmp_path, "--level", levels[flip % len(levels)])
    report = finish_load(process)
    assert sum(account(tmp_path)) == report["issued"] and report["log"] == []
    shapes = Counter()
    for op in RELEASE.records(tmp_path):
        tasks = len(op.get("peers", [op]))
        assert op["state"] == "done" and not op.get("suspect") and tasks == (2 if op["op"] == "sendrecv" else 1)
        assert all("end_ns" in child for key in ("channel_spans", "proxy_ops", "steps") for child in op.get(key, []))
        shapes[(op["timing"], *(len(op.get(key, [])) / tasks for key in ("channel_spans", "proxy_ops", "steps")))] += 1
    assert set(shapes) == {("none", 0, 0, 0), ("gpu", 0, 0, 0), ("gpu", 2, 0, 0), ("gpu", 2, 1, 0), ("gpu", 2, 1, 1)}
