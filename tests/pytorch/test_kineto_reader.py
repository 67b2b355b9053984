"""What is read from one PyTorch trace."""

import gzip
import json
import random
import re

import pytest
from support.kineto import BASE_NS, Trace, save_all


def two_collectives(rank=0, **members):
    trace = Trace(rank, **members)
    trace.add("cpu_op", "aten::mm", 50, 5, {"name": "nccl:decoy", "Sequence number": 3})
    trace.collective("allreduce", 100.125, 50.5, Seq=7, Group_size=2, Process_Group_Ranks="[0, 1]")
    trace.kernel("sgemm", 200, 10, launched=190)
    trace.collective("broadcast", 300, 5, Seq=8, Rank=1)
    trace.add("gpu_user_annotation", "nccl:broadcast", 300, 5, pid=rank, tid=20)
    return trace


def pick(records, *keys):
    return [tuple(record.get(key) for key in keys) for record in records]


def notes_on(rankscope, path):
    return rankscope("export", path).stderr


def test_a_kernel_gets_what_its_call_knows(rankscope, tmp_path):
    first, second = rankscope.records(two_collectives(host_name="gpu-01").save(tmp_path / "t.json"))
    assert pick([first], "op", "comm", "comm_size", "seq", "bytes", "dtype") == [
        ("all_reduce", "0", 2, 7, 1024, "float32")
    ]
    assert [first[key] - BASE_NS for key in ("enqueue_ns", "start_ns", "end_ns")] == [85_125, 100_125, 150_625]
    assert pick([second], "op", "seq", "root", "host", "stream") == [("broadcast", 8, 1, "gpu-01", "stream 20")]


def reverse_keys(value):
    if isinstance(value, dict):
        return {key: reverse_keys(value[key]) for key in reversed(value)}
    return [reverse_keys(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    "save",
    [
        lambda d: json.dumps(d, separators=(",", ":")).encode(),
        lambda d: json.dumps(d, sort_keys=True, indent="\t").encode(),
        lambda d: json.dumps(d, indent=1, separators=(" ,\n", " : ")).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda d: gzip.compress(json.dumps(reverse_keys(d)).encode("utf-16")),
        lambda d: json.dumps(d | {"traceEvents": d["traceEvents"][::-1]}).encode(),
        lambda d: re.sub(r'("ts"|"dur"): ([0-9.]+)', r'\1: "\2"', json.dumps(d)).encode(),
        lambda d: json.dumps(d).replace("nccl", "\\u006eccl").encode(),
    ],
)
def test_layout_and_order_change_nothing(rankscope, tmp_path, save):
    trace = two_collectives()
    (tmp_path / "other").write_bytes(save(trace.document()))
    assert rankscope.records(tmp_path / "other") == rankscope.records(trace.save(tmp_path / "t.json"))
    assert not notes_on(rankscope, tmp_path / "other")


def test_layout_changes_nothing_in_a_real_trace(rankscope, traces, tmp_path):
    original = next((traces / "nvidia-2rank-llama-coalesced").iterdir())
    (tmp_path / "t.json").write_text(json.dumps(json.loads(gzip.decompress(original.read_bytes())), sort_keys=True))
    assert rankscope.records(tmp_path / "t.json") == rankscope.records(original)


def test_times_keep_more_digits_than_a_double(rankscope, tmp_path):
    trace = Trace(baseTimeNanoseconds=None)
    trace.kernel("ncclKernel_AllReduce_RING_LL_Sum_float", 123456, 0.001)
    (tmp_path / "t.json").write_text(trace.text().replace("123456", "1712195495406752.817"))
    assert pick(rankscope.records(tmp_path), "start_ns", "dur_ns") == [(1712195495406752817, 1)]


def test_the_spellings_of_2020(rankscope, tmp_path):
    trace = Trace(distributedInfo=None, baseTimeNanoseconds=None)
    decoy = trace.call("broadcast", 0)
    ids = dict.fromkeys(["external id", "correlation"], decoy["args"]["External id"])
    trace.add("Operator", "nccl:all_reduce", 100, 20, {"Input dims": [[4, 8]], "Input type": ["float"]}, tid="7")
    trace.add("Runtime", "cudaLaunchKernel", 105, 2, ids, tid="7")
    trace.add("Kernel", "ncclAllReduceRingLLKernel_sum_f32(ncclColl)", 110, 9, ids, pid=3, tid="stream 9")
    records = rankscope.records(trace.save(tmp_path / "t.json"))
    assert pick(records, "op", "bytes", "enqueue_ns", "device") == [("all_reduce", 128, 105_000, 3)]


@pytest.mark.parametrize("calls", [("broadcast", "allreduce"), ("broadcast",)])
def test_an_on_demand_trace_may_state_a_root_for_its_rank(rankscope, tmp_path, calls):
    """Kineto takes the rank from its first kernel's "Rank", which for a broadcast is the root."""
    info = {"rank": 0, "world_size": 2, "nccl_version": "unknown"}
    ranks = [Trace(rank, distributedInfo=info) for rank in range(2)]
    for rank, trace in enumerate(ranks):
        for place, name in enumerate(calls):
            subject = 0 if name == "broadcast" else rank
            trace.collective(name, 100 * (place + 1), 5, Rank=subject, Process_Group_Description="default_pg")
    records = rankscope.records(save_all(ranks, tmp_path))
    assert sorted(pick(records, "rank", "device")) == [(rank, rank) for rank in range(2) for _ in calls]


def test_a_truncated_list_of_ranks_is_completed(rankscope, tmp_path):
    trace = Trace(rank=70, world=128, device=6)
    listed = ", ".join(map(str, range(0, 58, 2)))
    trace.collective("allreduce", 100, 5, Group_size=64, Process_Group_Ranks=f"[{listed}, ..., 126]")
    assert pick(rankscope.records(trace.save(tmp_path / "t.json")), "comm_rank", "comm_size") == [(35, 64)]


def test_a_batch_of_sends_joins_through_its_parts(rankscope, tmp_path):
    ranks = [Trace(rank, groups={"0": [0, 1]}) for rank in range(2)]
    for rank, trace in enumerate(ranks):
        for start in (1000, 2300, 4100):
            trace.call("send", start, Rank=1 - rank, Seq=start + rank)
            trace.call("recv", start + 20, Rank=1 - rank, Seq=start + rank)
            trace.kernel("ncclDevKernel_SendRecv(x)", start + 50, 100, launched=start + 40)
    records = rankscope.records(save_all(ranks, tmp_path))
    assert len(records) == 6
    for record in records:
        parts = pick(record["peers"], "dir", "peer", "index")
        assert parts == [(way, 1 - record["rank"], record["seq"]) for way in ("send", "recv")]


@pytest.mark.parametrize("fault", ['"Process Group Description": ,', '"Process Group Description": tp,', '"a": "b"c",'])
@pytest.mark.parametrize("victim", ['"Sequence number"', '"Seq": 7'])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_invalid_event_is_skipped_and_counted(rankscope, tmp_path, fault, victim, indent):
    text = json.dumps(two_collectives().document(), indent=indent).replace(victim, fault + victim)
    (tmp_path / "t.json").write_text(text)
    notes = notes_on(rankscope, tmp_path)
    assert "t.json: skipped 1 invalid event" in notes
    assert 0 <= int(notes.split("byte offset ")[1].split(",")[0]) - text.index(fault) < len(fault)
    assert pick(rankscope.records(tmp_path), "dur_ns") == [(50_500,), (5_000,)]


def test_members_after_an_invalid_log_are_read(rankscope, tmp_path):
    events = json.dumps(two_collectives().events)
    tail = f'"INFO": ["said "hi", {{"], "baseTimeNanoseconds": {BASE_NS}, "distributedInfo": {{"rank": 5}}'
    (tmp_path / "t.json").write_text(f'{{"label": "a "b"", "traceEvents": {events}, {tail}}}')
    assert pick(rankscope.records(tmp_path), "rank", "start_ns")[0] == (5, BASE_NS + 100_125)


def test_a_cut_trace_gives_the_events_before_the_cut(rankscope, tmp_path):
    text = two_collectives().text()
    (tmp_path / "t.json.tmp").write_text(text[: text.index("Broadcast")])
    assert len(rankscope.records(tmp_path)) == 1
    assert f"cut off at byte offset {text.index('Broadcast')}" in notes_on(rankscope, tmp_path)


def test_damage_anywhere_is_survived(rankscope, tmp_path):
    draw = random.Random(1)
    for rank in range(300):
        data = bytearray(two_collectives(rank, world=300).text().encode())
        for _ in range(3):
            at = draw.randrange(len(data))
            data[at : at + draw.choice([0, 1, 40])] = draw.choice([b"", b'"', b"]}", b"[", b"\0", b"9" * 18, b"-"])
        (tmp_path / f"rank{rank}.json").write_bytes(data)
    result = rankscope("annotate", "-o", tmp_path / "out", tmp_path)
    assert "invalid event" in result.stderr


@pytest.mark.parametrize("marked_by", ["argument", "process name"])
def test_a_merged_file_is_split_by_rank(rankscope, tmp_path, marked_by):
    events = []
    for rank in (3, 1):
        for event in two_collectives(rank).events:
            event["pid"] += rank * 100_000
            event["args"] |= {"rank": rank} if marked_by == "argument" else {}
            label = {"ph": "M", "name": "process_name", "pid": event["pid"], "args": {"name": f"[rank {rank}] python"}}
            events += [event] if marked_by == "argument" else [event, label]
    (tmp_path / "merged.json").write_text(json.dumps(events))
    assert sorted(pick(rankscope.records(tmp_path), "rank", "seq")) == [(1, 7), (1, 8), (3, 7), (3, 8)]


def test_what_is_not_counted_is_said(rankscope, tmp_path):
    trace = Trace()
    trace.kernel("sgemm", 0, 5)
    trace.kernel("void vllm::cross_device_reduce_1stage<half, 8>(vllm::RankData*)", 10, 5)
    notes = notes_on(rankscope, trace.save(tmp_path / "t.json"))
    assert "1 kernel, such as cross_device_reduce" in notes
    assert "no NCCL or RCCL kernel" in notes


@pytest.mark.parametrize(
    ("names", "in_calls", "evidence"),
    [(["b", "a"], True, "arguments"), (["x/rank-0/t", "Rank_1"], False, "file's name"), (["b", "a"], False, "order")],
)
def test_a_missing_rank_is_inferred_and_that_is_said(rankscope, tmp_path, names, in_calls, evidence):
    devices = [0, 1] if evidence == "order" else [1, 0]
    for rank, name in enumerate(names):
        trace = Trace(device=devices[rank], distributedInfo=None)
        trace.collective("allreduce", 100, 5, **({"Rank": rank, "Process_Group_Ranks": "[0, 1]"} if in_calls else {}))
        trace.save(tmp_path / name)
    assert pick(rankscope.stats(tmp_path)["ranks"], "rank", "device") == list(enumerate(devices))
    assert any("inferred" in line and evidence in line for line in notes_on(rankscope, tmp_path).splitlines())


def test_a_trace_that_lost_its_base_takes_that_of_the_others(rankscope, tmp_path):
    two_collectives(0).save(tmp_path / "whole.json")
    cut = two_collectives(1, baseTimeNanoseconds=None)
    cut.add("python_function", "train.py(80): main", 0, 7000)
    cut.kernel("sgemm", 400, 10, launched=390)
    (tmp_path / "cut.json").write_text(cut.text()[:-20])
    assert [sample["ns"] - BASE_NS for sample in rankscope.records("--compute", tmp_path, kind="sample")] == [5_000_000]
    assert rankscope.stats(tmp_path)["matched"] == 2
    assert {record["start_ns"] - BASE_NS for record in rankscope.records(tmp_path)} == {100_125, 300_000}
