"""What the PyTorch recorder adds to a collective, beside PyTorch's Flight Recorder, and to a step."""

from __future__ import annotations

import json
import os
import subprocess
import sys

from harness import RANKSCOPE, ROOT, SCRATCH, Options, Unavailable, print_table


def run(options: Options) -> None:
    python = os.environ.get("TORCH_PYTHON") or sys.executable
    command = [RANKSCOPE, "run", "-o", SCRATCH / "recorder", "--", python, ROOT / "bench" / "recorder_job.py"]
    variables = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=variables)
    if result.returncode != 0:
        raise Unavailable(f"needs PyTorch 2.16 or later, in build/venv or TORCH_PYTHON:\n{result.stderr}")
    costs = json.loads(result.stdout)
    collective, step = costs["collective"], costs["step"]
    ours, theirs = (collective[name] - collective["bare"] for name in ("recorder", "flight_recorder"))
    print_table(
        f"CPU time on the calling thread, in microseconds, with PyTorch {costs['version']}",
        ["", "Bare", "The recorder adds", "Flight Recorder adds", "Ratio"],
        [
            ["An all-reduce", f"{collective['bare']:.1f}", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"],
            ["The rest of a step", f"{step['bare']:.1f}", f"{step['recorder'] - step['bare']:.1f}", "", ""],
        ],
    )
