"""A Python job whose stack is at most 32 frames deep. usage: python_job.py asleep|running|stepping FILE

It creates FILE when it starts. `running` appends a byte to it for each piece of work.
"""

import ctypes
import os
import random
import sys
import time
from collections.abc import Callable

DEPTH = 32
PR_SET_PTRACER = 0x59616D61


def descend(frames: int, then: Callable[[], None]) -> None:
    """Adds that many frames to the stack, with that of `then`."""
    if frames > 2:
        descend(frames - 1, then)
    else:
        then()


def add_one(number: int) -> int:
    return number + 1


def compute() -> None:
    total = 0
    for _ in range(10_000):
        total = add_one(total)


def wait() -> None:
    time.sleep(0.005)


def asleep() -> None:
    time.sleep(1e6)


def running() -> None:
    while True:
        compute()
        os.write(counter, b".")


def stepping() -> None:
    """Each sample finds another stack. It mostly waits, as for a GPU, so that eight of them fit on one core."""
    while True:
        descend(random.randint(2, DEPTH // 2), compute)
        descend(random.randint(2, DEPTH // 2), wait)


if __name__ == "__main__":
    # Under Yama, this lets the programs that the benchmark starts read our memory.
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, *map(ctypes.c_ulong, (os.getppid(), 0, 0, 0)))
    counter = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
    # The frames that are left for each, below the module's.
    work, frames = {
        "asleep": (asleep, DEPTH - 1),
        "running": (running, DEPTH - 3),
        "stepping": (stepping, DEPTH // 2 - 1),
    }[sys.argv[1]]
    descend(frames, work)
