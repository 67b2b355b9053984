"""Every real set against the figures that an independent script worked out for it."""

import json
from decimal import Decimal

import pytest
from support.builds import SHARED
from support.records import ops_by_rank

EXPECTED = SHARED / "data" / "traces" / "expected.json"
SETS = json.loads(EXPECTED.read_text(), parse_float=Decimal)["sets"] if EXPECTED.exists() else {}


def sets_with(key):
    return pytest.mark.parametrize("name", [name for name, entry in SETS.items() if key in entry["expected"]])


def gloo_totals(files):
    traces = [file for file in files.values() if file.get("backend") == "gloo"]
    return sum(sum(file["host_comm_ops"].values()) for file in traces), sum(
        file["host_comm_time_us"] for file in traces
    )


@sets_with("totals")
def test_counts_times_and_matches(rankscope, traces, name):
    expected = SETS[name]["expected"]
    totals = expected["totals"]
    ops, us = gloo_totals(expected["files"])
    stats = rankscope.stats(traces / name)
    assert [rank["rank"] for rank in stats["ranks"]] == (totals["ranks"] or [None])
    assert sum(rank["ops"] for rank in stats["ranks"]) == totals["comm_kernels"] + ops
    assert sum(rank["time_ns"] for rank in stats["ranks"]) == (totals["comm_kernel_time_us"] + us) * 1000
    if "matching" in expected:
        assert stats["matched"] == expected["matching"]["matched"]


@sets_with("flight_recorder")
def test_dump_entries(rankscope, traces, name):
    stats = rankscope.stats("--source", "flight-json" if "json" in name else "flight-pickle", traces / name)
    expected = SETS[name]["expected"]["flight_recorder"]["entries_by_rank"]
    assert {str(rank): count for rank, count in ops_by_rank(stats).items()} == expected


@sets_with("records")
def test_documentation_samples(rankscope, traces, name):
    found = [(record["rank"], record["seq"], record["dur_ns"]) for record in rankscope.records(traces / name)]
    assert found == [
        (record["rank"], record["seq"], record["us"] * 1000) for record in SETS[name]["expected"]["records"]
    ]


def test_inspector_agrees_on_bandwidth(rankscope, traces):
    lines = (traces / "sample-inspector" / "inspector.jsonl").read_text().splitlines()
    theirs = [json.loads(line)["coll_perf"]["coll_busbw_gbs"] for line in lines]
    assert [record["busbw_gbs"] for record in rankscope.records(traces / "sample-inspector")] == pytest.approx(theirs)


@pytest.mark.parametrize("name", ["inspector-straggler", "inspector-straggler-verbose"])
def test_inspector_straggler(rankscope, traces, name):
    assert ops_by_rank(rankscope.stats(traces / name)) == dict.fromkeys(range(4), 15)
    assert rankscope.why(traces / name)["culprits"] == [2]


def test_inspector_p2p(rankscope, traces):
    assert len(rankscope.records(traces / "inspector-p2p")) == 40
    assert rankscope.why(traces / "inspector-p2p")["culprits"] == []


def test_amd_devices(rankscope, traces):
    assert [rank["device"] for rank in rankscope.stats(traces / "amd-4rank-split")["ranks"]] == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["odd-cut-short", "odd-unescaped-quotes"])
def test_odd_sets_are_explained(rankscope, traces, name):
    assert any(name in note and "skipped 1" in note for note in rankscope.stats(traces / name)["notes"])


@pytest.mark.parametrize(("name", "ranks", "culprit"), [("nvidia-8rank-nanogpt", 8, 1), ("amd-4rank-split", 4, 3)])
def test_short_profiles_name_their_late_rank(rankscope, traces, name, ranks, culprit):
    answer = rankscope.why(traces / name)
    assert (answer["verdict"], answer["culprits"], answer["coverage"]["ranks_seen"]) == ("slow", [culprit], ranks)
