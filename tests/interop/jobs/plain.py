"""A training loop in plain PyTorch. Its options each add one fault."""

import gc
import hashlib
import itertools
import logging
import os
import threading
import time
from pathlib import Path

import torch
from parts import Model, RemoteHandler, SlowToSave, ask, average_precision, make_loader, match_anchors, parse_options
from standin_gpu import report_step


def pinned_slowly(options):
    """With no accelerator PyTorch starts no thread for pinning, and cannot pin. Its thread and queues are real here."""

    def pin(batch, *_):
        done = time.monotonic() + options.pin
        while time.monotonic() < done:
            hashlib.sha256(bytes(1 << 20))
        return batch

    torch.accelerator.is_available = lambda: True
    torch.accelerator.current_device_index = lambda: 0
    torch.accelerator.set_device_index = lambda _: None
    torch.accelerator.current_accelerator = lambda *_, **__: torch.device("cpu")
    torch.utils.data._utils.pin_memory.pin_memory = pin
    return {"pin_memory": True}


def compiled(options):
    """TorchDynamo is real. Its backend takes a set time, unless the cache that Inductor would use has its result."""

    def backend(graph, _inputs):
        cached = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], "compiled")
        if options.compile != "once" or not cached.exists():
            time.sleep(options.compile_seconds)
        cached.touch()
        return graph

    torch._dynamo.config.recompile_limit = 1000
    return torch.compile(lambda batch: batch * 2, backend=backend, dynamic=options.compile == "dynamic")


def validate(model):
    model(torch.zeros(8))
    model.gpu.item()
    average_precision(0.8)


def train(options, model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    log = logging.Logger("train")
    log.addHandler(RemoteHandler(options.log_to) if options.log_to else logging.NullHandler())
    records = [[number] for number in range(options.garbage)]
    if options.freeze:
        gc.freeze()
    scale = compiled(options) if options.compile else None
    loader = make_loader(options, **(pinned_slowly(options) if options.pin else {}))
    loss = model.gpu
    for step, batch in enumerate((batch for _ in itertools.count() for batch in loader), 1):
        if scale:
            scale(torch.zeros(2 if options.compile == "once" else 2 + step))
        if step == 1:
            ends = time.monotonic() + options.seconds
        model(batch["inputs"])["loss"].backward()
        optimizer.step()
        if step % options.sync_every == 0:
            loss.item()
        report_step()
        match_anchors(options.own_code)
        if options.upload_to:
            ask(options.upload_to)
        if step % options.log_every == 0:
            log.info("step %d", step)
        if records:
            gc.collect()
        if time.monotonic() > ends:
            break
        if step % options.validate_every == 0:
            validate(model)
        if step % options.save_every == 0:
            torch.save(SlowToSave(), "model.pt")
    loss.item()


def main():
    options = parse_options()
    torch.set_num_threads(1)
    model = Model(options)
    if options.in_thread:
        thread = threading.Thread(target=train, args=(options, model))
        thread.start()
        thread.join()
    else:
        train(options, model)


if __name__ == "__main__":
    main()
