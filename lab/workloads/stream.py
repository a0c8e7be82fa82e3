"""Work that the GPU does while Python goes on."""

from __future__ import annotations

import time
from functools import partial
from types import SimpleNamespace

import torch

from workloads.device import Device, Step

# Sides of the matrices: an H100 takes about 0.2 ms and 1.6 ms for a product. CUDA queues about 1,000 launches and
# then makes the next one wait, so long work needs the large ones.
SMALL, LARGE = 4096, 8192


class Stream:
    def __init__(self, device: Device, side: int) -> None:
        self._device = device
        if device.is_cuda:
            a, b, self._product = (device.random(side, side) for _ in range(3))
            self._multiply = partial(torch.mm, a, b, out=self._product)
            step = Step(device, self._multiply)
            self._seconds_each = step.seconds / step()

    def launch(self, seconds: float) -> torch.Tensor | SimpleNamespace:
        """Queues matrix products for about that long. The result's `item()` waits for them, and has no frame."""
        if not self._device.is_cuda:
            self._device.count_queued(seconds)
            return SimpleNamespace(item=partial(time.sleep, seconds))
        count = max(1, round(seconds / self._seconds_each))
        self._device.count_queued(count * self._seconds_each)
        for _ in range(count):
            self._multiply()
        return self._product[0, 0]
