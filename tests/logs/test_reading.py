"""Logs as they come: untidy, private, huge, and beside other files."""

import gzip
import json
import shutil

import pytest
from support import builds
from support.logs import aborted, each, joined, prefixed, py_spy, steps, timeout, torchrun, traceback

CASES = builds.DATA / "cases"
HANG = each([0, 1, 3], timeout) + torchrun(aborted([0, 1, 3]), [2])
CRASH = traceback(2) + torchrun({2: 1}, [0, 1, 3])
SECRET = "hf_" + "aB3dE5gH7jK9" * 3
WRAPPER_ERROR = "subprocess.CalledProcessError: Command '['torchrun', 'train.py', 'hunter2']' returned 1."

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "no last newline": lambda text: text.rstrip().encode(),
    "colours": lambda text: text.replace("Error", "\x1b[1;35mError\x1b[0m").replace("caught", "\x1b[Kcaught").encode(),
    "after much else": lambda text: (steps(0, 30_000) + text).encode(),
    "after a long progress bar": lambda text: ("\r 5%|#  | 5/100 [00:02<13:57]" * 30_000 + text).encode(),
    "without indentation": lambda text: "\n".join(" ".join(line.split()) for line in text.splitlines()).encode(),
    "nul bytes": lambda text: (steps(0, 5000) + "\0" * 4096 + text).encode(),
    "srun": lambda text: prefixed(" 0: ", text).encode(),
    "pdsh": lambda text: prefixed("node0: ", text).encode(),
    "kubectl": lambda text: prefixed("[pod/train-0/main] 2026-03-04T10:20:00.5Z ", text).encode(),
    "an unknown prefix": lambda text: prefixed("2026/03/04 10:20:00 <worker> | ", text).encode(),
}


def write(folder, text, name="job.log"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_log_changes_nothing(rankscope, tmp_path, form):
    for text, verdict in [(HANG, "hung"), (CRASH, "dead")]:
        (tmp_path / "log").write_bytes(FORMS[form](text))
        answer = rankscope.why(tmp_path / "log")
        assert (answer["verdict"], answer["culprits"]) == (verdict, [2])


def test_messages_that_share_a_line_are_all_read(rankscope, tmp_path):
    glued = "".join(timeout(rank).split("\n")[0] for rank in [0, 1, 3])
    assert rankscope.why(write(tmp_path, glued + "\n" + torchrun({0: -6}, [1, 2, 3])))["culprits"] == [2]


def test_a_quote_is_the_line_that_it_names(rankscope):
    for case in sorted((CASES / "logs").glob("[a-m]*")):
        for quote in (quote for finding in rankscope.why(case)["findings"] for quote in finding["quotes"]):
            with open(quote["file"], "rb") as file:
                assert quote["text"].encode() in file.read().split(b"\n")[quote["line"] - 1]


def test_a_quote_cannot_steer_the_terminal(rankscope, tmp_path):
    log = write(tmp_path, traceback(1, "ValueError: \x1b]0;title\x07 \u202e \x9b2J") + torchrun({1: 1}, [0]))
    text = rankscope("why", log, status=13).stdout
    assert "job.log:4 (rank 1): ValueError" in text and text.replace("\n", "").isprintable()


def test_only_matched_lines_are_kept_and_secrets_are_masked(rankscope, tmp_path):
    text = f"password is hunter2\n{traceback(1, f'ValueError: cannot use token={SECRET} ' + 'x ' * 5000)}"
    log = write(tmp_path, text + py_spy(0) + torchrun({1: 1}, [0]) + traceback(None, WRAPPER_ERROR))
    rankscope("bundle", "-o", tmp_path / "bundle", log)
    outputs = [
        rankscope("why", log, status=13).stdout,
        rankscope("why", "--json", log, status=13).stdout,
        rankscope("export", "--format", "ndjson", log).stdout,
        rankscope("export", "--format", "ndjson", tmp_path / "bundle").stdout,
    ]
    for output in outputs:
        assert "cannot use" in output
        assert SECRET[6:] not in output and "hunter2" not in output and "x " * 200 not in output


@pytest.mark.parametrize("command", [("export", "--format", "ndjson"), ("bundle",)])
def test_no_text_leaves_out_the_lines_and_keeps_the_verdict(rankscope, tmp_path, command):
    log = write(tmp_path, traceback(None, "ValueError: patient 4711") + torchrun({2: 1}, [0, 1, 3]))
    rankscope(*command, "--no-text", "-o", tmp_path / "out", log)
    records = rankscope("export", "--format", "ndjson", tmp_path / "out").stdout
    assert not any(text in records for text in ["patient", "train.py", "closing signal"])
    answer = rankscope.why(tmp_path / "out")
    assert (answer["verdict"], answer["culprits"]) == ("dead", [2])


@pytest.mark.parametrize("case", ["xid-79-in-dmesg", "size-mismatch-in-subgroups", "torchrun-lock"])
@pytest.mark.parametrize("command", [("export", "--format", "ndjson"), ("export", "--format", "rsc"), ("bundle",)])
def test_a_verdict_survives_export(rankscope, tmp_path, case, command):
    rankscope(*command, "-o", tmp_path / "out", CASES / "logs" / case)
    before, after = rankscope.why(CASES / "logs" / case), rankscope.why(tmp_path / "out")
    assert [after[key] for key in ("verdict", "culprits", "summary")] == [
        before[key] for key in ("verdict", "culprits", "summary")
    ]


@pytest.mark.parametrize("text", ["Dear all,\nthe job hung with a timeout on rank 3.\n", traceback(None), steps(0)])
def test_other_text_is_an_unknown_format(rankscope, tmp_path, text):
    assert "unknown format" in rankscope("why", write(tmp_path, text), status=1).stderr


def test_a_job_that_prints_only_its_own_lines_is_inconclusive(rankscope, tmp_path):
    assert rankscope.why(write(tmp_path, "rank 0 is ready\n" + steps(0, 20)))["verdict"] == "inconclusive"


def test_an_endless_line_is_refused(rankscope, tmp_path):
    log = write(tmp_path, HANG + "x" * (65 << 20))
    assert "is longer than 64 MiB" in rankscope("why", log, status=1).stderr


def test_silence_proves_nothing_in_a_log_that_is_cut_off(rankscope, tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress((each([0, 1, 3], timeout) + steps(0, 9000)).encode())[:-99])
    answer = rankscope.why(tmp_path)
    assert (answer["verdict"], answer["culprits"]) == ("hung", [])
    assert any("cut off" in note for note in answer["coverage"]["notes"])


@pytest.mark.parametrize("case", ["pytorch/five-steps-ddp", "pytorch/dump-timed-skip", "pytorch/no-new-group-a"])
def test_other_jobs_logs_change_no_verdict(rankscope, tmp_path, case):
    shutil.copytree(CASES / case, tmp_path / "job")
    for other in ["torchrun-exception/job.log", "gloo-sleep/sleep.log", "silent-rank/slurm-4516364.out"]:
        shutil.copy(CASES / "logs" / other, tmp_path / "job")
    before, after = rankscope.why(CASES / case), rankscope.why(tmp_path / "job")
    assert (after["verdict"], after["findings"]) == (before["verdict"], before["findings"])


def test_a_log_of_a_minute_later_is_not_that_of_the_dumps(rankscope, tmp_path):
    shutil.copytree(CASES / "logs" / "torchrun-lock", tmp_path / "job")
    shutil.copy(CASES / "logs" / "torchrun-exception" / "job.log", tmp_path / "job" / "later.log")
    answer = rankscope.why(tmp_path / "job")
    assert (answer["verdict"], answer["culprits"]) == ("hung", [2])


def test_each_attempt_is_a_run(rankscope, tmp_path):
    log = write(tmp_path, traceback(1) + torchrun({1: 1}, [0], summary=False) + steps(0))
    assert rankscope.why("--run", 1, log)["culprits"] == [1]
    assert "restarted" in rankscope.why(log)["summary"]


def test_run_judges_by_the_log_that_it_is_given(rankscope, tmp_path):
    source = write(tmp_path, each(range(4), joined, size=4) + HANG, "source")
    log = tmp_path / "job.log"
    command = ["run", "-o", tmp_path / "trace", "--log", log, "--"]
    assert "cannot read" in rankscope(*command, "true").stderr
    assert "Rank 2 never came" in rankscope(*command, "sh", "-c", 'cp "$0" "$1"; exit 7', source, log, status=7).stderr


def test_a_log_gives_the_exception_that_a_trace_lacks(rankscope, tmp_path):
    second = 10**9
    records = []
    for rank in range(3):
        who = {"rank": rank, "host": "node0", "pid": 4000 + rank}
        op = who | {"type": "op", "comm": "a", "comm_rank": rank, "comm_size": 3, "op": "all_reduce"}
        records += [op | {"seq": 0, "enqueue_ns": second, "start_ns": second, "end_ns": 2 * second}]
        records += [op | {"seq": 1, "enqueue_ns": 3 * second, "start_ns": 3 * second}] if rank != 2 else []
        records += [who | {"type": "alive", "ns": (3 if rank == 2 else 99) * second}]
    write(tmp_path, "".join(json.dumps(record) + "\n" for record in records), "trace")
    assert rankscope.why(tmp_path)["findings"][0]["cause"]["kind"] == "unknown"
    write(tmp_path, traceback(2) + torchrun({2: 1}, [0, 1]))
    finding = rankscope.why(tmp_path)["findings"][0]
    assert (finding["ranks"], finding["cause"]["kind"]) == ([2], "exception") and finding["chain"]
