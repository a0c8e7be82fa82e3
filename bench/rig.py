"""A stand-in machine for the benchmarks, and what a program costs on it."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import pty
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

PYTHON_JOB = Path(__file__).resolve().with_name("python_job.py")

# They wake often, as real ones do, so that a monitor always finds their counters changed.
JOB = """
import os, sys, time
for _ in range(int(sys.argv[1])):
    if os.fork() == 0:
        break
while True:
    time.sleep(0.3)
"""


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float
    pss_mib: float = 0


def tree_of(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(each for path in lists for child in path.read_text().split() for each in tree_of(int(child)))]


def cpu_seconds(pid: int) -> float:
    """Of it and all that descends from it. The clock is the one that clock_getcpuclockid would name."""
    return sum(time.clock_gettime((~each << 3) | 2) for each in tree_of(pid))


def pss_mib(pid: int) -> float:
    rollups = (Path(f"/proc/{each}/smaps_rollup").read_text() for each in tree_of(pid))
    return sum(int(rollup.split("\nPss:")[1].split()[0]) for rollup in rollups) / 1024


def drain(terminal: int) -> None:
    with contextlib.suppress(OSError):
        while os.read(terminal, 1 << 16):
            pass
    os.close(terminal)


class Rig:
    def __init__(self, build: Path, folder: Path) -> None:
        self.gpuwhy = str(build / "gpuwhy")
        self.folder = folder
        self.started: list[subprocess.Popen[bytes]] = []
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TERM": "xterm-256color",
            "LC_ALL": "C.UTF-8",
            "LD_LIBRARY_PATH": str(build / "standin"),
            "NVML_STANDIN_SCENARIO": str(folder / "scenario.json"),
        }

    def start(self, command: Sequence[str | Path], stream: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            command, env=self.environment, stdin=stream, stdout=stream, stderr=stream, start_new_session=True
        )
        self.started.append(process)
        return process

    def start_in_terminal(self, command: Sequence[str | Path]) -> subprocess.Popen[bytes]:
        ours, its = pty.openpty()
        fcntl.ioctl(its, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
        process = self.start(command, its)
        os.close(its)
        threading.Thread(target=drain, args=(ours,), daemon=True).start()
        return process

    def install(
        self,
        gpus: int = 8,
        workers: int = 0,
        each_gpu: Mapping[str, object] | None = None,
        scenario: Mapping[str, object] | None = None,
    ) -> None:
        """Busy GPUs with three real processes each."""
        listed = []
        for _ in range(gpus):
            pids = [self.start([sys.executable, "-S", "-c", JOB, str(workers)]).pid for _ in range(3)]
            processes = [
                {"pid": pid, "memory_mib": 8000, "foreign": True} for pid in pids
            ]  # or each call checks on them
            listed.append({"load": "busy", "processes": processes, **(each_gpu or {})})
        time.sleep(1 + gpus / 8)  # for the workers to be forked
        self._write_scenario(listed, scenario or {})

    def install_python_ranks(self, gpus: int, mode: str) -> list[int]:
        """GPUs with gaps, each with one python_job.py. Returns their PIDs."""
        counters = [self.counter_of(rank) for rank in range(gpus)]
        pids = [self.start([sys.executable, PYTHON_JOB, mode, counter]).pid for counter in counters]
        give_up = time.monotonic() + 60
        while not all(counter.exists() for counter in counters):
            if time.monotonic() > give_up:
                raise SystemExit(f"{PYTHON_JOB} did not start")
            time.sleep(0.05)
        load = {"busy_s": 0.5, "period_s": 1}
        self._write_scenario([{"load": load, "processes": [{"pid": pid, "foreign": True}]} for pid in pids], {})
        return pids

    def counter_of(self, rank: int) -> Path:
        return self.folder / f"rank-{rank}"

    def _write_scenario(self, gpus: Sequence[object], others: Mapping[str, object]) -> None:
        whole = {"epoch": time.time(), "fixed": True, "gpus": gpus, **others}
        (self.folder / "scenario.json").write_text(json.dumps(whole))

    def once(self, command: Sequence[str | Path], runs: int = 15) -> Cost:
        """The medians, after one run that warms the caches."""
        costs = []
        for _ in range(runs + 1):
            began = time.perf_counter()
            process = self.start(command)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode != 0:
                raise SystemExit(f"this failed: {' '.join(map(str, command))}")
            costs.append((usage.ru_utime + usage.ru_stime, time.perf_counter() - began))
        return Cost(*map(statistics.median, zip(*costs[1:], strict=True)))

    def watch(self, commands: Mapping[str, Sequence[str | Path]], seconds: float) -> dict[str, Cost]:
        """Side by side, each in a terminal, from their start."""
        running = {name: self.start_in_terminal(command) for name, command in commands.items()}
        time.sleep(seconds)
        costs = {}
        for name, process in running.items():
            if process.poll() is not None:
                raise SystemExit(f"{name} ended early, with status {process.returncode}")
            costs[name] = Cost(cpu_seconds(process.pid), seconds, pss_mib(process.pid))
        for process in running.values():
            self.stop(process)
        return costs

    @staticmethod
    def stop(process: subprocess.Popen[bytes]) -> None:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.contextmanager
def rig_of(build: Path) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(build, Path(folder))
        try:
            yield rig
        finally:
            for process in rig.started:
                rig.stop(process)


def show(what: str, value: float, unit: str = "", at_most: float | None = None) -> None:
    """One row of a Markdown table."""
    target = "" if at_most is None else f"{at_most:.3g}{unit}{'' if value <= at_most else ', **missed**'}"
    print(f"| {what} | {value:.{0 if value >= 100 else 3 if abs(value) < 0.1 else 2}f}{unit} | {target} |", flush=True)
