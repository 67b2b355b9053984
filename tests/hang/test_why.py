"""What `why` prints, and how it exits."""

import os
import pty
import subprocess

import pytest
from support.builds import environment
from support.records import MS
from support.stuck_jobs import Job

OTHERS = [0, 1, 3]


def frozen():
    job = Job(4).train().stick(OTHERS).end()
    for record in job.records:
        record["device"] = record["rank"] % 2
    return job


def ending_early():
    job = Job(4).train(30)
    for _ in range(30):
        job.call(OTHERS)
    return job.end(0)


def test_the_text_reads_from_verdict_to_next_step(rankscope, tmp_path):
    assert rankscope("why", frozen().write(tmp_path), status=11).stdout.splitlines() == [
        "HUNG      Rank 2 never called all_reduce #8 on world.",
        "",
        "Cause     never_enqueued: rank 2 on gpu-01, GPU 0",
        "Stuck     3 of 4 ranks, for 2.00 min, since 2025-12-25 02:33:20 UTC",
        "Chain     rank 0 and 2 more wait 2.00 min for rank 2 in all_reduce #8 on world",
        "Evidence  Rank 2 is alive and waits for nobody, but has been idle for 2.00 min.",
        "          The last call on record for rank 2 is all_reduce #7 on world.",
        "Coverage  4 of 4 ranks, 35 operations over 80 ms",
        "Next      See where rank 2 is with 'py-spy dump': often a data loader, a lock or",
        "            a branch that skips the call.",
    ]


def test_the_json_has_the_promised_keys(rankscope, tmp_path):
    answer = rankscope.why(frozen().write(tmp_path))
    assert {"schema", "verdict", "culprits", "slowdown", "coverage", "findings"} <= answer.keys()
    assert answer["schema"] == 1
    assert {"ranks_seen": 4, "ranks_expected": 4, "dropped": 0}.items() <= answer["coverage"].items()
    (finding,) = answer["findings"]
    assert (finding["kind"], finding["ranks"], finding["hosts"]) == ("never_enqueued", [2], ["gpu-01"])
    assert finding["lost_ns"] == pytest.approx(120e9, rel=0.01)
    assert finding["evidence"] == {"comm": "world", "op": "all_reduce", "seq": 8, "stuck_ranks": 3}


@pytest.mark.parametrize(
    ("job", "status", "hosts"),
    [
        (Job(4).train(40).end(0), 0, ""),
        (Job(4).train(40).end(0).lose_file(3), 3, ""),
        (Job(4).train().stick(OTHERS).end(), 11, "gpu-01\n"),
        (Job(4).train().stick(range(4)).end(), 11, ""),
        (Job(4).train().stick(OTHERS).stick([2], "barrier").end(), 12, ""),
        (Job(8).train().stick(range(4, 8)).end(early=dict.fromkeys(range(4), 0)), 13, "gpu-00\ngpu-01\n"),
    ],
    ids=["healthy", "inconclusive", "hung", "nobody's fault", "the program's fault", "dead"],
)
def test_the_exit_status_and_the_hosts_to_drain(rankscope, tmp_path, job, status, hosts):
    assert rankscope("why", "--format", "hostlist", job.write(tmp_path), status=status).stdout == hosts


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (Job(4).end(), "no collective"),
        (Job(4).train(40).end(0).lose_file(1), "no record of rank 1"),
        (Job(4).train(40).gap(3, 15 * MS, 16 * MS).end(0), "rank 3 has gaps"),
        (ending_early(), "missing from 30 of the 60 collectives"),
    ],
    ids=["no events", "no file", "gap", "cut short"],
)
def test_missing_data_is_never_healthy(rankscope, tmp_path, job, reason):
    answer = rankscope.why(job.write(tmp_path))
    assert answer["verdict"] == "inconclusive"
    assert reason in answer["summary"]


def test_many_causes_at_16384_ranks_fit_one_screen(rankscope, tmp_path):
    size = 16384
    groups = {f"tensor-parallel-group-{first}": list(range(first, first + 4)) for first in range(0, size, 4)}
    job = Job(size, **groups)
    for place, (comm, (odd, *others)) in enumerate(groups.items()):
        job.now = 0
        job.call([odd, *others], comm=comm).stick(others, comm=comm)
        if place % 4 < 3:
            job.call([odd], comm=comm, reach=["enqueue", "start", "start"][place % 4], bytes=4096 + place % 2)
    path = job.end().write(tmp_path)
    lines = rankscope("why", path, status=12).stdout.splitlines()
    assert len(lines) <= 25 and max(map(len, lines)) <= 80
    assert {"MISMATCH", "Cause", "Chain", "Evidence", "Also", "Coverage", "Next"} <= {
        line[:10].strip() for line in lines
    }
    assert rankscope.why(path)["culprits"] == [first for first in range(0, size, 4) if first // 4 % 4 != 2]


def test_names_cannot_steer_the_terminal_or_overflow_the_screen(rankscope, tmp_path):
    job = frozen()
    for record in job.records:
        record |= {"host": "\x1b]0;owned\x07\n" + "h" * 200, "comm_name": "\x1b[2J" + "é" * 200}
    for form in ("text", "hostlist"):
        text = rankscope("why", "--format", form, job.write(tmp_path), status=11).stdout
        assert "\x1b" not in text and "\x07" not in text and 0 < text.count("\n") <= 25


def test_a_terminal_gets_colour(rankscope, tmp_path):
    ours, theirs = pty.openpty()
    settings = environment(TERM="xterm", NO_COLOR="")
    subprocess.run([rankscope.command, "why", frozen().write(tmp_path)], stdout=theirs, env=settings, timeout=60)
    assert os.read(ours, 100).startswith(b"\x1b[1;31mHUNG\x1b[0m")
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("options", [["--hang-after", "0"], ["--min-loss", "x"], ["--json", "--format", "hostlist"]])
def test_senseless_options_are_usage_errors(rankscope, tmp_path, options):
    assert options[0] in rankscope("why", *options, frozen().write(tmp_path), status=2).stderr
