"""The short cut for blocking syncs gives what the general account does."""

import pytest
from support import records
from support.simulator import read_records, simulate

SHAPES = {
    "tensor": {"tensor": 4, "pipeline": 1, "data": 1},
    "with gradients on a side stream": {"tensor": 2, "pipeline": 1, "data": 4},
    "with a pipeline": {"tensor": 2, "pipeline": 2, "data": 2, "microbatches": 4},
}


def with_a_copy_on_each_rank(job):
    """The short cut is not taken on a rank that has compute spans, and a copy before the job changes nothing else."""
    early_ns = min(record["start_ns"] for record in job if record["type"] == "op") - records.SECOND
    copy = {"type": "compute", "kind": "copy", "name": "copy", "start_ns": early_ns, "end_ns": early_ns + 1}
    return job + [{**copy, "rank": rank} for rank in {record["rank"] for record in job if record["type"] == "op"}]


@pytest.mark.parametrize("fault", ["late_device", "late_enqueue"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_budget_and_the_finding_are_the_same(rankscope, tmp_path, shape, fault):
    short, general = tmp_path / "short.ndjson", tmp_path / "general.ndjson"
    simulate(short, fault=fault, steps=12, layers=4, **SHAPES[shape])
    records.write(general, with_a_copy_on_each_rank(read_records(short)))
    got, expected = rankscope.why(short), rankscope.why(general)
    assert expected["verdict"] == "slow" and expected["gpu"] and not got.get("gpu")
    assert got["budget"] == pytest.approx(expected["budget"], rel=1e-4)
    assert got["slowdown"] == pytest.approx(expected["slowdown"], rel=1e-4)
    for key in ("summary", "ranks", "evidence"):
        assert got["findings"][0][key] == expected["findings"][0][key]
