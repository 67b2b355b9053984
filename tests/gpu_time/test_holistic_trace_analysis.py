"""The split of the GPU's time beside HolisticTraceAnalysis's, on every real trace with kernels that it loads."""

import json
import re

import pytest

SETS = ["amd-4rank-split", "amd-mi250-no-collectives", "nvidia-2of128-sampled", "nvidia-2rank-llama-coalesced"]
SETS += ["nvidia-8rank-dlrm-alltoall", "nvidia-8rank-nanogpt", "nvidia-b200-vllm-symmetric-memory"]
SETS += ["nvidia-rank0-ddp", "nvidia-rank1-large", "nvidia-world-size-1"]
GPU_CATEGORIES = ["kernel", "gpu_memcpy", "gpu_memset"]
COPY = re.compile(r"Memcpy|Memset")
UNRECOGNISED_COMMUNICATION = re.compile(r"(void )?(rccl|mscclKernel)|void nccl|.*multimem_all_reduce")


def rename(name):
    """The two differences that are meant: copies count as compute, and more kernels count as communication."""
    return "copy" if COPY.match(name) else "ncclKernel" if UNRECOGNISED_COMMUNICATION.match(name) else name


def their_splits(folder):
    """In nanoseconds, by rank. TraceAnalysis would first drop the last step, and kernels whose launch is missing."""
    trace = pytest.importorskip("hta.common.trace", reason="`make bench` installs HolisticTraceAnalysis")
    from hta.analyzers.breakdown_analysis import BreakdownAnalysis
    from hta.analyzers.communication_analysis import CommunicationAnalysis

    loaded = trace.Trace(trace_dir=str(folder))
    loaded.parse_traces(use_multiprocessing=False)
    gpu_categories = [loaded.symbol_table.sym_index.get(name) for name in GPU_CATEGORIES]
    for rank, events in loaded.traces.items():
        # Unfiltered, it takes the host's calls of Triton kernels for kernels. Whole nanoseconds keep its sums exact.
        kept = events[events["cat"].isin(gpu_categories)]
        times = {"ts": kept["ts"] - kept["ts"].min(), "dur": kept["dur"]}
        loaded.traces[rank] = kept.assign(**{key: (1000 * us).round().astype(int) for key, us in times.items()})
    loaded.symbol_table.sym_table[:] = map(rename, loaded.symbol_table.sym_table)
    overlaps = CommunicationAnalysis.get_comm_comp_overlap(loaded, visualize=False)
    table = BreakdownAnalysis.get_temporal_breakdown(loaded, visualize=False).merge(overlaps, on="rank")
    return table.fillna(0).sort_values("rank").to_dict("records")


@pytest.mark.parametrize("name", SETS)
def test_the_split_agrees(rankscope, traces, monkeypatch, name):
    monkeypatch.setenv("HTA_DISABLE_NS_ROUNDING", "1")  # or it shortens each kernel by a microsecond, on average
    theirs = their_splits(traces / name)
    ranks = json.loads(rankscope("stats", "--json", traces / name).stdout)["ranks"]
    for rank, their in zip(ranks, theirs, strict=True):
        ours = [rank["gpu"][key] for key in ("compute_ns", "exposed_comm_ns", "idle_ns", "hidden_comm_ns")]
        expected = [their[f"{part}_time(us)"] for part in ("compute", "non_compute", "idle")]
        expected.append(their["comp_comm_overlap_pctg"] / 100 * (ours[1] + ours[3]))
        assert ours == pytest.approx(expected, abs=0.01 * their["kernel_time(us)"])
