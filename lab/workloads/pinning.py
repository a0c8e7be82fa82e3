"""Training behind a DataLoader whose thread for pinning memory cannot keep up."""

from __future__ import annotations

import gc
import time
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from workloads.device import Device
from workloads.stream import SMALL, Stream

IMAGE_BYTES = 2 << 20
IMAGES = 128


class UnpinnableImage:
    """For the CPU, which has no pinned memory: the loader calls this method of a batch's own types."""

    def pin_memory(self) -> UnpinnableImage:
        torch.ones(IMAGE_BYTES, dtype=torch.uint8).clone()
        return self


class RepeatedImage(IterableDataset[list[object]]):
    """A worker sends the image once, so it has little to do and fits a small /dev/shm. Each mention is pinned anew."""

    def __init__(self, is_cuda: bool) -> None:
        self._is_cuda = is_cuda

    def __iter__(self) -> Iterator[list[Any]]:
        while True:
            yield [torch.ones(IMAGE_BYTES, dtype=torch.uint8) if self._is_cuda else UnpinnableImage()] * IMAGES


def pretend_to_have_an_accelerator() -> None:
    """Without one, PyTorch starts no thread for pinning."""
    accelerator: Any = torch.accelerator
    accelerator.is_available = lambda: True
    accelerator.current_accelerator = lambda *_, **__: torch.device("cpu")
    accelerator.current_device_index = lambda: 0
    accelerator.set_device_index = lambda _: None


def seconds_to_pin(batch: list[Any]) -> float:
    started = time.perf_counter()
    pinned = [image.pin_memory() for image in batch]
    seconds = time.perf_counter() - started
    del pinned
    return seconds


def train(device: Device) -> Iterator[float]:
    stream = Stream(device, SMALL)
    if not device.is_cuda:
        pretend_to_have_an_accelerator()
    images = RepeatedImage(device.is_cuda)
    seconds = min(seconds_to_pin(next(iter(images))) for _ in range(3))  # the first also allocates
    device.parameters.update(pin_seconds=round(seconds, 4))
    # The workers fork after CUDA has started. One that freed a CUDA tensor would abort.
    gc.collect()
    gc.freeze()
    for _ in DataLoader(images, batch_size=None, num_workers=2, pin_memory=True, multiprocessing_context="fork"):
        stream.launch(seconds / 3)
        yield 1
