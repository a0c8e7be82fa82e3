"""A snapshot and the live view, beside the peers that are on PATH."""

from __future__ import annotations

import shutil
from pathlib import Path

from rig import rig_of, show

PLAIN_FIELDS = "--query-gpu=index,name,utilization.gpu,memory.used,memory.total,temperature.gpu,power.draw"
SNAPSHOT = {"nvtop": ["--snapshot"], "gpustat": [], "nvitop": ["--once"]}
LIVE = {"nvtop": ["--delay", "10"], "gpustat": ["--interval", "1"], "nvitop": ["--monitor", "--interval", "1"]}
# Our CPU time over theirs, at most.
SNAPSHOT_TARGETS = {"nvtop": 1, "gpustat": 1 / 30}
LIVE_TARGETS = {"nvtop": 1.5, "gpustat": 1 / 10}


def on_path(peers: dict[str, list[str]]) -> dict[str, list[str]]:
    return {name: [name, *options] for name, options in peers.items() if shutil.which(name)}


def snapshots(build: Path, _seconds: float) -> None:
    for workers, case in ((0, ""), (4, ", with workers")):
        with rig_of(build) as rig:
            rig.install(workers=workers)
            ours = rig.once([rig.gpuwhy, "query", PLAIN_FIELDS, "--format=csv"])
            show(f"`query`{case}: CPU", ours.cpu_seconds * 1000, " ms")
            for name, command in on_path(SNAPSHOT).items():
                theirs = rig.once(command, runs=5).cpu_seconds
                show(f"over {name}'s {theirs * 1000:.1f} ms", ours.cpu_seconds / theirs, "", SNAPSHOT_TARGETS.get(name))
            show(f"`status`{case}: wall time", rig.once([rig.gpuwhy, "status"]).wall_seconds * 1000, " ms", 200)


def live_with_gaps(build: Path, seconds: float, ranks: int = 8) -> None:
    """Only while a GPU has gaps does `top` sample stacks."""
    with rig_of(build) as rig:
        rig.install_python_ranks(ranks, "stepping")
        costs = rig.watch({"ours": [rig.gpuwhy, "top"], **on_path(LIVE)}, seconds)
        # Afterwards, since two at once would share the binary's pages, and each have half of them in its PSS.
        without = rig.watch({"ours": [rig.gpuwhy, "top", "--no-stacks"]}, seconds)["ours"]
    ours = costs.pop("ours")
    case = f"`top`, {ranks} Python ranks with gaps"
    show(f"{case}: memory", ours.pss_mib, " MiB")
    show(f"{case}: CPU in {seconds:g} s", ours.cpu_seconds * 1000, " ms")
    for name, theirs in costs.items():
        show(f"over {name}'s {theirs.cpu_seconds * 1000:.0f} ms", ours.cpu_seconds / theirs.cpu_seconds)
    extra = (ours.cpu_seconds - without.cpu_seconds) / seconds / ranks
    show("share of a core that stacks add for each rank", extra * 100, "%", 1)


def live(build: Path, seconds: float) -> None:
    for workers, case, allowance in ((0, "", 1), (4, ", with workers", 2)):
        with rig_of(build) as rig:
            rig.install(workers=workers)
            costs = rig.watch({"ours": [rig.gpuwhy, "top"], **on_path(LIVE)}, seconds)
        ours = costs.pop("ours")
        show(f"`top`{case}: memory", ours.pss_mib, " MiB", 10)
        show(f"`top`{case}: CPU in {seconds:g} s", ours.cpu_seconds * 1000, " ms")
        for name, theirs in costs.items():
            target = LIVE_TARGETS[name] * allowance if name in LIVE_TARGETS else None
            label = f"over {name}'s {theirs.cpu_seconds * 1000:.0f} ms (in {theirs.pss_mib:.1f} MiB)"
            show(label, ours.cpu_seconds / theirs.cpu_seconds, "", target)
    live_with_gaps(build, seconds)
