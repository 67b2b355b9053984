"""A data-parallel PyTorch job on CPUs in which one rank's data loader is slow, or one rank crashes.

It knows nothing of rankscope: rankscope run -o trace -- torchrun --standalone --nproc-per-node 4 train.py --slow-rank 2
"""

import argparse
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

BATCH = 32
WIDTH = 256
STEPS = 30
READ_SECONDS = 0.1
SLOW_READ_SECONDS = 0.2
CORRUPT_SHARD = 12


class Shards(Dataset[torch.Tensor]):  # type: ignore[misc,unused-ignore]
    def __init__(self, is_slow: bool, is_corrupt: bool) -> None:
        self.is_slow = is_slow
        self.is_corrupt = is_corrupt

    def __len__(self) -> int:
        return STEPS

    def __getitem__(self, shard: int) -> torch.Tensor:
        if self.is_corrupt and shard == CORRUPT_SHARD:
            raise ValueError(f"shard {shard} is corrupt")
        time.sleep(SLOW_READ_SECONDS if self.is_slow else READ_SECONDS)
        return torch.randn(BATCH, WIDTH)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slow-rank", type=int, help="the rank whose loader is slow")
    parser.add_argument("--crash-rank", type=int, help="the rank whose loader raises an exception")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    rank = dist.get_rank()
    layers = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, WIDTH))
    model = DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for batch in DataLoader(Shards(rank == options.slow_rank, rank == options.crash_rank), batch_size=None):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(batch), batch).backward()
        optimizer.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
