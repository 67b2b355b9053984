"""Runs the checks that are named, or all. scripts/gpu-check builds what they need and starts this."""

import shutil
import sys
import tempfile
from pathlib import Path

from gpu.checks import CHECKS, Skipped
from gpu.jobs import PROGRAM, Machine, visible_gpus

USAGE_ERROR = 2
NO_GPU = 3


def attempt(check, machine):
    try:
        return "ok", check(machine)
    except Skipped as reason:
        return "skipped", reason
    except AssertionError as failure:
        return "FAILED", failure
    except Exception as surprise:  # the other checks are still worth their time
        return "FAILED", repr(surprise)


def main(names):
    checks = {check.__name__: check for check in CHECKS}
    if not set(names) <= set(checks):
        print(f"gpu-check: the checks are {', '.join(checks)}", file=sys.stderr)
        return USAGE_ERROR
    gpus = visible_gpus()
    if not gpus:
        print("gpu-check: needs a whole GPU, and CUDA_VISIBLE_DEVICES names none", file=sys.stderr)
        return NO_GPU
    machine = Machine(gpus, Path(tempfile.mkdtemp(prefix="run-", dir=PROGRAM.parent)))
    print(f"{machine.size} ranks on {len(machine.gpus)} x {gpus[0].name}", flush=True)
    failures = 0
    for name in names or checks:
        outcome, seen = attempt(checks[name], machine)
        failures += outcome == "FAILED"
        print(f"{outcome:<8}{name:<16}{seen}", flush=True)
    if failures:
        print(f"{failures} failed; the logs and traces are in {machine.folder}")
        return 1
    shutil.rmtree(machine.folder)
    return 0


sys.exit(main(sys.argv[1:]))
