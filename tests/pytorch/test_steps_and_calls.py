"""What the host's side of a PyTorch trace adds: steps, activities, and the calls behind operations."""

import json

from support.kineto import BASE_NS, Trace

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


def spans(records, *keys):
    """In microseconds, as the trace has them."""
    times = [[(r[key] - BASE_NS) // 1000 if key in r else None for key in ("start_ns", "end_ns")] for r in records]
    return [(*pair, *(record.get(key) for key in keys)) for pair, record in zip(times, records, strict=True)]


def test_the_profiler_marks_steps_and_annotations_are_activities(rankscope, tmp_path):
    trace = Trace()
    for number, start, duration in [(4, 2000, 1000), (3, 1000, 1000), (5, 3000, 20)]:
        trace.add("user_annotation", f"ProfilerStep#{number}", start, duration)
    trace.add("gpu_user_annotation", "ProfilerStep#3", 1100, 1000, pid=0, tid=7)
    trace.add("user_annotation", "forward", 1300, 200)
    trace.add("cpu_op", LOADER, 1010, 100)
    trace.add("cpu_op", "aten::mm", 1310, 10)
    trace.add("user_annotation", "nccl:all_reduce", 1600, 10)
    path = trace.save(tmp_path / "t.json")
    assert spans(rankscope.records(path, kind="step"), "number") == [(1000, 2000, 3), (2000, 3000, 4)]
    assert spans(rankscope.records(path, kind="activity"), "kind", "name") == [
        (1010, 1110, "data_loading", LOADER),
        (1300, 1500, "annotation", "forward"),
    ]


def test_optimizers_mark_steps_where_the_profiler_does_not(rankscope, tmp_path):
    trace = Trace()
    for start in (10_000, 20_000):
        trace.add("user_annotation", "Optimizer.step#Adagrad.step", start - 3000, 500)
        for offset in (0, 600):
            trace.add("user_annotation", "Optimizer.step#Zero.step", start + offset, 500)
            trace.add("user_annotation", "Optimizer.step#Adam.step", start + offset + 10, 100)
    steps = rankscope.records(trace.save(tmp_path / "t.json"), kind="step")
    assert spans(steps) == [(None, 11_100), (11_100, 21_100)]


def shapes(*dims):
    return {"Input Dims": list(dims), "Input type": ["float"] * len(dims)}


def calls_of(records):
    return [(record["enqueue_ns"] - BASE_NS) // 1000 if "enqueue_ns" in record else None for record in records]


def test_gloo_collectives_find_their_calls_in_a_queue(rankscope, tmp_path):
    trace = Trace(groups={"0": [0, 1]})
    for start, elements in [(0, 8), (100, 8), (110, 8), (120, 8), (130, 16)]:
        trace.add("cpu_op", "c10d::allreduce_", start, 5, shapes([[elements]]))
    for start, elements, thread in [(115, 8, 1), (116, 8, 2), (300, 16, 1), (301, 8, 2)]:
        trace.add("user_annotation", "gloo:all_reduce", start, 100, shapes([elements]), tid=thread)
    trace.add("cpu_op", "c10d::allgather_", 500, 5, shapes([[4]], []))
    for start in (510, 520):
        trace.add("user_annotation", "gloo:all_gather", start, 5, shapes([4]), tid=1)
    assert calls_of(rankscope.records(trace.save(tmp_path / "t.json"))) == [100, 110, 130, 120, 500, None]


def shares(record):
    return [(peer["dir"], peer.get("peer"), peer["bytes"]) for peer in record.get("peers", [])]


def test_an_all_to_all_has_the_bytes_for_each_peer(rankscope, tmp_path):
    trace = Trace(groups={"0": [0, 1]})
    trace.collective("all_to_allv", 100, 9, In_split_size="[]", Out_split_size="[]")
    trace.collective("all_to_allv", 200, 9, In_split_size="[1, 3]", Out_split_size="[1, ..., 7]", Out_msg_nelems=512)
    values = {"Concrete Inputs": ["", "", "", "[2, 0]", "[2, 6]"]}
    trace.add("cpu_op", "c10d::alltoall_base_", 300, 5, shapes([2, 10], [8, 10]) | values)
    trace.add("user_annotation", "gloo:all_to_all", 310, 5, shapes([8, 10]), tid=1)
    (tmp_path / "t.json").write_text(json.dumps(trace.document(), sort_keys=True))
    assert [shares(record) for record in rankscope.records(tmp_path / "t.json")] == [
        [],
        [("send", 0, 256), ("send", 1, 768), ("recv", None, 2048)],
        [("send", 0, 80), ("send", 1, 240), ("recv", 0, 80), ("recv", 1, 0)],
    ]


def test_a_batch_of_pytorch_2_16_takes_its_peers_from_the_calls(rankscope, tmp_path):
    trace = Trace(world=4, groups={"0": [0, 1, 2, 3]})
    for start, name, peer in [(10, "send", "1"), (20, "recv_", "3")]:
        trace.add("cpu_op", f"c10d::{name}", start, 5, shapes([[256]]) | {"Concrete Inputs": ["", "", peer, "0"]})
    trace.collective("batch_op_issue", 100, 9, Seq=5, Rank=0)
    trace.collective("batch_op_issue", 200, 9, Seq=5, Rank=0)
    trace.collective("batch_op_issue", 300, 9, Seq=5, Rank=0, In_msg_nelems=0)
    records = rankscope.records(trace.save(tmp_path / "t.json"))
    assert [(r["op"], r.get("seq"), r.get("peer"), shares(r)) for r in records] == [
        ("sendrecv", None, None, [("send", 1, 1024), ("recv", 3, 1024)]),
        ("sendrecv", None, None, [("send", None, 1024), ("recv", None, 1024)]),
        ("recv", None, None, []),
    ]
