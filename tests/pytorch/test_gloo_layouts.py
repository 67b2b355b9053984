"""Matching in profiles of real gloo jobs, whose sizes tell the truth and are hidden from the command."""

import collections
import gzip
import json
import os
import pathlib

import pytest
from support.kineto import Trace, save_all

RECORDED = pathlib.Path(os.environ.get("TEST_LAYOUTS", pathlib.Path(__file__).parents[1] / "data" / "gloo-layouts"))
LAYOUTS = ["ddp", "hsdp", "tpdp", "pipeline", "ppdp", "ring", "experts"]


def equal_sizes(trace, event):
    event["args"]["Input Dims"] = [[8] for _ in event["args"].get("Input Dims", [])]


def other_hosts(trace, event):
    """Each rank has a clock of its own, a second from the next."""
    equal_sizes(trace, event)
    trace["host_name"] = f"node{trace['distributedInfo']['rank']}"
    event["ts"] += 1_000_000 * trace["distributedInfo"]["rank"]


def no_shapes(trace, event):
    event["args"] = {}


def match(rankscope, layout, disguise, folder):
    """The operations that were joined and those that truly belong together, as sets of (rank, place by start)."""
    truth = collections.defaultdict(set)
    for rank in range(4):
        trace = json.loads(gzip.decompress((RECORDED / layout / f"rank{rank}.json.gz").read_bytes()))
        ran = sorted((e for e in trace["traceEvents"] if e["name"].startswith("gloo:")), key=lambda event: event["ts"])
        for place, event in enumerate(ran):
            truth[str(event["args"]["Input Dims"])].add((rank, place))
        for event in trace["traceEvents"]:
            disguise(trace, event)
        (folder / f"rank{rank}.json").write_text(json.dumps(trace))
    joined, places = collections.defaultdict(set), collections.Counter()
    for op in sorted(rankscope.records(folder), key=lambda op: op["start_ns"]):
        if "seq" in op:
            ends = (op["comm_rank"], op["peer"])[:: 1 if op["op"] == "send" else -1] if "peer" in op else op["op"]
            joined[op["comm"], ends, op["seq"]].add((op["rank"], places[op["rank"]]))
        places[op["rank"]] += 1
    return ({frozenset(members) for members in found.values()} for found in (joined, truth))


@pytest.mark.parametrize("disguise", [equal_sizes, other_hosts])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_operation_finds_its_true_partners(rankscope, tmp_path, layout, disguise):
    joined, truth = match(rankscope, layout, disguise, tmp_path)
    assert joined == truth


@pytest.mark.parametrize("layout", LAYOUTS)
def test_without_shapes_only_a_pipeline_is_left_partly_unmatched(rankscope, tmp_path, layout):
    joined, truth = match(rankscope, layout, no_shapes, tmp_path)
    assert joined <= truth if layout in ("pipeline", "ppdp") else joined == truth


@pytest.mark.parametrize("hosts", ["aabb", [None] * 4])
def test_a_steady_delay_is_not_taken_for_another_clock(rankscope, tmp_path, hosts):
    """Ranks 1 and 3 run their group's all-reduce always 5 ms after the others theirs. The world runs nothing."""
    traces = []
    for rank, host in enumerate(hosts):
        groups = {"0": [0, 1, 2, 3], str(1 + rank % 2): [rank % 2, rank % 2 + 2]}
        traces.append(Trace(rank, 4, groups=groups, host_name=host))
        for step in range(4):
            traces[-1].add(
                "user_annotation", "gloo:all_reduce", 20_000 * step + 5000 * (rank % 2), 500, tid=5000 + step % 2
            )
    records = rankscope.records(save_all(traces, tmp_path))
    assert {(record["rank"], record["comm"]) for record in records} == {(0, "1"), (1, "2"), (2, "1"), (3, "2")}
