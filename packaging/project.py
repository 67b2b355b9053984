"""What the wheel and the Debian package share: the description, staging, and what a binary needs."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "rankscope"
VERSION = (ROOT / "VERSION").read_text().strip()
SUMMARY = "Say which rank made a GPU job slow or hang, or that none did"
DESCRIPTION = """\
An always-on tracer for GPU collective communication. A profiler plugin inside
every rank records each NCCL or RCCL collective, and one command says which
rank made the job slow or hang. It also reads PyTorch profiler traces and
Flight Recorder dumps."""


def run(*command: str | Path, folder: Path | None = None) -> str:
    """Gives the command's output. If it fails, that is shown and the program ends."""
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode != 0:
        without_progress = re.sub(r"(?m)^(\[|-- ).*\n", "", result.stdout)
        raise SystemExit(f"{without_progress}{result.stderr}{NAME}: {command[0]} failed")
    return result.stdout


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def needed_libraries(binary: Path) -> set[str]:
    return set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", binary)))


def needed_glibc(binary: Path) -> tuple[int, ...]:
    """The newest of the symbol versions that it asks for; empty if it does not use glibc."""
    versions = re.findall(r"\bGLIBC_(\d+)\.(\d+)", run("objdump", "-p", binary))
    return max(((int(major), int(minor)) for major, minor in versions), default=())
