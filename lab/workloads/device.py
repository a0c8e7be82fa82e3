"""All that differs between a CUDA device and the CPU playing one."""

from __future__ import annotations

import os
import select
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

import torch

T = TypeVar("T")

# Long enough for the synchronisation at its end not to show as a gap, short enough to time a throughput by.
STEP_SECONDS = 0.1
SPIN_CYCLES = 1_000_000_000  # half a second at 2 GHz
LONG_SPIN_CYCLES = 240 * SPIN_CYCLES


class Device:
    """With an activity file, work runs on the CPU and the file tells the stand-in GPU when it is busy."""

    def __init__(self, activity_file: Path | None) -> None:
        self.is_cuda = activity_file is None
        self.name = "cuda" if self.is_cuda else "cpu"
        self.seconds_in_steps = 0.0
        self.parameters: dict[str, float] = {}  # what a workload chose at run time, for its label
        self._activity = None if activity_file is None else activity_file.open("a", buffering=1)

    def size(self, *, cuda: T, cpu: T) -> T:
        return cuda if self.is_cuda else cpu

    def random(self, *shape: int, dtype: torch.dtype = torch.bfloat16, scale: float = 1.0) -> torch.Tensor:
        """Random, because a GPU that multiplies zeros draws far less power than real work does."""
        return torch.empty(shape, dtype=dtype, device=self.name).normal_(std=scale)

    def weight(self, outputs: int, inputs: int) -> torch.Tensor:
        return self.random(outputs, inputs, scale=inputs**-0.5)

    def spin(self) -> None:
        if self.is_cuda:
            cuda: Any = torch.cuda
            cuda._sleep(SPIN_CYCLES)
        else:
            time.sleep(0.5)

    def spin_until_readable(self, stream: TextIO) -> None:
        """One step. The kernel outlasts any recording, and is still running on return."""
        started = time.perf_counter()
        self._mark("start", time.time())
        if self.is_cuda:
            cuda: Any = torch.cuda
            cuda._sleep(LONG_SPIN_CYCLES)
        select.select([stream], [], [])
        self._mark("end", time.time())
        self.seconds_in_steps += time.perf_counter() - started

    def synchronize(self) -> None:
        if self.is_cuda:
            torch.cuda.synchronize()

    def release_cache(self) -> None:
        if self.is_cuda:
            torch.cuda.empty_cache()

    def describe(self) -> dict[str, Any]:
        uuid = getattr(torch.cuda.get_device_properties(0), "uuid", None) if self.is_cuda else None
        return {"torch": torch.__version__, "cuda": torch.version.cuda, "cuda_uuid": str(uuid) if uuid else None}

    @contextmanager
    def busy(self) -> Iterator[None]:
        """One step. Launches return at once, so it ends only when the device has caught up."""
        with self.launching():
            yield
            self.synchronize()

    @contextmanager
    def launching(self) -> Iterator[None]:
        """One step that does not wait for the device. Its time is Python's, which CUDA's bounded queue holds back."""
        started = time.perf_counter()
        self._mark("start", time.time())
        yield
        self._mark("end", time.time())
        self.seconds_in_steps += time.perf_counter() - started

    def count_queued(self, seconds: float) -> None:
        """One step that starts now, and that Python does not wait for."""
        self._mark("start", time.time())
        self._mark("end", time.time() + seconds)
        self.seconds_in_steps += seconds

    def _mark(self, edge: str, at: float) -> None:
        if self._activity:
            self._activity.write(f"{edge} {at:.6f} {os.getpid()}\n")


class Step:
    """Repeats `work` as often as takes about STEP_SECONDS on this device. Calling it returns that count."""

    def __init__(self, device: Device, work: Callable[[], object]) -> None:
        self._device = device
        self._work = work
        self._repeats = 1
        self._timed()  # the first call loads kernels and fills the allocator's cache
        while (seconds := min(self._timed(), self._timed())) < 0.7 * STEP_SECONDS:
            self._repeats = max(self._repeats + 1, round(self._repeats * STEP_SECONDS / seconds))
        self.seconds = seconds

    def __call__(self) -> int:
        with self._device.busy():
            for _ in range(self._repeats):
                self._work()
        return self._repeats

    def _timed(self) -> float:
        self._device.synchronize()
        started = time.perf_counter()
        self()
        return time.perf_counter() - started
