"""The making and destroying of process groups."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from . import core, endings, groups, process
from .guards import guarded, wrap

SETUP_CALLS = ("init_process_group", "new_group", "split_group")

_numbers = itertools.count()
_depth = 0


def rank_list(ranks: Iterable[int]) -> str:
    """Such as 0,4-7."""
    runs = [
        [rank for _, rank in run]
        for _, run in itertools.groupby(enumerate(sorted(ranks)), lambda pair: pair[1] - pair[0])
    ]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def join(rank: int, world_size: int) -> None:
    process.join(rank, world_size)
    endings.watch(close_everything, groups.wait_at_exit)


def close_everything() -> None:
    groups.keep_unfinished(groups.close())
    process.leave()


def stated(given: dict[str, Any], name: str) -> int:
    """init_process_group() takes these two from its arguments, or else from the environment."""
    value = given.get(name)
    return value if isinstance(value, int) and value >= 0 else process.number_in_environment(name.upper())


def members_of(c10d: ModuleType, given: dict[str, Any]) -> str | None:
    """The ranks that a set-up waits for. A split needs all of its parent."""
    if given.get("parent_pg") is not None:
        return rank_list(c10d.get_process_group_ranks(given["parent_pg"]))
    ranks = given.get("ranks")
    return rank_list(ranks) if isinstance(ranks, (list, tuple, range)) else None


def watch_setup(c10d: ModuleType, call: str) -> None:
    parameters = list(inspect.signature(getattr(c10d, call)).parameters)

    def before(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> core.Activity | None:
        global _depth
        given = dict(zip(parameters, arguments), **keywords)
        # One of these calls may be made through another. A fake group is one process's pretence of a job.
        if _depth > 0 or given.get("backend") == "fake":
            return None
        if call == "init_process_group" and not c10d.is_initialized():
            join(stated(given, "rank"), stated(given, "world_size"))
        activity = core.Activity(b"setup", call, next(_numbers), members_of(c10d, given))
        activity.__enter__()
        _depth += 1
        return activity

    def after(activity: core.Activity, error: BaseException | None) -> None:
        global _depth
        _depth -= 1
        try:
            if error is None and process.has_been_rank:
                join(c10d.get_rank(), c10d.get_world_size())
                groups.open_new(c10d)
        finally:
            activity.__exit__(error)

    wrap(c10d, call, before, after)


def watch_destroy(c10d: ModuleType) -> None:
    def before(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        group = arguments[0] if arguments else keywords.get("group")
        is_everything = group is None or group is c10d.GroupMember.WORLD
        groups.wait_before_destroying(groups.close(None if is_everything else group))
        if is_everything:
            process.leave()

    wrap(c10d, "destroy_process_group", before, lambda *_: None)


@guarded
def attach(c10d: ModuleType) -> None:
    """Comes before torch.distributed copies these functions from the module."""
    for call in SETUP_CALLS:
        if hasattr(c10d, call):
            watch_setup(c10d, call)
    watch_destroy(c10d)
    # So that a worker which never reaches set-up is on record too.
    if process.is_torchrun_worker():
        join(process.number_in_environment("RANK"), process.number_in_environment("WORLD_SIZE"))
