"""Real torchrun jobs in which one rank goes wrong. Each is watched under run, live, and from the recording."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import GPUWHY, SPINNING, finding, ids, wait_until

pytestmark = pytest.mark.servers


class Job:
    def __init__(self, machine, ranks, script, *flags):
        self.machine = machine
        shutil.copy(Path(__file__).with_name("jobs") / "ranks.py", machine.folder)
        self.gpus = [
            {"load": {"activity_file": f"activity{rank}"}, "processes": [{"pid_file": f"rank{rank}.pid"}]}
            for rank in range(ranks)
        ]
        for rank in range(ranks):
            machine.write(f"activity{rank}", "")
        machine.driver(*self.gpus)
        machine.environment |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", ranks]
        launcher += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
        with open(machine.folder / "stderr", "w") as errors:
            outputs = ["-o", "job.gpuwhy", "--json-file", "run.json", *flags]
            self.run = machine.start(
                GPUWHY, "run", *outputs, "--", *launcher, "ranks.py", *script.split(), stderr=errors
            )
        wait_until(lambda: all((machine.folder / f"rank{rank}.pid").exists() for rank in range(ranks)), 200)

    def spin(self, *ranks):
        """As with NCCL, whose kernels spin while they wait. With gloo the GPUs are idle."""
        wait_until((self.machine.folder / "fault").exists, 100)
        self.machine.driver(*[gpu | (SPINNING if rank in ranks else {}) for rank, gpu in enumerate(self.gpus)])

    def three_verdicts(self, live):
        status = self.run.wait(300)
        self.stderr = (self.machine.folder / "stderr").read_text()
        print(self.stderr)
        under_run = json.loads((self.machine.folder / "run.json").read_text())
        replayed = self.machine.json("explain", "job.gpuwhy")
        assert replayed["findings"] == under_run["findings"]
        return status, [live, under_run, replayed]


@pytest.fixture
def start(machine):
    jobs = []
    yield lambda *arguments: jobs.append(Job(machine, *arguments)) or jobs[-1]
    # The ranks are in sessions of their own, which only their launcher ends.
    for job in jobs:
        job.run.terminate()
        job.run.wait(60)


def blames(diagnosis, kind, rank, function):
    first = diagnosis["findings"][0]
    assert "/".join(filter(None, [first["id"], first["cause"]])) == kind, json.dumps(first, indent=1)
    assert diagnosis["verdict"] == "problem" and "healthy" not in [gpu["verdict"] for gpu in diagnosis["gpus"]]
    assert first["facts"]["suspect_ranks"] == [rank]
    assert (first["where"][0]["rank"], first["where"][0]["function"]) == (rank, function)
    for other in diagnosis["findings"]:
        assert other["facts"].get("suspect_ranks", [rank]) == [rank] and "py-spy" not in str(other["advice"])
    return first


def sized(in_ci, *more):
    return [pytest.param(ranks, *more, marks=[] if ranks == in_ci else pytest.mark.nightly) for ranks in (2, 4)]


@pytest.mark.parametrize(
    ("ranks", "fault", "kind", "function"),
    [
        *sized(4, "deadlock", "hang/rank-absent", "upload_samples"),
        *sized(2, "skip", "hang/collective-mismatch", "wait_for_the_epoch"),
        *sized(2, "out-of-data", "hang/collective-mismatch", "finish"),
    ],
)
def test_a_hang(machine, start, ranks, fault, kind, function):
    job = start(ranks, fault, "--kill-on-hang", "30s")
    job.spin(*([0, 2, 3] if (ranks, fault) == (4, "deadlock") else []))
    live = machine.json("explain")
    assert live["findings"][0]["facts"]["is_ongoing"] and live["source"]["seconds"] <= 20
    status, verdicts = job.three_verdicts(live)
    for diagnosis in verdicts:
        hang = blames(diagnosis, kind, 1, function)
        assert (hang["severity"], hang["suspected"], diagnosis["gpus"][1]["state"]) == ("critical", False, "held")
        assert [group["ranks"] for group in hang["ranks"]] == [[1], [0, 2, 3][: ranks - 1]]
    assert status != 0 and "No problem" not in job.stderr and "Owners" not in job.stderr
    assert function in job.stderr[: job.stderr.rindex("Hung for")], "it is told while the job is alive"


@pytest.mark.parametrize(
    ("ranks", "fault", "kind", "function"),
    [
        *sized(2, "exception", "job-failed/exception", "check_batch"),
        *sized(2, "sigkill", "job-failed/killed", "decode_images"),
    ],
)
def test_a_crash(machine, start, ranks, fault, kind, function):
    job = start(ranks, f"{fault} --at 50 --steps 60", "--fail-on", "warning")
    watch = machine.start(GPUWHY, "explain", "--json", "--for", "5m", stdout=subprocess.PIPE)
    job.run.wait(200)
    watch.terminate()
    status, verdicts = job.three_verdicts(json.loads(watch.communicate()[0]))
    for diagnosis in verdicts:
        blames(diagnosis, kind, 1, function)
    assert status == finding(verdicts[1], "job-failed")["facts"]["exit_status"] == 1
    assert "No problem" not in job.stderr and "Owners" not in job.stderr


@pytest.mark.parametrize("ranks", sized(2))
def test_a_slow_rank(machine, start, ranks):
    job = start(ranks, "slow --steps 30", "--fail-on", "warning")
    status, verdicts = job.three_verdicts(machine.json("explain"))
    for diagnosis in verdicts:
        slow = blames(diagnosis, "straggler/imbalance", 1, "draw_previews")
        assert ids(diagnosis) == ["straggler"] and len(slow["waiting_gpus"]) == ranks - 1
    assert status == 3


@pytest.mark.parametrize(
    ("work", "function"), [pytest.param("evaluate", "evaluate", marks=pytest.mark.nightly), ("save", "write_weights")]
)
def test_a_rank_that_saves_or_evaluates_for_90_seconds_is_left_alone(machine, start, work, function):
    job = start(2, f"{work} --rank 0 --at 10 --steps 20", "--kill-on-hang", "20s")
    job.spin(1)
    live = machine.json("explain", "--for", "70s")
    machine.driver(*job.gpus)
    status, verdicts = job.three_verdicts(live)
    assert status == 0 and "Hung" not in job.stderr
    for diagnosis in verdicts:
        assert "hang" not in ids(diagnosis) and diagnosis["verdict"] != "healthy"
        assert diagnosis["findings"][0]["where"][0]["function"] == function
