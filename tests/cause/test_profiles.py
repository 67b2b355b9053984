"""Evidence in PyTorch's profiles: kernels, idle GPUs and Python frames."""

import json

from support.kineto import Trace, save_all

WORK = 100_000
MORE = 31_000
STEP = WORK + MORE + 1000


def profile(folder, pause=None, slow_kernels=False, with_stack=False):
    """Rank 2 is late in each step. `pause` gives the events, outermost first, in which its host loses the time."""
    traces = [Trace(rank, world=4, groups={"0": [0, 1, 2, 3]}) for rank in range(4)]
    for rank, trace in enumerate(traces):
        trace.add("python_function", "train.py(80): main", 0, 8 * STEP)
        for step in range(8):
            start, more = step * STEP, MORE * (rank == 2)
            trace.add("user_annotation", f"ProfilerStep#{step}", start, STEP)
            for depth, (category, name) in enumerate(pause if more and pause else []):
                trace.add(category, name, start + depth, more - 2 * depth)
            begin = start + (0 if slow_kernels else more)
            trace.kernel("gemm", begin + 10, start + WORK + more - begin - 10, launched=begin + 5)
            trace.collective("allreduce", start + WORK + more, STEP - WORK - more - 10, Seq=step)
            item = f"<built-in method item of Tensor object at 0x7f{rank}{step}>"
            trace.add("python_function", item, begin + 100, start + STEP - begin - 200)
        trace.events = [event for event in trace.events if with_stack or event["cat"] != "python_function"]
    return save_all(traces, folder)


def cause_in(rankscope, folder):
    answer = rankscope.why(folder)
    assert answer["culprits"] == [2]
    return answer["findings"][0]["cause"]


def test_the_same_kernels_run_slower(rankscope, tmp_path):
    cause = cause_in(rankscope, profile(tmp_path, slow_kernels=True))
    assert (cause["kind"], cause["summary"]) == (
        "unknown",
        "the same kernels run 31% slower on rank 2 than on its peers",
    )


def test_an_idle_gpu(rankscope, tmp_path):
    assert cause_in(rankscope, profile(tmp_path))["summary"].endswith("so its host is the limit")


def test_an_annotation(rankscope, tmp_path):
    cause = cause_in(rankscope, profile(tmp_path, [("user_annotation", "log_images")]))
    assert cause["kind"] == "user_code" and cause["summary"].endswith("a step more than its peers in 'log_images'")


def test_one_of_pytorch_s_own_annotations_is_no_fault_of_the_program(rankscope, tmp_path):
    assert cause_in(rankscope, profile(tmp_path, [("user_annotation", "FSDP::pre_forward")]))["kind"] == "unknown"


def test_python_frames(rankscope, tmp_path):
    frames = [
        "lib/notes.py(14): note",
        "nn.Module: Logger_0",
        "<built-in method acquire of _thread.lock object at 0x1>",
    ]
    folder = profile(tmp_path, [("python_function", name) for name in frames], with_stack=True)
    cause = cause_in(rankscope, folder)
    assert cause["kind"] == "lock"
    assert [tuple(frame.values()) for frame in cause["frames"]] == [
        ("lib/notes.py", 14, "note"),
        ("train.py", 80, "main"),
    ]
    [group] = json.loads(rankscope("stacks", "--json", "--until", "+0.1s", "--ranks", "0,1,3", folder).stdout)["groups"]
    assert group["frames"][0]["function"] == "<built-in method item of Tensor object>"
