"""Runs the real jobs that are not yet kept, and then judges all that are. docs/internals/testing.md has the method."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from harness import BUILD

from real_jobs import card, catalogue, judge, launch, peers
from real_jobs.catalogue import FAULTS
from real_jobs.job.plan import Plan

HOME = BUILD / "scorecard"


def program(name: str) -> str:
    """Jobs run in folders of their own. Links are not followed, since a virtual environment's Python is one."""
    found = shutil.which(name)
    if found is None:
        raise argparse.ArgumentTypeError(f"{name} is not a program")
    return os.path.abspath(found)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="real_jobs", description=__doc__)
    add = parser.add_argument
    add("--seeds", choices=catalogue.FIRST_SEED, default="held-out")
    add("--only", type=re.compile, default="", metavar="REGEX", help="of the jobs' names, FAULT-LAYOUT-SEED")
    add("--folder", type=Path, default=HOME / "jobs", help="where jobs are kept")
    add("--command", type=program, default=str(HOME / "installed/bin/rankscope"), help="the rankscope under test")
    add("--python", type=program, default=os.environ.get("TORCH_PYTHON") or sys.executable, help="one that has PyTorch")
    add("--kept", action="store_true", help="judge the jobs that are kept, and run none")
    add("--sources", nargs="+", choices=judge.SOURCES, default=["run", "profile"], help="what the command is given")
    add("--misses", action="store_true", help="print the misses without the tables")
    return parser.parse_args()


def run_missing(arguments: argparse.Namespace, jobs: dict[Path, Plan]) -> None:
    """One at a time: a job that is starting takes every core, and would make stragglers in another."""
    missing = [folder for folder in jobs if not launch.is_kept(folder)]
    for number, folder in enumerate(missing, 1):
        try:
            outcome = launch.launch(Path(arguments.command), arguments.python, jobs[folder], folder)
        except launch.NotAsPlanned as reason:
            outcome = f"not kept: {reason}"
        print(f"[{number}/{len(missing)}] {folder.name}: {outcome}", file=sys.stderr)


def compare_with_peers(python: str, failed: dict[Path, Plan], marks: Sequence[judge.Mark]) -> None:
    peers.keep_torchfrtrace_output(python, [folder for folder in failed if judge.applies("dumps", folder)])
    tools: dict[str, list[judge.Ranks]] = {}
    for mark in marks:
        if mark.plan in failed.values():
            tools.setdefault(f"rankscope, from {mark.source}", []).append(mark.ranks)
    for name, named_by in [('torchrun\'s "Root Cause"', peers.root_cause), ("torchfrtrace", peers.torchfrtrace)]:
        tools[name] = [judge.mark_ranks(plan, named_by(folder)) for folder, plan in failed.items()]
    card.print_peers(tools)


def main() -> None:
    arguments = parse_arguments()
    named = {catalogue.name_of(plan): plan for plan in catalogue.plans(arguments.seeds)}
    jobs = {arguments.folder.resolve() / name: plan for name, plan in named.items() if arguments.only.search(name)}
    if not arguments.kept:
        run_missing(arguments, jobs)
    kept = {folder: Plan.read(folder) for folder in jobs if launch.is_kept(folder)}
    if not kept:
        sys.exit(f"none of these jobs is kept in {arguments.folder}")
    print(f"{len(kept)} of {len(jobs)} jobs, with {arguments.seeds} seeds, in {arguments.folder}")
    marks: list[judge.Mark] = []
    for source in arguments.sources:
        marked = list(judge.mark_jobs(Path(arguments.command), list(kept), source))
        marks += marked
        if marked and not arguments.misses:
            card.print_verdicts(source, marked)
            card.print_causes(source, marked)
    failed = {folder: plan for folder, plan in kept.items() if FAULTS[plan.fault].course in catalogue.FAILURES}
    if failed and not arguments.misses:
        compare_with_peers(arguments.python, failed, marks)
    card.print_misses(marks)


main()
