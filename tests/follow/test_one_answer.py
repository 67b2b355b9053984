"""However the records of a job arrive, and in windows of whatever size, the answer is the same."""

import json
import re
import socket
import subprocess

import pytest
from support import builds, clickhouse
from support.records import write
from support.servers import wait_for
from support.simulator import read_records, simulate

SHAPE = dict(tensor=2, pipeline=2, data=2, microbatches=2, layers=2, steps=30, clock_spread="2s")
FAULTS = """none late_enqueue late_device slow_stage slow_comm never_enqueued never_started stalled_transfer
    deadlock wrong_size exception dead_rank""".split()
FOR_EVER = ("--keep", "100000h")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, clickhouse.one_server(tmp_path_factory.mktemp("server")) as started:
        patch.setenv("no_proxy", "127.0.0.1")
        yield started


def of_why(rankscope, *arguments):
    answer = rankscope.why(*arguments)
    return answer["verdict"], answer["culprits"], answer["slowdown"]


def of_metrics_text(text):
    slowdown = re.search(r"^rankscope_slowdown_ratio\S* (\S+)$", text, re.M)
    culprits = re.findall(r'^rankscope_culprit\S*rank="(\d+)"\S* 1$', text, re.M)
    return re.search(r'verdict="(\w+)"', text)[1], sorted(map(int, culprits)), slowdown and float(slowdown[1])


def of_top(rankscope, path):
    text = rankscope("top", "--once", path).stdout
    return re.match(r"\w+", text.splitlines()[1])[0].lower(), sorted(map(int, re.findall(r"^\* +(\d+)", text, re.M)))


def of_watch(watch, path, finding_count):
    watching = watch(path)
    lines = [watching.next() for _ in range(finding_count)] + watching.stop()
    opened = [line for line in lines if line["event"] == "open"]
    return sorted(line["kind"] for line in opened), sorted({rank for line in opened for rank in line["culprits"]})


def of_socket(rankscope, records, tmp_path):
    """The answer once every finished operation has been counted."""
    output = tmp_path / "metrics"
    command = [rankscope.command, "metrics", *FOR_EVER, "-f", "--interval", "20ms", "-o", output, "live.sock"]
    finished = sum(record.get("state") == "done" for record in read_records(records))
    with subprocess.Popen(command, cwd=tmp_path, env=builds.environment()) as listener:
        try:
            wait_for(output.exists, "the socket")
            with socket.socket(socket.AF_UNIX) as client:
                client.connect("live.sock")
                client.sendall(records.read_bytes())
            counts = re.compile(r"^rankscope_operations_total\S* (\d+)$", re.M)
            wait_for(lambda: sum(map(int, counts.findall(output.read_text()))) == finished, "every operation")
        finally:
            listener.terminate()
    return of_metrics_text(output.read_text())


def assert_alike(answer, expected):
    assert answer[:2] == expected[:2]
    assert answer[2] == (None if expected[2] is None else pytest.approx(expected[2], rel=0.05))


@pytest.mark.parametrize("fault", FAULTS)
def test_every_road_gives_one_answer(rankscope, watch, server, tmp_path, fault):
    trace, records = tmp_path / "trace", tmp_path / "records"
    simulate(trace, format="rsc", fault=fault, job=fault, **SHAPE)
    url = f"{server.url}?job={fault}"
    rankscope("ship", url, trace)
    simulate(records, fault=fault, **SHAPE)
    whole = rankscope.why(trace)
    expected = whole["verdict"], whole["culprits"], whole["slowdown"]
    assert (whole["verdict"] == "healthy") == (fault == "none")
    for arguments in (
        ["--window-ops", 1, trace],
        ["--window-ops", 2000, trace],
        [records],
        [url],
        ["--window-ops", 1, url],
    ):
        assert_alike(of_why(rankscope, *arguments), expected)
    for path in (trace, records, url):
        assert_alike(of_metrics_text(rankscope("metrics", *FOR_EVER, path).stdout), expected)
    assert of_top(rankscope, trace) == of_top(rankscope, url) == expected[:2]
    kinds = sorted(finding["kind"] for finding in whole["findings"])
    for path in (trace, url) if kinds else ():
        assert of_watch(watch, path, len(kinds)) == (kinds, whole["culprits"])


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("fault", ["late_device", "late_enqueue", "slow_stage", "slow_comm"])
def test_a_few_steps_give_the_price_of_all_wherever_they_are_cut(rankscope, tmp_path, fault, seed):
    """The windows hold one to four steps, and the three hosts' clocks drift apart after the first."""
    shape = dict(tensor=2, pipeline=4, data=3, microbatches=8, layers=3, steps=16)
    truth = simulate(tmp_path, format="rsc", fault=fault, seed=seed, cost=30, **shape)
    whole = of_why(rankscope, tmp_path)
    assert_alike(whole, ("slow", truth["culprits"], truth["slowdown"]))
    for window_ops in (3000, 5000, 8000, 12000):
        assert_alike(of_why(rankscope, "--window-ops", window_ops, tmp_path), whole)


@pytest.mark.parametrize("fault", ["late_device", "never_started"])
def test_so_does_a_socket(rankscope, tmp_path, monkeypatch, fault):
    monkeypatch.chdir(tmp_path)
    simulate(tmp_path / "records", fault=fault, **SHAPE)
    assert_alike(of_socket(rankscope, tmp_path / "records", tmp_path), of_why(rankscope, "records"))


def test_following_aligns_operations_that_have_no_numbers(rankscope, tmp_path):
    simulate(tmp_path / "numbered", tensor=1, data=4, layers=2, steps=40, fault="late_device", culprit=1, cost=30)
    records = [{key: record[key] for key in record if key != "seq"} for record in read_records(tmp_path / "numbered")]
    path = write(tmp_path / "records", records)
    assert of_why(rankscope, path)[:2] == ("slow", [1])
    assert json.loads(rankscope("watch", "--until-end", path, status=10).stdout.splitlines()[0])["culprits"] == [1]


def test_two_jobs_in_one_folder_are_both_followed(rankscope, watch, tmp_path):
    job = dict(format="rsc", tensor=2, data=2, layers=2, steps=12)
    simulate(tmp_path / "a", job="older", fault="never_enqueued", culprit=2, **job)
    simulate(tmp_path / "b", job="newer", fault="wrong_size", culprit=3, seed=2, **job)
    watching = watch(tmp_path)
    lines = [watching.next(), watching.next()]
    assert {line["job"]: line["culprits"] for line in lines} == {"older": [2], "newer": [3]}
    assert {line["id"] for line in lines} == {1, 2}
    assert sorted(re.findall(r"^(HUNG|MISMATCH)", rankscope("top", tmp_path).stdout, re.M)) == ["HUNG", "MISMATCH"]


@pytest.mark.parametrize("fault", ["none", "late_device", "slow_stage", "never_enqueued"])
def test_a_job_longer_than_a_followers_history_gets_the_same_answer(rankscope, tmp_path, fault):
    truth = simulate(
        tmp_path,
        build=builds.RELEASE,
        format="rsc",
        fault=fault,
        **SHAPE | dict(steps=240, onset=230 if fault == "never_enqueued" else -1),
    )
    assert truth["ops"] > 4096 * truth["ranks"]
    expected = of_why(rankscope, tmp_path)
    assert_alike(of_metrics_text(rankscope("metrics", *FOR_EVER, tmp_path).stdout), expected)
    assert of_top(rankscope, tmp_path) == expected[:2]
