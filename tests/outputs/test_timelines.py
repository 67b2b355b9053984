"""The timelines, as Perfetto's own classes and Chromium's trace viewer read them."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from support import trace_viewer
from support.chromium import Chromium
from support.records import EPOCH, MS, SECOND, op, write
from support.simulator import simulate


@dataclass
class Slice:
    process: str
    track: str
    name: str
    category: str
    arguments: dict
    start: int
    end: int = 0
    arrows_from: list = field(default_factory=list)


def decode(data):
    """The slices of a Perfetto trace. Insists that they balance and nest, and that arrows point forward."""
    tracks, stacks, reached = {}, defaultdict(list), {}
    slices, sources, targets = [], {}, {}
    for packet in Trace.FromString(data).packet:
        if packet.HasField("track_descriptor"):
            assert tracks.setdefault(packet.track_descriptor.uuid, packet.track_descriptor) == packet.track_descriptor
            continue
        event = packet.track_event
        track, stack = tracks[event.track_uuid], stacks[event.track_uuid]
        assert packet.timestamp >= reached.get(track.uuid, 0)
        reached[track.uuid] = packet.timestamp
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            arguments = {a.name: getattr(a, a.WhichOneof("value")) for a in event.debug_annotations}
            process = tracks[track.parent_uuid].process.process_name
            stack.append(Slice(process, track.name, event.name, event.categories[0], arguments, packet.timestamp))
            slices.append(stack[-1])
        sources |= dict.fromkeys(event.flow_ids, stack[-1])
        targets |= dict.fromkeys(event.terminating_flow_ids, (stack[-1], packet.timestamp))
        if event.type == TrackEvent.TYPE_SLICE_END:
            stack.pop().end = packet.timestamp
    assert not any(stacks.values()) and sources.keys() == targets.keys()
    for arrow, (target, ns) in targets.items():
        assert sources[arrow].start < ns
        target.arrows_from.append(sources[arrow].process)
    return slices


def perfetto(rankscope, *arguments):
    return decode(rankscope("export", "--format", "perfetto", *arguments, text=False).stdout)


def of_category(slices, category):
    return [found for found in slices if found.category == category]


@pytest.fixture(scope="module")
def busy_job(tmp_path_factory):
    path = tmp_path_factory.mktemp("busy") / "job"
    simulate(
        path, pipeline=2, data=4, microbatches=2, layers=1, steps=3, links=True, gaps=True, fault="stalled_transfer"
    )
    return path


def test_waiting_arrows_and_clocks(rankscope, tmp_path):
    """Rank 1 is 3 ms late every time, and its clock is 5 s ahead."""
    records = [op(0, seq, start_ns=EPOCH + (10 * seq - 3) * MS) for seq in range(20)]
    records += [op(1, seq, at=EPOCH + 5 * SECOND) for seq in range(20)]
    slices = perfetto(rankscope, write(tmp_path / "a", records))
    ends = Counter((found.arguments["seq"], found.end) for found in of_category(slices, "op"))
    assert ends == {(seq, EPOCH + (10 * seq + 1) * MS): 2 for seq in range(20)}
    parts = Counter((s.process, s.name, s.end - s.start, *s.arrows_from) for s in slices if s.category != "op")
    assert parts == {
        ("rank 0", "waiting", 3 * MS): 20,
        ("rank 0", "transfer", MS, "rank 1"): 20,
        ("rank 1", "transfer", MS): 20,
    }


def test_all_that_was_recorded_is_drawn(rankscope, busy_job):
    records = rankscope.records(busy_job, kind=None)
    expected = Counter(
        "op" if record["state"] == "done" else "unfinished" for record in records if record["type"] == "op"
    )
    expected["gap"] = sum(record["type"] == "gap" for record in records)
    for children in "peers", "proxy_ops", "steps":
        expected[children] = sum(len(record.get(children, [])) for record in records)
    slices = perfetto(rankscope, busy_job)
    drawn = Counter(found.category for found in slices)
    assert all(expected.values()) and {category: drawn[category] for category in expected} == expected
    assert all(found.arguments["comm"] in found.track for found in of_category(slices, "op"))


def test_what_the_host_did_is_drawn_beside_its_operations(rankscope, tmp_path):
    def record(kind, /, **keys):
        return {"type": kind, "rank": 0, **keys}

    records = [
        record("activity", kind="setup", name="init_process_group", start_ns=EPOCH - SECOND, end_ns=EPOCH - 5 * MS),
        record("activity", kind="data_loading", start_ns=EPOCH - 4 * MS, end_ns=EPOCH - MS),
        op(0, 0),
        record("step", number=7, start_ns=EPOCH - 5 * MS, end_ns=EPOCH + 2 * MS),
        record("failure", ns=EPOCH + 3 * MS, exception="ValueError", message="bad shard"),
    ]
    path = write(tmp_path / "a", records)
    slices = [found for found in perfetto(rankscope, path) if found.category != "op"]
    assert {(s.track, s.name, (s.start - EPOCH) // MS, (s.end - EPOCH) // MS) for s in slices} == {
        ("host: setup", "init_process_group", -1000, -5),
        ("host: data_loading", "data_loading", -4, -1),
        ("training steps", "step 7", -5, 2),
        ("failures", "ValueError", 3, 3),
    }
    assert of_category(slices, "failure")[0].arguments["message"] == "bad shard"
    assert "message" not in of_category(perfetto(rankscope, "--no-text", path), "failure")[0].arguments


def test_bare_durations_end_together(rankscope, tmp_path):
    bare = {"start_ns": None, "end_ns": None, "state": "done"}
    records = [op(rank, seq, **bare, dur_ns=(1 + rank) * MS) for seq in range(2) for rank in range(2)]
    slices = of_category(perfetto(rankscope, write(tmp_path / "a", records)), "op")
    assert [(s.start // MS, s.end // MS) for s in slices] == [(1, 2), (3, 4), (0, 2), (2, 4)]


def test_text_that_is_not_utf8(rankscope, tmp_path):
    (tmp_path / "a").write_bytes(json.dumps(op(0, 0, host="HOST")).encode().replace(b"HOST", b"h\xff"))
    assert perfetto(rankscope, tmp_path / "a")[0].process == "rank 0, h?"
    assert json.loads(rankscope("export", "--format", "chrome", tmp_path / "a").stdout)["traceEvents"]


def test_compute_is_kept_on_request(rankscope, traces):
    arguments = ["--ranks", "0-1", traces / "nvidia-2rank-llama-coalesced"]
    without, with_compute = perfetto(rankscope, *arguments), perfetto(rankscope, "--compute", *arguments)
    assert sum(s.end - s.start for s in of_category(without, "op")) == pytest.approx(1_056_037_921, rel=1e-3)
    assert not of_category(without, "compute") and len(of_category(with_compute, "compute")) > 100


def test_the_trace_viewer_shows_the_same(rankscope, busy_job, tmp_path):
    slices = perfetto(rankscope, busy_job)
    with Chromium(tmp_path / "profile") as browser:
        shown = trace_viewer.show(browser, rankscope("export", "--format", "chrome", busy_job).stdout, tmp_path)
    assert shown == {
        "warnings": [],
        "processes": list(dict.fromkeys(found.process for found in slices)),
        "slices": len(slices),
        "arrows": sum(len(found.arrows_from) for found in slices),
    }
    assert shown["arrows"] > 0


def test_a_long_trace_is_drawn_in_windows_as_it_would_be_whole(rankscope, tmp_path):
    job = dict(tensor=2, pipeline=2, data=2, microbatches=2, layers=2, steps=20, onset=18, clock_spread="2s")
    simulate(tmp_path, format="rsc", fault="stalled_transfer", gaps=True, **job)

    def drawn(*arguments):
        slices = perfetto(rankscope, *arguments, tmp_path)
        named = sorted((s.process, s.category, s.name, len(s.arrows_from)) for s in slices)
        return named, sorted((s.process, s.start) for s in of_category(slices, "op"))

    (whole, whole_starts), (cut, cut_starts) = drawn(), drawn("--window-ops", 1)
    assert cut == whole
    assert max(abs(a[1] - b[1]) for a, b in zip(cut_starts, whole_starts, strict=True)) < MS // 10
    events = json.loads(rankscope("export", "--format", "chrome", "--window-ops", 1, tmp_path).stdout)["traceEvents"]
    assert sum(event["ph"] == "X" for event in events) == len(whole)
