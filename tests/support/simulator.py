"""Simulated jobs for tests. docs/internals/testing.md lists the options."""

import json
import subprocess

from support import builds


def simulate(path=None, draw=False, build=builds.ASAN, **options):
    """Writes a job to `path` (NDJSON, or a folder with format="rsc"), and returns its truth."""
    command = [build.driver("simulate"), *(["--draw"] if draw else [])]
    for name, value in options.items():
        command += [f"--{name.replace('_', '-')}", str(int(value) if isinstance(value, bool) else value)]
    if path is not None:
        command += ["-o", path]
    result = subprocess.run(command, capture_output=True, text=True, env=builds.environment())
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def read_records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
