"""Runs the examination, and prints its tables and its misses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness

from scorecard.jobs import Job, Simulator
from scorecard.marks import Marks, ask, finding_kinds, mark

# A member of Marks, its column, and its line in the summary.
MEASURES = [
    ("exact", "Exact", "Exact verdict and culprits"),
    ("right_kind", "Kind", "A finding of the right kind"),
    ("innocent_named", "Innocent", "An innocent rank is named"),
    ("slowdown_close", "Slowdown", "`slowdown` is within 10% of the truth"),
    ("slowed_called_healthy", "False healthy", "Slowed by 10% or more, and called `healthy`"),
    ("sound_called_healthy", "Healthy", "Fault-free with ordinary jitter, and called `healthy`"),
    ("rule_exact", "Rule: exact", "Last-arriver rule: exact culprits"),
    ("rule_innocent_named", "Rule: innocent", "Last-arriver rule: an innocent rank is named"),
]
# Options that a miss shows unless they have these values.
PLAIN_OPTIONS = {
    **dict.fromkeys(["tensor", "pipeline", "data", "expert", "shard", "context", "steps", "fault", "jitter"], 1),
    **dict.fromkeys(["gloo", "sharded", "marks", "endings", "gaps", "links", "no-file", "aborts"], False),
    "onset": -1,
}


@dataclass(frozen=True)
class Result:
    job: Job
    answer: dict[str, Any]
    marks: Marks


def examine(simulator: Simulator, command: Path, kinds: Iterable[str], seeds: Sequence[int]) -> list[Result]:
    jobs = (simulator.job(kind, seed) for kind in kinds for seed in seeds)
    return [Result(job, answer, mark(job.truth, answer)) for job in jobs for answer in [ask(command, job)]]


def count(results: Iterable[Result], measure: str) -> tuple[int, int]:
    """The jobs for which the measure holds, and those to which it applies."""
    values = [getattr(result.marks, measure) for result in results]
    return values.count(True), len(values) - values.count(None)


def describe(result: Result, simulator: Simulator, command: Path) -> str:
    job, truth, answer = result.job, result.job.truth, result.answer
    spec = truth["spec"]
    shape = " ".join(f"{name}={spec[name]}" for name, plain in PLAIN_OPTIONS.items() if spec[name] != plain)
    return (
        f"{job.kind} {job.seed}: {', '.join(result.marks.misses())}\n"
        f"  job     {shape}\n"
        f"  truth   {'/'.join(truth['verdicts'])} {truth['kind']} {truth['culprits']} x{truth['slowdown']}\n"
        f"  answer  {answer['verdict']} {finding_kinds(answer)} {answer['culprits']} x{answer['slowdown']}"
        f" suspects {answer.get('suspects', [])}: {answer.get('summary', '')}\n"
        f"  again   {command} why {job.path}\n"
        f"  made by {simulator.program} {' '.join(job.arguments)} -o OUT"
    )


def print_tables(results: Sequence[Result]) -> None:
    def row(title: str, of: Sequence[Result]) -> list[object]:
        counts = [count(of, measure) for measure, _, _ in MEASURES]
        return [title, len(of), *(f"{hits}/{tries}" if tries else "-" for hits, tries in counts)]

    kinds = dict.fromkeys(result.job.kind for result in results)
    rows = [row(kind, [result for result in results if result.job.kind == kind]) for kind in kinds]
    harness.print_table("By kind of job", ["Job", "Jobs", *(column for _, column, _ in MEASURES)], rows)
    totals = [(line, *count(results, measure)) for measure, _, line in MEASURES]
    borderline = sum(result.job.truth["borderline"] for result in results)
    totals.append(("Too near `--min-loss` to be marked exact or not", borderline, len(results)))
    rows = [[line, hits, tries, f"{hits / tries:.1%}" if tries else "-"] for line, hits, tries in totals]
    harness.print_table("All jobs", ["Measure", "Jobs", "Of", "Share"], rows)
