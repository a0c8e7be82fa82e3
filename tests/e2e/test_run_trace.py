"""`run --trace`, with a mock of Kineto's client and the stand-in GPU."""

import json
import signal
import sys
from pathlib import Path

import pytest
from harness import ROOT, finding, ids

CLIENT = (sys.executable, ROOT / "tests/support/kineto_client.py")
JOB = {"processes": [{"pid_file": "job.pid"}]}


def run(machine, *arguments):
    return json.loads(machine.run("run", "--json", *arguments).stderr)


@pytest.mark.parametrize("lingers", [0, 2])
def test_the_trace_joins_the_verdict_and_the_recording(machine, lingers):
    machine.driver({"load": "busy", **JOB})
    live = run(machine, "--trace-for", "3s", "-o", "job.gpuwhy", "--", *CLIENT, "fp32", lingers)
    assert finding(live, "no-tensor-cores")["facts"]["traced_seconds"] == pytest.approx(0.1, abs=0.01)
    replayed = machine.json("explain", "job.gpuwhy")
    assert (replayed["findings"], replayed["gpus"][0]["trace"]) == (live["findings"], live["gpus"][0]["trace"])
    assert "ACTIVITIES_DURATION_MSECS=3000" in (machine.folder / "settings.txt").read_text()
    folder, mode = (machine.folder / "folder.txt").read_text().split()
    assert mode == "700" and not Path(folder).exists()


@pytest.mark.parametrize(("load", "expected"), [("busy", []), ({"busy_s": 0.01, "period_s": 0.03}, ["launch-bound"])])
def test_gaps_in_the_trace_count_only_if_the_job_has_gaps_without_it(machine, load, expected):
    machine.driver({"load": load, **JOB})
    diagnosis = run(machine, "--trace", "--no-stacks", "--", *CLIENT, "short-kernels", 1)
    assert diagnosis["gpus"][0]["trace"]["kernels"] and ids(diagnosis) == expected


def test_a_job_that_gives_no_trace_is_told_why(machine):
    machine.driver({"load": "busy", **JOB})
    for seconds, why in ((1.5, "before its GPU work was steady"), (6.5, "no GPU process of the job answered")):
        diagnosis = run(machine, "--trace", "--", "sh", "-c", f"echo $$ > job.pid; exec sleep {seconds}")
        assert why in " ".join(diagnosis["notes"]) and "trace" not in diagnosis["gpus"][0]


def test_without_the_flag_the_job_is_not_told_of_any_daemon(machine):
    machine.driver({"load": "busy"})
    assert "KINETO" not in machine.text("run", "--", "env")
    assert "srun gpuwhy run --trace" in machine.error("run", "--trace", "--", "srun", "true", status=2)


def test_a_crash_during_the_trace_is_not_blamed_on_the_job(machine):
    machine.driver({"load": "busy", **JOB})
    done = machine.run("run", "--json", "--trace", "--", *CLIENT, "crash", status=-signal.SIGABRT)
    failed = finding(json.loads(done.stderr), "job-failed")
    assert failed["facts"]["is_while_traced"] and "without --trace" in failed["advice"][0]
