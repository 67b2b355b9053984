import json
import os
import subprocess

import pytest
from support.builds import RELEASE, environment

COMMAND = os.environ.get("TEST_INSTALLED_COMMAND", RELEASE.command)


@pytest.fixture(scope="session")
def python_job():
    """Runs a command, with the variables of `rankscope env` if it is traced. Python cannot load a sanitized plugin."""
    listing = subprocess.run([COMMAND, "env", "--format", "json"], env=environment(), capture_output=True, check=True)

    def run(*command, traced=True, **variables):
        settings = json.loads(listing.stdout) if traced else {}
        settings |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": 1} | variables
        return subprocess.run(
            list(map(str, command)), env=environment(**settings), capture_output=True, text=True, timeout=600
        )

    return run
