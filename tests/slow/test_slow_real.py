"""What `why` makes of real traces, and of long ones in windows."""

import pytest
from support import records
from support.simulator import read_records, simulate


def test_the_slow_worker_of_a_real_pipeline(rankscope, traces):
    verdict = rankscope.why(traces / "pipeline-slow-worker")
    assert verdict["culprits"] == [0]
    assert verdict["slowdown"] == pytest.approx(1.973, rel=0.1)


def test_uneven_sequences_have_no_culprit(rankscope, traces):
    verdict = rankscope.why(traces / "pipeline-uneven-sequences")
    assert (verdict["verdict"], verdict["culprits"]) == ("slow", [])
    assert "rotating" in [finding["kind"] for finding in verdict["findings"]]


@pytest.mark.parametrize(
    ("name", "verdict", "culprits"),
    [
        ("gloo-4rank-no-fault", "healthy", []),
        ("gloo-4rank-slow-rank", "slow", [2]),
        ("gloo-4rank-subgroups-p2p", "slow", [3]),
        ("inspector-straggler", "slow", [2]),
        ("inspector-straggler-verbose", "slow", [2]),
        ("nvidia-8rank-dlrm-alltoall", "inconclusive", []),
        ("nvidia-2of128-sampled", "inconclusive", []),
        ("nvidia-rank0-ddp", "inconclusive", []),
    ],
)
def test_known_answers(rankscope, traces, name, verdict, culprits):
    answer = rankscope.why(traces / name)
    assert (answer["verdict"], answer["culprits"]) == (verdict, culprits)


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ({"fault": "hidden", "seed": 3, "tensor": 1, "data": 12}, range(8)),
        ({"fault": "slow_comm", "seed": 1, "tensor": 2, "data": 4}, range(8, 16)),
    ],
)
def test_the_files_of_one_host_blame_nobody(rankscope, tmp_path, options, ranks):
    simulate(tmp_path / "all", pipeline=2, **options)
    seen = [record for record in read_records(tmp_path / "all") if record["rank"] in ranks]
    verdict = rankscope.why(records.write(tmp_path / "one", seen))
    assert verdict["culprits"] == [] and verdict["verdict"] != "healthy"


@pytest.mark.parametrize("fault", ["late_device", "slow_comm", "none"])
def test_windows_give_the_same_answer(rankscope, tmp_path, fault):
    truth = simulate(tmp_path / "job", format="rsc", fault=fault, tensor=4, data=4, pipeline=2, steps=60, onset=30)
    whole, windowed = rankscope.why(tmp_path / "job"), rankscope.why("--window-ops", 10_000, tmp_path / "job")
    for answer in whole, windowed:
        assert (answer["verdict"], answer["culprits"]) == (truth["verdict"], truth["culprits"])
        assert answer["slowdown"] == pytest.approx(truth["slowdown"], rel=0.03)


@pytest.mark.parametrize("fault", ["garbage", "uneven_data"])
def test_windows_give_the_same_price_for_losses_that_come_at_random(rankscope, tmp_path, fault):
    simulate(tmp_path, format="rsc", fault=fault, seed=3, cost=30, tensor=2, data=8, microbatches=4, layers=3, steps=40)
    whole = rankscope.why(tmp_path)["slowdown"]
    for window_ops in 3000, 8000, 20_000:
        assert rankscope.why("--window-ops", window_ops, tmp_path)["slowdown"] == pytest.approx(whole, rel=0.05)


@pytest.mark.parametrize("seed", [10, 27, 35])
def test_a_slow_rollout_engine_is_priced_beside_the_others(rankscope, tmp_path, seed):
    """Only broadcasts join the engines to the trainers, and the first job's clocks are seconds apart."""
    truth = simulate(tmp_path, format="rsc", kind="rl", seed=seed)
    answer = rankscope.why(tmp_path)
    assert answer["culprits"] == truth["culprits"]
    assert answer["slowdown"] == pytest.approx(truth["slowdown"], rel=0.05)


def test_a_rank_that_is_late_just_before_each_mark_is_behind_in_every_step(rankscope, tmp_path):
    options = dict(tensor=1, data=4, layers=1, steps=30, jitter=0.002, marks=True)
    simulate(tmp_path, format="rsc", fault="late_enqueue", cost=40, **options)
    assert rankscope.why(tmp_path)["findings"][0]["evidence"]["share_of_steps"] > 0.95


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        pytest.param("hot_expert", 104, id="an expert that is only slightly hot"),
        pytest.param("pipeline_ok", 75, id="a host's sends between hosts"),
        pytest.param("late_host", 29, id="half of a stage is slow"),
        pytest.param("late_host", 306, id="too few gaps to show who is slower"),
        pytest.param("ddp", 65, id="another rank's stall"),
        pytest.param("ring", 70, id="a neighbour's waiting that passes for work"),
        pytest.param("short_marked", 145, id="calls that start in either order"),
        pytest.param("slow_comm", 55, id="the members of a slow transfer"),
        pytest.param("warm_up", 106, id="a few steps that are no baseline"),
        pytest.param("tensor_data", 19, id="a call that starts as a bucket ends"),
    ],
)
def test_what_can_mislead(rankscope, tmp_path, kind, seed):
    truth = simulate(tmp_path, format="rsc", kind=kind, seed=seed)
    answer = rankscope.why(tmp_path)
    assert (answer["verdict"], answer["culprits"]) == (truth["verdict"], truth["culprits"])
    assert answer["slowdown"] == pytest.approx(truth["slowdown"], rel=0.1)
