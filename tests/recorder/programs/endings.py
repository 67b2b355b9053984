"""Runs two-rank jobs that end in the ways named, and prints how each rank ended.

usage: endings.py FOLDER WAY... PyTorch is imported once, and each rank is a fork that goes on to end the interpreter.
"""

import atexit
import gc
import json
import multiprocessing
import os
import signal
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

WAYS = {}
kept = []


def way(function):
    WAYS[function.__name__] = function
    return function


def train():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        model(torch.ones(4)).sum().backward()
        optimizer.step()
    return model


@way
def returns(rank):
    model = train()
    dist.barrier()
    dist.destroy_process_group()
    del model


@way
def never_destroys(rank):
    kept.append(train())


@way
def makes_a_second_world(rank):
    dist.destroy_process_group()
    join(rank, "again")
    dist.barrier()
    dist.destroy_process_group()


@way
def leaves_a_collective_in_flight(rank):
    time.sleep(rank * 0.3)
    kept.append(torch.ones(4))
    kept.append(dist.all_reduce(kept[0], async_op=True))
    if rank == 1:
        kept[1].wait()


def abandon_a_collective(rank):
    join(rank, "again")
    if rank == 0:
        kept.append(dist.all_reduce(torch.ones(4), async_op=True))
        return
    deadline = time.monotonic() + 30
    while not Path("0.ended").exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    print("the other ended first:", Path("0.ended").exists())


@way
def forks_ranks_that_abandon_a_collective(rank):
    dist.destroy_process_group()
    child = multiprocessing.get_context("fork").Process(target=abandon_a_collective, args=(rank,))
    child.start()
    child.join()
    Path(f"{rank}.ended").touch()


@way
def raises(rank):
    raise ValueError("cannot read shard 7 with token=hunter2")


@way
def raises_in_the_dataset(rank):
    next(iter(torch.utils.data.DataLoader(range(2), collate_fn=lambda batch: 1 / 0)))


@way
def raises_under_a_wrapper(rank):
    from torch.distributed.pipelining import PipelineStage

    class Failing(torch.nn.Module):
        def forward(self, batch):
            raise MemoryError("no room")

    stage = PipelineStage(Failing(), rank, 2, torch.device("cpu"))
    stage.stage_index, stage.num_stages = 0, 1
    stage._validate_fwd_input = lambda *_: None
    stage.forward_one_chunk(0, (torch.ones(1),))


@way
def raises_in_a_collective(rank):
    dist.broadcast(torch.ones(1), group_src=5)


@way
def raises_in_setup(rank):
    dist.new_group([0, 7])


@way
def has_hooks_of_its_own(rank):
    sys.excepthook = lambda kind, error, frames: print("own hook:", error)
    atexit.register(print, "own exit")
    raise KeyError("lost")


@way
def exits_with_a_status(rank):
    sys.exit(3)


@way
def exits_at_once(rank):
    os._exit(4)


@way
def is_terminated(rank):
    os.kill(os.getpid(), signal.SIGTERM)


@way
def is_killed(rank):
    os.kill(os.getpid(), signal.SIGKILL)


@way
def aborts(rank):
    os.abort()


@way
def is_interrupted_in_a_receive(rank):
    if rank == 0:
        work = dist.irecv(torch.ones(1), 1)
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            work.wait()
            time.sleep(30)
        except KeyboardInterrupt:
            print("interrupted")
    else:
        time.sleep(0.5)
        dist.send(torch.ones(1), 0)


def collate_badly(_):
    raise KeyError("label")


@way
def raises_in_a_worker(rank):
    list(torch.utils.data.DataLoader(range(1), num_workers=1, multiprocessing_context="fork", collate_fn=collate_badly))


@way
def forks_workers(rank):
    print(sum(torch.utils.data.DataLoader(range(4), num_workers=1, multiprocessing_context="fork")))


@way
def spawns_workers(rank):
    if rank == 0:
        print(sum(torch.utils.data.DataLoader(range(4), num_workers=1, multiprocessing_context="spawn")))


def join(rank, store):
    dist.init_process_group("gloo", f"file://{Path(store).resolve()}", timedelta(seconds=60), world_size=2, rank=rank)


def be_rank(name, rank):
    os.environ["RANKSCOPE_DIR"] = "trace"
    for descriptor in 1, 2:
        os.dup2(os.open(f"{rank}.{descriptor}", os.O_WRONLY | os.O_CREAT), descriptor)
    join(rank, "store")
    # PyTorch can itself abort at exit if gloo's thread is the last to hold a tensor, or a peer leaves too soon.
    kept.append(dist.barrier(async_op=True))
    kept.pop().wait()
    time.sleep(0.1)
    WAYS[name](rank)
    time.sleep(0.1)


def main(folder, *names):
    # Triton would report its frozen objects as leaks.
    sys.modules["triton"] = None
    import torch._dynamo  # noqa: F401

    # Otherwise each rank spends most of its time collecting what was imported.
    gc.freeze()
    endings = {}
    for name in names or WAYS:
        (Path(folder) / name).mkdir(parents=True)
        os.chdir(Path(folder) / name)
        pids = []
        for rank in 0, 1:
            pids.append(os.fork())
            if pids[-1] == 0:
                return be_rank(name, rank)
        statuses = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]
        endings[name] = [[statuses[rank], *(Path(f"{rank}.{n}").read_text() for n in (1, 2))] for rank in (0, 1)]
    print(json.dumps(endings))


if __name__ == "__main__":
    main(*sys.argv[1:])
