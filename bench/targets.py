"""Measures gpuwhy against its targets on the stand-in driver, and prints a Markdown table. Use an idle machine.

CPU is that of all of a program's processes, and memory is their PSS. A row that begins with "over" is ours over theirs.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from big_trace import big_trace
from driver_time import driver_time
from dumps import dumps
from history import history_size, week
from peers import live, snapshots
from scaling import scaling
from serving import serving
from stacks import stacks
from wandb_run import wandb_run

PARTS = {
    "snapshots": snapshots,
    "live": live,
    "serve": serving,
    "stacks": stacks,
    "driver": driver_time,
    "history": history_size,
    "scaling": scaling,
    "week": week,
    "dumps": dumps,
    "wandb": wandb_run,
    "trace": big_trace,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all if none is named")
    parser.add_argument("--build", type=Path, default=Path("build"), help="has gpuwhy, standin/ and tests/stack_probe")
    parser.add_argument("--seconds", type=float, default=30, help="for which each live program is watched")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")
    print("| What | Measured | At most |\n|---|---|---|")
    for part in options.parts or PARTS:
        PARTS[part](options.build.resolve(), options.seconds)


if __name__ == "__main__":
    main()
