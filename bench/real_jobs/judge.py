"""Marks the command's answer for a kept job against what was planted."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from real_jobs.catalogue import FAILURES, FAULTS, Blame, Course, Fault
from real_jobs.job.plan import DUMP_FOLDER, PROFILE_FOLDER, Plan
from real_jobs.launch import CONSOLE_FILE, RESULT_FILE, TRACE_FOLDER

SOURCES = {"run": TRACE_FOLDER, "profile": PROFILE_FOLDER, "dumps": DUMP_FOLDER, "log": CONSOLE_FILE}
PROGRAM_CAUSES = {"data_loading", "checkpoint", "garbage_collection", "lock", "user_code", "exception", "out_of_memory"}

Json = dict[str, Any]


@dataclass(frozen=True)
class Ranks:
    """How the ranks that a tool names compare with the planted one."""

    named: Sequence[int]
    are_exact: bool
    has_innocent: bool


@dataclass(frozen=True)
class Cause:
    outcome: str  # right, wrong or unknown
    given: str | None
    has_line: bool | None  # None where no line was planted


@dataclass(frozen=True)
class Mark:
    plan: Plan
    source: str
    answer: str
    ranks: Ranks
    is_exact: bool
    is_only_suspected: bool
    is_false_healthy: bool
    cause: Cause | None
    lists_host: bool | None  # None unless the fault is the program's

    @property
    def fault(self) -> Fault:
        return FAULTS[self.plan.fault]


def culprits_of(plan: Plan) -> list[int]:
    return [plan.faulty_rank] if FAULTS[plan.fault].blame == Blame.CULPRIT else []


def mark_ranks(plan: Plan, named: Sequence[int]) -> Ranks:
    not_innocent = set() if FAULTS[plan.fault].blame == Blame.NOTHING else {plan.faulty_rank}
    return Ranks(named, list(named) == culprits_of(plan), not set(named) <= not_innocent)


def ask(command: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(command), "why", *map(str, arguments)], capture_output=True, text=True)


def why(command: Path, *arguments: object) -> Json:
    result = ask(command, "--json", *arguments)
    failure = {"verdict": "error", "summary": result.stderr.strip(), "culprits": [], "findings": []}
    return json.loads(result.stdout) if result.stdout else failure


def is_noise(answer: Json) -> bool:
    """Whether all that was found is `rotating`, which the machine's own noise can cause."""
    return {finding["kind"] for finding in answer["findings"]} == {"rotating"}


def has_right_verdict(plan: Plan, answer: Json) -> bool:
    fault = FAULTS[plan.fault]
    if fault.blame == Blame.INVOLVED and all(finding["ranks"] != [plan.faulty_rank] for finding in answer["findings"]):
        return False
    return answer["verdict"] in fault.verdicts.split() or (is_noise(answer) and "healthy" in fault.verdicts)


def mark_cause(planted: Json, answer: Json) -> Cause | None:
    """Goes by the first finding, which is the one that the verdict's text explains."""
    if planted["kind"] is None:
        return None
    cause = next((finding.get("cause") for finding in answer["findings"]), None) or {}
    kind = cause.get("kind", "unknown")
    lines = [(Path(frame["file"]).name, frame["line"]) for frame in cause.get("frames") or []]
    outcome = "right" if kind == planted["kind"] else "unknown" if kind == "unknown" else "wrong"
    return Cause(outcome, kind, (planted["file"], planted["line"]) in lines if planted["line"] else None)


def mark_source(command: Path, folder: Path, source: str) -> Mark:
    plan = Plan.read(folder)
    fault = FAULTS[plan.fault]
    planted = json.loads((folder / RESULT_FILE).read_text())["cause"]
    path = folder / SOURCES[source]
    has_attempts = fault.course == Course.RESTARTS and source == "run"
    arguments = ["--run", 1, path] if has_attempts else [path]
    answer = why(command, *arguments)
    ranks = mark_ranks(plan, answer["culprits"])
    is_exact = ranks.are_exact and has_right_verdict(plan, answer)
    said = f"{answer['verdict']} {answer['culprits']}: {answer['summary']}"
    if has_attempts and (second := why(command, path))["verdict"] != "healthy" and not is_noise(second):
        is_exact = False
        ranks = Ranks(ranks.named, False, ranks.has_innocent or bool(second["culprits"]))
        said += f" Second attempt: {second['verdict']} {second['culprits']}: {second['summary']}"
    is_program = fault.cause in PROGRAM_CAUSES or "mismatch" in fault.verdicts
    return Mark(
        plan=plan,
        source=source,
        answer=said,
        ranks=ranks,
        is_exact=is_exact,
        is_only_suspected=not ranks.named
        and fault.blame == Blame.CULPRIT
        and answer.get("suspects") == culprits_of(plan),
        is_false_healthy=answer["verdict"] == "healthy" and "healthy" not in fault.verdicts,
        cause=mark_cause(planted, answer),
        lists_host=bool(ask(command, "--format", "hostlist", *arguments).stdout.strip()) if is_program else None,
    )


def applies(source: str, folder: Path) -> bool:
    """Dumps and logs cannot show slowness, and a second attempt overwrites the first one's dumps."""
    plan = Plan.read(folder)
    course = FAULTS[plan.fault].course
    if source == "profile":
        return plan.profiled_steps > 0
    return source == "run" or (course in FAILURES and (folder / SOURCES[source]).exists())


def mark_jobs(command: Path, folders: Sequence[Path], source: str) -> Iterator[Mark]:
    return (mark_source(command, folder, source) for folder in folders if applies(source, folder))
