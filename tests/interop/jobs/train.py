"""A training loop on a real PyTorch DataLoader. Its step is a wait, during which the stand-in GPU is busy."""

import argparse
import gc
import itertools
import logging
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist
from parts import RemoteHandler, ask

STEP_SECONDS = 0.1


def compute(seconds):
    done = time.thread_time() + seconds
    while time.thread_time() < done:
        sum(range(1000))


class Batches(torch.utils.data.Dataset):
    def __init__(self, options):
        self.options = options

    def __len__(self):
        return self.options.epoch

    def __getitem__(self, index):
        time.sleep(self.options.sleep)
        compute(self.options.cpu)
        if self.options.store:
            ask(self.options.store)
        if self.options.cache_mib:
            Path(f"cache-{os.getpid()}-{index}").write_bytes(bytes(self.options.cache_mib << 20))
            Path(f"cache-{os.getpid()}-{index}").unlink()
        return torch.zeros(8)

    def start_worker(self, _):
        time.sleep(self.options.worker_start)


def mark(rank, word):
    with open(f"activity{rank}", "a") as activity:
        activity.write(f"{word} {time.time():.6f} {os.getpid()}\n")


def parse_options():
    parser = argparse.ArgumentParser()
    add = parser.add_argument
    add("--workers", type=int, required=True)
    add("--cpu", type=float, default=0, help="seconds of CPU for each batch")
    add("--sleep", type=float, default=0, help="seconds of waiting for each batch")
    add("--store", type=int, help="the port of a server that each batch waits for")
    add("--cache-mib", type=int, default=0, help="what a worker writes for each batch")
    add("--epoch", type=int, default=1_000_000, help="batches")
    add("--worker-start", type=float, default=0, help="seconds that each worker takes to start")
    add("--context", default="fork", help="how workers are started")
    add("--persistent", action="store_true")
    add("--loop-cpu", type=float, default=0, help="seconds of the loop's own code in each step")
    add("--log-to", type=int, help="the port of a server that each step logs to")
    add("--garbage", type=int, default=0, help="objects that a collection in each step has to walk")
    add("--spin", action="store_true", help="spin during the step, as CUDA does by default")
    add("--seconds", type=float, default=float("inf"), help="of training")
    return parser.parse_args()


def make_loader(options):
    batches = Batches(options)
    for_workers = {
        "worker_init_fn": batches.start_worker,
        "persistent_workers": options.persistent,
        "multiprocessing_context": options.context,
    }
    return torch.utils.data.DataLoader(
        batches, batch_size=None, num_workers=options.workers, **(for_workers if options.workers else {})
    )


def main():
    options = parse_options()
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    torch.set_num_threads(1)
    if ranks > 1:
        dist.init_process_group("gloo", init_method=Path("rendezvous").absolute().as_uri(), rank=rank, world_size=ranks)
    log = logging.Logger("train")
    if options.log_to:
        log.addHandler(RemoteHandler(options.log_to))
    records = [[number] for number in range(options.garbage)]
    loader = make_loader(options)
    for step, batch in enumerate(batch for _ in itertools.count() for batch in loader):
        if step == 0:
            ends = time.monotonic() + options.seconds
        mark(rank, "start")
        (compute if options.spin else time.sleep)(STEP_SECONDS)
        if ranks > 1:
            dist.all_reduce(batch)  # on a GPU, waiting here is a kernel that spins
        mark(rank, "end")
        with open("progress", "a") as progress:
            progress.write("samples=8\n")
        if step == 2:
            Path(f"rank{rank}.pid").write_text(str(os.getpid()))
        compute(options.loop_cpu)
        log.info("step %d", step)
        if records:
            gc.collect()
        if time.monotonic() > ends:
            break


if __name__ == "__main__":
    main()
