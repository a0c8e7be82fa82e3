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


def write_fleet_log(path: Path, gpus: int) -> None:
    """Twelve minutes of dcgm-exporter. Each machine of 8 GPUs runs a job, which works, is starved, holds or hangs."""
    by_trouble = {
        "GPU_UTIL": (99, 35, 0, 100),
        "MEM_COPY_UTIL": (42, 14, 0, 0),
        "POWER_USAGE": (610, 270, 112, 128),
        "GPU_TEMP": (78, 50, 35, 38),
        "FB_USED": (60000,) * 4,
    }
    scrape = "".join(
        f'DCGM_FI_DEV_{name}{{gpu="{gpu % 8}",UUID="GPU-{gpu:08x}",modelName="NVIDIA H100 80GB HBM3",'
        f'Hostname="node{gpu // 8}",hpc_job="{gpu // 8 + 1}"}} {values[gpu // 8 % 4]}\n'
        for name, values in by_trouble.items()
        for gpu in range(gpus)
    )
    path.write_text("".join(f"2026-03-01T00:{at // 60:02}:{at % 60:02}Z\n{scrape}" for at in range(0, 720, 30)))


def cpu_of_usage(build: Path, gpus: int) -> float:
    with rig_of(build) as rig:
        write_fleet_log(rig.folder / "fleet.prom", gpus)
        return rig.once([rig.gpuwhy, "usage", rig.folder / "fleet.prom"], runs=3).cpu_seconds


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
    few, many = (cpu_of_usage(build, gpus) for gpus in (512, 4096))
    show("`usage`'s CPU for 4,096 GPUs", many, " s")
    show("over that for 512 GPUs", many / few, "", 10)
