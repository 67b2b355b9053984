"""The two commands that start traced processes."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support.builds import RELEASE, environment


def load_job(*options):
    """A job that finds the plugin as NCCL does."""
    return ["sh", "-c", f'exec "{RELEASE.driver("load")}" "$NCCL_PROFILER_PLUGIN" "$@"', "job", *options]


def test_run_traces_the_job_and_keeps_its_output_apart(tmp_path):
    result = RELEASE("run", "-o", "a trace", "--", *load_job("ops=50"), cwd=tmp_path)
    assert json.loads(result.stdout)["issued"] == 50 == len(RELEASE.records(tmp_path / "a trace"))
    assert "INCONCLUSIVE" in result.stderr


def test_run_says_nothing_before_the_job_does(rankscope, tmp_path):
    result = rankscope("run", "sh", "-c", "echo $NCCL_ALLGATHERV_ENABLE >&2", cwd=tmp_path)
    assert result.stderr.startswith("0\n")


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -9 $$", 137)])
def test_run_exits_with_the_jobs_status(rankscope, tmp_path, script, status):
    assert "no verdict" in rankscope("run", "sh", "-c", script, status=status, cwd=tmp_path).stderr


def test_run_names_a_missing_program(rankscope, tmp_path):
    assert "cannot run no-such-program" in rankscope("run", "no-such-program", status=127, cwd=tmp_path).stderr


def test_run_takes_a_script_as_a_shell_does(rankscope, tmp_path):
    (tmp_path / "job").write_text("exit 7\n")
    assert "Permission denied" in rankscope("run", "./job", status=126, cwd=tmp_path).stderr
    (tmp_path / "job").chmod(0o700)
    rankscope("run", "./job", status=7, cwd=tmp_path)


def test_run_does_not_pass_off_an_earlier_trace(tmp_path):
    RELEASE("run", "-o", tmp_path, "--", *load_job())
    assert "no verdict" in RELEASE("run", "-o", tmp_path, "true").stderr


def test_run_respects_what_the_user_set(rankscope, tmp_path):
    mine = {
        "NCCL_ALLGATHERV_ENABLE": 1,
        "NCCL_PROFILER_PLUGIN": "libcloud.so",
        "LD_LIBRARY_PATH": "/opt/x",
        "SLURM_JOB_ID": "7/8",
    }
    result = rankscope("run", "env", "-0", env=mine, cwd=tmp_path)
    seen = dict(entry.split("=", 1) for entry in result.stdout.split("\0") if entry)
    assert (seen["NCCL_ALLGATHERV_ENABLE"], seen["RANKSCOPE_CHAIN"]) == ("1", "libcloud.so")
    assert seen["LD_LIBRARY_PATH"].endswith(":/opt/x") and seen["RANKSCOPE_DIR"] == str(tmp_path / "rankscope-7_8")


def test_run_goes_ahead_untraced_if_it_must(rankscope, tmp_path):
    (tmp_path / "file").touch()
    result = rankscope("run", "-o", tmp_path / "file", "echo", "trained")
    assert result.stdout == "trained\n" and "untraced" in result.stderr


COUNT_SIGNALS = """
import os, signal, sys
number, last = int(sys.argv[1]), signal.SIGRTMAX
signal.pthread_sigmask(signal.SIG_BLOCK, [number, last])
if sys.argv[2] == "own group":
    os.setpgid(0, 0)
print("ready", flush=True)
while signal.sigwait([number, last]) != last:
    print("got it", flush=True)
"""


@pytest.mark.parametrize(
    ("number", "send", "place"),
    [
        (signal.SIGTERM, os.kill, "same group"),
        (signal.SIGXCPU, os.kill, "same group"),
        (signal.SIGALRM, os.kill, "same group"),
        (signal.SIGTERM, os.killpg, "same group"),
        (signal.SIGRTMIN, os.killpg, "same group"),  # these queue, so that a second one cannot go unseen
        (signal.SIGINT, os.killpg, "own group"),
    ],
)
def test_the_job_gets_each_signal_once(rankscope, tmp_path, number, send, place):
    command = [rankscope.command, "run", sys.executable, "-c", COUNT_SIGNALS, str(int(number)), place]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), start_new_session=True, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        assert process.stdout.readline() == "got it\n"
        process.send_signal(signal.SIGRTMAX)
        assert (process.stdout.read(), process.wait()) == ("", 0)


@pytest.mark.parametrize(
    ("fault", "kind", "culprits"),
    [
        ("late_rank", "late_rank", [5]),
        ("late_enqueue", "late_rank", [5]),
        ("slow_stage", "slow_stage", []),
        ("never_enqueued", "never_enqueued", [5]),
        ("never_started", "never_started", [5]),
        ("mismatch", "mismatch", [5]),
        ("dead_rank", "dead_rank", [5]),
        ("none", None, []),
    ],
)
def test_demo_finds_the_fault_that_it_injects(fault, kind, culprits):
    result = RELEASE("demo", "--fault", fault, "--rank", 5, "--duration", "1s", "--hang-time", "2s", "--json")
    verdict = json.loads(result.stdout)
    assert ([finding["kind"] for finding in verdict["findings"]], verdict["culprits"]) == (
        [kind] if kind else [],
        culprits,
    )
    assert "SIMULATED" in result.stderr


def test_demo_ends_with_the_rank_and_leaves_nothing_behind(rankscope, tmp_path):
    assert "Rank 2 " in rankscope("demo", env={"TMPDIR": tmp_path}, cwd=tmp_path).stdout.splitlines()[0]
    assert not list(tmp_path.iterdir())
