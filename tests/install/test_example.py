"""examples/slow_rank with a real PyTorch, diagnosed by an installed command."""

import json
import os
import socket
import sys

import pytest
from support.builds import ROOT
from support.installing import run

PYTHON = os.environ.get("TORCH_PYTHON", sys.executable)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize(("options", "verdict", "culprits"), [(["--slow-rank", 2], "slow", [2]), ([], "healthy", [])])
def test_a_real_job_is_diagnosed(request, tmp_path, options, verdict, culprits):
    if run(PYTHON, "-c", "import torch", status=None).returncode != 0:
        pytest.skip("needs PyTorch; TORCH_PYTHON can name a Python that has it")
    torchrun = [PYTHON, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", free_port()]
    job = [ROOT / "examples/slow_rank/train.py", *options]
    run(*torchrun, "--nproc-per-node", 4, *job, cwd=tmp_path, GLOO_SOCKET_IFNAME="lo")
    command = request.getfixturevalue("installed") / "bin/rankscope"
    found = json.loads(run(command, "why", "--json", tmp_path / "traces", status=None, inherits=False).stdout)
    assert (found["verdict"], found["culprits"], found["coverage"]["ranks_seen"]) == (verdict, culprits, 4)
