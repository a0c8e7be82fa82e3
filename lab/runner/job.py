"""A running workload, seen from outside."""

from __future__ import annotations

import json
import subprocess
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from runner import standin
from runner.catalogue import Workload
from runner.process import Command, LabError, last_line, started
from runner.rig import Json, Rig, script

# Importing PyTorch, starting CUDA, warming up and exiting, with PyTorch in the page cache.
START_UP_SECONDS = 7
EXIT_SECONDS = 20  # `gpuwhy run` gives its monitor 15


class Rates(NamedTuple):
    throughput: float
    in_steps: float  # share of the time


class Progress:
    """The job's own account of its work: after each step, the time and its totals so far."""

    def __init__(self, text: str) -> None:
        self._rows = [[float(word) for word in line.split()] for line in text.split("\n")[:-1]]
        self.times = [row[0] for row in self._rows]

    def between(self, start: float, end: float) -> Rates:
        return Rates(*((self._total(column, end) - self._total(column, start)) / (end - start) for column in (1, 2)))

    def _total(self, column: int, time: float) -> float:
        index = min(max(bisect_left(self.times, time), 1), len(self.times) - 1)
        before, after = self._rows[index - 1], self._rows[index]
        share = min(max((time - before[0]) / (after[0] - before[0]), 0), 1)
        return before[column] + share * (after[column] - before[column])


class Job:
    def __init__(self, rig: Rig, process: subprocess.Popen[bytes]) -> None:
        self._rig = rig
        self._process = process
        ready = rig.scratch / "ready.json"
        rig.deadline.wait_until(lambda: ready.exists() or process.poll() is not None, "the workload to warm up")
        self._check_running()
        self.facts: Json = json.loads(ready.read_text())

    def written_bytes(self) -> int | None:
        """What has gone to storage, as against a file system in memory."""
        try:
            words = Path(f"/proc/{self.facts['pid']}/io").read_text().split()
            return int(words[words.index("write_bytes:") + 1])
        except (OSError, ValueError):
            return None

    def trace(self, steps: int) -> list[Path]:
        """Has torch.profiler trace that many steps, without Python's stacks and with them."""
        request = self._rig.scratch / "trace.request"
        request.with_suffix(".partial").write_text(str(steps))
        request.with_suffix(".partial").replace(request)
        self._rig.deadline.wait_until(lambda: not request.exists() or self._process.poll() is not None, "the trace")
        self._check_running()
        return sorted(self._rig.scratch.glob("*.json.gz"))

    def stop(self) -> Progress:
        """Lets it finish its step. Fails if it had ended by itself."""
        self._check_running()
        assert self._process.stdin
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(min(EXIT_SECONDS, self._rig.deadline.left()))
        if self._process.returncode != 0:  # its work is done all the same
            self._rig.log.write(f"lab: the workload did not exit cleanly (status {self._process.returncode})\n")
        return Progress((self._rig.scratch / "progress").read_text())

    def _check_running(self) -> None:
        if self._process.poll() is not None:
            said = last_line(Path(self._rig.log.name).read_text(errors="replace"))
            raise LabError(f"the workload ended early, with status {self._process.returncode}: {said}")


@contextmanager
def running(rig: Rig, workload: Workload, launcher: Command = ()) -> Iterator[Job]:
    """Enters once the workload is steady."""
    program = workload.program or workload.name
    command = [*launcher, *script("worker.py"), program]
    # They outlast the step, so a program's first run finds them empty and its second does not.
    caches = rig.scratch.parent / f"caches-of-{program}"
    environment = {
        **rig.environment,
        "TORCHINDUCTOR_CACHE_DIR": str(caches / "inductor"),
        "TRITON_CACHE_DIR": str(caches / "triton"),
    }
    if rig.standin:
        standin.write_scenario(rig.scratch, workload)
        command += ["--activity-file", standin.ACTIVITY_FILE]
    (rig.scratch / "ready.json").unlink(missing_ok=True)
    streams = {"stdin": subprocess.PIPE, "stdout": rig.log, "stderr": rig.log}
    with started(command, environment, cwd=rig.scratch, **streams) as process:
        yield Job(rig, process)
