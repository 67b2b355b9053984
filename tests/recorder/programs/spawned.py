"""usage: spawned.py STORE. Two ranks under torch.multiprocessing, of which the second is killed."""

import os
import signal
import sys

import torch.distributed as dist
import torch.multiprocessing


def be_rank(rank):
    dist.init_process_group("gloo", f"file://{sys.argv[1]}", world_size=2, rank=rank)
    from rankscope._recorder import core

    core.flush()
    dist.barrier()
    if rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    signal.pause()


torch.multiprocessing.start_processes(be_rank, nprocs=2, start_method="fork")
