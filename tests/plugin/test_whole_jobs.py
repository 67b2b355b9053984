"""Whole mixture-of-experts, inference and set-up jobs, as real NCCL reported them, replayed with no CUDA."""

from collections import defaultdict

import pytest
from support.builds import RELEASE
from support.recordings import RECORDINGS, Replay, replay_all
from support.script import MS

# The rank at fault, and the verdict that the replay must reach. None where NCCL shows too little for that.
JOBS = {
    "2.30.7/moe_hang_lean": (2, "hung"),
    "2.30.7/moe_all_channels_hang_lean": (1, None),
    "2.30.7/moe_all_channels_late_lean": (2, "slow"),
    "2.30.7/moe_late_lean": (1, None),
    "2.30.7/inference_hang_lean": (1, None),
    "2.30.7/inference_late_lean": (2, "slow"),
    "2.30.7/absent_first_send_lean": (2, "hung"),
    "2.30.7/absent_first_send_then_lean": (2, "hung"),
    "2.30.7/absent_split_lean": (2, None),
    "2.30.7/pipeline_late_lean": (5, "slow"),
    "2.31.2/absent_first_send_lean": (2, "hung"),
    "2.31.2/inference_late_lean": (2, "slow"),
    "2.31.2/moe_hang_lean": (3, "hung"),
    "2.31.2/moe_late_lean": (1, "slow"),
}
HEALTHY_JOBS = ("2.30.7/moe_lean", "2.30.7/inference_lean", "2.30.7/inference_overrun_lean", "2.31.2/moe_lean")
HANG_AFTER = "1500ms"


@pytest.fixture(scope="module")
def replay(plugin_build, tmp_path_factory):
    jobs = [RECORDINGS / name for name in [*JOBS, *HEALTHY_JOBS]]
    folder = tmp_path_factory.mktemp("jobs")
    return replay_all(plugin_build, jobs, folder, at_once=8, env={"RANKSCOPE_HANG_AFTER": HANG_AFTER}).__getitem__


def why(replayed: Replay):
    return RELEASE.why("--hang-after", HANG_AFTER, replayed.trace)


@pytest.mark.parametrize("name", JOBS)
def test_a_faulty_job_is_never_healthy_and_blames_no_innocent(replay, name):
    culprit, expected = JOBS[name]
    verdict = why(replay(name))
    if expected is None:
        assert verdict["verdict"] != "healthy" and verdict["culprits"] in ([], [culprit])
    else:
        assert (verdict["verdict"], verdict["culprits"]) == (expected, [culprit])


@pytest.mark.parametrize("name", HEALTHY_JOBS)
def test_a_healthy_job_blames_nobody_and_leaves_nothing_unfinished(replay, name):
    assert why(replay(name))["culprits"] == []
    assert {op["state"] for op in RELEASE.records(replay(name).trace)} == {"done"}


def with_other_stamps(file):
    """For each kernel, under its label: whether NCCL gave it a stamp from outside the time when it really ran."""
    begins, ends = ([event for event in file if event["call"] == call] for call in ("kernelBegin", "kernelEnd"))
    launches = [event["id"] for event in file if event.get("type") == "Group"]
    spans = {launch: (begin, end) for launch, begin, end in zip(launches, begins, ends)}
    launch_of = {}
    foreign = set()
    for event in file:
        if event["call"] == "start":
            launch_of[event["id"]] = event.get("parentGroup") or launch_of.get(event["parent"])
        if event.get("pTimer") and (launch := launch_of[event["id"]]) in spans:
            begin, end = spans[launch]
            foreign |= set() if begin["ns"] <= event["pTimer"] - event["gpu_offset"] <= end["ns"] else {launch}
    kernels = defaultdict(list)
    for launch, (begin, _) in spans.items():
        kernels[begin["label"]].append(launch in foreign)
    return kernels


def trust_and_truth(replayed: Replay):
    """For each operation that ran: whether its time is trusted, and whether it had another's stamps."""
    records = sorted(RELEASE.records(replayed.trace), key=lambda op: op.get("seq", 0))
    for rank, file in enumerate(replayed.files):
        for label, truths in with_other_stamps(file).items():
            ops = [op for op in records if (op["rank"], f"{op['comm_name']} {op['op']}") == (rank, label)]
            yield from (("dur_ns" in op and not op.get("suspect"), truth) for op, truth in zip(ops, truths))


@pytest.mark.parametrize("name", [name for name in [*JOBS, *HEALTHY_JOBS] if "moe" in name or "inference" in name])
def test_no_trusted_time_has_another_operations_stamps(replay, name):
    outcomes = list(trust_and_truth(replay(name)))
    assert len(outcomes) > 250 and (True, True) not in outcomes
    assert any(has_others for _, has_others in outcomes) == name.startswith("2.30")


def test_an_overrun_costs_only_the_operations_that_it_covers(replay):
    outcomes = list(trust_and_truth(replay("2.30.7/inference_overrun_lean")))
    assert (outcomes.count((False, True)), outcomes.count((False, False))) == (4, 0)


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("2.30.7/moe_all_channels_hang_lean", "RANKSCOPE_CUDA_EVENTS=direct"),
        ("2.30.7/inference_hang_lean", "RANKSCOPE_CUDA_EVENTS=graphs"),
    ],
)
def test_a_hang_that_cannot_be_seen_is_said_to_be_so(replay, name, cure):
    verdict = why(replay(name))
    notes = " ".join(verdict["coverage"]["notes"])
    assert verdict["verdict"] == "inconclusive" and cure in notes and "NCCL 2.31" in notes
    assert all("may be stuck" in log for log in replay(name).logs)
    last = max(RELEASE.records(replay(name).trace), key=lambda op: op["enqueue_ns"])
    assert (last["state"], last["suspect"]) == ("enqueued", True)


def test_a_rank_blocked_in_its_first_send_is_in_the_trace(replay):
    replayed = replay("2.30.7/absent_first_send_lean")
    unfinished = [op for op in RELEASE.records(replayed.trace) if op["state"] != "done"]
    assert sorted((op["rank"], op["op"], op.get("peer")) for op in unfinished) == [(1, "send", None), (3, "recv", None)]
    assert ["is stuck" in log for log in replayed.logs] == [False, True, False, True]
    assert all(
        op["enqueue_ns"] + 2000 * MS < RELEASE.records(replayed.trace, kind="alive")[-1]["ns"] for op in unfinished
    )
