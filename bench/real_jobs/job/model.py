"""A tiny model and its data, in which sleeps stand for the GPU's kernels and for storage."""

from __future__ import annotations

import random
import time
from typing import Any

import torch
from torch import nn
from torch.utils.data import Dataset

from real_jobs.job.faults import Faults

WIDTH = 32
BATCH = 12
LOADING_SHARE = 0.05  # of a step
FORWARD_SHARE = 1 / 3  # of a layer's time


class Device:
    """Takes a planned time over each kernel, at a pace that differs from step to step."""

    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self.random = random.Random(f"{faults.plan.fault}/{faults.plan.seed}/{faults.rank}")
        self.begin_step()

    def begin_step(self) -> None:
        plan = self.faults.plan
        self.kernels = 0
        self.step_s = plan.step_s * (1 - LOADING_SHARE) * self.random.gauss(1, plan.jitter)

    def run_kernel(self, share: float) -> None:
        self.faults.before_kernel(self.kernels)
        self.kernels += 1
        time.sleep(share * self.step_s * self.faults.compute_factor())  # planted: compute


class Compute(torch.autograd.Function):
    """Passes its input on, and takes a share of the step over the forward and backward passes together."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, device: Device, share: float) -> torch.Tensor:
        context.device, context.share = device, share
        device.run_kernel(share * FORWARD_SHARE)
        return x.clone()

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        context.device.run_kernel(context.share * (1 - FORWARD_SHARE))
        return gradient, None, None


class Block(nn.Module):
    def __init__(self, device: Device, share: float) -> None:
        super().__init__()
        self.device, self.share = device, share
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x: torch.Tensor, load: float = 1) -> torch.Tensor:
        return self.down(Compute.apply(self.up(x).relu(), self.device, self.share * load))


class Batches(Dataset):
    def __init__(self, faults: Faults) -> None:
        self.faults = faults

    def __len__(self) -> int:
        return self.faults.batches()

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(LOADING_SHARE * self.faults.plan.step_s)
        self.faults.in_loader()
        return torch.randn(BATCH, WIDTH)
