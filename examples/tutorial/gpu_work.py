"""GPU work that takes the same time on any machine: on gpuwhy's simulated GPU, on a real one, or on none."""

import os
import time

import torch

SIMULATED_GPU = os.environ.get("GPUWHY_SIMULATED_GPU")  # set by `gpuwhy run --simulate-gpu`
DEVICE = torch.device("cuda" if not SIMULATED_GPU and torch.cuda.is_available() else "cpu")


def keep_gpu_busy(seconds: float) -> None:
    """Returns when the work is done."""
    if DEVICE.type == "cuda":
        multiply_matrices(seconds)
        return
    if SIMULATED_GPU:
        with open(SIMULATED_GPU, "a") as queue:
            queue.write(f"{os.getpid()} {time.time()} {seconds}\n")
    time.sleep(seconds)


def multiply_matrices(seconds: float) -> None:
    end = time.monotonic() + seconds
    matrix = torch.randn(4096, 4096, device=DEVICE, dtype=torch.float16)
    while time.monotonic() < end:
        for _ in range(4):
            torch.mm(matrix, matrix)
        torch.cuda.synchronize()
