"""A few of the jobs of `make scorecard`, with faults large enough to show on a loaded machine."""

from dataclasses import replace

import pytest
from real_jobs import catalogue, judge, launch


@pytest.mark.parametrize(
    ("fault", "layout", "changes", "sources"),
    [
        ("slow_loader", "ddp", {"severity": 4.0, "steps": 12, "profiled_steps": 5}, ["run", "profile"]),
        ("exception", "fsdp", {}, ["run"]),
        ("lock", "pipeline", {"timeout_s": 15.0}, ["run"]),
    ],
)
def test_the_planted_rank_is_named(installed, torch_python, tmp_path, fault, layout, changes, sources):
    command = installed / "bin/rankscope"
    plan = replace(catalogue.make_plan(catalogue.FAULTS[fault], layout, seed=0), **changes)
    launch.launch(command, torch_python, plan, tmp_path)
    for source in sources:
        mark = judge.mark_source(command, tmp_path, source)
        assert mark.is_exact, mark.answer
