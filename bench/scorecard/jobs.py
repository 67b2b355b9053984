"""Makes the scorecard's jobs, and keeps them, so that judging them again costs only `why`."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FIRST_TUNING_SEED = 1
FIRST_HELD_OUT_SEED = 1_000_001
# Text takes twenty times the room and time, so only one seed in this many is NDJSON, and no wide job.
NDJSON_EVERY = 4


@dataclass(frozen=True)
class Job:
    kind: str
    seed: int
    path: Path
    arguments: list[str]
    truth: dict[str, Any]


class Simulator:
    def __init__(self, program: Path, folder: Path) -> None:
        """Jobs that another build of the simulator left in `folder` are made again."""
        self.program = program
        self.folder = folder
        self.build = hashlib.sha256(program.read_bytes()).hexdigest()

    def kinds(self) -> list[str]:
        return subprocess.check_output([self.program, "--kinds"], text=True).split()

    def job(self, kind: str, seed: int) -> Job:
        form = "ndjson" if seed % NDJSON_EVERY == 0 and not kind.startswith("wide") else "rsc"
        arguments = ["--kind", kind, "--seed", str(seed), "--format", form]
        home = self.folder / f"{kind}-{seed}"
        path, truth_path = home / f"job.{form}", home / f"truth-{self.build[:16]}.json"
        if not truth_path.exists():
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir(parents=True)
            truth_path.write_bytes(subprocess.check_output([self.program, *arguments, "-o", path]))
        return Job(kind, seed, path, arguments, json.loads(truth_path.read_text()))
