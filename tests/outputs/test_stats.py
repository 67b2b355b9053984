"""rankscope stats."""

import math
from collections import defaultdict

import pytest
from support.records import EPOCH, MS, job, op, write
from support.simulator import simulate

KEYS = {"op": "op", "comm": "comm", "size": "bytes", "rank": "rank"}


@pytest.fixture
def late_rank(tmp_path):
    """Rank 0 waits 3 ms for rank 1 in a transfer of 1 ms."""
    gap = {"type": "gap", "rank": 1, "count": 12}
    ops = [op(0, 0, start_ns=EPOCH - 3 * MS, host="a\x1b[2J", device=5), op(1, 0), op(1, 1, end_ns=None, bytes=None)]
    return write(tmp_path / "late", [*ops, gap])


def test_json(rankscope, late_rank):
    stats = rankscope.stats(late_rank)
    assert (stats["schema"], stats["matched"]) == (1, 1)
    common = {"raw_device": None}
    assert stats["ranks"] == [
        common
        | dict(rank=0, host="a\x1b[2J", device=5, ops=1, time_ns=4 * MS, wait_ns=3 * MS, unfinished=0, dropped=0),
        common | dict(rank=1, host=None, device=None, ops=2, time_ns=MS, wait_ns=0, unfinished=1, dropped=12),
    ]
    timed, stuck = stats["rows"]
    assert (timed["algbw_gbs"], timed["wait_ns"], timed["bytes"]) == (0.4, 3 * MS, 1_000_000)
    assert [stuck[key] for key in ("bytes", "p50_ns", "max_ns", "wait_ns", "busbw_gbs")] == [None] * 5


def test_text(rankscope, late_rank):
    lines = rankscope("stats", late_rank).stdout.splitlines()
    assert lines[0].startswith("3 operations on 2 ranks") and "\x1b" not in "".join(lines)
    assert lines[3].split() == "all_reduce 977 KiB 2 5 ms 1 ms 4 ms 4 ms 0.400 0.400 60%".split()
    assert len({len(line) for line in lines[2:5]}) == 1


@pytest.mark.parametrize(("name", "factor"), [("all_reduce", 1.5), ("all_gather", 0.75), ("broadcast", 1)])
def test_bus_bandwidth(rankscope, tmp_path, name, factor):
    [row] = rankscope.stats(write(tmp_path / "a", job(4, op=name)))["rows"]
    assert (row["algbw_gbs"], row["busbw_gbs"]) == (1, factor)


@pytest.mark.parametrize("by", ["op", "comm", "size", "rank", "op,comm,size,rank"])
def test_rows_agree_with_the_records(rankscope, tmp_path, by):
    simulate(tmp_path / "job", pipeline=2, data=2, steps=8)
    keys = [KEYS[name] for name in by.split(",")]
    groups = defaultdict(list)
    for record in rankscope.records(tmp_path / "job"):
        groups[tuple(record[key] for key in keys)].append(record["dur_ns"])
    rows = rankscope.stats("--by", by, tmp_path / "job")["rows"]
    assert [row["time_ns"] for row in rows] == sorted(map(sum, groups.values()), reverse=True)
    for row in rows:
        durations = sorted(groups[tuple(row[key] for key in keys)])
        expected = [durations[math.ceil(len(durations) * percent / 100) - 1] for percent in (50, 99, 100)]
        assert [row["p50_ns"], row["p99_ns"], row["max_ns"], row["ops"]] == [*expected, len(durations)]


def test_a_large_job_shows_its_extreme_ranks(rankscope, tmp_path):
    path = write(tmp_path / "a", [op(rank, 0, 50, start_ns=EPOCH - (rank * 7 % 50) * MS) for rank in range(50)])
    lines = rankscope("stats", "--top", 2, path).stdout.splitlines()
    assert [line.split()[0] for line in lines[-3:]] == ["0", "7", "and"] and "48 more" in lines[-1]


def test_a_tiny_rate_is_not_shown_as_none(rankscope, tmp_path):
    assert rankscope("stats", write(tmp_path / "a", job(bytes=4))).stdout.count("<0.001") == 2
