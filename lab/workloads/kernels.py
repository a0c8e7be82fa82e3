"""One kind of kernel, over and over."""

import os
import sys
from collections.abc import Iterator

import torch

from workloads.device import Device, Step


def fp32_matmul(device: Device) -> Iterator[float]:
    torch.set_float32_matmul_precision("highest")  # no TF32, which runs on the tensor cores
    n = device.size(cuda=8192, cpu=256)
    a, b, product = (device.random(n, n, dtype=torch.float32) for _ in range(3))
    step = Step(device, lambda: torch.mm(a, b, out=product))
    while True:
        yield step() * 2 * n**3


def streaming(device: Device) -> Iterator[float]:
    """Arrays of 1 GiB, twenty times an H100's cache."""
    a, b, total = (device.random(device.size(cuda=1 << 28, cpu=1 << 20), dtype=torch.float32) for _ in range(3))
    step = Step(device, lambda: torch.add(a, b, out=total))
    while True:
        yield step() * 3 * a.numel() * a.element_size()


def tiny(device: Device) -> Iterator[float]:
    """Each kernel fills a few SMs and ends before Python has launched the next."""
    x = device.random(4096, dtype=torch.float32)
    step = Step(device, x.sin_)
    while True:
        yield step()


def graph_of_tiny(device: Device) -> Iterator[float]:
    """The same kernels, replayed as a CUDA graph: the GPU is never idle, and nearly empty."""
    if not device.is_cuda:
        yield from tiny(device)
    x, count = device.random(4096, dtype=torch.float32).sin_(), 1000
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(count):
            x.sin_()
    step = Step(device, graph.replay)
    while True:
        yield step() * count


def small_grid(device: Device) -> Iterator[float]:
    """A running sum down 32 columns is one block of threads. It is real work that reads much as a spin does."""
    x = device.random(device.size(cuda=1 << 16, cpu=1 << 12), 32, dtype=torch.float32)
    step = Step(device, lambda: x.cumsum(0))
    while True:
        yield step()


def spinning(device: Device) -> Iterator[float]:
    """One thread reads the clock in a loop, as a rank does that waits for a dead peer.

    After the warm-up Python stays on one line. A loop that launched the kernel again would show a stack that moves,
    and that is no hang.
    """
    device.random(1)  # starts CUDA
    for _ in range(device.size(cuda=5, cpu=2)):
        with device.busy():
            device.spin()
        yield 0
    device.spin_until_readable(sys.stdin)
    try:
        yield 0
    finally:
        os._exit(0)  # an orderly exit would wait for the kernel
