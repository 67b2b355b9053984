"""The ways to spread the model over the ranks, each through PyTorch's own interface."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed._functional_collectives import all_to_all_single_autograd
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

from real_jobs.job.model import BATCH, Block, Device

BLOCKS = 2
BUCKET_MB = 0.03  # one block's gradients, so that their all-reduce overlaps the next block's backward pass
TENSOR_PARALLEL = 2
MICROBATCHES = 6
TOKENS = 128 * BATCH
EXPERT_SHARE = 0.6  # of a step


@dataclass(frozen=True)
class Layout:
    parameters: Iterable[nn.Parameter]
    forward_and_backward: Callable[[torch.Tensor], None]


def whole_batches(model: nn.Module) -> Layout:
    return Layout(model.parameters(), lambda batch: model(batch).square().mean().backward())


def blocks(device: Device) -> nn.Sequential:
    return nn.Sequential(*(Block(device, 1 / BLOCKS) for _ in range(BLOCKS)))


def sharded(model: nn.Sequential, mesh: DeviceMesh) -> Layout:
    for block in model:
        fully_shard(block, mesh=mesh)
    return whole_batches(fully_shard(model, mesh=mesh))


def ddp(device: Device) -> Layout:
    return whole_batches(DistributedDataParallel(blocks(device), bucket_cap_mb=BUCKET_MB))


def fsdp(device: Device) -> Layout:
    return sharded(blocks(device), init_device_mesh("cpu", (dist.get_world_size(),)))


def tensor_and_data(device: Device) -> Layout:
    shape = (dist.get_world_size() // TENSOR_PARALLEL, TENSOR_PARALLEL)
    mesh = init_device_mesh("cpu", shape, mesh_dim_names=("dp", "tp"))
    for group in mesh.get_all_groups():
        group.set_timeout(timedelta(seconds=device.faults.plan.timeout_s))
    model = blocks(device)
    for block in model:
        parallelize_module(block, mesh["tp"], {"up": ColwiseParallel(), "down": RowwiseParallel()})
    return sharded(model, mesh["dp"])


def pipeline(device: Device) -> Layout:
    stages = dist.get_world_size()
    block = Block(device, 1 / (MICROBATCHES + stages - 1))
    stage = PipelineStage(block, dist.get_rank(), stages, torch.device("cpu"))
    schedule = Schedule1F1B(stage, MICROBATCHES, loss_fn=nn.functional.mse_loss)

    def forward_and_backward(batch: torch.Tensor) -> None:
        inputs = [batch] if stage.is_first else []
        schedule.step(*inputs, target=batch if stage.is_last else None)

    return Layout(block.parameters(), forward_and_backward)


class MixtureOfExperts(nn.Module):
    """A dense block that every rank has, and then one expert on each rank, whose time goes by its tokens."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        plan = device.faults.plan
        device.faults.before_new_group()
        self.group = dist.new_group(timeout=timedelta(seconds=plan.timeout_s), group_desc="experts")
        self.dense = DistributedDataParallel(Block(device, 1 - EXPERT_SHARE))
        self.expert = Block(device, EXPERT_SHARE)
        self.popularity = torch.ones(plan.ranks)
        if plan.fault == "hot_expert":
            self.popularity[plan.faulty_rank] += 2 * plan.severity / EXPERT_SHARE

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        tokens = self.dense(batch).repeat(TOKENS // BATCH, 1)
        sent = torch.multinomial(self.popularity, TOKENS, replacement=True).bincount(minlength=len(self.popularity))
        received = torch.empty_like(sent)
        dist.all_to_all_single(received, sent, group=self.group)
        routed = all_to_all_single_autograd(tokens, received.tolist(), sent.tolist(), self.group)
        answers = self.expert(routed, load=len(routed) / TOKENS)
        return all_to_all_single_autograd(answers, sent.tolist(), received.tolist(), self.group)


def experts(device: Device) -> Layout:
    return whole_batches(MixtureOfExperts(device))


LAYOUTS = {"ddp": ddp, "fsdp": fsdp, "tpdp": tensor_and_data, "pipeline": pipeline, "experts": experts}
