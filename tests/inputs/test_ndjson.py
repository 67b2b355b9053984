"""Reading NDJSON records, ours and other tools'."""

import json

import pytest
from support.records import EPOCH, MS, SECOND, as_lines, job, op, ops_by_rank, write
from support.simulator import simulate

CHILD = {"dir": "send", "start_ns": 5, "end_ns": 9, "bytes": 7, "peer": 1, "channel": 2, "index": 3, "wire_ns": 4}
CHILD_LISTS = ["peers", "channel_spans", "phases", "proxy_ops", "steps", "kernel_steps", "net_events"]
WHO = {"rank": 0, "host": 'h"é\n', "job": "j"}
EVERYTHING = [
    {"type": "rank", "world_size": 2, "device": 1, "raw_device": 3, "pid": 7, "attempt": 1, "began_ns": 4, **WHO}
    | {"library": "NCCL 2.27.7", "gpu_pci": "p", "gpu_uuid": "u", "gpu_name": "n", "rank_source": "guessed"},
    {"type": "comm", "comm": "world", "comm_name": "all", "comm_rank": 0, "comm_size": 2, **WHO},
    {"type": "comm", "rank": 0, "comm": "world", "finished_seq": 8},
    op(0, 1, op="broadcast", root=1, enqueue_ns=EPOCH, state="done", timing="gpu", dur_ns=MS, device=1, comm_name="all")
    | {"algbw_gbs": 1, "busbw_gbs": 1, "dtype": "bfloat16", "algo": "ring", "proto": "ll128", "channels": 8, **WHO}
    | {"suspect": True, "graph": True, "user_tag": 2**64 - 1, "stream": "7", "stack": "a.py:1\nb.py:2"}
    | {name: [CHILD, {"start_ns": 6, "waits_on": "peer"}] for name in CHILD_LISTS},
    {"type": "gap", "from_ns": 1, "to_ns": 2, "count": 12, "cause": "overload", **WHO},
    {"type": "alive", "ns": EPOCH + SECOND, **WHO},
    {"type": "exit", "ns": EPOCH + SECOND, **WHO},
    {"type": "roster", "comm": "world", "ranks": [0, None]},
    {"type": "note", "text": "a file was cut off"},
]


def test_every_key_comes_back(rankscope, tmp_path):
    assert rankscope.records(write(tmp_path / "a", EVERYTHING), kind=None) == EVERYTHING


@pytest.mark.parametrize("through", ["ndjson", "rsc"])
def test_a_round_trip_changes_nothing(rankscope, tmp_path, through):
    simulate(tmp_path / "job", pipeline=2, data=2, steps=4, links=True, gaps=True, fault="never_started")
    rankscope("export", "--format", through, "-o", tmp_path / "copy", tmp_path / "job")
    original = rankscope.records(tmp_path / "job", kind=None)
    assert {"done", "enqueued"} <= {record.get("state") for record in original}
    assert rankscope.records(tmp_path / "copy", kind=None) == original


@pytest.mark.parametrize(
    ("keys", "state", "duration"),
    [
        ({}, "done", MS),
        ({"end_ns": None}, "started", None),
        ({"end_ns": None, "dur_ns": 5}, "started", None),
        ({"end_ns": None, "start_ns": None, "enqueue_ns": EPOCH}, "enqueued", None),
        ({"end_ns": None, "start_ns": None, "state": "done"}, "done", None),
        ({"end_ns": None, "start_ns": None, "state": "done", "dur_ns": 5}, "done", 5),
        ({"start_ns": None, "dur_ns": 5}, "done", 5),
        ({"type": None, "start_ns": str(EPOCH), "comm": 17}, "done", MS),
    ],
)
def test_what_a_short_record_means(rankscope, tmp_path, keys, state, duration):
    [record] = rankscope.records(write(tmp_path / "a", [op(0, 0, **keys)]))
    assert (record["state"], record.get("dur_ns")) == (state, duration)


def test_null_is_unknown_and_strangers_are_ignored(rankscope, tmp_path):
    strangers = [
        {"type": "metric", "rank": "all"},
        op(0, 0) | {"bytes": None, "peer": float("nan"), "job": 4711.1, "mine": {"a": [1]}},
    ]
    path = write(tmp_path / "a", strangers)
    [record] = rankscope.records(path)
    assert "bytes" not in record and rankscope.stats(path)["notes"] == []


@pytest.mark.parametrize("files", [1, 2])
def test_the_last_word_on_an_operation_stands(rankscope, tmp_path, files):
    waiting = [op(0, seq, start_ns=None, end_ns=None, enqueue_ns=EPOCH) for seq in (0, 1)]
    later = [op(0, 0), op(0, 1, end_ns=None)]
    for name, records in enumerate([waiting + later] if files == 1 else [waiting, later]):
        write(tmp_path / str(name), records)
    assert [(record["seq"], record["state"]) for record in rankscope.records(tmp_path)] == [(0, "done"), (1, "started")]


@pytest.mark.parametrize("called, became", [("send", "send"), ("sendrecv", "sendrecv"), ("sendrecv", "all_to_all")])
def test_a_call_that_was_connecting_gives_way_to_what_it_became(rankscope, tmp_path, called, became):
    def connecting(enqueue_ns):
        return op(0, 0, op=called, start_ns=None, end_ns=None, enqueue_ns=enqueue_ns) | {"seq": None}

    connected = op(0, 0, op=became, peer=1 if became == "send" else None, enqueue_ns=EPOCH)
    path = write(tmp_path / "a", [connecting(EPOCH), connected, connecting(EPOCH + 1)])
    found = [(record["enqueue_ns"], record["state"]) for record in rankscope.records(path)]
    assert found == [(EPOCH, "done"), (EPOCH + 1, "enqueued")]


def test_sends_to_different_peers_do_not_supersede_each_other(rankscope, tmp_path):
    path = write(tmp_path / "a", [op(0, 0, 3, op="send", peer=1, end_ns=None), op(0, 0, 3, op="send", peer=2)])
    assert {record["peer"]: record["state"] for record in rankscope.records(path)} == {1: "started", 2: "done"}


@pytest.mark.parametrize(
    "bad",
    [
        '{"type":"op","rank":0,"seq" 1}',
        '{"type":"op","rank":0,"comm":"wor',
        json.dumps(op(0, 9, end_ns=1)),
        json.dumps(op(0, 9, bytes=2**60)),
        json.dumps(op(0, 9, start_ns=2**64)),
        json.dumps(op(0, 9, comm_rank=2)),
        json.dumps(op(0, 9, peer="left")),
    ],
)
def test_a_bad_line_costs_only_itself(rankscope, tmp_path, bad):
    (tmp_path / "a").write_text(as_lines(job()[:2]) + bad + "\n" + as_lines(job()[2:]))
    stats = rankscope.stats(tmp_path / "a")
    [note] = stats["notes"]
    assert ops_by_rank(stats) == {0: 3, 1: 3} and str(tmp_path / "a") in note and "skipped 1" in note


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + as_lines(job()).replace("\n", "\r\n\r\n").encode(),
        as_lines(job()).encode("utf-16"),
        json.dumps(job(), indent=2, sort_keys=True).encode(),
        as_lines(reversed(job())).encode(),
    ],
    ids=["bom-crlf", "utf-16", "indented-array", "reversed"],
)
def test_how_it_was_saved_changes_nothing(rankscope, tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved)
    assert rankscope.stats(tmp_path / "saved") == rankscope.stats(write(tmp_path / "clean", job()))


def test_ranks_without_numbers_stay_apart(rankscope, tmp_path):
    path = write(tmp_path / "a", [record | {"rank": None} for record in job()])
    rankscope("export", "-o", tmp_path / "b", path)
    for stats in rankscope.stats(path), rankscope.stats(tmp_path / "b"):
        assert [(rank["rank"], rank["ops"]) for rank in stats["ranks"]] == [(None, 3)] * 2 and stats["matched"] == 3


def test_communicators_with_signed_hashes_for_ids_stay_apart(rankscope, tmp_path):
    ids = [-(2**63), -17, 17, 2**64 - 1]
    path = write(tmp_path / "a", [op(0, seq, comm=comm) for seq, comm in enumerate([*ids, 1.5, 2**64])])
    assert [record.get("comm") for record in rankscope.records(path)] == list(map(str, ids))
    assert "skipped 2" in rankscope.stats(path)["notes"][0]


@pytest.mark.parametrize("keys", [{"type": None}, {"type": "OP"}, {"state": "DONE"}])
def test_a_null_type_or_a_word_in_capitals_loses_nothing(rankscope, tmp_path, keys):
    path = write(tmp_path / "a", [op(0, 0, end_ns=None, state="done") | keys])
    assert [record["state"] for record in rankscope.records(path)] == ["done"]
