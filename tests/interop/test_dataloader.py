"""Host causes on a real PyTorch DataLoader, with the stand-in GPU busy exactly while the training step runs.

Stacks are off, as where they cannot be read. test_stack_causes.py has the cases with them.

With GPUWHY_KEEP_RECORDINGS=FOLDER, each case also leaves its recording and label there, for the scorecard.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import finding, ids, wait_until

CORES = sorted(os.sched_getaffinity(0))
GAP_FINDINGS = ["input-starved", "host-bound", "underused", "hang", "launch-bound", "straggler", "checkpoint-stalls"]
pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="the cases need two cores")


def install(machine):
    machine.environment["GPUWHY_NO_STACKS"] = "1"
    shutil.copytree(Path(__file__).with_name("jobs"), machine.folder, dirs_exist_ok=True)
    machine.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"


def run(machine, name, arguments, seconds=8):
    """The whole of one job, under `gpuwhy run`."""
    install(machine)
    machine.write("activity0", "")
    machine.driver({"load": {"activity_file": "activity0"}, "processes": [{"pid_file": "rank0.pid"}]})
    job = ["python", "train.py", "--seconds", seconds, *arguments.split()]
    machine.run("run", "-o", f"{name}.gpuwhy", "--", "sh", "-c", 'echo $$ > rank0.pid; exec "$@"', "sh", *job)
    return machine.json("explain", f"{name}.gpuwhy")


def watch(machine, name, *ranks, prefix=()):
    """Starts a rank for each string of arguments, and records 10 s of the running job."""
    install(machine)
    for rank, arguments in enumerate(ranks):
        (machine.folder / f"rank{rank}.pid").unlink(missing_ok=True)
        machine.write(f"activity{rank}", "")
        launcher = {"RANK": str(rank), "WORLD_SIZE": str(len(ranks)), "GLOO_SOCKET_IFNAME": "lo"}
        machine.start(*prefix, "python", "train.py", *arguments.split(), environment=launcher)
    wait_until(lambda: all((machine.folder / f"rank{rank}.pid").exists() for rank in range(len(ranks))), 120)
    machine.driver(
        *(
            {"load": {"activity_file": f"activity{rank}"}, "processes": [{"pid_file": f"rank{rank}.pid"}]}
            for rank in range(len(ranks))
        )
    )
    machine.run("record", "-o", f"{name}.gpuwhy", "--for", "10s", "--progress", "progress")
    machine.close()
    return machine.json("explain", f"{name}.gpuwhy")


def expect(machine, name, diagnosis, finding_id=None, cause=None):
    if folder := os.environ.get("GPUWHY_KEEP_RECORDINGS"):
        shutil.copy(machine.folder / f"{name}.gpuwhy", folder)
        label = {
            "hardware": "stand-in",
            "labels": "model-labelled, from how the job is built",
            "expected": {
                "findings": [{"id": finding_id, "cause": cause}] if finding_id else [],
                "absent": [other for other in GAP_FINDINGS if other != finding_id],
            },
        }
        Path(folder, f"{name}.json").write_text(json.dumps(label, indent=2) + "\n")
    assert [other for other in ids(diagnosis) if other in GAP_FINDINGS] == ([finding_id] if finding_id else [])
    if finding_id:
        assert finding(diagnosis, finding_id)["cause"] == cause
    return finding_id and finding(diagnosis, finding_id)


def test_cpu_heavy_workers_and_following_the_advice(machine):
    diagnosis = watch(machine, "cpu-heavy", "--workers 1 --cpu 0.35")
    starved = expect(machine, "cpu-heavy", diagnosis, "input-starved", "loader-cpu")
    assert starved["confidence"] == "high"
    workers = re.search(r"Raise num_workers from 1 to (\d+)", starved["advice"][0])[1]
    watch(machine, "advised", f"--workers {workers} --cpu 0.35")
    comparison = machine.json("compare", "cpu-heavy.gpuwhy", "advised.gpuwhy")
    print(f"{workers} workers: {comparison['summary']}")
    assert (comparison["outcome"], comparison["decided_by"]) == ("better", "samples_per_second")


def test_a_loader_that_keeps_up(machine):
    expect(machine, "keeps-up", watch(machine, "keeps-up", "--workers 1 --cpu 0.08"))


def test_sleeping_workers(machine):
    expect(
        machine, "sleeping", watch(machine, "sleeping", "--workers 2 --sleep 0.7"), "input-starved", "loader-latency"
    )


YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
needs_system_calls = pytest.mark.skipif(
    YAMA.exists() and YAMA.read_text().strip() != "0", reason="Yama may hide whether a poll() is on a queue"
)


@needs_system_calls
def test_workers_that_wait_for_a_store(machine, slow_server):
    diagnosis = run(machine, "store", f"--workers 2 --store {slow_server} --spin")
    assert expect(machine, "store", diagnosis, "input-starved", "loader-latency")["facts"]["advised_num_workers"] > 2


@needs_system_calls
def test_a_loop_that_waits_for_its_log_server(machine, slow_server):
    diagnosis = run(machine, "logging", f"--workers 2 --cpu 0.01 --log-to {slow_server} --spin")
    assert "num_workers" not in str(expect(machine, "logging", diagnosis, "host-bound", "blocked")["advice"])


@pytest.mark.parametrize(("name", "arguments"), [("own-code", "--loop-cpu 0.2"), ("garbage", "--garbage 1000000")])
def test_a_loop_that_is_busy_while_its_workers_sleep(machine, name, arguments):
    diagnosis = run(machine, name, f"--workers 2 --cpu 0.01 {arguments}")
    assert "num_workers" not in str(expect(machine, name, diagnosis, "host-bound", "single-thread")["advice"])


def test_workers_that_restart_and_leave_their_writes_to_the_parent(machine):
    diagnosis = run(machine, "restarts", "--workers 3 --epoch 9 --worker-start 1.3 --cache-mib 8", seconds=8)
    starved = expect(machine, "restarts", diagnosis, "input-starved", "worker-restarts")
    assert starved["facts"]["workers"] == 3 and "persistent_workers=True" in starved["advice"][0]
    assert "advised_num_workers" not in starved["facts"]


def test_no_workers(machine):
    expect(machine, "no-workers", watch(machine, "no-workers", "--workers 0 --cpu 0.25"), "host-bound", "single-thread")


def test_taskset(machine):
    diagnosis = watch(machine, "taskset", "--workers 3 --cpu 0.3", prefix=["taskset", "-c", CORES[0]])
    assert "num_workers" not in str(expect(machine, "taskset", diagnosis, "input-starved", "cpu-affinity")["advice"])


def test_one_slow_rank_of_two(machine):
    diagnosis = watch(machine, "slow-rank", "--workers 1 --cpu 0.01", "--workers 1 --cpu 0.35")
    starved = expect(machine, "slow-rank", diagnosis, "input-starved", "loader-cpu")
    fast, slow = (gpu["id"] for gpu in diagnosis["gpus"])
    assert (starved["gpus"], starved["waiting_gpus"]) == ([slow], [fast]) and "rank 1" in str(starved["evidence"])


@pytest.fixture
def half_a_core(machine):
    """The cgroup.procs of a new cgroup below this one, under v1 or v2."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    v1 = next((names for names in own if "cpu" in names.split(",")), None)
    folder = Path(f"/sys/fs/cgroup/{v1 or ''}{own[v1 or '']}/gpuwhy-test-{os.getpid()}")
    try:
        folder.mkdir()
        with (folder / ("cpu.cfs_quota_us" if v1 else "cpu.max")).open("r+") as quota:
            quota.write("50000")
    except OSError as error:
        if folder.exists():
            folder.rmdir()
        pytest.skip(f"this machine allows no CPU quota to be set: {error}")
    yield folder / "cgroup.procs"
    machine.close()
    wait_until(lambda: not (folder / "cgroup.procs").read_text())
    folder.rmdir()


def test_a_cgroup_quota(machine, half_a_core):
    join = ["sh", "-c", f'echo $$ > {half_a_core} && exec "$@"', "sh"]
    diagnosis = watch(machine, "quota", "--workers 2 --cpu 0.2", prefix=join)
    starved = expect(machine, "quota", diagnosis, "input-starved", "cpu-quota")
    assert "0.5 cores" in str(starved["evidence"]) and "num_workers" not in str(starved["advice"])
