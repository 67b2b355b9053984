"""The scorecard of real jobs marks answers as docs/internals/testing.md says."""

import json
from dataclasses import asdict, replace

import pytest
from real_jobs import catalogue, judge, launch, peers


@pytest.fixture
def mark(tmp_path, monkeypatch):
    """Marks an answer to a job whose faulty rank is 1."""

    def marked(name, verdict, culprits=(), findings=(), **more):
        fault = catalogue.FAULTS[name]
        plan = replace(catalogue.make_plan(fault, fault.layouts[0], 0), faulty_rank=1)
        (tmp_path / "plan.json").write_text(json.dumps(asdict(plan)))
        (tmp_path / "result.json").write_text(json.dumps({"cause": launch.planted_cause(fault)}))
        answer = {"verdict": verdict, "summary": "", "culprits": list(culprits), "findings": list(findings), **more}
        monkeypatch.setattr(judge, "why", lambda *_: answer)
        return judge.mark_source("true", tmp_path, "run")

    return marked


@pytest.mark.parametrize(
    ("answer", "exact", "innocent", "false_healthy"),
    [
        (("slow_loader", "slow", [1]), True, False, False),
        (("slow_loader", "slow", [0, 1]), False, True, False),
        (("slow_loader", "hung", [1]), False, False, False),
        (("slow_loader", "healthy"), False, False, True),
        (("slow_loader", "slow", [], [{"kind": "rotating"}]), False, False, False),
        (("none", "slow", [], [{"kind": "rotating"}]), True, False, False),
        (("none", "slow", [], [{"kind": "slow_stage"}]), False, False, False),
        (("none", "slow", [1], [{"kind": "late_rank"}]), False, True, False),
        (("hot_expert", "slow", [], [{"kind": "uneven_load", "ranks": [1]}]), True, False, False),
        (("hot_expert", "slow", [], [{"kind": "rotating", "ranks": []}]), False, False, False),
        (("hot_expert", "slow", [1], [{"kind": "late_rank", "ranks": [1]}]), False, False, False),
        (("terminated", "healthy"), False, False, True),
        (("restart", "dead", [1]), False, True, False),
    ],
)
def test_a_verdict_is_marked(mark, answer, exact, innocent, false_healthy):
    marked = mark(*answer)
    assert (marked.is_exact, marked.ranks.has_innocent, marked.is_false_healthy) == (exact, innocent, false_healthy)


def test_a_suspect_is_not_exact(mark):
    marked = mark("slow_loader", "inconclusive", suspects=[1])
    assert (marked.is_exact, marked.is_only_suspected) == (False, True)


@pytest.mark.parametrize(("kind", "outcome"), [("lock", "right"), ("io", "wrong"), ("unknown", "unknown")])
@pytest.mark.parametrize("offset", [0, 1])
def test_a_cause_is_marked(mark, kind, outcome, offset):
    line = launch.planted_cause(catalogue.FAULTS["lock"])["line"] + offset
    cause = {"kind": kind, "frames": [{"file": "/job/faults.py", "line": line}]}
    marked = mark("lock", "hung", [1], [{"kind": "never_enqueued", "cause": cause}])
    assert (marked.cause.outcome, marked.cause.has_line) == (outcome, offset == 0)


def test_every_planted_line_is_in_the_job():
    assert all(launch.planted_cause(fault)["line"] for fault in catalogue.FAULTS.values() if fault.line)


def test_held_out_jobs_share_no_seed_with_tuning():
    tuning, held_out = catalogue.plans("tuning"), catalogue.plans("held-out")
    assert not {plan.seed for plan in tuning} & {plan.seed for plan in held_out}
    assert {plan.fault for plan in tuning} == {plan.fault for plan in held_out} == set(catalogue.FAULTS)


def test_the_peers_answers_are_read(tmp_path):
    failures = "Failures:\n[1]:\n  rank      : 0 (local_rank: 0)\n"
    root = "Root Cause (first observed failure):\n[0]:\n  host      : a\n  rank      : 2 (local_rank: 2)\n"
    (tmp_path / "console.log").write_text(failures + root)
    (tmp_path / "torchfrtrace.txt").write_text("expected ranks: {0, 1, 2}\nmissing ranks: {2, 1}\nCulprit rank 0;\n")
    assert (peers.root_cause(tmp_path), peers.torchfrtrace(tmp_path)) == ([2], [1, 2])
