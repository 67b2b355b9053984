"""The report command, and the data in its page."""

import json

import pytest
from support import paced_jobs, records
from support.records import MS, SECOND
from support.report_page import data_of
from support.simulator import simulate
from support.stuck_jobs import Job


@pytest.fixture
def report(rankscope, tmp_path):
    def write(*arguments, **options):
        rankscope("report", "-o", tmp_path / "report.html", *arguments, **options)
        return data_of(tmp_path / "report.html")

    return write


def row_sums(heat):
    cells, width = heat["cells"], heat["columns"]
    return [sum(cells[first : first + width]) / 1000 * heat["column_ns"] for first in range(0, len(cells), width)]


def test_it_agrees_with_why_and_stats(rankscope, late_job, late_report):
    data = data_of(late_report)
    assert data["diagnosis"] == rankscope.why(late_job)
    stats = rankscope.stats(late_job)["ranks"]
    sums = [rank["sums"] for rank in data["ranks"]]
    assert [(s[0], s[3], s[4]) for s in sums] == [(r["ops"], r["time_ns"], r["wait_ns"]) for r in stats]
    assert row_sums(data["waiting"]) == pytest.approx([rank["wait_ns"] for rank in stats], rel=0.01)
    costs = row_sums(data["cost"])
    assert costs[11] > 5 * sorted(costs)[-2]


def test_the_heat_map_of_a_healthy_job_shows_no_cost(report, tmp_path):
    """The rank launches late by 8% of a step, behind work that hides it."""
    job, taken_ms = paced_jobs.overlapped(late_launch=lambda rank, step: 8 * (rank == 2))
    data = report(records.write(tmp_path / "job.ndjson", job))
    assert data["diagnosis"]["verdict"] == "healthy"
    assert max(row_sums(data["cost"])) < 0.03 * taken_ms * MS


def test_waiting_is_apart_from_transfer_whatever_the_clocks(report, tmp_path):
    job = Job(4, skew=7 * SECOND)
    for _ in range(40):
        job.call([0, 1, 2], took=4 * MS, bytes=10**6).now -= 7 * MS
        job.call([3], took=MS, bytes=10**6)
    data = report(job.end(0, kind="exit").write(tmp_path))
    excerpt = data["excerpts"][0]
    last_ops = {row["rank"]: (sum(row["ops"][::7]), *row["ops"][-6:]) for row in excerpt["rows"]}
    ends = [start + length for start, length, *_ in last_ops.values()]
    assert (max(ends) - min(ends)) * excerpt["tick_ns"] < MS / 100
    assert [last_ops[rank][2] * excerpt["tick_ns"] for rank in range(4)] == [3 * MS] * 3 + [0]
    assert {op[-1] for op in last_ops.values()} == {3}
    bus_bytes, transfer_ns = data["sizes"][0][3][5:7]
    assert bus_bytes / transfer_ns == pytest.approx(1.5, rel=0.01)


def test_a_long_job_gives_the_same_page_in_windows(report, late_job, late_report):
    whole = data_of(late_report)
    windowed = report("--window-ops", 5000, late_job)
    assert windowed["diagnosis"]["culprits"] == [11]
    assert [rank["sums"][0] for rank in windowed["ranks"]] == [rank["sums"][0] for rank in whole["ranks"]]
    assert [excerpt["kind"] for excerpt in windowed["excerpts"]] == ["worst", "onset"]
    for excerpt in windowed["excerpts"]:
        assert excerpt["rows"][0]["rank"] == 11
        assert excerpt["last_ns"] - excerpt["first_ns"] > 3 * excerpt["step_ns"]
        assert min(excerpt["rows"][0]["ops"][2::7]) >= 0, "operations at the edges have lost their other members"


def test_the_timeline_keeps_to_the_selection(report, late_job):
    data = report("--window-ops", 1, "--ranks", "8-15", "--since", "-2s", late_job)
    assert data["job"]["length_ns"] < 2.1 * SECOND
    assert {row["rank"] for excerpt in data["excerpts"] for row in excerpt["rows"]} == set(range(8, 16))


def test_a_wide_job_shows_the_ranks_that_matter(report, tmp_path):
    simulate(tmp_path / "job", format="rsc", data=48, layers=1, steps=20, fault="late_device", culprit=77)
    data = report(tmp_path / "job")
    ranks = [row["rank"] for row in data["excerpts"][0]["rows"]]
    assert ranks[0] == 77 and 76 in ranks and len(ranks) <= 32
    assert len(data["cost"]["cells"]) == 96 * data["cost"]["columns"]


def test_standard_input_and_output(rankscope, tmp_path):
    lines = Job(4).train().stick([0, 1, 2]).end().write(tmp_path).read_text()
    (tmp_path / "piped.html").write_text(rankscope("report", "-o", "-", "-", input=lines).stdout)
    data = data_of(tmp_path / "piped.html")
    assert (data["diagnosis"]["culprits"], len(data["excerpts"]), len(data["blocked_ops"])) == ([3], 1, 1)


def test_a_report_among_the_traces_is_not_taken_for_one(rankscope, tmp_path):
    Job(4).train().stick([0, 1, 2]).end().write(tmp_path)
    assert "wrote rankscope-report.html (hung)" in rankscope("report", ".", cwd=tmp_path).stderr
    assert "unknown format" in rankscope.why(tmp_path)["coverage"]["notes"][0]


def test_failures_lose_nothing(rankscope, tmp_path):
    path = Job(2).train().end(0).write(tmp_path)
    records = path.read_text()
    assert "also an input" in rankscope("report", "-o", path, path, status=2).stderr
    assert "missing" in rankscope("report", "-o", path, tmp_path / "missing", status=1).stderr
    assert path.read_text() == records
    assert "No space left" in rankscope("report", "-o", "/dev/full", path, status=1).stderr


@pytest.mark.parametrize(
    "records",
    [
        [{"type": "alive", "rank": 0, "ns": 5}],
        [{"type": "op", "op": "all_reduce", "rank": 0}],
        [{"type": "op", "op": "barrier", "start_ns": 1, "end_ns": 2}],
        [
            {"type": "op", "op": "all_reduce", "comm": "c", "comm_size": 2, "comm_rank": rank, "rank": rank}
            | {"seq": seq, "bytes": 2**50, "start_ns": seq * 2**58 + rank, "end_ns": 2**62 - 20 + seq}
            for rank in range(2)
            for seq in range(12)
        ],
    ],
    ids=["no operations", "no times", "no rank", "extremes"],
)
def test_odd_records_give_a_page(show, tmp_path, records):
    (tmp_path / "odd.ndjson").write_text("\n".join(map(json.dumps, records)))
    page = show(tmp_path / "odd.ndjson")
    assert page.text("h1") != "" and "NaN" not in page.text("body")
