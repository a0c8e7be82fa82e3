"""Traces, against the CUDA toolkit's occupancy calculator and against real PyTorch on the CPU."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT
from traces import Job

pytestmark = pytest.mark.servers  # they mostly wait

# Threads and KiB of shared memory for each SM, as the GPUs report them.
GENERATIONS = {
    (6, 1): (2048, 96),
    (7, 0): (2048, 96),
    (7, 5): (1024, 64),
    (8, 0): (2048, 164),
    (8, 6): (1536, 100),
    (8, 9): (1536, 100),
    (9, 0): (2048, 228),
    (10, 0): (2048, 228),
    (12, 0): (1536, 100),
}


def test_occupancy_agrees_with_the_toolkit(machine):
    header = next(Path(os.environ["GPUWHY_CUDA_RUNTIME"]).glob("targets/*/include/cuda_occupancy.h"))
    oracle = machine.folder / "oracle"
    subprocess.run(
        ["c++", "-isystem", header.parent, ROOT / "tests/interop/occupancy_oracle.cpp", "-o", oracle], check=True
    )
    pick = random.Random(1)
    for (major, minor), (threads_per_sm, kib) in GENERATIONS.items():
        most_shared = 48 * 1024 if major < 7 else (kib - 1) * 1024
        shapes = [
            (pick.choice([32, 48, 64, 96, 128, 256, 384, 544, 1024]), pick.randint(8, 255), shared)
            for shared in (pick.randrange(most_shared) >> pick.randrange(8) for _ in range(500))
        ]
        asked = "".join(f"{major} {minor} {threads_per_sm} {kib * 1024} {t} {r} {s}\n" for t, r, s in shapes)
        answers = subprocess.run([oracle], input=asked, text=True, capture_output=True, check=True).stdout.split()
        job = Job(gpu={"name": "GPU", "computeMajor": major, "computeMinor": minor, "numSms": 80})
        theirs = {}
        for number, ((threads, registers, shared), blocks) in enumerate(zip(shapes, answers, strict=True)):
            job.kernel(100, f"k{number}", threads=threads, registers=registers, shared=shared)
            theirs[f"k{number}"] = int(blocks) * -(-threads // 32) * 32 / threads_per_sm
        kernels = machine.json("explain", machine.write("a.json", job.as_json()))["gpus"][0]["trace"]["kernels"]
        assert {one["name"]: one.get("occupancy_ratio", 0) for one in kernels} == pytest.approx(theirs, abs=1e-5)


TRAINING = """
import os, sys, time, torch
from pathlib import Path
Path("job.pid").write_text(str(os.getpid()))
folder = Path(os.environ["KINETO_IPC_SOCKET_DIR"])
model = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loader = torch.utils.data.DataLoader(torch.ones(1 << 16, 8), batch_size=2, num_workers=1)
end = time.monotonic() + 90
for batch in loader:
    model(batch).sum().backward()
    optimizer.step()
    time.sleep(0.02)
    if torch.autograd._profiler_enabled() or any(folder.glob("trace_*")):
        end = min(end, time.monotonic() + 4)
    if time.monotonic() > end:
        sys.exit(7)
"""


def test_real_pytorch_answers_the_request_for_a_trace(machine):
    """On the CPU its trace has no kernels, and gpuwhy can say that only once it has read it."""
    machine.driver({"load": "busy", "processes": [{"pid_file": "job.pid"}]})
    job = machine.write("train.py", TRAINING)
    machine.run("run", "--trace-for", "1s", "--json-file", "verdict.json", "--", sys.executable, job, status=7)
    notes = json.loads((machine.folder / "verdict.json").read_text())["notes"]
    assert any("has no GPU events, only the CPU's" in note for note in notes), notes
