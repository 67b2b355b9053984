"""A control group with a CPU quota, for one rank to join."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

QUOTA_US = 4_000
PERIOD_US = 25_000


def parent_and_limits() -> tuple[Path, dict[str, str]]:
    """This process's own group, and what to write in a child of it, for version 1 of cgroups or else version 2."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    groups = {controller: path for _, controllers, path in lines for controller in controllers.split(",")}
    if "cpu" in groups:
        limits = {"cpu.cfs_period_us": str(PERIOD_US), "cpu.cfs_quota_us": str(QUOTA_US)}
        return Path("/sys/fs/cgroup/cpu" + groups["cpu"]), limits
    return Path("/sys/fs/cgroup" + groups[""]), {"cpu.max": f"{QUOTA_US} {PERIOD_US}"}


@contextmanager
def limited_cgroup() -> Iterator[Path]:
    """Raises OSError where this user may not make one."""
    parent, limits = parent_and_limits()
    group = parent / f"scorecard-{os.getpid()}"
    group.mkdir()
    try:
        for name, value in limits.items():
            (group / name).write_text(value)
        yield group
    finally:
        group.rmdir()
