"""A job for torchrun and gloo in which one rank goes wrong. Each rank has a stand-in GPU of its own."""

import argparse
import io
import os
import signal
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist

STEP = 0.2  # seconds on the GPU


def upload_samples():
    threading.Event().wait()


def check_batch():
    raise ValueError("the batch has no labels")


def decode_images():
    time.sleep(1)
    os.kill(os.getpid(), signal.SIGKILL)


def draw_previews():
    time.sleep(0.3)


def write_weights(model, seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        torch.save(model.state_dict(), io.BytesIO())
        time.sleep(0.05)


def evaluate(seconds):
    time.sleep(seconds)


def average(loss):
    dist.all_reduce(loss)


def wait_for_the_epoch():
    dist.barrier()


def train_step(model, rank):
    now = time.time()
    with open(f"activity{rank}", "a") as activity:
        activity.write(f"start {now:.6f}\nend {now + STEP:.6f}\n")
    time.sleep(STEP)
    loss = model(torch.ones(2, 4)).sum()
    loss.backward()
    return loss.detach()


def train(options, rank):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
    is_guilty = rank == options.rank
    Path(f"rank{rank}.pid").write_text(str(os.getpid()))
    for step in range(options.steps):
        fault = options.fault if is_guilty and step == options.at else None
        if fault == "out-of-data":
            return
        if fault:
            Path("fault").write_text(str(time.time()))
        loss = train_step(model, rank)
        if fault == "deadlock":
            upload_samples()
        if fault == "exception":
            check_batch()
        if fault == "sigkill":
            decode_images()
        if fault == "save":
            write_weights(model, options.seconds)
        if fault == "evaluate":
            evaluate(options.seconds)
        if is_guilty and options.fault == "slow":
            draw_previews()
        if fault != "skip":
            average(loss)
        if options.fault == "skip":
            wait_for_the_epoch()


def finish():
    dist.barrier()
    dist.destroy_process_group()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("fault")
    parser.add_argument("--rank", type=int, default=1)
    parser.add_argument("--at", type=int, default=25, help="the step")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=90)
    options = parser.parse_args()
    dist.init_process_group("gloo")
    train(options, dist.get_rank())
    if not Path("fault").exists():
        Path("fault").write_text(str(time.time()))
    finish()
    os._exit(0)  # on a loaded machine, a thread of Gloo's can abort the interpreter's shutdown


main()
