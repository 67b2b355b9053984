"""Marks one answer of `why` against a job's truth."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scorecard.jobs import Job

SLOWDOWN_TOLERANCE = 0.1
MUCH_SLOWED = 1.1
ORDINARY_JITTER = 0.03
# Findings of time that a job loses by its nature, with nothing broken.
NATURAL_KINDS = {"rotating", "uneven_load"}


@dataclass(frozen=True)
class Marks:
    """Each is None where it does not apply to the job."""

    exact: bool | None
    right_kind: bool | None
    innocent_named: bool
    slowdown_close: bool | None
    slowed_called_healthy: bool | None
    sound_called_healthy: bool | None
    rule_exact: bool | None
    rule_innocent_named: bool

    def misses(self) -> list[str]:
        checks = {
            "not exact": self.exact is False,
            "innocent named": self.innocent_named,
            "slowdown off": self.slowdown_close is False,
            "false healthy": self.slowed_called_healthy is True,
            "fault-free, not healthy": self.sound_called_healthy is False,
            "other kind": self.exact is True and self.right_kind is False,
        }
        return [miss for miss, happened in checks.items() if happened]


def ask(command: Path, job: Job) -> dict[str, Any]:
    """A command that gives no verdict is marked wrong."""
    result = subprocess.run([command, "why", "--json", job.path], capture_output=True, text=True)
    if result.returncode < 0 or not result.stdout:
        summary = f"status {result.returncode}: {result.stderr.strip()}"
        return {"verdict": "error", "culprits": [], "slowdown": None, "findings": [], "summary": summary}
    answer: dict[str, Any] = json.loads(result.stdout)
    return answer


def innocents(truth: dict[str, Any], named: list[int]) -> set[int]:
    return set(named) - {*truth["culprits"], *truth["tolerated"]}


def names_the_culprits(truth: dict[str, Any], named: list[int]) -> bool:
    is_whole = set(truth["culprits"]) <= set(named) or (truth["culprits_are_optional"] and not named)
    return is_whole and not innocents(truth, named)


def finding_kinds(answer: dict[str, Any]) -> list[str]:
    return [finding["kind"] for finding in answer["findings"]]


def is_exact(truth: dict[str, Any], answer: dict[str, Any]) -> bool:
    if truth["may_be_suspected"] and truth["culprits"] and not answer["culprits"]:
        return answer["verdict"] != "healthy" and names_the_culprits(truth, answer.get("suspects", []))
    if truth["kind"] is None and answer["verdict"] == "slow" and not set(finding_kinds(answer)) <= NATURAL_KINDS:
        return False
    return answer["verdict"] in truth["verdicts"] and names_the_culprits(truth, answer["culprits"])


def is_slowdown_close(truth: dict[str, Any], answer: dict[str, Any]) -> bool:
    """An answer that also reports natural losses may count them in."""
    true = [truth["slowdown"], *([truth["total_slowdown"]] if NATURAL_KINDS & set(finding_kinds(answer)) else [])]
    low, high = min(true) * (1 - SLOWDOWN_TOLERANCE), max(true) * (1 + SLOWDOWN_TOLERANCE)
    return answer["slowdown"] is not None and bool(low <= answer["slowdown"] <= high)


def mark(truth: dict[str, Any], answer: dict[str, Any]) -> Marks:
    is_clear = not truth["borderline"]
    is_healthy = answer["verdict"] == "healthy"
    is_priced = is_clear and truth["verdict"] == answer["verdict"] == "slow"
    spec = truth["spec"]
    is_sound = spec["fault"] == "none" and truth["verdict"] == "healthy" and spec["jitter"] <= ORDINARY_JITTER
    has_kind = is_clear and truth["kind"] is not None
    return Marks(
        exact=is_exact(truth, answer) if is_clear else None,
        right_kind=bool(set(finding_kinds(answer)) & set(truth["kinds"])) if has_kind else None,
        innocent_named=bool(innocents(truth, answer["culprits"])),
        slowdown_close=is_slowdown_close(truth, answer) if is_priced else None,
        slowed_called_healthy=is_healthy if truth["slowdown"] >= MUCH_SLOWED else None,
        sound_called_healthy=is_healthy if is_sound else None,
        rule_exact=names_the_culprits(truth, truth["last_arrivers"]) if is_clear else None,
        rule_innocent_named=bool(innocents(truth, truth["last_arrivers"])),
    )
