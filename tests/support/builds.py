"""The builds under test, and how to run their command."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
DATA = ROOT / "tests" / "data"

SANITIZER_EXIT = 99
SANITIZER_OPTIONS = {name: f"exitcode={SANITIZER_EXIT}" for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")}
JOB_VARIABLES = ("RANKSCOPE_", "NCCL_", "SLURM_", "RANK", "WORLD_SIZE", "LOCAL_RANK")


def environment(**settings):
    """This process's environment without anything that describes a job, plus the settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(JOB_VARIABLES)}
    return inherited | SANITIZER_OPTIONS | {name: str(value) for name, value in settings.items()}


class Build:
    def __init__(self, folder):
        """TEST_EVERY_BUILD names one build to stand in for them all, as scripts/coverage needs."""
        self.folder = ROOT / os.environ.get("TEST_EVERY_BUILD", folder)
        self.command = self.folder / "bin" / "rankscope"
        self.plugin = self.folder / "lib" / "libnccl-profiler-rankscope.so"

    def driver(self, name):
        return self.folder / "tests" / name

    def __call__(self, *arguments, status=0, env=None, text=True, timeout=120, **options):
        """Runs the command. `status` is the exit status to insist on, or None for any orderly one."""
        result = subprocess.run(
            [self.command, *map(str, arguments)],
            capture_output=True,
            text=text,
            env=environment(**(env or {})),
            timeout=timeout,
            **options,
        )
        assert result.returncode >= 0 and result.returncode != SANITIZER_EXIT, result.stderr
        assert status is None or result.returncode == status, f"{result.stdout}\n{result.stderr}"
        return result

    def why(self, *arguments):
        return json.loads(self("why", "--json", *arguments, status=None).stdout)

    def stats(self, *arguments):
        return json.loads(self("stats", "--json", *arguments).stdout)

    def records(self, *arguments, kind="op"):
        lines = self("export", "--format", "ndjson", *arguments).stdout.splitlines()
        return [record for record in map(json.loads, lines) if kind in (None, record["type"])]


RELEASE = Build("build")
ASAN = Build(os.environ.get("TEST_BUILD", "build/asan"))
TSAN = Build("build/tsan")
