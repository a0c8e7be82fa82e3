"""Steps that mostly copy their input from the host."""

from collections.abc import Iterator

import torch

from workloads.device import Device, Step


def copy_and_reduce(device: Device, pinned: bool) -> Iterator[float]:
    on_host = torch.ones(device.size(cuda=64 << 20, cpu=1 << 18), pin_memory=pinned and device.is_cuda)
    step = Step(device, lambda: on_host.to(device.name, non_blocking=pinned, copy=True).square().sum())
    while True:
        yield step() * on_host.numel() * on_host.element_size()


def pageable(device: Device) -> Iterator[float]:
    return copy_and_reduce(device, pinned=False)


def pinned(device: Device) -> Iterator[float]:
    return copy_and_reduce(device, pinned=True)
