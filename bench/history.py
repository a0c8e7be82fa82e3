"""What history takes on disk, and what a week does to `serve`."""

from __future__ import annotations

import csv
import io
import os
import statistics
import subprocess
import time
from pathlib import Path

from rig import Rig, pss_mib, rig_of, show
from serving import Server

WEEK_SECONDS = 7 * 86400
FEWEST_ROWS = 500  # a shorter log is mostly the description of its GPUs, which history writes every ten minutes
AT_ONCE = ("--speed", "1000000")


def repack(rig: Rig, state: Path) -> list[Path]:
    """The next `serve` does it. Returns the files in full detail."""
    folder = state / "history"
    before = list(folder.iterdir())
    still_open = [path for path in before if path.name.endswith(".open.gpuwhy")]
    numbers = {path.name.split("-")[0] for path in before}
    server = rig.start([rig.gpuwhy, "serve", "demo:healthy", "--listen", "127.0.0.1:0", "--state-dir", state])
    while any(path.exists() for path in still_open):
        time.sleep(0.05)
    rig.stop(server)
    for path in folder.glob("*.gpuwhy"):
        if path.name.split("-")[0] not in numbers:
            path.unlink()
    return [path for path in folder.glob("*Z.gpuwhy")]


def values_and_pace(rig: Rig, log: Path) -> tuple[int, float]:
    """How many values, and the seconds between rows. None in a log that is too short, or that needs an option."""
    table = subprocess.run([rig.gpuwhy, "export", log], capture_output=True, text=True, env=rig.environment)
    rows = list(csv.reader(io.StringIO(table.stdout)))
    if table.returncode != 0 or len(rows) <= FEWEST_ROWS:
        return 0, 0
    first_metric, span = rows[0].index("allocated_to") + 1, rows[0].index("span_seconds")
    values = sum(cell != "" for row in rows[1:] for cell in row[first_metric:])
    return values, statistics.median(float(row[span]) for row in rows[1:])


def history_size(build: Path, _seconds: float) -> None:
    if not os.environ.get("GPUWHY_CORPUS"):
        print("| History: not measured, since GPUWHY_CORPUS names no folder of real logs | | |")
        return
    corpus, logs = Path(os.environ["GPUWHY_CORPUS"]), []
    with rig_of(build) as rig:
        for log in sorted(path for kind in ("smi-csv", "smi-dmon", "dcgmi-dmon") for path in (corpus / kind).iterdir()):
            values, pace = values_and_pace(rig, log)
            if values:
                server = Server(rig, log, *AT_ONCE, config='[history]\nfull_detail = "30d"\n')
                server.process.wait()
                logs.append((sum(path.stat().st_size for path in repack(rig, server.state)), values, pace))
    frequent = [log for log in logs if log[2] <= 60]
    for label, chosen in (
        ("History of {} real logs: bytes a value", logs),
        ("of the {} with rows at most a minute apart", frequent),
    ):
        show(label.format(len(chosen)), sum(log[0] for log in chosen) / sum(log[1] for log in chosen), "", 0.7)


def week(build: Path, _seconds: float) -> None:
    """Eight simulated GPUs, a sample a second, as fast as `serve` takes them. That takes up to 40 minutes."""
    with rig_of(build) as rig:
        server, memory = Server(rig, "demo:shared-node", "--for", f"{WEEK_SECONDS}s", *AT_ONCE), []
        while True:
            time.sleep(1)
            try:
                memory.append((server.ticks(), pss_mib(server.process.pid)))
            except (OSError, IndexError):
                break
        if server.process.wait() != 0:
            raise SystemExit("serve failed")
        first, last = (statistics.median(mib for tick, mib in memory if tick // 86400 == day) for day in (0, 6))
        show(f"`serve`'s memory on day 7, over {first:.1f} MiB on day 1", last / first, "", 1.05)
        repack(rig, server.state)
        show("`usage` over that week", rig.once([rig.gpuwhy, "usage", server.state], runs=3).wall_seconds, " s", 1)
