"""Runs programs as on a machine that has never seen the checkout."""

import json
import os
import re
import subprocess
import sys

from support.builds import RELEASE

PLUGIN = "libnccl-profiler-rankscope.so"
LOAD_RECORDER = "import rankscope._recorder.setup"
PLAIN_PATH = "/usr/bin:/bin"


def run(*command, status=0, cwd="/", inherits=True, **variables):
    inherited = dict(os.environ) if inherits else {"PATH": PLAIN_PATH}
    environment = inherited | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


def probes(plugin):
    listing = run("readelf", "--wide", "--sections", "--notes", plugin).stdout
    return set(re.findall(r"\.stapsdt\.base|Name: \w+", listing))


def check_installation(prefix):
    """The demo reaches its verdict through the plugin under `prefix`, and packing has lost nothing."""
    assert probes(prefix / "lib/rankscope" / PLUGIN) == probes(RELEASE.plugin)
    command = prefix / "bin/rankscope"
    verdict = json.loads(run(command, "demo", "--duration", "1s", "--json", inherits=False).stdout)
    assert (verdict["verdict"], verdict["culprits"]) == ("slow", [2])
    variables = json.loads(run(command, "env", "--format", "json", inherits=False).stdout)
    assert variables["LD_LIBRARY_PATH"] == str(prefix / "lib/rankscope")
    assert variables["PYTHONPATH"] == str(prefix / "lib/rankscope/python")
    run(sys.executable, "-B", "-c", LOAD_RECORDER, inherits=False, **variables)
    assert all(path.name.startswith("lib") and "rankscope" in path.name for path in prefix.glob("lib/rankscope/*.so*"))
    assert list(prefix.glob("share/man/man1/rankscope.1*"))
    assert (prefix / "share/bash-completion/completions/rankscope").is_file()
