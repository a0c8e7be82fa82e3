"""torch.compile with Inductor. It needs a C++ compiler on the CPU, and Triton and a C compiler on CUDA."""

import importlib
import itertools
import time
from collections.abc import Iterator
from typing import Any

import torch

from workloads.device import Device, Step
from workloads.stream import LARGE, Stream

WORK_SECONDS = 1.0  # between two compiles


def compile_once(device: Device) -> Iterator[float]:
    """On CUDA, 0.2 billion parameters and 20 TFLOP a step."""
    batch, length, width, depth = device.size(cuda=(16, 1024, 2048, 4), cpu=(2, 32, 64, 1))
    dtype = device.size(cuda=torch.bfloat16, cpu=torch.float32)
    x = device.random(batch, length, width, dtype=dtype)
    options: dict[str, Any] = {"dropout": 0.0, "batch_first": True, "device": device.name, "dtype": dtype}
    model = torch.nn.Sequential(
        *(torch.nn.TransformerEncoderLayer(width, 16, 4 * width, **options) for _ in range(depth))
    )
    started = time.monotonic()
    compiled = torch.compile(model)

    def update() -> None:
        compiled(x).mean().backward()
        model.zero_grad()

    update()
    counters = importlib.import_module("torch._dynamo.utils").counters  # at the top, every workload would wait for it
    device.parameters.update(
        compile_seconds=round(time.monotonic() - started, 1), cache_hits=counters["inductor"]["fxgraph_cache_hit"]
    )
    step = Step(device, update)
    while True:
        yield step() * batch * length


def compile_for_each_shape(device: Device) -> Iterator[float]:
    # After 8 shapes, Dynamo would give up and run the function uncompiled. Newer releases keep this older name.
    importlib.import_module("torch._dynamo").config.cache_size_limit = 256
    normalize = torch.compile(lambda x: (x * x).softmax(-1), dynamic=False)
    stream = Stream(device, LARGE)
    for length in itertools.count(100):
        normalize(device.random(64, length, dtype=torch.float32))
        loss = stream.launch(WORK_SECONDS)
        loss.item()
        yield 1
