"""Takes a trace with `gpuwhy run --trace`, and measures how much that slows the job, during it and after."""

from __future__ import annotations

import json
import time

from runner.catalogue import Workload
from runner.job import running
from runner.rig import Rig
from runner.steps import Result

# The trace begins over 9 s after the job is steady, and its file is written some seconds later.
SECONDS = 28
UNDISTURBED_SECONDS = 6


def measure(workload: Workload, rig: Rig) -> Result:
    name = f"traced-{workload.name}"
    recording = rig.results / f"{name}.gpuwhy"
    with running(rig, workload, [rig.gpuwhy, "run", "--trace", "--gpu", rig.index, "-o", recording, "--"]) as job:
        start = time.time()
        rig.deadline.sleep(SECONDS)
        progress = job.stop()
    by_second = [progress.between(start + second, start + second + 1).throughput for second in range(SECONDS)]
    before = sum(by_second[:UNDISTURBED_SECONDS]) / UNDISTURBED_SECONDS
    during = 1 - min(by_second) / before
    after = 1 - sum(by_second[-UNDISTURBED_SECONDS:]) / UNDISTURBED_SECONDS / before
    rig.save(
        f"slowdown/{name}.json",
        {"unit": workload.unit, "throughput_by_second": by_second, "worst_second_ratio": during, "after_ratio": after},
    )
    verdict = json.loads(rig.ask("explain", "--json", recording))
    rig.save(f"verdicts/{name}.json", verdict)
    rig.save(f"verdicts/{name}.txt", rig.ask("explain", recording))
    has_a_trace = any("trace" in gpu for gpu in verdict["gpus"])
    problems = [] if has_a_trace else [note for note in verdict["notes"] if "trace" in note] or ["there is no trace"]
    return Result("a trace", f"{during:+.0%} in its worst second, {after:+.1%} after", problems)
