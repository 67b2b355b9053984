"""What happens to a follower that is left on: clocks are set, hosts crash, and clients stall."""

import contextlib
import gzip
import re
import shutil
import socket
import time
import urllib.request
from pathlib import Path

import pytest
from support import builds, stuck_jobs
from support.records import as_lines
from support.servers import DIRECT, Background, fetch, wait_for
from support.simulator import read_records, simulate

SECOND = 10**9


class Job:
    """One rank, whose records keep to the true time."""

    def __init__(self, folder, name):
        self.path, self.name, self.calls = folder / name, name, 0
        folder.mkdir(exist_ok=True)
        self.path.write_text(as_lines([{"type": "rank", "rank": 0, "job": name}]))
        self.go_on()

    def go_on(self):
        now = time.time_ns()
        call = {"type": "op", "rank": 0, "comm": self.name, "op": "barrier", "seq": self.calls}
        with self.path.open("a") as records:
            records.write(as_lines([call | {"start_ns": now, "end_ns": now}, {"type": "alive", "rank": 0, "ns": now}]))
        self.calls += 1


def values(text, name):
    return [float(value) for value in re.findall(rf"^rankscope_{name}\{{.*\}} (\S+)$", text, re.M)]


def stepping_clock(tmp_path):
    return {"LD_PRELOAD": builds.RELEASE.driver("wall_clock.so"), "WALL_CLOCK_STEP": tmp_path / "step"}


@pytest.mark.parametrize("step_s", [90, 1200])
def test_setting_the_clock_changes_no_metric(tmp_path, step_s):
    job, output = Job(tmp_path / "traces", "a"), tmp_path / "prom"
    command = [builds.RELEASE.command, "metrics", "-f", "--interval", "20ms", "-o", output, job.path.parent]
    with Background(tmp_path / "log", *command, env=stepping_clock(tmp_path)):
        wait_for(lambda: values(output.read_text(), "operations_total") == [1], "the first call")
        (tmp_path / "step").write_bytes(bytes(step_s))
        job.go_on()
        wait_for(lambda: values(output.read_text(), "operations_total") == [2], "the second call")
        (age_s,) = values(output.read_text(), "heartbeat_age_seconds")
        assert age_s < 60
        wait_for(lambda: values(output.read_text(), "heartbeat_age_seconds")[0] > age_s + 0.1, "silence to show")


def test_nor_does_it_between_runs_from_a_timer(tmp_path):
    job, output = Job(tmp_path / "traces", "a"), tmp_path / "prom"
    for calls, step_s in (2, 0), (3, 1200):
        (tmp_path / "step").write_bytes(bytes(step_s))
        job.go_on()
        builds.RELEASE("metrics", "-o", output, job.path.parent, env=stepping_clock(tmp_path))
        assert values(output.read_text(), "operations_total") == [calls]
        assert values(output.read_text(), "heartbeat_age_seconds")[0] < 60


def test_a_job_whose_clock_is_ahead_does_not_replace_one_that_goes_on(rankscope, tmp_path):
    for job, ahead_s in ("a", 600), ("b", 690):
        heartbeat = {"type": "alive", "rank": 0, "ns": time.time_ns() + ahead_s * SECOND}
        (tmp_path / job).write_text(as_lines([{"type": "rank", "rank": 0, "job": job}, heartbeat]))
    assert sorted(re.findall(r"job (\w)$", rankscope("top", "--once", tmp_path).stdout, re.M)) == ["a", "b"]


def test_a_crashed_host_is_named_though_its_last_seconds_are_lost(rankscope, watch, tmp_path):
    truth = simulate(tmp_path / "whole", fault="dead_host", tensor=4, data=4, layers=1, steps=40, layer_time="200ms")
    records = read_records(tmp_path / "whole")
    died_ns = max(record.get("ns", 0) for record in records if record.get("rank") in truth["culprits"])
    kept_until = {rank: died_ns - (2 + 2 * place) * SECOND for place, rank in enumerate(truth["culprits"])}

    def is_kept(record):
        written_ns = record.get("ns") or record.get("end_ns") or record.get("enqueue_ns") or 0
        return written_ns <= kept_until.get(record.get("rank"), written_ns)

    (tmp_path / "left").write_text(as_lines(filter(is_kept, records)))
    host = next(record["host"] for record in records if record.get("rank") == truth["culprits"][0])
    assert rankscope("why", "--format", "hostlist", tmp_path / "left", status=13).stdout.split() == [host]
    opened = watch(tmp_path / "left").next()
    assert (opened["verdict"], opened["culprits"], opened["hosts"]) == ("dead", truth["culprits"], [host])


@pytest.mark.parametrize("fault", ["never_enqueued", "dead_rank"])
def test_one_node_s_disk_shows_a_hang_and_blames_no_other_node(rankscope, watch, tmp_path, fault):
    simulate(tmp_path, format="rsc", fault=fault, culprit=12, layers=2, steps=10)
    for rank in range(8, 16):
        (tmp_path / f"rank{rank}.rsc").unlink()
    for answer in rankscope.why(tmp_path), watch(tmp_path).next():
        assert (answer["verdict"], answer["culprits"]) == ("hung", [])


def resident_bytes(process):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024


def test_stalled_scrapers_share_one_page_and_keep_nobody_out(tmp_path):
    simulate(tmp_path / "job", format="rsc", tensor=8, data=128, layers=1, steps=1, host_prefix="h" * 100)
    command = [
        builds.RELEASE.command,
        "metrics",
        "--serve",
        0,
        "--keep",
        "20000d",
        "--interval",
        "1h",
        tmp_path / "job",
    ]
    with Background(tmp_path / "log", *command) as exporter, contextlib.ExitStack() as clients:
        url = wait_for(lambda: re.search(r"http://127\.0\.0\.1:(\d+)/metrics", exporter.log.read_text()), "its address")
        page = wait_for(lambda: fetch(url[0]), "a page")
        before = resident_bytes(exporter.process)
        for _ in range(100):
            client = clients.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(("127.0.0.1", int(url[1])))
            client.sendall(b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n")
            assert client.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
        assert resident_bytes(exporter.process) - before < 5 * len(page)
        for accepted, encoding in ("br, gzip;q=0.5", "gzip"), ("gzip;q=0, identity", None):
            with DIRECT.open(urllib.request.Request(url[0], headers={"Accept-Encoding": accepted})) as response:
                assert response.headers["Content-Encoding"] == encoding
                assert (gzip.decompress if encoding else bytes)(response.read()).decode() == page


@pytest.mark.parametrize("name", ["metrics-state-1", "metrics-state-2"])
def test_every_released_state_file_opens_whole(rankscope, tmp_path, name):
    """Each counted several segments of each rank of `demo`, and only the last is left."""
    sample = builds.DATA / name
    counters = set((sample / "counters.prom").read_text().splitlines())
    state = shutil.copy(sample / "state", tmp_path)
    metrics = ("metrics", "--keep", "20000d", sample / "trace")
    assert not counters <= set(rankscope(*metrics).stdout.splitlines())
    for _ in range(2):
        assert counters <= set(rankscope(*metrics, "--state", state).stdout.splitlines())


@pytest.mark.parametrize("skew", [0, 90 * SECOND, -90 * SECOND])
def test_a_record_that_stops_is_not_healthy_and_a_clock_that_differs_is(rankscope, tmp_path, skew):
    job = stuck_jobs.Job(4, skew)
    for _ in range(400):
        job.call(range(4)).wait(SECOND)
    assert rankscope.why(job.end(0).write(tmp_path))["verdict"] == "healthy"
    last_ns = job.clock(3, job.now - 40 * SECOND)
    job.records = [each for each in job.records if each["rank"] != 3 or each.get("end_ns", last_ns) < last_ns]
    job.add(3, "alive", ns=last_ns)
    assert "the record of rank 3 stops" in rankscope.why(job.write(tmp_path))["summary"]
