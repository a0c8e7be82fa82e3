"""What ten times the GPUs, the processes on the host, or the hours cost."""

from __future__ import annotations

from pathlib import Path

from big_log import write_log
from rig import rig_of, show

BYTES_AN_HOUR = 3600 * 8 * 157


def cpu_of_top(build: Path, seconds: float, gpus: int = 8, workers: int = 0, strangers: int = 0) -> float:
    with rig_of(build) as rig:
        for _ in range(strangers):
            rig.start(["sleep", "1000"])
        rig.install(gpus=gpus, workers=workers)
        return rig.watch({"top": [rig.gpuwhy, "top"]}, seconds)["top"].cpu_seconds


def scaling(build: Path, seconds: float) -> None:
    usual = cpu_of_top(build, seconds)
    show("`top`'s CPU with 80 GPUs, over 8", cpu_of_top(build, seconds, gpus=80) / usual, "", 10)
    show("with 240 processes in the jobs, over 24", cpu_of_top(build, seconds, workers=9) / usual, "", 10)
    few, many = (cpu_of_top(build, seconds, strangers=count) for count in (200, 2000))
    show("with 2,000 other processes, over 200", many / few, "", 10)
    with rig_of(build) as rig:
        costs = []
        for hours in (2, 20):
            write_log(rig.folder / "log.csv", hours * BYTES_AN_HOUR, 1)
            costs.append(rig.once([rig.gpuwhy, "explain", rig.folder / "log.csv"], runs=5).cpu_seconds)
    show("`explain`'s CPU for 20 hours of log, over 2", costs[1] / costs[0], "", 10)
