import shlex
import shutil
import subprocess
import time

import pytest
from support import builds
from support.records import write
from support.servers import wait_for
from support.simulator import simulate

HUNG = dict(format="rsc", tensor=4, data=10, layers=1, steps=10, fault="never_enqueued", culprit=33)


def test_once_lists_every_rank_with_the_culprit_first(rankscope, tmp_path):
    simulate(tmp_path, host_prefix="\x1b[2Jnode", **HUNG)
    lines = rankscope("top", tmp_path).stdout.splitlines()
    rows = lines[[line.split()[:1] for line in lines].index(["RANK"]) + 1 :]
    assert lines[0].startswith("40 of 40 ranks") and lines[1].startswith("HUNG: ")
    assert len(rows) == 40 and rows[0].split()[:2] == ["*", "33"] and "all_reduce #" in rows[1]
    assert "\x1b" not in "".join(lines)


def test_it_shows_the_step_time_the_pid_and_one_rank(rankscope, tmp_path):
    simulate(tmp_path, **HUNG)
    pid = next(record["pid"] for record in rankscope.records(tmp_path, kind="rank") if record["rank"] == 33)
    lines = rankscope("top", tmp_path).stdout.splitlines()
    assert " a step" in lines[0] and next(line for line in lines if line[:1] == "*").split()[3] == str(pid)
    page = rankscope("top", "--rank", 33, tmp_path).stdout
    assert f", pid {pid}, " in page and "In flight nothing" in page and "\nFinished  " in page


def test_an_empty_folder_says_so(rankscope, tmp_path):
    assert rankscope("top", tmp_path).stdout.startswith("No records yet")


@pytest.mark.skipif(shutil.which("tmux") is None, reason="needs tmux")
def test_in_a_terminal_of_80_by_24(rankscope, tmp_path):
    def tmux(*arguments):
        command = ["tmux", "-S", "socket", "-f", "/dev/null", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=builds.environment()).stdout

    def screen_with(text):
        return wait_for(lambda: text in (screen := tmux("capture-pane", "-p")) and screen.splitlines(), repr(text))

    simulate(tmp_path / "job", **HUNG)
    script = f"{shlex.quote(str(rankscope.command))} top job; echo status $?; sleep 60"
    tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)
    try:
        lines = screen_with("[trouble]")
        assert len(lines) == 24 and lines[-1].startswith("q quit") and any(line[:6] == "*   33" for line in lines)
        tmux("send-keys", "r", "End")
        assert screen_with("-40")[-2].split()[0] == "39"
        tmux("send-keys", "Up", "Enter")
        assert any(line.startswith("In flight all_reduce #") for line in screen_with("Rank 38 on "))
        tmux("send-keys", "Enter")
        screen_with("[rank]")
        tmux("send-keys", "q")
        screen_with("status 0")
    finally:
        tmux("kill-server")


def test_a_job_that_has_just_ended_is_not_called_live(rankscope, tmp_path):
    write(tmp_path / "job", [{"type": "rank", "rank": 0}, {"type": "exit", "rank": 0, "ns": time.time_ns()}])
    assert ", ended " in rankscope("top", tmp_path).stdout.splitlines()[0]
