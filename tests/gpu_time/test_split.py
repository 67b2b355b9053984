"""The GPU's time in `stats`, `why` and `diff`."""

import json
import random

import pytest
from support.kineto import Trace, save_all
from support.profiles import LOADER, training

US = 1000
PARTS = ["compute_ns", "exposed_comm_ns", "idle_ns", "hidden_comm_ns", "other_comm_ns"]


def stats(rankscope, *arguments):
    return json.loads(rankscope("stats", "--json", *arguments).stdout)


def in_us(split, keys=PARTS):
    return [split[key] / US for key in keys]


def idle_parts(split):
    return {
        key[5:-3]: ns / US
        for key, ns in split.items()
        if key.startswith("idle_") and key[5:-3] and key.endswith("_ns") and ns
    }


def test_each_rank_and_step_is_split(rankscope, tmp_path):
    early, late = (rank["gpu"] for rank in stats(rankscope, save_all(training(), tmp_path))["ranks"])
    assert [step["step"] for step in early["steps"]] == [5, 6, 7]
    assert in_us(early["steps"][1]) == [5000, 2995, 2005, 1000, 0]
    assert in_us(late["steps"][1]) == [5000, 1000, 4000, 0, 0]
    assert idle_parts(early["steps"][1]) == {
        "data_loading": 1000,
        "optimizer": 300,
        "unannotated": 700,
        "short_gaps": 5,
    }
    assert in_us(early) == [sum(part) for part in zip(*map(in_us, early["steps"]), strict=True)]
    assert late["idle_share"] == early["peers_idle_share"] > early["idle_share"]


def test_the_costliest_collective_has_its_waiting_bandwidth_and_call(rankscope, tmp_path):
    gpu = stats(rankscope, save_all(training(), tmp_path))["gpu"]
    (collective,) = gpu["collectives"]
    assert collective["exposed_ns"] == gpu["exposed_comm_ns"] == 3 * 3995 * US
    assert collective["wait_ns"] == 3 * 2995 * US
    assert collective["busbw_gbs"] == pytest.approx(4e6 / (1000 * US))
    assert (collective["op"], collective["ops"], collective["call"]) == ("all_reduce", 6, "backward")
    assert {"name": LOADER, "idle_ns": 4 * 900 * US} in gpu["idle_during"]


@pytest.mark.parametrize("seed", range(4))
def test_the_split_is_that_of_counting_every_microsecond(rankscope, tmp_path, seed):
    draw, trace = random.Random(seed), Trace()
    names = {
        "compute": "sgemm",
        "nccl": "ncclDevKernel_AllGather",
        "other": "void vllm::cross_device_reduce_1stage<half>()",
    }
    busy = {kind: set() for kind in names}
    for _ in range(60):
        kind, start, duration = draw.choice(list(names)), draw.randrange(3000), draw.randrange(1, 90)
        event = trace.kernel(names[kind], start, duration)
        event["cat"] = draw.choice(["kernel", "gpu_memcpy", "gpu_memset"]) if kind == "compute" else "kernel"
        busy[kind] |= set(range(start, start + duration))
        trace.add("user_annotation", draw.choice([LOADER, "forward"]), draw.randrange(3000), draw.randrange(200))
    answer = stats(rankscope, trace.save(tmp_path / "t.json"))
    gpu, comm, any_work = answer["ranks"][0]["gpu"], busy["nccl"] | busy["other"], set().union(*busy.values())
    idle = max(any_work) + 1 - min(any_work) - len(any_work)
    counted = [busy["compute"], comm - busy["compute"], range(idle), comm & busy["compute"], busy["other"]]
    assert in_us(gpu) == [len(moments) for moments in counted]
    assert sum(idle_parts(gpu).values()) == idle and min(idle_parts(gpu).values()) > 0
    exposed = {row["op"]: row["exposed_ns"] for row in answer["gpu"]["collectives"]}
    assert set(exposed) == {"all_gather", "cross_device_reduce_1stage"}
    assert sum(exposed.values()) == pytest.approx(gpu["exposed_comm_ns"], abs=60)


def test_input_without_kernels_has_no_split(rankscope, tmp_path):
    trace = Trace()
    trace.collective("allreduce", 100, 10)
    trace.add("cpu_op", "aten::mm", 50, 5)
    answer = stats(rankscope, trace.save(tmp_path / "t.json"))
    assert "gpu" not in answer and "gpu" not in answer["ranks"][0]
    assert "GPU time" not in rankscope("stats", tmp_path / "t.json").stdout


def test_records_of_compute_count_like_kernels(rankscope, tmp_path):
    work = [("kernel", 0, 40), ("communication", 30, 60), ("operator", 0, 500), ("copy", 90, 100)]
    records = [
        {"type": "compute", "rank": 0, "kind": kind, "start_ns": a * US, "end_ns": b * US} for kind, a, b in work
    ]
    records += [{"type": "op", "rank": 0, "op": "barrier", "start_ns": 60 * US, "end_ns": 70 * US}]
    (tmp_path / "job").write_text("\n".join(map(json.dumps, records)))
    assert in_us(stats(rankscope, tmp_path / "job")["ranks"][0]["gpu"]) == [50, 30, 20, 10, 30]


def compare_kernels(rankscope, folder, durations):
    """Each rank's kernels are a list of (name, microseconds)."""
    traces = [Trace(rank, len(durations)) for rank in range(len(durations))]
    for trace, kernels in zip(traces, durations, strict=True):
        for place, (name, duration) in enumerate(kernels):
            trace.kernel(name, 1000 * place, duration)
    ranks = stats(rankscope, save_all(traces, folder))["ranks"]
    return [[rank["gpu"][key] for key in ("kernel_ratio", "median_kernel_ratio", "compared_share")] for rank in ranks]


def test_a_slow_gpu_is_told_from_more_work_and_from_other_work(rankscope, tmp_path):
    usual = [("attention", 300), ("expert", 100)] * 4
    slow = [(name, 1.3 * duration) for name, duration in usual]
    loaded = [("attention", 300), ("expert", 300)] * 4
    other_stage = [("attention", 600), ("expert", 50), ("loss", 200)]
    with_loss = [*usual, ("logits", 400)]
    found = compare_kernels(rankscope, tmp_path, [usual, slow, loaded, usual, other_stage, with_loss])
    assert found == [[1, 1, 1], [1.3, 1.3, 1], [1.5, 1, 1], [1, 1, 1], [None, None, 0], [1, 1, 0.8]]


def test_two_ranks_are_each_other_s_peers(rankscope, tmp_path):
    assert compare_kernels(rankscope, tmp_path, [[("gemm", 100)], [("gemm", 200)]]) == [[0.5, 0.5, 1], [2, 2, 1]]


@pytest.mark.parametrize("ranks", [1, 2])
def test_why_ends_with_the_split_whatever_the_verdict(rankscope, tmp_path, ranks):
    folder = save_all(training(late_by=0)[:ranks], tmp_path)
    text = " ".join(rankscope("why", folder, status=None).stdout.split())
    assert text.endswith(
        "GPU 53% compute, 32% exposed communication (32% in all_reduce of 3.81 MiB), 15% idle (7% in data loading)"
    )
    assert rankscope.why(folder)["gpu"]["compute_ns"] == ranks * 15_000 * US


def test_stats_shows_the_split_with_names_made_safe(rankscope, tmp_path):
    traces = training(call="back\x1b[2Jward" + "é" * 60)
    lines = [line.split() for line in rankscope("stats", save_all(traces, tmp_path)).stdout.splitlines()]
    assert ["6", "10", "ms", "50%", "20%", "30%", "5%", "data", "loading"] in lines
    assert any(line[:1] == ["all_reduce"] and line[-1] == "back?[2Jward" + "é" * 33 + "..." for line in lines)


@pytest.mark.parametrize("communicates", [True, False])
def test_diff_accounts_for_a_slower_loader(rankscope, tmp_path, communicates):
    before = save_all(training(steps=20, communicates=communicates), tmp_path / "before")
    after = save_all(training(steps=20, communicates=communicates, loading=3000), tmp_path / "after")
    answer = json.loads(rankscope("diff", "--json", before, after).stdout)
    assert answer["slowdown"] == pytest.approx(1.2, abs=0.015)
    assert answer["gpu"]["unit"] == "step"
    changed = {key: ns / US for key, ns in answer["gpu"]["delta"].items() if ns}
    assert changed == {"idle_ns": 1900, "idle_data_loading_ns": 1900}
    assert "in data loading 950 us 2.85 ms +1.90 ms" in " ".join(rankscope("diff", before, after).stdout.split())


def test_the_quick_way_through_an_event_reads_what_the_general_one_does(rankscope, tmp_path):
    trace = training()[0]
    odd_times = ["9500.5", "9510.25", "9520.125", "9530.1256", "9.54e3", '"9550"', "-5", "1" * 17, "9" * 16]
    for place in range(len(odd_times)):
        trace.kernel('say "gemm"' if place == 0 else "gemm", f"@{place}", 1.5, launched=place)
    answers = []
    for name, options in [("usual", {}), ("tight", {"separators": (",", ":")}), ("sorted", {"sort_keys": True})]:
        text = json.dumps(trace.document(), **options)
        for place, time in enumerate(odd_times):
            text = text.replace(f'"@{place}"', time)
        (tmp_path / name).write_text(text)
        answers.append(stats(rankscope, tmp_path / name))
    assert answers[0] == answers[1] == answers[2]
    assert answers[0]["gpu"]["compute_ns"] == (15_000 + 6 * 1.5) * US


def test_times_at_the_limits_do_not_overflow(rankscope, tmp_path):
    longest, records = 2**62 - 1, []
    for rank in range(8):
        whole = {"rank": rank, "start_ns": 0, "end_ns": longest}
        records += [whole | {"type": kind, "name": "x"} for kind in ("step", "step", "activity")]
        records += [whole | {"type": "op", "op": "all_reduce", "bytes": 2**50}] * 3
        records += [whole | {"type": "compute", "name": "k", "end_ns": rank}, {"type": "compute", "rank": rank}]
    (tmp_path / "job").write_text("\n".join(map(json.dumps, records)))
    answer = stats(rankscope, tmp_path / "job")
    assert [rank["gpu"]["exposed_comm_ns"] for rank in answer["ranks"]] == [longest - rank for rank in range(8)]
    assert "100% exposed" in rankscope("stats", tmp_path / "job").stdout
