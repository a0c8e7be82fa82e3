"""The data set, the model and the slow habits that the jobs share. Times go by the clock, whatever the load."""

import argparse
import logging
import socket
import time

import torch
from standin_gpu import Gpu


def parse_options():
    parser = argparse.ArgumentParser()
    add = parser.add_argument
    add("--seconds", type=float, default=6, help="of training")
    add("--step", type=float, default=0.1, help="seconds of the GPU's work in each")
    add("--launch", type=float, default=0, help="seconds that the forward pass takes to launch it")
    add("--sync-every", type=int, default=1, help="steps")
    add("--workers", type=int, default=1)
    add("--transform", type=float, default=0, help="seconds of CPU for each batch")
    add("--store", type=int, help="the port of a server that each batch waits for")
    add("--epoch", type=int, default=1_000_000, help="batches")
    add("--worker-start", type=float, default=0, help="seconds")
    add("--persistent", action="store_true")
    add("--context", default="fork")
    add("--pin", type=float, default=0, help="seconds to pin each batch")
    add("--own-code", type=float, default=0, help="seconds in each step")
    add("--upload-to", type=int, help="the port of a server that each step waits for")
    add("--log-to", type=int, help="the port of a server that the log goes to")
    add("--log-every", type=int, default=1, help="steps")
    add("--garbage", type=int, default=0, help="objects that are kept")
    add("--freeze", action="store_true")
    add("--validate-every", type=int, default=1_000_000, help="steps")
    add("--save-every", type=int, default=1_000_000, help="steps")
    add("--compile", choices=["once", "each-shape", "dynamic"])
    add("--compile-seconds", type=float, default=0)
    add("--in-thread", action="store_true")
    return parser.parse_args()


def ask(port):
    """With a timeout, as HTTP clients have. Python then waits in poll(), just as it does on the loader's queues."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.recv(1)


def augment(seconds):
    done = time.monotonic() + seconds
    while time.monotonic() < done:
        sum(range(1000))


def match_anchors(seconds):
    done = time.monotonic() + seconds
    while time.monotonic() < done:
        sorted(range(1000), reverse=True)


def average_precision(seconds):
    done = time.monotonic() + seconds
    while time.monotonic() < done:
        max(range(1000))


class Batches(torch.utils.data.Dataset):
    def __init__(self, options):
        self.options = options

    def __len__(self):
        return self.options.epoch

    def __getitem__(self, index):
        augment(self.options.transform)
        if self.options.store:
            ask(self.options.store)
        return {"inputs": torch.zeros(8)}

    def open_shards(self, _):
        time.sleep(self.options.worker_start)


class RemoteHandler(logging.Handler):
    def __init__(self, port):
        super().__init__()
        self.port = port

    def emit(self, record):
        ask(self.port)


class SlowToSave:
    """As weights are on their way to a slow disk."""

    def __reduce__(self):
        time.sleep(0.8)
        return dict, ()


class Model(torch.nn.Module):
    def __init__(self, options):
        super().__init__()
        self.options = options
        self.gpu = Gpu()
        self.layer = torch.nn.Linear(8, 1)

    def forward(self, inputs):
        augment(self.options.launch)
        self.gpu.launch(self.options.step)
        return {"loss": self.layer(inputs).sum()}


def make_loader(options, **more):
    batches = Batches(options)
    if options.workers:
        more |= {
            "worker_init_fn": batches.open_shards,
            "persistent_workers": options.persistent,
            "multiprocessing_context": options.context,
        }
    return torch.utils.data.DataLoader(batches, batch_size=None, num_workers=options.workers, **more)
