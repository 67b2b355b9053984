"""Simulated jobs in .rsc for the benchmarks, and what each command makes of one."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import harness

FOLDER = harness.SCRATCH / "simulated"
SLOW = 10
WHY = "why --json"
FOLLOWERS = ("watch --until-end", "top --once", "metrics --keep 100000h")


@dataclass(frozen=True)
class Answer:
    culprits: list[int]
    slowdown: float | None = None


@contextmanager
def job(**options: object) -> Iterator[dict[str, Any]]:
    """Puts a job with one slow GPU in FOLDER, and gives its truth."""
    words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    command = [str(harness.BUILD / "tests" / "simulate"), *words, "--fault", "late_device", "--format", "rsc"]
    shutil.rmtree(FOLDER, ignore_errors=True)
    try:
        yield json.loads(subprocess.check_output([*command, "-o", str(FOLDER)]))
    finally:
        shutil.rmtree(FOLDER, ignore_errors=True)


def command_line(command: str) -> list[str]:
    return [str(harness.RANKSCOPE), *command.split(), str(FOLDER)]


def output_of(command: str) -> str:
    return subprocess.run(command_line(command), stdout=subprocess.PIPE, text=True).stdout


def answer_of(command: str) -> Answer:
    return answer_in(output_of(command), command)


def answer_and_cost(command: str) -> tuple[Answer, harness.Cost]:
    output = FOLDER.with_suffix(".out")
    cost = harness.measure(["sh", "-c", 'exec "$@" >"$0"', output, *command_line(command)], runs=1, ok=(0, SLOW))
    answer = answer_in(output.read_text(), command)
    output.unlink()
    return answer, cost


def answer_in(text: str, command: str) -> Answer:
    if command.startswith("metrics"):
        slowdown = re.search(r"^rankscope_slowdown_ratio\S* (\S+)$", text, re.M)
        culprits = re.findall(r'^rankscope_culprit\S*rank="(\d+)"\S* 1$', text, re.M)
        return Answer(list(map(int, culprits)), float(slowdown[1]) if slowdown else None)
    if command.startswith("top"):
        return Answer(list(map(int, re.findall(r"^\* *(\d+)", text, re.M))))
    verdict = json.JSONDecoder().raw_decode(text)[0] if text else {}
    return Answer(verdict.get("culprits", []), verdict.get("slowdown"))
