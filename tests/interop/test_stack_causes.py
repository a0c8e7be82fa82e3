"""Causes and lines on real PyTorch, Lightning, Transformers and JAX jobs, with a stand-in GPU that follows each."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import warnings

pytestmark = pytest.mark.servers
JOBS = Path(__file__).with_name("jobs")


def run(machine, name, job):
    """The whole of one job. The recording must give what the live run gave."""
    shutil.copytree(JOBS, machine.folder, dirs_exist_ok=True)
    machine.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    machine.environment |= {"HF_HUB_OFFLINE": "1", "TORCHINDUCTOR_CACHE_DIR": str(machine.folder)}
    machine.write("activity", "")
    machine.driver({"load": {"activity_file": "activity"}, "processes": [{"pid_file": "job.pid"}]})
    live = machine.run("run", "-o", f"{name}.gpuwhy", "--", "python", *job.split()).stderr
    replay = machine.text("explain", f"{name}.gpuwhy")
    print(replay)
    assert [line for line in replay.splitlines()[1:] if line not in live] == []
    return machine.json("explain", f"{name}.gpuwhy")


def blamed(diagnosis, kind, function=None, activity=None):
    """Its only warning, which must be of this kind and begin with this function."""
    found = [finding for finding in diagnosis["findings"] if finding["severity"] != "info"]
    assert ["/".join(filter(None, [finding["id"], finding["cause"]])) for finding in found] == [kind]
    first = found[0]["where"][0]
    assert (first["function"], first["activity"]) == (function or first["function"], activity or first["activity"])
    assert "py-spy" not in str(found[0]["advice"])
    return found[0]


def advised(finding, pattern):
    return re.search(pattern, " ".join(finding["advice"]))[1]


def gains(machine, job):
    """Runs the job again with the advice followed."""
    run(machine, "after", job)
    comparison = machine.json("compare", "before.gpuwhy", "after.gpuwhy")
    print(comparison["summary"])
    return comparison["outcome"] == "better"


def test_no_workers(machine):
    job = "plain.py --transform 0.2 --workers {}"
    finding = blamed(run(machine, "before", job.format(0)), "input-starved/no-workers", "augment", "data")
    assert finding["confidence"] == "high" and finding["where"][0]["file"].endswith("/parts.py")
    assert gains(machine, job.format(advised(finding, r"num_workers=(\d+)")))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_a_slow_transform_in_workers(machine, context):
    diagnosis = run(machine, "before", f"plain.py --transform 0.4 --context {context}")
    assert blamed(diagnosis, "input-starved/loader-cpu", "augment", "data")["where"][0]["thread"] == "worker"


def test_worker_restarts(machine):
    job = "plain.py --workers 2 --epoch 9 --worker-start 1.3 --seconds 9"
    finding = blamed(run(machine, "before", job), "input-starved/worker-restarts")
    assert advised(finding, r"persistent_workers=(\w+)") == "True"
    assert gains(machine, job + " --persistent --seconds 6")


@pytest.mark.parametrize(("workers", "cause"), [(0, "no-workers"), (1, "loader-latency")])
def test_a_slow_remote_store(machine, slow_server, workers, cause):
    job = f"plain.py --store {slow_server} --workers "
    finding = blamed(run(machine, "before", f"{job}{workers}"), f"input-starved/{cause}", "ask", "data")
    assert finding["facts"]["asleep_ratio"] > 0.8 and finding["facts"]["advised_num_workers"] >= 4
    assert gains(machine, job + advised(finding, r"num_workers(?:=| from 1 to )(\d+)"))


def test_the_thread_that_pins_memory(machine):
    finding = blamed(run(machine, "before", "plain.py --pin 0.3"), "input-starved/pin-memory", activity="data")
    assert advised(finding, r"pin_memory=(\w+)") == "False" and gains(machine, "plain.py")


@pytest.mark.parametrize(
    "job", ["--own-code 0.3", "--own-code 0.02 --step 0.01 --workers 0", "--own-code 0.3 --in-thread --workers 0"]
)
def test_slow_own_code(machine, job):
    finding = blamed(run(machine, "before", f"plain.py {job}"), "host-bound/single-thread", "match_anchors", "own-code")
    assert finding["summary"].startswith("Slowed by your code") and "sorted(" in finding["where"][0]["source"]


def test_a_loop_that_waits_for_an_upload(machine, slow_server):
    blamed(run(machine, "before", f"plain.py --upload-to {slow_server}"), "host-bound/blocked", "ask", "own-code")


@pytest.mark.parametrize("script", ["plain.py", "with_lightning.py"])
def test_blocking_logging(machine, slow_server, script):
    job = f"{script} --log-to {slow_server}"
    finding = blamed(run(machine, "before", job), "host-bound/logging", "ask", "logging")
    assert gains(machine, f"{job} --log-every " + advised(finding, r"every (\d+) steps"))


def test_garbage_collection(machine):
    job = "plain.py --garbage 1500000"
    finding = blamed(run(machine, "before", job), "host-bound/gc", "train", "gc")
    assert advised(finding, r"(gc\.freeze)") and gains(machine, job + " --freeze")


def test_a_wait_at_each_step_that_keeps_launches_from_overlapping(machine):
    job = "plain.py --launch 0.04 --step 0.05"
    finding = blamed(run(machine, "before", job), "host-bound/sync", "train", "gpu-wait")
    assert finding["where"][0]["source"] == "loss.item()"
    assert gains(machine, f"{job} --sync-every " + advised(finding, r"every (\d+) steps"))


@pytest.mark.parametrize("script", ["plain.py", pytest.param("with_lightning.py", marks=pytest.mark.nightly)])
def test_periodic_validation(machine, script):
    diagnosis = run(machine, "before", f"{script} --validate-every 3")
    finding = blamed(diagnosis, "periodic-stalls/validation", "average_precision", "validation")
    assert advised(finding, "(less often)") and gains(machine, f"{script} --validate-every 100")


@pytest.mark.parametrize("script", ["plain.py", "with_transformers.py"])
def test_checkpoints(machine, script):
    diagnosis = run(machine, "before", f"{script} --save-every 3")
    finding = blamed(diagnosis, "checkpoint-stalls", "__reduce__", "checkpoint")
    assert advised(finding, "(less often)") and gains(machine, f"{script} --save-every 100")


@pytest.mark.nightly
def test_no_workers_under_transformers(machine):
    job = "with_transformers.py --transform 0.2 --workers {}"
    finding = blamed(run(machine, "before", job.format(0)), "input-starved/no-workers", "augment", "data")
    assert gains(machine, job.format(advised(finding, r"num_workers=(\d+)")))


def test_a_long_compile(machine):
    job = "plain.py --compile once --compile-seconds 20"
    diagnosis = run(machine, "before", job)
    finding = diagnosis["findings"][0]
    assert warnings(diagnosis) == []
    assert (finding["id"], finding["cause"], finding["where"][0]["activity"]) == ("slow-start", "compile", "compile")
    assert advised(finding, r"set (\w+)") == "TORCHINDUCTOR_CACHE_DIR"
    run(machine, "after", job)  # now that it is filled
    # Not `gains`: the steps are as fast as before, and on a busy machine the two runs do not get the same number done.
    comparison = machine.json("compare", "before.gpuwhy", "after.gpuwhy")
    assert "slow-start" in [gone["id"] for gone in comparison["findings_gone"]]
    assert comparison["changes"]["wall_seconds"]["after"] < comparison["changes"]["wall_seconds"]["before"]


def test_a_compile_for_each_shape(machine):
    job = "plain.py --compile-seconds 0.3 --compile "
    finding = blamed(run(machine, "before", job + "each-shape"), "host-bound/compile", activity="compile")
    assert advised(finding, r"dynamic=(\w+)") == "True" and gains(machine, job + "dynamic")


def test_jax_compiling_for_each_shape(machine):
    blamed(run(machine, "before", "with_jax.py"), "host-bound/compile", activity="compile")


@pytest.mark.parametrize(
    "job",
    [
        "plain.py --step 0.5",
        "plain.py --step 0.2 --sync-every 50 --transform 0.1 --own-code 0.05 --workers 0",
        "with_lightning.py --step 0.5",
    ],
    ids=["waits-for-the-gpu", "hides-its-cpu-work", "lightning"],
)
def test_healthy_jobs_get_no_warning(machine, job):
    diagnosis = run(machine, "healthy", job)
    assert (warnings(diagnosis), diagnosis["verdict"]) == ([], "healthy")
    most = diagnosis["gpus"][0]["python"]["activities"][0]
    assert most["activity"] == ("data" if "--transform" in job else "gpu-wait") and most["idle_share"] < 0.05
