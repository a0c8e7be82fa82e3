"""What reading Python stacks costs the monitor and the job, beside py-spy."""

from __future__ import annotations

import json
import math
import random
import re
import resource
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from python_job import DEPTH
from rig import Rig, cpu_seconds, rig_of, show

# Samples a second. The first is gpuwhy's own. At the second the caches stay warm, and a sample is cheaper.
RATES = (50, 500)
PAIRS = 200
T_95 = 1.97  # Student's t for that many pairs
SETTLING_SECONDS = 2  # for a monitor to start, and to find the interpreters


def output_and_cpu(command: Sequence[str | Path]) -> tuple[str, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output(command, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def probe(build: Path, pid: int, rate: int, seconds: int) -> tuple[float, float]:
    """The CPU time that the reader itself takes for a sample, and that of the whole program."""
    command = [str(word) for word in (build / "tests/stack_probe", pid, seconds * rate, 1_000_000 // rate)]
    output, cpu = output_and_cpu(command)
    found = json.loads(output)
    # Of a running thread, it keeps the frames that hold still.
    if not found["stacks"] or not DEPTH - 2 <= len(found["stacks"][0]["frames"]) <= DEPTH:
        raise SystemExit(f"the job's stack was not read: {output[:200]}")
    return found["cpu_seconds_per_sample"], cpu


def py_spy_samples(folder: Path, pid: int, rate: int, seconds: int) -> tuple[int, float]:
    options = f"record --nonblocking --idle --format raw --pid {pid} --rate {rate} --duration {seconds}".split()
    output, cpu = output_and_cpu(["py-spy", *options, "--output", folder / "py-spy.txt"])
    counts = re.search(r"Samples: (\d+) Errors: (\d+)", output)
    if counts is None:
        raise SystemExit(f"py-spy did not say how many samples it took: {output}")
    return int(counts[1]) + int(counts[2]), cpu


def microseconds_a_sample(take: Callable[[int], tuple[int, float]], seconds: float) -> float:
    """The difference between a long and a short run leaves out the start, and includes waking for each sample."""
    take(1)  # brings the program into the page cache
    (few, short), (many, long) = take(1), take(1 + math.ceil(seconds / 3))
    return (long - short) / (many - few) * 1e6


def cost_of_a_sample(build: Path, seconds: float, mode: str, rate: int) -> None:
    with rig_of(build) as rig:
        (pid,) = rig.install_python_ranks(1, mode)
        in_reader: list[float] = []

        def take(length: int) -> tuple[int, float]:
            each, cpu = probe(build, pid, rate, length)
            in_reader.append(each * 1e6)
            return length * rate, cpu

        ours = microseconds_a_sample(take, seconds)
        show(f"A sample of {DEPTH} frames, {mode}, {rate} a second: CPU in the reader", in_reader[-1], " µs", 100)
        show("with sleeping and waking for it", ours, " µs")
        if shutil.which("py-spy"):
            theirs = microseconds_a_sample(partial(py_spy_samples, rig.folder, pid, rate), seconds)
            show(f"over py-spy's {theirs:.0f} µs, measured likewise", ours / theirs)


class Recorder:
    def __init__(self, rig: Rig, with_stacks: bool) -> None:
        self._rig = rig
        self._with_stacks = with_stacks
        self._path = rig.folder / f"{len(rig.started)}.gpuwhy"
        self.process = rig.start([rig.gpuwhy, "record", "-o", self._path, *([] if with_stacks else ["--no-stacks"])])

    def finish(self) -> None:
        """Fails unless the recording has every GPU's stacks, or none under --no-stacks."""
        self.process.terminate()
        self.process.wait()
        command: list[str | Path] = [self._rig.gpuwhy, "explain", "--json", self._path]
        gpus = json.loads(subprocess.check_output(command, env=self._rig.environment))["gpus"]
        if {bool(gpu["python"] and gpu["python"]["seconds"]) for gpu in gpus} != {self._with_stacks}:
            raise SystemExit("a rank's stacks were not read" if self._with_stacks else "--no-stacks read stacks")


def cost_of_a_rank(build: Path, seconds: float, ranks: int, mode: str, case: str) -> None:
    with rig_of(build) as rig:
        rig.install_python_ranks(ranks, mode)
        recorders = [Recorder(rig, True), Recorder(rig, False)]
        time.sleep(SETTLING_SECONDS)
        before = [cpu_seconds(each.process.pid) for each in recorders]
        time.sleep(seconds)
        with_stacks, without = (cpu_seconds(each.process.pid) - was for each, was in zip(recorders, before))
        for recorder in recorders:
            recorder.finish()
    extra = (with_stacks - without) / seconds / ranks
    show(f"`record`, {case}: share of a core that stacks add for each rank", extra * 100, "%", 1)


def pace_of_the_job(counter: Path, recorder: Recorder, seconds: float) -> float:
    """Pieces of work a second, while this stopped recorder runs."""
    recorder.process.send_signal(signal.SIGCONT)
    done, began = counter.stat().st_size, time.monotonic()
    time.sleep(seconds)
    pace = (counter.stat().st_size - done) / (time.monotonic() - began)
    recorder.process.send_signal(signal.SIGSTOP)
    return pace


def slowdown(build: Path, seconds: float) -> None:
    """The machine's speed wanders, so two recorders take many short turns."""
    paces: dict[bool, list[float]] = {True: [], False: []}
    with rig_of(build) as rig:
        rig.install_python_ranks(1, "running")
        recorders = {with_stacks: Recorder(rig, with_stacks) for with_stacks in paces}
        time.sleep(SETTLING_SECONDS)
        for recorder in recorders.values():
            recorder.process.send_signal(signal.SIGSTOP)
        for _ in range(PAIRS):
            for with_stacks in random.sample([True, False], 2):  # so that neither always gets the ticks
                paces[with_stacks].append(pace_of_the_job(rig.counter_of(0), recorders[with_stacks], seconds / PAIRS))
        for recorder in recorders.values():
            recorder.process.send_signal(signal.SIGCONT)
            recorder.finish()
    usual = statistics.mean(paces[False])
    losses = [100 * (without - with_stacks) / usual for with_stacks, without in zip(paces[True], paces[False])]
    noise = T_95 * statistics.stdev(losses) / math.sqrt(PAIRS)
    show(f"The job's slowdown from stacks; 95% interval ±{noise:.2f}%", statistics.mean(losses), "%", noise)


def stacks(build: Path, seconds: float) -> None:
    for mode in ("asleep", "running"):
        for rate in RATES:
            cost_of_a_sample(build, seconds, mode, rate)
    cost_of_a_rank(build, seconds, 1, "running", "1 rank that always runs Python")
    cost_of_a_rank(build, seconds, 1, "stepping", "1 rank")
    cost_of_a_rank(build, seconds, 8, "stepping", "8 ranks")
    slowdown(build, seconds)
