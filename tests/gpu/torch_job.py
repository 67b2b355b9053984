"""One rank of a PyTorch job, which leaves a profiler trace and a Flight Recorder dump beside its id file.

Its arguments are those of job.cu.
"""

import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

REPEATS = 20

rank, size, device = map(int, sys.argv[2:5])
meeting_place = Path(sys.argv[5])
torch.cuda.set_device(device)
dist.init_process_group("nccl", init_method=meeting_place.as_uri(), rank=rank, world_size=size)
values = torch.ones(16 << 20, device="cuda")
neighbours = [(rank + 1) % size, (rank - 1) % size]
received = [torch.empty_like(values) for _ in neighbours]
batch = [dist.P2POp(dist.isend, values, peer) for peer in neighbours]
batch += [dist.P2POp(dist.irecv, tensor, peer) for tensor, peer in zip(received, neighbours)]

with torch.profiler.profile(record_shapes=True) as profile:
    for _ in range(REPEATS):
        dist.all_reduce(values, dist.ReduceOp.MAX)
        for work in dist.batch_isend_irecv(batch):
            work.wait()
    torch.cuda.synchronize()
time.sleep(1)  # for PyTorch's watchdog to see the last of them end

for name in ("kineto", "dumps"):
    (meeting_place.parent / name).mkdir(exist_ok=True)
profile.export_chrome_trace(str(meeting_place.parent / "kineto" / f"rank{rank}.json"))
(meeting_place.parent / "dumps" / f"rank_{rank}").write_bytes(torch._C._distributed_c10d._dump_nccl_trace())
dist.destroy_process_group()
