"""examples/slow_rank with a real PyTorch, under an installed command."""

import json
import socket

from support.builds import ROOT
from support.installing import run


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_the_rank_that_crashed_is_named_with_its_exception(installed, torch_python, tmp_path):
    command = installed / "bin/rankscope"
    torchrun = [torch_python, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--master-port", free_port()]
    job = [*torchrun, "--nproc-per-node", 3, ROOT / "examples/slow_rank/train.py", "--crash-rank", 2]
    result = run(command, "run", "-o", tmp_path, "--", *job, status=1, GLOO_SOCKET_IFNAME="lo")
    assert "shard 12 is corrupt" in result.stderr.split("rankscope: the traces are in")[1]
    found = json.loads(run(command, "why", "--json", tmp_path, status=13, inherits=False).stdout)
    assert (found["verdict"], found["culprits"], found["coverage"]["ranks_seen"]) == ("dead", [2], 3)
