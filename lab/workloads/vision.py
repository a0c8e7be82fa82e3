"""A ResNet-50, trained as people write it: no wait for the GPU between steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import repeat

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from workloads.device import Device

Batch = tuple[torch.Tensor, torch.Tensor]
CLASSES = 1000


def convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(convolution(inputs, width, 1), nn.ReLU(inplace=True)),
            *(convolution(width, width, 3, stride), nn.ReLU(inplace=True)),
            convolution(width, 4 * width, 1),
        )
        self.shortcut = nn.Identity() if inputs == 4 * width else convolution(inputs, 4 * width, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.relu(self.body(x) + self.shortcut(x), inplace=True)


def resnet(device: Device) -> nn.Module:
    width, depths = device.size(cuda=(64, (3, 4, 6, 3)), cpu=(8, (1, 1)))
    layers: list[nn.Module] = [convolution(3, width, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    inputs = width
    for stage, depth in enumerate(depths):
        for block in range(depth):
            layers.append(Bottleneck(inputs, width << stage, 2 if stage and not block else 1))
            inputs = 4 * width << stage
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, CLASSES))
    return model.to(device.name)


def train(device: Device, batches: Iterable[Batch]) -> Iterator[float]:
    model = resnet(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    for images, labels in batches:
        with device.launching():
            on_device = images.to(device.name, memory_format=torch.channels_last)
            with torch.autocast(device.name, torch.bfloat16, enabled=device.is_cuda):
                loss = functional.cross_entropy(model(on_device), labels.to(device.name))
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        yield len(images)


def same_batch(device: Device, size: int) -> Iterable[Batch]:
    side = device.size(cuda=224, cpu=32)
    images = device.random(size, 3, side, side, dtype=torch.float32)
    return repeat((images, torch.randint(CLASSES, (size,), device=device.name)))


class ResizedImages(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, side: int) -> None:
        self._side = side

    def __len__(self) -> int:
        return 1 << 20

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        photo = torch.rand(1, 3, 400, 400)
        return functional.interpolate(photo, self._side, mode="bilinear", antialias=True)[0], index % CLASSES


def large_batches(device: Device) -> Iterator[float]:
    return train(device, same_batch(device, device.size(cuda=256, cpu=8)))


def small_batches(device: Device) -> Iterator[float]:
    return train(device, same_batch(device, 4))


def without_workers(device: Device) -> Iterator[float]:
    side, size = device.size(cuda=(224, 64), cpu=(32, 16))
    return train(device, DataLoader(ResizedImages(side), batch_size=size))
