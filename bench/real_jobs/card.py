"""The tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from harness import print_table

from real_jobs.catalogue import FAULTS, Blame, Course, name_of
from real_jobs.judge import Mark, Ranks


def share(flags: Iterable[bool]) -> str:
    listed = list(flags)
    return f"{sum(listed)} of {len(listed)} ({sum(listed) / len(listed):.1%})" if listed else "-"


def verdict_row(label: str, marks: Sequence[Mark]) -> list[object]:
    return [
        label,
        share(mark.is_exact for mark in marks),
        sum(mark.is_only_suspected for mark in marks),
        sum(mark.ranks.has_innocent for mark in marks),
        sum(mark.is_false_healthy for mark in marks),
    ]


def by_fault(marks: Sequence[Mark]) -> list[tuple[str, Sequence[Mark]]]:
    groups = [(name, [mark for mark in marks if mark.plan.fault == name]) for name in FAULTS]
    return [(name, group) for name, group in groups if group]


def print_verdicts(source: str, marks: Sequence[Mark]) -> None:
    plain = [mark for mark in marks if mark.fault.course != Course.UNEVEN and not mark.fault.is_slight]
    groups = [*by_fault(marks), ("failed, healthy or steadily slow", plain), ("all", marks)]
    header = ["Fault", "Exact", "Only suspected", "Innocent named", "Faulty but healthy"]
    print_table(f"Verdicts from {source}", header, [verdict_row(label, group) for label, group in groups])


def cause_row(label: str, marks: Sequence[Mark]) -> list[object]:
    causes = [mark.cause for mark in marks if mark.cause]
    return [
        label,
        share(cause.outcome == "right" for cause in causes),
        sum(cause.outcome == "wrong" for cause in causes),
        sum(cause.outcome == "unknown" for cause in causes),
        share(cause.has_line for cause in causes if cause.has_line is not None),
        share(mark.lists_host for mark in marks if mark.lists_host is not None),
    ]


def print_causes(source: str, marks: Sequence[Mark]) -> None:
    marks = [mark for mark in marks if mark.cause or mark.lists_host is not None]
    header = ["Fault", "Right", "Wrong", "Unknown", "Planted line", "Host listed for the program's fault"]
    rows = [cause_row(label, group) for label, group in [*by_fault(marks), ("all", marks)]]
    print_table(f"Causes from {source}", header, rows)


def print_peers(tools: Mapping[str, Sequence[Ranks]]) -> None:
    rows = [
        [tool, share(ranks.are_exact for ranks in marked), sum(ranks.has_innocent for ranks in marked)]
        for tool, marked in tools.items()
    ]
    print_table("The ranks named in jobs that crashed or stalled", ["Tool", "Exact", "Innocent named"], rows)


def print_misses(marks: Sequence[Mark]) -> None:
    print("\nMisses\n")
    for mark in marks:
        job = f"{name_of(mark.plan)}, from {mark.source}"
        if not mark.is_exact:
            rank = "" if mark.fault.blame == Blame.NOTHING else f", rank {mark.plan.faulty_rank}"
            print(f"- {job}: planted {mark.fault.verdicts.replace(' ', ' or ')}{rank}; got {mark.answer}")
        if mark.cause and mark.cause.outcome == "wrong":
            print(f"- {job}: planted the cause {mark.fault.cause}; got {mark.cause.given}")
