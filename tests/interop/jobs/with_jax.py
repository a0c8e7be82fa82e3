"""A JAX loop whose every step has a new shape, and so is compiled anew."""

import itertools
import time

import jax
import numpy
from standin_gpu import Gpu


@jax.jit
def train_step(batch):
    for _ in range(40):
        batch = jax.numpy.tanh(batch @ batch)
    return batch.sum()


gpu = Gpu()
train_step(numpy.zeros((1, 1)))
ends = time.monotonic() + 6
for length in itertools.takewhile(lambda _: time.monotonic() < ends, itertools.count(2)):
    train_step(numpy.zeros((length, length)))
    gpu.launch(0.05)
    gpu.item()
