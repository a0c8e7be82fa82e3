"""Times `gpuwhy explain` on a made-up PyTorch trace of 1 GB and on a tenth of it, beside Python's `json.load`."""

from __future__ import annotations

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from rig import show

HEAD = """{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "computeMinor": 0, "numSms": 132}],
  "traceEvents": ["""

# PyTorch's own layout and mix: for each kernel, three operators, a launch and two ends of a flow.
EVENT = """
  {{
    "ph": "X", "cat": "{}", "name": "{}", "pid": {}, "tid": {},
    "ts": {:.3f}, "dur": {:.3f},
    "args": {{
      "External id": {},{}
    }}
  }},"""
FLOW = """
  {{
    "ph": "{}", "id": {}, "pid": 0, "tid": 7, "ts": {:.3f},
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},"""
OPERATOR = '"Record function id": 0, "Sequence number": 18456, "Fwd thread id": 1, "Ev Idx": 1234'
LAUNCH = """ "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {}, "registers per thread": 40,
      "shared memory": 400, "blocks per SM": 7.757576, "warps per SM": 31.030304, "grid": [1024, 1, 1],
      "block": [128, 1, 1], "est. achieved occupancy %": 48"""
KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{0}<float>, std::array<char*, 3ul> >"
    "(int, at::native::Functor{0}<float>, std::array<char*, 3ul>)"
)
KERNELS_IN_A_STEP = 2000


def write_trace(file: IO[str], size: int) -> None:
    file.write(HEAD)
    written = 0
    for number in itertools.count(1):
        time = 4458676522690.0 + 40 * number
        events = [
            EVENT.format("cpu_op", name, 4100, 4100, time + depth, 30 - 2 * depth, number, OPERATOR)
            for depth, name in enumerate(("aten::linear", "aten::matmul", "aten::mm"))
        ]
        if number % KERNELS_IN_A_STEP == 1:
            step = f"ProfilerStep#{number // KERNELS_IN_A_STEP}"
            events += [EVENT.format("user_annotation", step, 4100, 4100, time, 40 * KERNELS_IN_A_STEP, 0, OPERATOR)]
        call = f' "cbid": 211, "correlation": {number}'
        events += [
            EVENT.format("cuda_runtime", "cudaLaunchKernel", 4100, 4100, time + 9, 5, number, call),
            FLOW.format("s", number, time + 9),
            EVENT.format("kernel", KERNEL.format(number % 200), 0, 7, time + 18, 25, number, LAUNCH.format(number)),
            FLOW.format("f", number, time + 18),
        ]
        written += file.write("".join(events))
        if written >= size:
            break
    file.write('\n  {"ph": "i", "name": "Record Window End"}\n  ]\n}\n')
    file.flush()


def seconds_and_megabytes(command: Sequence[str | Path]) -> tuple[float, float]:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def big_trace(build: Path, _seconds: float) -> None:
    costs = []
    for size in (10**8, 10**9):
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            write_trace(file, size)
            costs.append(min(seconds_and_megabytes([build / "gpuwhy", "explain", file.name]) for _ in range(3)))
            if size == 10**9:
                load = "import json, sys; json.load(open(sys.argv[1]))"
                costs.append(seconds_and_megabytes([sys.executable, "-c", load, file.name]))
    tenth, whole, python = costs
    show("`explain` on a PyTorch trace of 1 GB, in CPU time", whole[0], " s", 5)
    show("over a tenth of it", whole[0] / tenth[0], "", 12)
    show("over Python's `json.load` of it", whole[0] / python[0])
    show("Its peak memory", whole[1], " MB", 500)
    show("over that of `json.load`", whole[1] / python[1])
