"""One tuning seed of every kind of job. `make bench ONLY=scorecard` runs the whole examination."""

import pytest
from scorecard import card, jobs, marks
from support import builds

SEED = jobs.FIRST_TUNING_SEED


def test_why_answers_every_kind_of_job_and_beats_the_last_arriver(tmp_path):
    simulator = jobs.Simulator(builds.RELEASE.driver("simulate"), tmp_path)
    results = card.examine(simulator, builds.RELEASE.command, simulator.kinds(), [SEED])
    wrong = [result for result in results if result.marks.exact is False or result.marks.innocent_named]
    misses = "\n".join(card.describe(result, simulator, builds.RELEASE.command) for result in wrong)
    # This job loses 5%, most of it in two steps of warm-up, for which nobody is charged.
    assert [(result.job.kind, result.answer["verdict"]) for result in wrong] == [
        ("late_enqueue", "inconclusive")
    ], misses
    assert card.count(results, "exact")[0] > 1.25 * card.count(results, "rule_exact")[0]


SLOW = dict(
    verdict="slow",
    verdicts=["slow"],
    kind="late_rank",
    kinds=["late_rank"],
    culprits=[3],
    tolerated=[5],
    culprits_are_optional=False,
    may_be_suspected=False,
    borderline=False,
    slowdown=1.5,
    total_slowdown=1.6,
    last_arrivers=[],
    spec=dict(fault="late_device", jitter=0.01),
)
NOISY = dict(verdict="healthy", verdicts=["healthy", "slow"], kind=None, kinds=[None], culprits=[], slowdown=1)


def answer(verdict="slow", culprits=(3,), kind="late_rank", slowdown=1.5, suspects=()):
    return dict(verdict=verdict, culprits=culprits, findings=[dict(kind=kind)], slowdown=slowdown, suspects=suspects)


@pytest.mark.parametrize(
    ("truth", "given", "misses"),
    [
        ({}, answer(), []),
        ({}, answer(culprits=[3, 5]), []),
        ({}, answer(culprits=[5]), ["not exact"]),
        ({}, answer(culprits=[3, 4]), ["not exact", "innocent named"]),
        ({}, answer(slowdown=1.7), ["slowdown off"]),
        ({}, answer("healthy", []), ["not exact", "false healthy"]),
        ({}, answer("inconclusive", [], suspects=[3]), ["not exact"]),
        (dict(may_be_suspected=True), answer("inconclusive", [], suspects=[3]), []),
        (dict(may_be_suspected=True), answer("inconclusive", [], suspects=[3, 4]), ["not exact"]),
        (dict(borderline=True, slowdown=1.03), answer("healthy", []), []),
        (dict(borderline=True, slowdown=1.03), answer(culprits=[4]), ["innocent named"]),
        (NOISY, answer(culprits=[], kind="rotating"), []),
        (NOISY, answer(culprits=[], kind="slow_stage"), ["not exact"]),
    ],
)
def test_marking(truth, given, misses):
    assert marks.mark(SLOW | truth, given).misses() == misses
