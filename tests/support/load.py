"""Runs tests/drivers/load.c, and accounts for what it issued."""

import json
import subprocess

from support.builds import RELEASE, environment
from support.emulated import under_test
from support.servers import wait_for


def start_load(build, trace, env=None, wrapper=(), **options):
    # A library of this machine's build cannot enter an emulated process.
    if not any(str(value).startswith(f"{build.folder}/tests/") for value in (env or {}).values()):
        build = under_test(build)
    arguments = [f"{name.replace('_', '-')}={value}" for name, value in options.items()]
    return subprocess.Popen(
        [*wrapper, build.driver("load"), build.plugin, *arguments],
        env=environment(**({"RANKSCOPE_DIR": trace} | (env or {}))),
        text=True,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )


def finish_load(process, status=0):
    """The driver's report, with the plugin's lines under "log"."""
    output, errors = process.communicate(timeout=200)
    assert process.returncode == status, errors
    return json.loads(output) | {"log": [line for line in errors.splitlines() if not line.startswith("qemu:")]}


def run_load(build, trace, status=0, **options):
    return finish_load(start_load(build, trace, **options), status)


def account(trace):
    """How many operations the trace holds, and how many it says were dropped."""
    (rank,) = RELEASE.stats(trace)["ranks"]
    return rank["ops"], rank["dropped"]


def account_so_far(trace):
    """The same of a trace that is being written, or is yet to be."""
    result = RELEASE("stats", "--json", trace, status=None)
    ranks = json.loads(result.stdout)["ranks"] if result.returncode == 0 else []
    return sum(rank["ops"] for rank in ranks), sum(rank["dropped"] for rank in ranks)


def wait_for_recorded(trace, count=1):
    wait_for(lambda: account_so_far(trace)[0] >= count, f"{count} operations in the trace", seconds=200, pause=0.2)


def wait_for_segment(trace, process):
    pattern = f"*-{process.pid}-*.rsc"
    wait_for(lambda: any(path.stat().st_size for path in trace.glob(pattern)), "the process's first write")
