"""A made-up profile of training, with kernels, in which the split of the GPU's time is known."""

from support.kineto import Trace

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


def training(steps=3, loading=1000, late_by=2995, call="backward", communicates=True):
    """Two ranks, whose steps take 9 ms after loading. Rank 1 joins the all-reduce `late_by` microseconds late."""
    traces = [Trace(rank, groups={"0": [0, 1]}) for rank in range(2)]
    for rank, trace in enumerate(traces):
        for step in range(steps):
            start = step * (9000 + loading) + loading
            trace.add("user_annotation", f"ProfilerStep#{5 + step}", start - loading, 9000 + loading)
            trace.add("user_annotation", LOADER, start - loading, loading)
            trace.add("user_annotation", "decode", start - 200, 100)
            trace.add("user_annotation", call, start + 2900, 3500)
            trace.add("user_annotation", "Optimizer.step#SGD.step", start + 7005, 1295)
            for name, offset, duration in [("forward", 0, 2000), ("backward", 2005, 2005), ("sgd", 7305, 995)]:
                trace.kernel(name, start + offset, duration)
            if communicates:
                sizes = {"In_msg_nelems": 10**6, "Out_msg_nelems": 10**6}
                trace.collective("allreduce", start + 3010 + rank * late_by, 3995 - rank * late_by, Seq=step, **sizes)
    return traces
