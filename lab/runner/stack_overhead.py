"""How much the stack reader slows a job under `gpuwhy run`."""

from __future__ import annotations

import json
import time

from runner import slowdown
from runner.catalogue import Workload
from runner.job import running
from runner.process import LabError
from runner.rig import Rig
from runner.steps import Result


def _throughput(rig: Rig, workload: Workload, seconds: int, with_stacks: bool) -> float:
    path = rig.scratch / "turn.gpuwhy"
    options = ["--gpu", rig.index, "-o", str(path), *([] if with_stacks else ["--no-stacks"])]
    with running(rig, workload, [rig.gpuwhy, "run", *options, "--"]) as job:
        start = time.time()
        rig.deadline.sleep(seconds)
        end = time.time()
        progress = job.stop()
    gpus = json.loads(rig.ask("explain", "--json", path))["gpus"]
    path.unlink()
    if any(gpu["python"] and gpu["python"]["stacks"] == "read" for gpu in gpus) != with_stacks:
        raise LabError("no stacks were read" if with_stacks else "stacks were read under --no-stacks")
    return progress.between(start, end).throughput


def measure(workload: Workload, rig: Rig) -> Result:
    design = rig.size(cuda=slowdown.ON_CUDA, cpu=slowdown.ON_CPU)
    throughputs: dict[bool, list[float]] = {True: [], False: []}
    for with_stacks in design.turns:
        throughputs[with_stacks].append(_throughput(rig, workload, design.window, with_stacks))
    summary = slowdown.summarize(throughputs[True], throughputs[False])
    rig.save(
        "slowdown/stacks.json",
        {
            "workload": workload.name,
            "unit": workload.unit,
            "pairs": design.pairs,
            "window_seconds": design.window,
            "note": "Each turn is a new process, so the interval includes how much one start differs from the next.",
            "steady": summary,
        },
    )
    is_measurable = summary["mean_ratio"] > summary["error_95_ratio"]
    found = "{mean_ratio:+.2%} +/- {error_95_ratio:.2%}".format(**summary)
    return Result("within its error", found, ["reading stacks slowed the job"] if is_measurable else [])
