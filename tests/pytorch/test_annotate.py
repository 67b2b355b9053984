"""rankscope annotate."""

import gzip
import json
import subprocess

import pytest
from support.kineto import HOST_PID, Trace, save_all


def load(path):
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


def nccl_kernels(document):
    return [e for e in document["traceEvents"] if e.get("cat") == "kernel" and e["name"].startswith("nccl")]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_seq_reaches_every_kernel_of_a_real_trace(rankscope, traces, tmp_path):
    document = load(traces / "nvidia-rank0-ddp/nccl_data.json.gz")
    seqs = {}
    for event in document["traceEvents"]:
        if event["name"] == "record_param_comms":
            event["args"]["Seq"] = seqs[event["args"]["External id"]] = 2**40 + len(seqs)
    (tmp_path / "t.json").write_text(json.dumps(document))
    rankscope("annotate", "-o", tmp_path / "out", tmp_path / "t.json")
    assert len(nccl_kernels(document)) == 21
    for kernel in nccl_kernels(document):
        kernel["args"]["Seq"] = seqs[kernel["args"]["External id"]]
    assert (tmp_path / "out/t.json").read_text() == json.dumps(document)


def amd_trace(rank, host_pid=HOST_PID):
    trace = Trace(rank, device=rank + 2)
    for start in (100, 450, 900):
        trace.collective("allreduce", start + 10 * rank, 100 - 10 * rank, launch="hipExtLaunchKernel")
    trace.add("gpu_memcpy", "Memcpy DtoD", 5, 1, {"device": rank + 2, "toDevice": 3}, pid=rank + 2, tid=20)
    for pid, tid in [(HOST_PID, HOST_PID), (rank + 2, 20)]:
        trace.events.append({"ph": "f", "id": 1, "pid": pid, "tid": tid, "ts": 100, "cat": "ac2g", "name": "ac2g"})
    for pid in range(8):
        for name, arguments in [("labels", {"labels": f"GPU {pid}"}), ("sort_index", {"sort_index": 5000000 + pid})]:
            trace.events.append({"name": f"process_{name}", "ph": "M", "pid": pid, "tid": 0, "args": arguments})
    for event in trace.events:
        event |= {key: host_pid for key in ("pid", "tid") if event[key] == HOST_PID}
    return trace


@pytest.mark.parametrize("host_pid", [HOST_PID, 7])
def test_devices_change_everywhere(rankscope, tmp_path, host_pid):
    save_all([amd_trace(rank, host_pid) for rank in range(2)], tmp_path / "in")
    rankscope("annotate", "-o", tmp_path / "out", tmp_path / "in")
    events = load(tmp_path / "out/rank1.json")["traceEvents"]
    assert {(e["pid"], e["tid"]) for e in events if e["ph"] != "M"} == {(1, 20), (host_pid, host_pid)}
    assert {e["args"][key] for e in events for key in ("device", "toDevice") if key in e.get("args", {})} == {1}
    rows = sorted((e["pid"], *e["args"].values()) for e in events if e["name"] == "process_labels")
    assert rows == [(pid, f"GPU {pid}") for pid in range(8)]
    assert all(e["args"]["sort_index"] == 5000000 + e["pid"] for e in events if e["name"] == "process_sort_index")


def test_inferred_numbers_are_marked(rankscope, tmp_path):
    rankscope("annotate", "-o", tmp_path / "out", save_all([amd_trace(0), amd_trace(1)], tmp_path / "in"))
    for path in (tmp_path / "out").iterdir():
        marks = [(kernel["args"]["Seq"], kernel["args"]["Seq inferred"]) for kernel in nccl_kernels(load(path))]
        assert marks == [(1, True), (2, True), (3, True)]
    assert rankscope.records(tmp_path / "out") == rankscope.records(tmp_path / "in")


@pytest.mark.parametrize("compressor", ["cat", "gzip", "zstd"])
def test_a_second_pass_changes_nothing(rankscope, tmp_path, compressor):
    for rank in range(2):
        (tmp_path / f"in/host{rank}").mkdir(parents=True)
        packed = subprocess.check_output([compressor], input=amd_trace(rank).text().encode())
        (tmp_path / f"in/host{rank}/trace").write_bytes(packed)
    for source, target in [("in", "once"), ("once", "twice")]:
        rankscope("annotate", "--device-offset", 1, "-o", tmp_path / target, tmp_path / source)
    assert contents(tmp_path / "once") == contents(tmp_path / "twice") != contents(tmp_path / "in")
    assert (tmp_path / "once/host1/trace").read_bytes()[:1] == packed[:1]
    assert [rank["device"] for rank in rankscope.stats(tmp_path / "twice")["ranks"]] == [1, 2]


def test_every_window_is_annotated(rankscope, tmp_path):
    for window in range(2):
        trace = Trace()
        trace.collective("allreduce", 100 + window * 10**9, 5, Seq=10 + window)
        trace.save(tmp_path / f"in/{window}.json")
    rankscope("annotate", "-o", tmp_path / "out", tmp_path / "in")
    assert [nccl_kernels(load(tmp_path / f"out/{n}.json"))[0]["args"]["Seq"] for n in range(2)] == [10, 11]


def test_invalid_text_is_copied(rankscope, tmp_path):
    trace = Trace()
    trace.add("user_annotation", "LABEL", 0, 1)
    trace.collective("allreduce", 100, 5, Seq=4)
    text = trace.text().replace("LABEL", 'a "b"')[:-3]
    (tmp_path / "t.json").write_text(text)
    rankscope("annotate", "-o", tmp_path / "out", tmp_path / "t.json")
    assert (tmp_path / "out/t.json").read_text() == text.replace('"stream": 20', '"stream": 20, "Seq": 4')


def test_nothing_is_overwritten(rankscope, tmp_path):
    for name in "ab":
        amd_trace(0).save(tmp_path / name / "t.json")
    (tmp_path / "link").symlink_to(tmp_path / "a")
    before = contents(tmp_path)
    assert "never overwritten" in rankscope("annotate", "-o", tmp_path / "link", tmp_path / "a", status=1).stderr
    assert "both" in rankscope("annotate", "-o", tmp_path / "out", tmp_path / "a", tmp_path / "b", status=1).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["nvidia-8rank-dlrm-alltoall", "amd-4rank-split"])
def test_holistic_trace_analysis_sees_the_same_kernels(rankscope, traces, tmp_path, name):
    hta = pytest.importorskip("hta.trace_analysis", reason="`make bench` installs HolisticTraceAnalysis")

    def kernel_times(folder):
        tables = hta.TraceAnalysis(trace_dir=str(folder)).get_gpu_kernel_breakdown(visualize=False, num_kernels=1000)
        return sorted(zip(tables[1]["rank"], tables[1]["name"], tables[1]["sum (us)"]))

    rankscope("annotate", "-o", tmp_path, traces / name)
    assert any("nccl" in kernel for _, kernel, _ in kernel_times(tmp_path))
    assert kernel_times(tmp_path) == kernel_times(traces / name)


def test_a_folder_may_be_typed_with_its_slash(rankscope, traces, tmp_path):
    said = rankscope("annotate", "-o", "fixed/", traces / "amd-4rank-split", cwd=tmp_path).stdout
    assert said.startswith("fixed/rank0.json.gz: ")


def test_a_bomb_is_not_copied_in_part(rankscope, tmp_path):
    amd_trace(0).save(tmp_path / "in" / "a")
    (tmp_path / "in" / "b").write_bytes(gzip.compress(amd_trace(1).text().encode() + b" " * 2**26))
    assert "limit" in rankscope("annotate", "-o", tmp_path / "out", tmp_path / "in", status=1).stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a"]
