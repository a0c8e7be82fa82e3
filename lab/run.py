"""Tries gpuwhy on workloads with a known bottleneck, and writes all that it finds to one archive.

It only reads from the driver, and changes no GPU setting. Exit status: 0 if every step ran, whatever it found;
1 if one failed or was skipped; 2 for wrong usage.
"""

from __future__ import annotations

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from runner import archive, machine, plan, standin, table
from runner.process import Deadline, LabError
from runner.rig import LAB, Json, Rig
from runner.steps import Step, perform, unfinished


def parse_arguments() -> tuple[argparse.Namespace, list[Step]]:
    names = [step.name for step in plan.steps(on_cpu=False)]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gpuwhy", type=Path, default=LAB.parent / "build/gpuwhy", metavar="FILE", help="default: build/gpuwhy")
    add("--out", type=Path, default=Path("lab-results.tar.gz"), metavar="FILE", help="default: %(default)s")
    add("--gpu", type=int, metavar="N", help="the GPU's index in nvidia-smi (default: 0)")
    choose = parser.add_mutually_exclusive_group().add_argument
    choose("--part", choices=plan.PARTS, default="gpu", help="which steps to run (default: %(default)s)")
    choose("--only", metavar="NAMES", help=f"only these steps, with commas between: {', '.join(names)}")
    add("--limit", type=float, default=plan.LIMIT_SECONDS, metavar="SECONDS", help="end by then (default: %(default)s)")
    add("--cpu", action="store_true", help="use no GPU: run small workloads on the CPU, against the stand-in")
    add("--standin", type=Path, metavar="DIR", help="the stand-in's folder, such as build/standin")
    arguments = parser.parse_args()

    if arguments.cpu != (arguments.standin is not None):
        parser.error("--cpu and --standin go together")
    if arguments.cpu and not (arguments.standin / standin.LIBRARY).is_file():
        parser.error(f"{arguments.standin} has no {standin.LIBRARY}; ./dev test builds it in build/standin")
    if not arguments.cpu and standin.SCENARIO_VARIABLE in os.environ:
        parser.error(f"{standin.SCENARIO_VARIABLE} is set, so the stand-in could be labelled as real hardware")
    if not (arguments.gpuwhy.is_file() and os.access(arguments.gpuwhy, os.X_OK)):
        parser.error(f"{arguments.gpuwhy} is not a program; run ./dev build, or give --gpuwhy")
    of_part = [step.name for step in plan.steps(arguments.cpu, arguments.part)]
    chosen = of_part if arguments.only is None else arguments.only.split(",")
    if unknown := [name for name in chosen if name not in names]:
        parser.error(f"there is no step called '{unknown[0]}'; there are: {', '.join(names)}")
    try:
        arguments.out.touch(exist_ok=False)
    except FileExistsError:
        parser.error(f"{arguments.out} exists; move it, or give another --out")
    except OSError as error:
        parser.error(f"cannot write {arguments.out}: {error.strerror}")
    return arguments, [step for step in plan.steps(arguments.cpu) if step.name in chosen]


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def run_steps(rig: Rig, steps: list[Step], arguments: argparse.Namespace) -> list[Json]:
    started = time.monotonic()
    planned = sum(step.seconds for step in steps)
    rows = [unfinished(step, "skipped", "the run ended first") for step in steps]
    summary: Json = {"schema": 1, "hardware": rig.size(cuda="real", cpu="stand-in"), "planned_seconds": planned}

    def save() -> None:
        rig.save("summary.json", {**summary, "seconds": round(time.monotonic() - started, 1), "steps": rows})
        rig.save("summary.txt", table.render(rows))
        archive.write(rig.results, arguments.out)

    try:
        summary.update(machine.prepare(rig, arguments.gpu))
        say(f"{rig.gpu['name']} ({summary['hardware']}): {planned:.0f} s planned, {arguments.limit:.0f} s at most")
        for number, step in enumerate(steps):
            save()
            say(f"{time.monotonic() - started:3.0f} s  {step.name}")
            rows[number] = perform(step, rig)
    except (LabError, OSError, KeyboardInterrupt) as error:
        summary["error"] = str(error) or "interrupted"
        say(summary["error"])
    finally:
        save()
    return rows


def main() -> int:
    arguments, steps = parse_arguments()
    deadline = Deadline(arguments.limit - plan.RESERVE_SECONDS)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    # Checkpoints have to reach a disk, and /tmp is often in memory.
    on_disk = "/var/tmp" if os.access("/var/tmp", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="gpuwhy-lab-", dir=on_disk) as folder:
        results = Path(folder, "results")
        (results / "logs").mkdir(parents=True)
        with (results / "logs/machine.log").open("a", buffering=1) as log:
            rig = Rig(
                gpuwhy=arguments.gpuwhy.resolve(),
                standin=arguments.standin.resolve() if arguments.cpu else None,
                gpu={},
                environment=dict(os.environ),
                results=results,
                scratch=Path(folder),
                log=log,
                deadline=deadline,
            )
            rows = run_steps(rig, steps, arguments)
    if rig.gpu:
        print(table.render(rows), end="")
    say(f"wrote {arguments.out}")
    return 0 if all(row["status"] == "done" for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
