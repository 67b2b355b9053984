"""One rank of a PyTorch job that takes steps in a named group, and then fails. Its arguments are those of job.cu."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

REPEATS = 20

rank, size, device = map(int, sys.argv[2:5])
torch.cuda.set_device(device)
dist.init_process_group("nccl", init_method=Path(sys.argv[5]).as_uri(), rank=rank, world_size=size)
group = dist.new_group(group_desc="gradients")
weights = torch.nn.Parameter(torch.ones(1 << 20, device="cuda"))
optimizer = torch.optim.SGD([weights], lr=0.1)
for _ in range(REPEATS):
    weights.sum().backward()
    dist.all_reduce(weights.grad, group=group)
    optimizer.step()
torch.cuda.synchronize()
dist.destroy_process_group()
print("finished 1", flush=True)
raise ValueError("on purpose")
