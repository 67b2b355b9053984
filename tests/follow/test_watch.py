import json
import os
import socket

import pytest
from support import builds
from support.evidence import LOCKED, stay
from support.records import as_lines
from support.servers import wait_for, wait_for_look
from support.simulator import read_records, simulate
from support.stuck_jobs import Job

JOB = dict(tensor=2, data=2, layers=2, steps=12)
HUNG = JOB | dict(fault="never_enqueued", culprit=2)
LATE = JOB | dict(fault="late_device", culprit=1, cost=30, steps=40)
TOMORROW = 1766720000000000000


def brief(line):
    return line["event"], line["kind"], line["culprits"]


def job_records(tmp_path, **options):
    simulate(tmp_path / "whole", **options)
    records = read_records(tmp_path / "whole")
    (tmp_path / "whole").unlink()
    return records


def connect(path):
    client = socket.socket(socket.AF_UNIX)
    wait_for(lambda: client.connect_ex(str(path)) == 0, "a listener")
    return client


@pytest.fixture
def socket_path(tmp_path, monkeypatch):
    """Relative, because a socket's path must be short."""
    monkeypatch.chdir(tmp_path)
    return "live"


def test_a_healthy_job_prints_nothing(rankscope, tmp_path):
    simulate(tmp_path, format="rsc", **JOB | dict(steps=30, jitter=0))
    assert rankscope("watch", "--until-end", tmp_path).stdout == ""


def test_a_slow_job_that_ends_opens_and_resolves(rankscope, tmp_path):
    simulate(tmp_path, format="rsc", **LATE)
    opened, resolved = map(json.loads, rankscope("watch", "--until-end", tmp_path, status=10).stdout.splitlines())
    assert brief(opened) == ("open", "late_rank", [1]) and opened["hosts"] == ["gpu-000"]
    assert (resolved["event"], resolved["id"], resolved["reason"]) == ("resolve", opened["id"], "ended")


def test_files_that_appear_and_grow_by_any_bytes_give_one_line(watch, tmp_path):
    simulate(tmp_path / "whole", format="rsc", **HUNG)
    watching = watch(tmp_path / "live")
    (tmp_path / "live" / "host").mkdir(parents=True)
    (tmp_path / "live" / "job.log").write_text("not a trace\n")
    os.mkfifo(tmp_path / "live" / "pipe")
    for piece in range(5):
        for whole in (tmp_path / "whole").iterdir():
            content = whole.read_bytes()
            with open(tmp_path / "live" / "host" / whole.name, "ab") as growing:
                growing.write(content[len(content) * piece // 5 : len(content) * (piece + 1) // 5])
        wait_for_look(tmp_path / "live")
    assert brief(watching.next()) == ("open", "never_enqueued", [2])
    wait_for_look(tmp_path / "live")
    assert watching.stop() == []


def test_a_restart_resolves_the_old_run_and_does_not_mix_with_it(watch, tmp_path):
    simulate(tmp_path / "live", format="rsc", **HUNG)
    watching = watch(tmp_path / "live")
    assert brief(watching.next()) == ("open", "never_enqueued", [2])
    simulate(tmp_path / "next", format="rsc", start_ns=TOMORROW, **HUNG | dict(fault="wrong_size", culprit=3))
    (tmp_path / "next").rename(tmp_path / "live" / "next")
    resolved = watching.next()
    assert (resolved["id"], resolved["reason"]) == (1, "restarted")
    assert brief(watching.next()) == ("open", "mismatch", [3])
    assert watching.stop() == []


def test_only_the_newest_of_the_runs_in_a_folder_is_judged(rankscope, tmp_path):
    simulate(tmp_path / "a", format="rsc", **HUNG)
    simulate(tmp_path / "b", format="rsc", start_ns=TOMORROW, **JOB | dict(steps=30, jitter=0))
    simulate(tmp_path / "c", format="rsc", start_ns=TOMORROW - 3600 * 10**9, **HUNG)
    assert rankscope("watch", "--until-end", tmp_path).stdout == ""


def test_a_hang_on_a_socket_resolves_when_the_job_goes_on(watch, tmp_path, socket_path):
    hung = job_records(tmp_path, **HUNG)
    watching = watch("--listen", socket_path)
    with connect(socket_path) as client:
        client.sendall(b"nonsense\n" + as_lines(hung).encode())
    assert brief(watching.next()) == ("open", "never_enqueued", [2])

    def key(op):
        return op["rank"], op["comm"], op["op"], op["seq"]

    done = {key(record) for record in hung if record.get("state") == "done"}
    rest = [record for record in job_records(tmp_path, **JOB) if record["type"] == "op" and key(record) not in done]
    for op in rest:
        op.update({name: op[name] + 125 * 10**9 for name in ("enqueue_ns", "start_ns", "end_ns")})
    with connect(socket_path) as client:
        client.sendall(as_lines([record for record in hung if record["type"] == "rank"] + rest).encode())
    resolved = watching.next()
    assert (resolved["event"], resolved["reason"], resolved["ranks"]) == ("resolve", "gone", [2])
    assert watching.stop() == []
    assert not os.path.exists(socket_path)


def test_a_late_rank_resolves_once_it_has_left_the_window(watch, tmp_path):
    late = job_records(tmp_path, heartbeats=False, **LATE)
    healthy = job_records(tmp_path, heartbeats=False, **JOB | dict(steps=140))
    last_seq = {(op["rank"], op["comm"], op["op"]): op["seq"] for op in late if op["type"] == "op"}
    rest = [op for op in healthy if op["type"] == "op" and op["seq"] > last_seq[op["rank"], op["comm"], op["op"]]]
    for op in rest:
        op.update({name: op[name] + 10**9 for name in ("enqueue_ns", "start_ns", "end_ns")})
    (tmp_path / "live").write_text("\ufeff" + as_lines(late).replace("\n", "\r\n"))
    watching = watch("--window", "1s", "--settle", "300ms", tmp_path / "live")
    assert brief(watching.next()) == ("open", "late_rank", [1])
    with open(tmp_path / "live", "a") as live:
        live.write(as_lines(rest).rstrip())
    assert brief(watching.next()) == ("resolve", "late_rank", [1])
    assert watching.stop() == []


def test_the_hook_gets_each_line_on_its_input_and_never_as_a_command(rankscope, tmp_path):
    simulate(tmp_path / "job", format="rsc", host_prefix="$(touch ran)';touch ran;'", **LATE)
    result = rankscope("watch", "--until-end", "--on-finding", "tee -a got", "job", cwd=tmp_path, status=10)
    assert (tmp_path / "got").read_text() == result.stdout
    assert "touch ran" in result.stdout and not (tmp_path / "ran").exists()


def test_a_hook_that_hangs_or_fails_is_reported(rankscope, tmp_path):
    simulate(tmp_path, format="rsc", **LATE)
    hook = "grep -q resolve && exit 7; sleep 600"
    result = rankscope("watch", "--until-end", "--on-finding-timeout", "2s", "--on-finding", hook, tmp_path, status=10)
    assert "was ended after 2" in result.stderr and "failed with status 7" in result.stderr


def test_it_replaces_neither_a_file_nor_another_listener(rankscope, watch, tmp_path, socket_path):
    (tmp_path / "notes").write_text("mine")
    assert "no socket" in rankscope("watch", "--listen", "notes", status=1).stderr
    first = watch("--listen", socket_path)
    connect(socket_path).close()
    assert "already" in rankscope("watch", socket_path, status=1).stderr
    first.process.kill()
    first.process.wait()
    rankscope("watch", "--for", "10ms", socket_path)


@pytest.mark.parametrize("path", ["trace", "live.sock"])
def test_the_real_plugin_is_followed_while_its_segments_rotate(watch, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    watching = watch("--hang-after", "2s", "--min-loss", "90", path)
    settings = {"RANKSCOPE_MAX_BYTES": "64K", "RANKSCOPE_SOCKET": "live.sock" if path != "trace" else ""}
    builds.RELEASE(*"demo --fault never_started --ranks 4 --duration 3s --hang-time 5s -o trace".split(), env=settings)
    assert len(list((tmp_path / "trace").rglob("*.rsc"))) > 4
    assert [brief(line) for line in watching.stop()] == [("open", "never_started", [2])]


def test_a_url_is_refused_without_showing_its_password(rankscope):
    assert "secret" not in rankscope("watch", "clickhouse://me:secret@127.0.0.1/db", status=2).stderr


def test_a_cause_that_shows_late_updates_its_finding_once(watch, tmp_path):
    job = Job(4).train().stick([0, 1, 3]).end()
    path, written = job.write(tmp_path), len(job.records)
    watching = watch("--updates", tmp_path)
    opened = watching.next()
    assert (opened["event"], opened["culprits"], opened["cause"]["kind"]) == ("open", [2], "unknown")
    with path.open("a") as file:
        file.write("".join(json.dumps(record) + "\n" for record in stay(job, [2], LOCKED).records[written:]))
    update = watching.next()
    assert (update["event"], update["id"], update["cause"]["kind"]) == ("update", opened["id"], "lock")
    assert update["action"] == "fix_program" and watching.stop() == []


def test_until_end_stops_after_a_command_whose_ranks_were_killed(rankscope, tmp_path):
    simulate(tmp_path / "job", fault="dead_rank", culprit=2, tensor=2, data=2, layers=2, steps=8)
    times = [record["ns"] for record in read_records(tmp_path / "job") if record["type"] == "alive"]
    command = {"type": "termination", "role": "command", "start_ns": 1, "end_ns": max(times), "status": 1}
    with (tmp_path / "job").open("a") as records:
        records.write(json.dumps(command) + "\n")
    assert json.loads(rankscope("watch", "--until-end", tmp_path / "job", status=13).stdout)["culprits"] == [2]
