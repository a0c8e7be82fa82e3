"""Loops that wait for the GPU, and one whose idle moments are known."""

import time
from collections.abc import Iterator

import torch

from workloads.device import Device, Step
from workloads.stream import LARGE, SMALL, Stream

SMALL_LAYERS = 400  # well within CUDA's queue
LONG_STEP_SECONDS = 0.4

# No multiple of a utilization reading's 1/6 s, so that the edges fall everywhere within the readings.
PHASE_SECONDS = 0.55


def item_each_step(device: Device) -> Iterator[float]:
    """Without the wait, Python would launch the next step's small layers while the GPU does this step's products."""
    stream = Stream(device, SMALL)
    layers = torch.nn.Sequential(*(torch.nn.Tanh() for _ in range(device.size(cuda=SMALL_LAYERS, cpu=4000))))
    x = device.random(64, dtype=torch.float32)
    launches = Step(device, lambda: layers(x))
    seconds = launches.seconds / launches()
    device.parameters.update(launch_seconds=round(seconds, 5))
    while True:
        layers(x)
        loss = stream.launch(0.8 * seconds)
        loss.item()
        yield 1


def item_after_long_steps(device: Device) -> Iterator[float]:
    stream = Stream(device, LARGE)
    while True:
        loss = stream.launch(LONG_STEP_SECONDS)
        loss.item()
        yield 1


def early_in_the_work(seconds: float) -> None:
    time.sleep(seconds)


def late_in_the_work(seconds: float) -> None:
    time.sleep(seconds)


def with_the_gpu_idle(seconds: float) -> None:
    time.sleep(seconds)


def alternate(device: Device) -> Iterator[float]:
    """The three functions do the same, so only the readings' timestamps can show in which one the GPU is idle."""
    stream = Stream(device, LARGE)
    while True:
        began = time.monotonic()
        stream.launch(PHASE_SECONDS)
        early_in_the_work(max(0, began + PHASE_SECONDS / 2 - time.monotonic()))
        late_in_the_work(max(0, began + PHASE_SECONDS - time.monotonic()))
        device.synchronize()
        with_the_gpu_idle(PHASE_SECONDS)
        yield 1
