"""How much a running job slows down while gpuwhy records it."""

from __future__ import annotations

import math
import statistics
import time
from typing import NamedTuple

from runner.catalogue import Workload
from runner.job import running
from runner.process import LabError, started
from runner.rig import Json, Rig
from runner.steps import Result

# Student's t for a 95% interval, by the number of pairs.
T_95 = {2: 12.71, 3: 4.30, 4: 3.18, 5: 2.78, 6: 2.57}


class Design(NamedTuple):
    pairs: int
    window: int  # seconds

    @property
    def seconds(self) -> float:
        return self.pairs * (2 * self.window + 0.5)

    @property
    def turns(self) -> list[bool]:
        """With, without, without, with: a GPU that slows as it warms up then favours neither."""
        return [turn % 4 in (0, 3) for turn in range(2 * self.pairs)]


ON_CUDA = Design(pairs=6, window=3)
ON_CPU = Design(pairs=2, window=1)


def summarize(with_gpuwhy: list[float], without: list[float]) -> Json:
    """From throughputs, pair by pair. 0.01 means 1% slower."""
    losses = [1 - watched / alone for watched, alone in zip(with_gpuwhy, without)]
    return {
        "mean_ratio": statistics.mean(losses),
        "error_95_ratio": T_95[len(losses)] * statistics.stdev(losses) / math.sqrt(len(losses)),
        "throughput_with": with_gpuwhy,
        "throughput_without": without,
    }


def _watch(rig: Rig, seconds: int) -> tuple[float, float, float]:
    """When gpuwhy started, when it had attached and taken its first sample, and when it ended."""
    path = rig.scratch / "watch.gpuwhy"
    command = [str(rig.gpuwhy), "record", "--gpu", rig.index, "-o", str(path), "--for", f"{seconds}s"]
    start = time.time()
    with started(command, rig.environment, stdout=rig.log, stderr=rig.log) as process:
        rig.deadline.wait_until(lambda: path.exists() or process.poll() is not None, "gpuwhy's first sample")
        attached = time.time()
        rig.deadline.wait_until(lambda: process.poll() is not None, "gpuwhy record")
    if process.returncode != 0:
        raise LabError(f"gpuwhy record ended with status {process.returncode}")
    path.unlink()
    return start, attached, time.time()


def _leave_alone(rig: Rig, seconds: int) -> tuple[float, float]:
    start = time.time()
    rig.deadline.sleep(seconds)
    return start, time.time()


def measure(workload: Workload, rig: Rig) -> Result:
    design = rig.size(cuda=ON_CUDA, cpu=ON_CPU)
    watched, alone = [], []
    with running(rig, workload) as job:
        for is_watched in design.turns:
            if is_watched:
                watched.append(_watch(rig, design.window))
            else:
                alone.append(_leave_alone(rig, design.window))
        progress = job.stop()

    without = [progress.between(*window).throughput for window in alone]
    steady = summarize([progress.between(attached, end).throughput for _, attached, end in watched], without)
    whole = summarize([progress.between(start, end).throughput for start, _, end in watched], without)
    rig.save(
        f"slowdown/{workload.name}.json",
        {
            "unit": workload.unit,
            "pairs": design.pairs,
            "window_seconds": design.window,
            "note": "A window is shorter than the period of the rarer calls. `steady` leaves them out; `with_start_up` "
            "has them all once, with the attach to the driver. The cost of a long recording lies between the two.",
            "steady": steady,
            "with_start_up": whole,
        },
    )
    found = "{mean_ratio:+.2%} +/- {error_95_ratio:.2%}"
    return Result("", f"{found.format(**steady)} ({whole['mean_ratio']:+.2%} with start-up)")
