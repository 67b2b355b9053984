import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.builds import RELEASE, ROOT, environment
from support.servers import wait_for

# The benchmark of stacks installs the others.
PYTHONS = {"own": sys.executable} | {path.parts[-3]: path for path in sorted(ROOT.glob("build/pythons/*/bin/python"))}


class Rank:
    """A process that goes on until its input ends."""

    def __init__(self, process, trace):
        self.process = process
        self.trace = trace

    def records(self, kind=None):
        listing = RELEASE("export", "--format", "ndjson", self.trace, status=None).stdout
        return [record for record in map(json.loads, listing.splitlines()) if kind in (None, record["type"])]

    def wait_for(self, kind, condition):
        return wait_for(lambda: condition(self.records(kind)), f"{kind} records", pause=0.25)

    def wait_for_heartbeats(self, count):
        """Long enough for a source that is running to leave records."""
        seen = set()
        self.wait_for("alive", lambda latest: seen.update(beat["ns"] for beat in latest) or len(seen) > count)

    def counters(self, part=None):
        """The values of each metric, in order."""
        values = {}
        for counter in self.records("counter"):
            if counter.get("part") == part:
                values.setdefault(counter["metric"], []).append(counter["value"])
        return values

    def expect(self, part, **expected):
        """Waits until these metrics have had exactly these values."""
        try:
            wait_for(lambda: expected.items() <= self.counters(part).items(), "counters", pause=0.25)
        except AssertionError:
            assert self.counters(part) == expected

    def finish(self):
        """Gives the lines of its log."""
        _, errors = self.process.communicate("\n", timeout=60)
        assert self.process.returncode == 0, errors
        return [line for line in errors.splitlines() if not line.startswith("qemu:")]


@pytest.fixture
def watch(tmp_path):
    ranks = []

    def add(process):
        ranks.append(Rank(process, tmp_path / "trace"))
        return ranks[-1]

    yield add
    for rank in ranks:
        with rank.process:
            rank.process.kill()


@pytest.fixture(params=PYTHONS.values(), ids=PYTHONS)
def python(request):
    return request.param


@pytest.fixture
def start_python(watch, tmp_path):
    """Starts a scenario of programs/stalls.py. Python cannot load a sanitized plugin."""

    def start(scenario, python=sys.executable, **settings):
        command = [python, Path(__file__).parent / "programs" / "stalls.py", RELEASE.plugin, scenario]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        variables = environment(RANKSCOPE_DIR=tmp_path / "trace", **settings)
        return watch(subprocess.Popen(command, env=variables, cwd=tmp_path, text=True, **pipes))

    return start
