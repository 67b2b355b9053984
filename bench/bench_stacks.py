"""A million stacks of interpreters whose threads and code come and go: how many crash, and how many are false."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, SCRATCH, Options, Unavailable, print_table

# A "t" is a free-threaded build.
VERSIONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t")
STACKS_EACH = 112_000
COLUMNS = {"true": "True", "in_fresh_code": "In new code", "false_frame": "False frame", "false_call": "False call"}


def python_of(version: str) -> Path:
    """The tests of stacks also run under every Python that is installed here."""
    prefix = BUILD / "pythons" / version
    if not prefix.exists():
        if shutil.which("micromamba") is None:
            raise Unavailable("needs micromamba, to install each version of Python from conda-forge")
        package = f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"
        subprocess.run(
            ["micromamba", "create", "-qy", "--no-pyc", "-p", prefix, "-c", "conda-forge", package], check=True
        )
    return prefix / "bin" / "python"


def churn(version: str) -> list[object]:
    program = ROOT / "tests" / "evidence" / "programs" / "churn.py"
    command = [python_of(version), program, BUILD / "tests" / "stack_reader.so", STACKS_EACH, SCRATCH / "stacks"]
    result = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE)
    counts = json.loads(result.stdout or "{}")
    for example in counts.get("examples", []):
        print(f"\nFalse, on {version}:\n{example}")
    return [version, result.returncode, *(counts.get(key, "") for key in COLUMNS)]


def run(options: Options) -> None:
    print_table(
        f"{STACKS_EACH:,} stacks of each CPython. In a false call, each frame is real but one has the wrong caller",
        ["Version", "Exit status", *COLUMNS.values()],
        [churn(version) for version in VERSIONS],
    )
