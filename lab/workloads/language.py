"""A model of GPT-2's shape, trained and sampled as people write it."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import nn
from torch.nn import functional

from workloads.device import Device

HEAD_SIZE = 64


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        up, down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.feed_forward = nn.Sequential(nn.LayerNorm(width), up, nn.GELU(), down)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, -1, HEAD_SIZE)).permute(2, 0, 3, 1, 4)
        x = x + self.out(functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        result: torch.Tensor = x + self.feed_forward(x)
        return result


def gpt(device: Device) -> tuple[nn.Module, int]:
    """With the size of its vocabulary. On CUDA, 0.4 billion parameters."""
    vocabulary, width, depth = device.size(cuda=(50304, 1024, 24), cpu=(256, 64, 2))
    with torch.device(device.name):
        blocks = (Block(width) for _ in range(depth))
        head = nn.Linear(width, vocabulary, bias=False)
        return nn.Sequential(nn.Embedding(vocabulary, width), *blocks, nn.LayerNorm(width), head), vocabulary


def train(device: Device, batch: int, mixed_precision: bool) -> Iterator[float]:
    model, vocabulary = gpt(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=device.is_cuda)
    tokens = torch.randint(vocabulary, (batch, device.size(cuda=1025, cpu=33)), device=device.name)
    while True:
        with device.launching():
            with torch.autocast(device.name, torch.bfloat16, enabled=mixed_precision and device.is_cuda):
                loss = functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        yield tokens[:, 1:].numel()


def train_in_bf16(device: Device) -> Iterator[float]:
    return train(device, 8, mixed_precision=True)


def train_in_fp32(device: Device) -> Iterator[float]:
    return train(device, 4, mixed_precision=False)


def generate(device: Device) -> Iterator[float]:
    """One sequence, of which the model sees the last 16 tokens, so that every step is alike."""
    model = gpt(device)[0].to(torch.bfloat16).requires_grad_(False)
    tokens = list(range(16))
    while True:
        with device.launching():
            logits = model(torch.tensor([tokens], device=device.name))
            tokens = [*tokens[1:], logits[0, -1].argmax().item()]
        yield 1
