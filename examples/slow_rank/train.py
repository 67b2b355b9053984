"""A data-parallel PyTorch job on CPUs in which one rank's data loader is slow.

torchrun --standalone --nproc-per-node 4 train.py --slow-rank 2 --output traces
rankscope why traces
"""

import argparse
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

BATCH = 32
WIDTH = 256
WARM_UP_STEPS = 3
LOAD_SECONDS = 0.04
SLOW_LOAD_SECONDS = 0.08


def load_batch(is_slow: bool) -> torch.Tensor:
    time.sleep(SLOW_LOAD_SECONDS if is_slow else LOAD_SECONDS)
    return torch.randn(BATCH, WIDTH)


def train(model: DistributedDataParallel, steps: int, is_slow: bool) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(steps):
        batch = load_batch(is_slow)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(batch), batch).backward()
        optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--slow-rank", type=int, help="the rank whose loader is slow; none by default")
    parser.add_argument("--steps", type=int, default=40, help="how many steps to profile")
    parser.add_argument("--output", type=Path, default=Path("traces"), help="the folder for the traces")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    rank = dist.get_rank()
    is_slow = rank == options.slow_rank
    layers = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(), torch.nn.Linear(WIDTH, WIDTH))
    model = DistributedDataParallel(layers)
    train(model, WARM_UP_STEPS, is_slow)

    with torch.profiler.profile(record_shapes=True) as profile:
        train(model, options.steps, is_slow)
    options.output.mkdir(parents=True, exist_ok=True)
    profile.export_chrome_trace(str(options.output / f"rank{rank}.json.gz"))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
