"""Records a workload, labels the recording, and asks gpuwhy for its verdict."""

from __future__ import annotations

import json
import shutil
import time

from runner import label
from runner.catalogue import Workload
from runner.job import running
from runner.rig import Json, Rig
from runner.steps import Result


def _headline(state: str, findings: list[Json]) -> str:
    names = [f["id"] + (f"/{f['cause']}" if f["cause"] else "") + ("?" if f["suspected"] else "") for f in findings]
    return f"{state}: {', '.join(names)}" if names else state


def _record(rig: Rig, workload: Workload) -> Json:
    """Returns the label."""
    seconds = rig.size(cuda=workload.seconds, cpu=workload.cpu_seconds)
    options = ["--gpu", rig.index, "-o", str(rig.results / f"{workload.name}.gpuwhy")]
    with running(rig, workload, [rig.gpuwhy, "run", *options, "--"] if workload.under_run else []) as job:
        start, written_before = time.time(), job.written_bytes()
        if workload.under_run:
            rig.deadline.sleep(seconds)
        else:
            rig.ask("record", *options, "--for", f"{seconds}s")
        end, written = time.time(), job.written_bytes()
        if workload.traced_steps:
            (rig.results / "traces").mkdir(exist_ok=True)
            for trace in job.trace(workload.traced_steps):
                shutil.move(trace, rig.results / "traces" / f"{workload.name}.{trace.name}")
        rates = job.stop().between(start, end)

    write_rate = (
        None if written is None or written_before is None else round((written - written_before) / (end - start))
    )
    measured = {"in_steps_ratio": round(rates.in_steps, 3), "storage_written_bytes_per_second": write_rate}
    doubts = label.doubts(workload, measured, rig.gpu["uuid"], job.facts["cuda_uuid"])
    doubts += label.doubts_of_parameters(workload, job.facts["parameters"])
    if rig.gpu["processes"]:
        doubts.append("other processes were on the GPU when the lab started")
    return {
        "schema": 1,
        "workload": workload.name,
        "description": workload.description,
        "labels": label.PROVENANCE,
        "hardware": rig.size(cuda="real", cpu="stand-in"),
        "gpu": rig.gpu["name"],
        "driver": rig.gpu["driver"],
        "torch": job.facts["torch"],
        "cuda": job.facts["cuda"],
        "recorded": "whole" if workload.under_run else "steady",
        "steady": {"start": round(start, 3), "end": round(end, 3), "seconds": round(end - start, 3)},
        "throughput": {"value": float(f"{rates.throughput:.5g}"), "unit": workload.unit},
        "parameters": job.facts["parameters"],
        "measured": measured,
        "doubts": doubts,
        "expected": label.expectation(workload, seconds),
    }


def record(workload: Workload, rig: Rig) -> Result:
    labelled = _record(rig, workload)
    rig.save(f"{workload.name}.json", labelled)

    recording = rig.results / f"{workload.name}.gpuwhy"
    verdict = json.loads(rig.ask("explain", "--json", recording))
    rig.save(f"verdicts/{workload.name}.json", verdict)
    rig.save(f"verdicts/{workload.name}.txt", rig.ask("explain", recording))
    for trace in (rig.results / "traces").glob(f"{workload.name}.*"):
        answer = rig.run([rig.gpuwhy, "explain", trace])
        rig.save(f"verdicts/{trace.name.removesuffix('.json.gz')}.txt", answer.output + answer.errors)

    expected = labelled["expected"]
    return Result(
        expected=_headline(expected["state"], expected["findings"]),
        found=_headline(verdict["gpus"][0]["state"] if verdict["gpus"] else "no GPU", verdict["findings"]),
        problems=label.disagreements(expected, verdict) + [f"label in doubt: {why}" for why in labelled["doubts"]],
    )
