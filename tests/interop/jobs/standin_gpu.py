"""A GPU's queue for jobs that have none. The stand-in driver reads from a file when it is busy."""

import functools
import os
import time
from pathlib import Path

DEEPEST_QUEUE = 0.4  # seconds; a launch then blocks, as CUDA's does


class Gpu:
    def __init__(self):
        self.busy_until = 0
        Path("job.pid").write_text(str(os.getpid()))

    def launch(self, seconds):
        time.sleep(max(0, self.busy_until - time.time() - DEEPEST_QUEUE))
        start = max(self.busy_until, time.time())
        self.busy_until = start + seconds
        with open("activity", "a") as activity:
            activity.write(f"start {start:.6f}\nend {self.busy_until:.6f}\n")

    @property
    def item(self):
        """As Tensor.item, a native function that returns when the queue is empty. So it has no frame."""
        return functools.partial(time.sleep, max(0, self.busy_until - time.time()))


def report_step():
    with open(os.environ["GPUWHY_PROGRESS"], "a") as progress:
        progress.write("samples=8\n")
