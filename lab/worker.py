"""Runs one workload until its standard input closes. runner/job.py starts it, and reads the files that it writes."""

import argparse
import ctypes
import json
import os
import select
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from workloads import PROGRAMS
from workloads.device import Device

PR_SET_PTRACER = 0x59616D61


def let_the_lab_read_stacks() -> None:
    """Under Yama, `gpuwhy record` could not: it is our sibling. Without Yama the call fails, and is not needed."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, *map(ctypes.c_ulong, (os.getppid(), 0, 0, 0)))


def told_to_stop() -> bool:
    return bool(select.select([sys.stdin], [], [], 0)[0])


def trace(steps: Iterator[float], count: int, name: str, with_stack: bool) -> None:
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=count, repeat=1)
    with torch.profiler.profile(schedule=schedule, with_stack=with_stack) as profiler:
        for _ in range(count + 1):
            next(steps)
            profiler.step()
    profiler.export_chrome_trace(name)


def trace_if_asked(steps: Iterator[float]) -> None:
    """Twice, because tracing Python's calls slows Python, and so can move the bottleneck."""
    request = Path("trace.request")
    if request.exists():
        count = int(request.read_text())
        trace(steps, count, "plain.json.gz", with_stack=False)
        trace(steps, count, "stacks.json.gz", with_stack=True)
        request.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=PROGRAMS)
    parser.add_argument("--activity-file", type=Path, help="run on the CPU, and drive the stand-in GPU through this")
    arguments = parser.parse_args()

    let_the_lab_read_stacks()
    Path("job.pid").write_text(f"{os.getpid()}\n")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    device = Device(arguments.activity_file)
    # Past the start-up, the clocks' ramp, and the second over which the driver averages power.
    warm_up_seconds = device.size(cuda=1.5, cpu=0.3)
    first_step = None
    ready = False
    units = 0.0
    with open("progress", "w", buffering=1) as progress:
        steps = PROGRAMS[arguments.workload](device)
        for done in steps:
            units += done
            now = time.time()
            progress.write(f"{now:.6f} {units} {device.seconds_in_steps:.6f}\n")
            first_step = first_step or now
            if not ready and now - first_step >= warm_up_seconds:
                facts = {"pid": os.getpid(), "parameters": device.parameters, **device.describe()}
                Path("ready.partial").write_text(json.dumps(facts))
                os.replace("ready.partial", "ready.json")
                ready = True
            trace_if_asked(steps)
            if told_to_stop():
                break


if __name__ == "__main__":
    main()
