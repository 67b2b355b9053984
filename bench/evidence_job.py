"""usage: evidence_job.py PLUGIN

One rank that trains a small transformer, with a communicator on the stand-in GPU. At the first line of its input it
stalls with eight more threads, and at the end of its input it exits.
"""

from __future__ import annotations

import ctypes
import select
import sys
import threading
import time

import torch
import torch.distributed as dist

THREADS = 8
DEPTH = 40
# The host waits for most of a step, as it does for a GPU, and so is mostly deep in the model.
WAIT_IN_LAYER_S = 0.05

mask = ctypes.c_int()


def make_communicator(plugin: str) -> None:
    ctypes.CDLL("libcuda.so.1")
    functions = (ctypes.c_void_p * 2).in_dll(ctypes.CDLL(plugin), "ncclProfiler_v6")
    init = ctypes.CFUNCTYPE(ctypes.c_int)(functions[1] or 0)
    init(ctypes.byref(ctypes.c_void_p()), ctypes.c_uint64(1), ctypes.byref(mask), b"world", 1, 1, 0, None)


def stall(depth: int) -> None:
    if depth > 0:
        stall(depth - 1)
    else:
        select.select([sys.stdin], [], [])


def main() -> None:
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    make_communicator(sys.argv[1])
    transformer = torch.nn.Transformer(16, 2, 2, 2, 32, batch_first=True)
    for module in transformer.modules():
        if isinstance(module, torch.nn.MultiheadAttention):
            module.register_forward_hook(lambda *_: time.sleep(WAIT_IN_LAYER_S))
    model = torch.nn.parallel.DistributedDataParallel(transformer)
    optimizer = torch.optim.AdamW(model.parameters())
    print("training", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        batch = torch.rand(4, 8, 16)
        model(batch, batch).sum().backward()
        optimizer.step()
    sys.stdin.readline()
    for _ in range(THREADS):
        threading.Thread(target=stall, args=[DEPTH]).start()
    print("stalling", flush=True)
    stall(DEPTH)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
