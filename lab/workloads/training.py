"""Healthy bf16 training: wide feed-forward blocks, so that nearly all the time goes to large matrix products."""

import time
from collections.abc import Iterator

import torch
from torch.nn import functional

from workloads.device import Device, Step
from workloads.kernels import spinning


class Trainer:
    """On CUDA, 0.6 billion parameters and 56 TFLOP an update: about 90 ms and 10 GiB on an H100."""

    def __init__(self, device: Device) -> None:
        self.tokens, self.vocabulary, width, layers = device.size(cuda=(16384, 8192, 4096, 4), cpu=(64, 64, 64, 2))
        self.batch = torch.randint(self.vocabulary, (self.tokens + 1,), device=device.name)
        self._embedding = device.random(self.vocabulary, width)
        self._blocks = [(device.weight(4 * width, width), device.weight(width, 4 * width)) for _ in range(layers)]
        self._head = device.weight(self.vocabulary, width)
        self._weights = [self._embedding, self._head, *(weight for block in self._blocks for weight in block)]
        for weight in self._weights:
            weight.requires_grad_()
        self.step = Step(device, self._update)

    def _update(self) -> None:
        x = functional.embedding(self.batch[:-1], self._embedding)
        for up, down in self._blocks:
            x = x + functional.gelu(functional.layer_norm(x, x.shape[-1:]) @ up.T) @ down.T
        loss = functional.cross_entropy(functional.layer_norm(x, x.shape[-1:]) @ self._head.T, self.batch[1:])
        gradients = torch.autograd.grad(loss, self._weights)
        # Not torch.optim, whose first use costs seconds of imports.
        with torch.no_grad():
            for weight, gradient in zip(self._weights, gradients):
                weight.sub_(gradient, alpha=1e-3)


def train(device: Device) -> Iterator[float]:
    trainer = Trainer(device)
    while True:
        yield trainer.step() * trainer.tokens


def train_then_spin(device: Device) -> Iterator[float]:
    """As a job does whose peer dies. It keeps its memory, and the label has the Unix time at which it stops working."""
    trainer = Trainer(device)
    spins_from = time.time() + device.size(cuda=20.0, cpu=2.0)
    device.parameters.update(spins_from=round(spins_from, 3))
    while time.time() < spins_from:
        yield trainer.step() * trainer.tokens
    yield from spinning(device)
