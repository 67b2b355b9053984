"""Two ranks make every kind of call, each with a size of its own, then compile, and train under DDP and FSDP2."""

import gc
import time

import rankscope
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.distributed.fsdp import fully_shard

dist.init_process_group("gloo")
rank = dist.get_rank()
other = 1 - rank


def floats(count):
    return torch.ones(count)


with rankscope.phase("calls"):
    pair = dist.new_group([0, 1], group_desc="pair")
    dist.all_reduce(floats(1), group=pair)
    dist.all_gather([floats(2), floats(2)], floats(2), group=pair)
    dist.reduce_scatter_tensor(floats(3), floats(6), group=pair)
    dist.broadcast(floats(4), 1, group=pair)
    dist.reduce(floats(5), 0, group=pair)
    dist.gather(floats(6), [floats(6), floats(6)] if rank == 1 else None, 1, group=pair)
    dist.scatter(floats(7), [floats(7), floats(7)] if rank == 0 else None, 0, group=pair)
    dist.all_to_all_single(floats(2 + 4 * rank), floats(4), [1 + 2 * rank] * 2, [1, 3], group=pair)
    dist.barrier(group=pair)
    (dist.send if rank == 0 else dist.recv)(floats(8), other, group=pair)
    batch = [dist.P2POp(call, floats(9), other, group=pair) for call in (dist.isend, dist.irecv)]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    functional.wait_tensor(functional.reduce_scatter_tensor(floats(20), "sum", 0, pair))


@torch.compile(backend="aot_eager")
def compiled(tensor):
    summed = functional.all_reduce(tensor + 1, "sum", pair) * 2
    torch._dynamo.graph_break()
    dist.barrier(group=pair)
    return summed


compiled(floats(11))


class SlowData(torch.utils.data.Dataset):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        time.sleep(0.01)
        return floats(16)


replicated = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 16))
sharded = fully_shard(torch.nn.Linear(16, 32), mesh=dist.device_mesh.init_device_mesh("cpu", (2,)))
optimizers = [torch.optim.SGD(model.parameters(), lr=0.1) for model in (replicated, sharded)]
for data in torch.utils.data.DataLoader(SlowData()):
    sharded(replicated(data)).sum().backward()
    for optimizer in optimizers:
        optimizer.step()
gc.collect()
dist.destroy_process_group()
